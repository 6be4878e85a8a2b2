import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from bowlab.algorithms.balancing import align_folds, fit_balance


@pytest.mark.parametrize(("stretch", "shift"), [(1, 0), (0.1, -3), (4, 2)])
def test_two_classes_get_a_weighted_logistic_regression_however_they_were_calibrated(
    stretch, shift
):
    labels = (np.arange(4000) < 400).astype(int)
    margins = np.random.default_rng(0).normal(1.5 * labels)
    rare = expit(stretch * margins + shift)
    scores = np.column_stack([1 - rare, rare])
    oracle = LogisticRegression(C=1e6, class_weight="balanced").fit(margins[:, None], labels)
    found = fit_balance(scores, labels).probabilities(scores)
    assert np.allclose(found, oracle.predict_proba(margins[:, None]), atol=0.01)


def test_classes_that_are_equally_distinct_get_equal_recalls():
    labels = np.repeat(range(3), [3000, 600, 150])
    evidence = np.random.default_rng(0).normal(1.5 * np.eye(3)[labels])
    scores = softmax(1.5 * evidence + np.log(np.bincount(labels)), axis=1)
    balanced = fit_balance(scores, labels).probabilities(scores)
    before, after = (
        np.bincount(labels, table.argmax(axis=1) == labels) / np.bincount(labels)
        for table in (scores, balanced)
    )
    assert np.ptp(before) > 0.6
    assert np.ptp(after) < 0.08


def test_each_fold_is_moved_to_the_final_level_whatever_its_share_of_the_classes():
    labels, folds = np.repeat([0, 1, 0, 1], [2, 8, 18, 2]), np.repeat([0, 1], [10, 20])
    margins = 0.2 * np.eye(2)[labels]
    held_out, final = expit(margins + np.where(folds, 1, -1)[:, None]), expit(margins + 0.5)
    assert np.allclose(align_folds(held_out, final, labels, folds), final)


def test_a_class_of_one_image_does_not_flood_the_decisions():
    labels = np.repeat(range(3), [50, 50, 1])
    scores = expit(np.random.default_rng(0).normal(4 * np.eye(3)[labels] - 2, 0.5))
    scores[-1] = 0.3, 0.3, 1e-4  # its SVM had seen no image of the class
    said = fit_balance(scores, labels).probabilities(scores).argmax(axis=1)
    assert np.array_equal(said[:-1], labels[:-1])


@given(st.lists(st.integers(0, 3), min_size=1, max_size=12), st.sampled_from([0, 1, 3]))
def test_any_scores_give_probabilities_that_rise_with_them(labels, digits):
    scores = np.random.default_rng(0).random((len(labels), 4)).round(digits)
    balance = fit_balance(scores, np.array(labels))
    assert balance.slope > 0
    assert np.allclose(balance.probabilities(scores).sum(axis=1), 1)
