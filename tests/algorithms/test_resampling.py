import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import hadamard

from bowlab.algorithms.resampling import mean_of_ratios, resampled_shifts


@given(st.integers(0, 999), st.integers(1, 3))
def test_an_influence_is_what_leaving_that_group_out_would_change(seed, n_classes):
    random = np.random.default_rng(seed)
    groups, classes = random.permutation(36) // 3, np.arange(36) % n_classes
    is_right = random.random(36).round()

    def mean_over_classes(kept):
        return np.mean([is_right[kept & (classes == c)].mean() for c in range(n_classes)])

    measure, influences = mean_of_ratios(is_right, np.ones(36), groups, classes, (12, n_classes))
    assert measure == pytest.approx(mean_over_classes(groups >= 0))
    assert influences == pytest.approx(
        [measure - mean_over_classes(groups != g) for g in range(12)]
    )


def test_a_class_that_rests_on_one_group_goes_with_it():
    each = np.arange(3)
    measure, influences = mean_of_ratios(np.array([1.0, 0, 0]), np.ones(3), each, each, (3, 3))
    assert influences == pytest.approx([measure - 0, measure - 0.5, measure - 0.5])


def test_over_balanced_signs_the_shifts_of_a_mean_have_its_textbook_variance():
    values, one_ratio = np.random.default_rng(0).random(16), np.zeros(16, int)
    _, influences = mean_of_ratios(values, np.ones(16), np.arange(16), one_ratio, (16, 1))
    shifts = resampled_shifts(influences, hadamard(16))
    assert np.mean(shifts**2) == pytest.approx(values.var(ddof=1) / 16)
