"""Uniform samples, chosen from the images' counts alone."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bowlab.algorithms.sampling import uniform_sample


@given(st.lists(st.integers(0, 99), min_size=1, max_size=9), st.floats(0, 1), st.integers(0, 99))
def test_a_sample_is_a_plain_draw_from_all_descriptors_end_to_end(counts, share, seed):
    everything = np.arange(sum(counts))
    by_image = np.split(everything, np.cumsum(counts)[:-1])
    size = int(share * len(everything))
    sample = np.full(size, -1)
    for image, rows, picks in uniform_sample(counts, size, seed):
        sample[rows] = by_image[image][picks]
    plain = np.random.default_rng(seed).choice(everything, size, replace=False)
    assert np.array_equal(sample, plain)
