import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from bowlab.algorithms.measures import accuracy, mean_auc, mean_recall


@given(st.integers(1, 60), st.floats(0, 1), st.integers(1, 4))
def test_accuracy_has_wilsons_interval_and_copies_do_not_narrow_it(n, share, copies):
    n_right, groups = round(share * n), np.repeat(np.arange(n), copies)
    expected = binomtest(n_right, n).proportion_ci(method="wilson")
    assert accuracy(groups < n_right, groups) == pytest.approx((n_right / n, *expected))


@given(st.integers(0, 99))
def test_the_mean_recall_and_the_auc_are_scikit_learns(seed):
    random, labels = np.random.default_rng(seed), np.repeat(range(3), [20, 7, 2])
    scores = random.integers(4, size=(29, 3)) / 4  # with many ties
    said, truth = scores.argmax(axis=1), np.eye(3, dtype=bool)[labels]
    found = mean_recall(said == labels, labels, np.arange(29))
    assert found.estimate == pytest.approx(balanced_accuracy_score(labels, said))
    assert mean_auc(truth, scores) == pytest.approx(roc_auc_score(truth, scores))
    assert mean_auc(truth[:20], scores[:20]) is None


@pytest.mark.parametrize(
    ("n_groups", "recalls", "copies"),
    [([70, 8], [0.97, 0.5], 1), ([1] * 30, [0.5] * 30, 1), ([12, 12], [0.7, 0.6], 5)],
)
def test_the_interval_of_the_mean_recall_holds_the_truth(n_groups, recalls, copies):
    random, labels = np.random.default_rng(0), np.repeat(range(len(recalls)), n_groups)
    groups, n_covered = np.repeat(np.arange(len(labels)), copies), 0
    for _ in range(200):
        is_right = random.random(len(labels)) < np.take(recalls, labels)
        _, low, high = mean_recall(is_right[groups], labels[groups], groups)
        n_covered += low <= np.mean(recalls) <= high
    assert 0.92 <= n_covered / 200 < 1
