from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.linalg import block_diag

from bowlab import InputError
from bowlab.algorithms.intervals import holm
from bowlab.study import (
    Claim,
    crossed_interval,
    resampled_interval,
    t_interval,
)


def test_t_interval_is_scipys():
    values = [3.0, 1.0, 4.0, 1.5, 9.0]
    assert t_interval(values)[1:] == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )
    assert np.isnan(t_interval([1.0]).low)


def test_a_correlations_interval_stays_possible():
    estimate, low, high = t_interval([-0.9, -0.5], within=(-1, 1))
    assert (estimate, low, high) == pytest.approx((-0.7, -1, 1))


def coverage(spreads, paired, size, seeds=1, trials=1500):
    """`spreads` are those of dictionaries, of splits (beyond their shared luck), and of cells."""
    random, covered = np.random.default_rng(0), []
    apart = np.where(block_diag(*[np.ones((size, size))] * seeds), 0, np.nan)
    n = size * seeds
    for _ in range(trials):
        shared = apart + 5 * random.normal(size=n)  # a split's luck, which must cancel
        a, b = (
            shared
            + sum(random.normal(0, s, k) for s, k in zip(spreads, [(n, 1), n, (n, n)], strict=True))
            for _ in range(2)
        )
        _, low, high = crossed_interval(a + 2, b, paired)
        covered.append(low < 2 < high)
    return np.mean(covered)


@pytest.mark.parametrize("spreads", [(1, 0, 0.1), (0, 1, 0.1), (1, 1, 1)])
@pytest.mark.parametrize("paired", [False, True])
def test_crossed_intervals_cover_neither_less_nor_much_more_than_95_percent(spreads, paired):
    assert 0.935 <= coverage(spreads, paired, size=5) <= 0.975


def test_crossed_intervals_over_pooled_seeds():
    assert 0.935 <= coverage((1, 1, 1), False, size=4, seeds=3, trials=1000) <= 0.97


def test_where_only_cells_vary_crossed_intervals_err_on_the_safe_side():
    assert 0.95 <= coverage((0, 0, 1), False, size=15, trials=600) <= 0.99


@given(st.integers(0, 999), st.integers(2, 6), st.integers(2, 6))
def test_where_only_dictionaries_vary_it_is_welchs_interval(seed, n, m):
    a, b = np.random.default_rng(seed).normal(size=(2, 6))
    welch = stats.ttest_ind(a[:n], b[:m], equal_var=False).confidence_interval()
    splits = np.arange(4)
    assert crossed_interval(a[:n, None] + splits, b[:m, None] + splits)[1:] == pytest.approx(welch)


def test_tables_with_holes_and_claims_without_a_region_are_refused():
    with pytest.raises(InputError, match="must meet all the splits"):
        crossed_interval([[1, np.nan], [2, 3]], [[1, 2], [3, 4]])
    with pytest.raises(InputError, match="needs a region"):
        Claim("anything", [1, 2])


@given(st.lists(st.floats(-9, 9), min_size=3, max_size=8, unique=True), st.floats(-3, 3))
def test_p_values_are_scipys(values, edge):
    values = np.add(np.round(values, 3), np.arange(len(values)) / 7)
    expected = stats.ttest_1samp(values, edge).pvalue
    assert t_interval(values).p_value(edge) == pytest.approx(expected, abs=1e-9)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=6))
def test_holms_rule_is_bonferronis_on_every_subset(p):
    subsets = [s for size in range(len(p)) for s in combinations(range(len(p)), size + 1)]
    closed = [max(len(s) * min(p[j] for j in s) for s in subsets if i in s) for i in range(len(p))]
    assert holm(p) == pytest.approx(np.minimum(closed, 1))


def test_resampled_intervals_cover_the_gain_on_new_images():
    """Each image has a gain of its own, and each run tests a random half of the same images."""
    random, narrow, wide = np.random.default_rng(0), [], []
    for _ in range(600):
        gains = random.normal(size=200) + random.normal(0, 0.1, (20, 1))
        tested = random.random((20, 200)) < 0.5
        counts = np.column_stack([np.ones(200), random.poisson(1, (200, 100))])
        means = (gains * tested) @ counts / (tested @ counts)
        for found, (_, low, high) in [
            (narrow, t_interval(means[:, 0])),
            (wide, resampled_interval(means[:, 0], means[:, 1:])),
        ]:
            found.append(low < 0 < high)
    assert np.mean(narrow) < 0.7 and 0.93 <= np.mean(wide) <= 0.98


def test_the_images_never_narrow_an_interval():
    values = np.array([1.0, 2.0, 4.0])
    shifts = np.random.default_rng(0).normal(0, 0.5, 60)
    assert resampled_interval(values, values[:, None] + shifts) == t_interval(values)
    assert resampled_interval(values, values[:, None] + 9 * shifts).low < t_interval(values).low
