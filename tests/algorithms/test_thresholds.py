"""Thresholds against exhaustive search, and measures against scikit-learn."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, f1_score

from bowlab import InputError, f_measure, optimize_thresholds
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


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: optimize_thresholds([[np.nan]], [[1]]), "^scores .* finite"),
        (lambda: optimize_thresholds([0.5, 0.7], [0, 1]), "^scores must be shaped"),
        (lambda: optimize_thresholds(np.zeros((3, 2)), np.zeros((2, 3))), "^y .* shape"),
        (lambda: f_measure([0, 1], [0, 1]), "^decisions must be shaped"),
    ],
)
def test_a_bad_argument_is_called_by_its_own_name(call, message):
    with pytest.raises(InputError, match=message):
        call()
