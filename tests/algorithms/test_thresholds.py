import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, f1_score

from bowlab import InputError, f_measure, fuse, optimize_thresholds
from bowlab.algorithms.thresholds import mean_average_precision


@st.composite
def problems(draw):
    shape = draw(st.integers(1, 9)), draw(st.integers(2, 3))
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    return random.integers(0, 6, shape) / 5, random.random(shape) < draw(st.floats(0, 1))


@settings(max_examples=150)
@given(problems(), st.sampled_from(["micro", "macro"]))
def test_thresholds_match_exhaustive_search(problem, average):
    scores, y = problem
    every = itertools.product(*([*np.unique(column), np.inf] for column in scores.T))
    best = max(f_measure(y, scores >= cuts, average) for cuts in every)
    found = optimize_thresholds(scores, y, average)
    assert f_measure(y, scores >= found, average) == pytest.approx(best)
    assert np.all(found[~y.any(axis=0)] == np.inf)


@given(problems(), st.sampled_from(["micro", "macro"]))
def test_measures_match_scikit_learn(problem, average):
    scores, y = problem
    expected = f1_score(y, scores > 0.5, average=average, zero_division=0)
    assert f_measure(y, scores > 0.5, average) == pytest.approx(expected)
    areas = [average_precision_score(t, s) for t, s in zip(y.T, scores.T, strict=True) if t.any()]
    assert mean_average_precision(scores, y) == pytest.approx(np.mean(areas or 0))


def test_neighbouring_floats_are_cut_apart():
    scores = np.array([[0.5], [np.nextafter(0.5, 1)]])
    assert (scores >= optimize_thresholds(scores, [[0], [1]])).tolist() == [[False], [True]]


def test_fusion_rules_by_hand():
    scores = np.array([[0.1, 0.1], [0.2, 0.2], [0.4, 0.4], [0.9, 0.9]])[:, None, :]
    two_and_one = np.array([[0, 0], [0, 0], [1, 0], [1, 1]])[:, None, :]
    assert np.allclose(fuse(scores, "mean"), 0.4)
    assert np.allclose(fuse(scores, "dsc_mean"), 0.6 * 0.1 + 0.4 * 0.9)
    assert fuse(scores, "dsc_majority", two_and_one).tolist() == [[0.9, 0.1]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fuse(np.zeros((2, 1, 1)), "dsc_majority"), "decisions"),
        (lambda: fuse(np.full((2, 1, 1), 3), "mean"), "0 to 1"),
        (lambda: fuse(np.zeros((2, 1, 1)), "dsc-mean"), "Did you mean 'dsc_mean'"),
        (lambda: optimize_thresholds([[np.nan]], [[1]]), "finite"),
        (lambda: optimize_thresholds(np.zeros((3, 2)), np.zeros((2, 3))), "shape"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(InputError, match=message):
        call()
