"""Additive kernels against their sums, and linear detectors against a plain grid search."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import SVC

import bowlab
from bowlab.algorithms.additive_detectors import DUAL_C_GRID, feature_map, fit_additive


@pytest.fixture(scope="module")
def bags(textures):
    return bowlab.BagOfWords(40, pooling="mean", random_state=0).fit_transform(textures.paths)


@pytest.mark.parametrize("scale", [1, 1000])
def test_linear_detectors_match_a_plain_search_at_any_scale(textures, bags, scale):
    X, y, folds = bags[::2], textures.indicators[::2], np.arange(140) % 3
    detectors, held_out = fit_additive(scale * X, y, folds, "linear")

    def margins(C):
        options = {"cv": PredefinedSplit(folds), "method": "decision_function"}
        svm = SVC(kernel="linear", C=C)
        return np.transpose([cross_val_predict(svm, X, t, **options) for t in y.T])

    def precision(C):
        found = margins(C)
        return sum(average_precision_score(y[folds == f], found[folds == f]) for f in range(3))

    C = max(np.array(DUAL_C_GRID) / X.var(axis=0).sum(), key=precision)
    assert detectors.C * scale**2 == pytest.approx(C, rel=1e-3)
    assert np.mean(held_out.argmax(axis=1) == margins(C).argmax(axis=1)) > 0.99
    plain = [SVC(kernel="linear", C=C).fit(X, t).decision_function(bags[1::2]) for t in y.T]
    assert np.allclose(detectors.margins(scale * bags[1::2]), np.transpose(plain), atol=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_one_image_more_of_a_class_does_not_decide_every_answer(seed):
    y = np.r_[np.zeros(21, int), np.ones(20, int), np.arange(200) % 2]
    X = np.random.default_rng(seed).normal(size=(241, 1000)).astype(np.float32)
    X[:, :50] += y[:, None]
    members = bowlab.train_members([X[:41]], y[:41, None] == [0, 1], "linear")
    assert np.mean(members.scores([X[41:]])[0].argmax(axis=1) == y[41:]) > 0.8


def test_feature_maps_give_their_kernels(bags):
    a, b = bags[:, None], bags[None]
    hellinger, chi2 = (feature_map(bags, kernel) for kernel in ("hellinger", "chi2"))
    assert np.allclose(hellinger @ hellinger.T, np.sqrt(a * b).sum(axis=2), atol=1e-5)
    # Five samples of the kernel's spectrum hold 95% of its mass.
    assert np.allclose(chi2 @ chi2.T, (2 * a * b / (a + b + 1e-30)).sum(axis=2), atol=0.051)


def test_identical_bags_give_finite_scores():
    y = np.eye(2, dtype=bool)[np.arange(12) % 2]
    for value in (0, 1):
        bags = np.full((12, 3), value, np.float32)
        assert np.isfinite(fit_additive(bags, y, np.arange(12) % 3, "linear")[1]).all()
