"""RBF detectors against scikit-learn's SVMs and a plain grid search."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics import average_precision_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import bowlab
from bowlab.algorithms import grid_search, rbf_detectors
from bowlab.algorithms.rbf_detectors import C_GRID, GAMMA_GRID, fit_detectors


@pytest.fixture(scope="module")
def bags(textures):
    return bowlab.BagOfWords(40, random_state=0).fit_transform(textures.paths)


def test_detectors_match_a_plain_grid_search(textures, bags):
    X, y, folds = bags[::2], textures.indicators[::2, :3], np.arange(140) % 3
    detectors, held_out = fit_detectors(X, y, folds)

    def margins(C, gamma):
        options = {"cv": PredefinedSplit(folds), "method": "decision_function"}
        return np.transpose(
            [cross_val_predict(SVC(C=C, gamma=gamma), X, t, **options) for t in y.T]
        )

    def precision(pair):
        found = margins(*pair)
        return sum(average_precision_score(y[folds == f], found[folds == f]) for f in range(3))

    median = np.median(pdist(X, "sqeuclidean"))
    C, gamma = max(((C, g / median) for g in GAMMA_GRID for C in C_GRID), key=precision)
    assert (detectors.C, detectors.gamma) == pytest.approx((C, gamma))
    assert np.allclose(
        held_out, expit(detectors.slope * margins(C, gamma) + detectors.offset), atol=5e-3
    )
    plain = [SVC(C=C, gamma=gamma).fit(X, t).decision_function(bags[1::2]) for t in y.T]
    assert np.allclose(detectors.margins(bags[1::2]), np.transpose(plain), atol=5e-3)


def test_a_large_set_can_choose_beyond_the_small_grid():
    random = np.random.default_rng(0)
    points = random.uniform(0, 4, (rbf_detectors.WIDE_FROM, 2))
    chequered = points.astype(int).sum(axis=1, keepdims=True) % 2 == 0
    found, _ = fit_detectors(points, chequered, np.arange(len(points)) % 3)
    assert found.gamma * np.median(pdist(points, "sqeuclidean")) > max(GAMMA_GRID) + 1

    is_left = points[:, :1] + random.normal(0, 4, (len(points), 1)) < 2  # mostly noise
    found, _ = fit_detectors(points, is_left, np.arange(len(points)) % 3)
    assert found.C == 0.1


def test_one_more_image_of_a_class_does_not_give_it_every_image():
    is_odd = np.arange(421) % 2 == 1
    points = np.random.default_rng(0).normal(size=(421, 20)) + 1.5 * is_odd[:, None]
    found, _ = fit_detectors(points[:21], np.c_[~is_odd, is_odd][:21], np.arange(21) % 3)
    assert np.mean(found.scores(points[21:]).argmax(axis=1) == is_odd[21:]) > 0.95


def test_concepts_with_no_one_or_every_positive(bags):
    y = np.zeros((60, 3), bool)
    y[5, 1] = y[:, 2] = True
    detectors, held_out = fit_detectors(bags[:60], y, np.arange(60) % 3)
    scores = detectors.scores(bags[60:])
    assert np.isfinite(held_out).all()
    assert np.all(detectors.slope > 0)
    assert scores[:, 0].max() < 0.05 < 0.95 < scores[:, 2].min()


def test_large_sets_get_linear_svms_on_nystroems_map(textures, bags, monkeypatch):
    monkeypatch.setattr(rbf_detectors, "EXACT_UP_TO", 0)
    monkeypatch.setattr(rbf_detectors, "LANDMARKS", 60)
    X, y = np.vstack([bags[::2], bags[:40:2]]), textures.indicators[np.r_[:280:2, :40:2], :3]
    found, _ = fit_detectors(X, y, np.arange(160) % 3)
    assert len(found.support) == 60 > len(np.unique(found.support, axis=0))
    mapped = Nystroem(gamma=found.gamma, n_components=60).fit(found.support.astype(float))
    svm = make_pipeline(FrozenEstimator(mapped), LinearSVC(C=found.C, intercept_scaling=100))
    theirs = [svm.fit(X.astype(float), t).decision_function(bags[1::2].astype(float)) for t in y.T]
    assert np.allclose(found.margins(bags[1::2]), np.transpose(theirs), atol=0.05)


def test_one_fold_chooses_for_a_large_set(textures, bags, monkeypatch):
    y, folds = textures.indicators[:, :3], np.arange(280) % 3
    monkeypatch.setattr(grid_search, "ONE_FOLD_ABOVE", 279)
    found, held_out = fit_detectors(bags, y, folds)

    def precision(pair):
        svm, held = SVC(C=pair[0], gamma=pair[1]), folds == 0
        margins = [svm.fit(bags[~held], t[~held]).decision_function(bags[held]) for t in y.T]
        return average_precision_score(y[held], np.transpose(margins))

    median = np.median(pdist(bags, "sqeuclidean"))
    C, gamma = max(((C, g / median) for g in GAMMA_GRID for C in C_GRID), key=precision)
    assert (found.C, found.gamma) == pytest.approx((C, gamma))
    options = {"cv": PredefinedSplit(folds), "method": "decision_function"}
    plain = np.transpose(
        [cross_val_predict(SVC(C=C, gamma=gamma), bags, t, **options) for t in y.T]
    )
    assert np.allclose(held_out, expit(found.slope * plain + found.offset), atol=5e-3)
