"""Which images each member draws from, and which of their descriptors."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bowlab.algorithms.sampling import source_images, uniform_sample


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


def test_random_members_share_all_images_and_split_members_divide_them_by_class():
    y = np.eye(2, dtype=bool)[[0] * 8 + [1] * 24]
    shared = source_images("random", y, n_members=4, groups=None, seed=0)
    assert [rows.tolist() for rows in shared] == [list(range(32))] * 4

    groups = np.arange(32) // 2
    parts = source_images("split", y, n_members=4, groups=groups, seed=0)
    assert sorted(np.concatenate(parts)) == list(range(32))
    assert [y[rows].sum(axis=0).tolist() for rows in parts] == [[2, 6]] * 4
    assert sum(len(set(groups[rows])) for rows in parts) == 16  # no group is in two parts
