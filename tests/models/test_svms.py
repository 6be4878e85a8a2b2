from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.special import expit
from sklearn.calibration import _sigmoid_calibration
from sklearn.metrics import accuracy_score, average_precision_score, balanced_accuracy_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import SVC

import bowlab
from bowlab.kernels.svm import solve
from bowlab.models.calibration import calibrate
from bowlab.models.detectors import C_GRID, GAMMA_GRID, fit_detectors, rbf_kernel
from bowlab.models.splits import Split


@pytest.fixture(scope="module")
def bags(textures):
    return bowlab.BagOfWords(40, random_state=0).fit_transform(textures.paths)


@pytest.mark.parametrize("n_classes", [2, 3, 7])
def test_linear_svms_predict_as_scikit_learn(textures, bags, n_classes):
    dataset = textures.without(textures.classes[n_classes:]).subset(range(7, 40 * n_classes))
    X, y = bags[7 : 40 * n_classes], dataset.y
    splits = bowlab.draw_splits(dataset, [1, 20], n_runs=2)
    (predictions,) = bowlab.classify_splits([X], y, splits, C=3)
    table = bowlab.accuracies(y, splits, predictions)
    for split, ours, row in zip(splits, predictions, table.itertuples(), strict=True):
        theirs = (
            SVC(kernel="linear", C=3).fit(X[split.train], y[split.train]).predict(X[split.test])
        )
        assert np.mean(ours == theirs) > 0.99
        assert row.accuracy == pytest.approx(accuracy_score(y[split.test], ours))
        assert row.mean_class_accuracy == pytest.approx(
            balanced_accuracy_score(y[split.test], ours)
        )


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


@given(st.integers(2, 80), st.integers(1, 6), st.floats(0.05, 0.95), st.integers(0, 999))
def test_the_solver_reaches_libsvms_optimum(n, dimensions, share, seed):
    random = np.random.default_rng(seed)
    X = random.integers(0, 4, (n, dimensions)).astype(np.float32)  # so some points coincide
    y = np.r_[True, False, random.random(n - 2) < share]
    kernel, signs = rbf_kernel(X, X, 0.3), np.where(y, 1, -1)
    duals, intercepts = solve(kernel, y[:, None], (0.01, *C_GRID))
    for C, dual, (intercept,) in zip((0.01, *C_GRID), duals[..., 0].T, intercepts, strict=True):
        assert abs(dual.sum()) < 1e-9
        assert np.all((signs * dual >= 0) & (signs * dual <= C))
        svm = SVC(kernel="precomputed", C=C, tol=1e-6).fit(kernel, y)
        assert np.allclose(kernel @ dual + intercept, svm.decision_function(kernel), atol=0.01)


def test_calibration_is_platts():
    random = np.random.default_rng(0)
    margins = random.normal(size=500)
    positive = random.random(500) < expit(2 * margins - 1)
    assert np.allclose(
        calibrate(margins, positive),
        np.negative(_sigmoid_calibration(margins, positive)),
        atol=1e-3,
    )
    assert calibrate(-margins, positive)[0] > 0


def test_concepts_with_no_one_or_every_positive(bags):
    y = np.zeros((60, 3), bool)
    y[5, 1] = y[:, 2] = True
    detectors, held_out = fit_detectors(bags[:60], y, np.arange(60) % 3)
    scores = detectors.scores(bags[60:])
    assert np.isfinite(held_out).all()
    assert np.all(detectors.slope > 0)
    assert scores[:, 0].max() < 0.05 < 0.95 < scores[:, 2].min()


def test_a_kernel_that_cannot_fit_is_refused_before_any_work(textures, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=100_000))
    with pytest.raises(bowlab.InputError, match=r"kernel matrix needs.*max_images"):
        bowlab.plan_ensemble(textures.paths, textures.indicators)
    with pytest.raises(bowlab.InputError, match=r"kernel matrix needs.*n_train"):
        bowlab.draw_splits(textures, [30])


@pytest.mark.filterwarnings("error")
def test_one_image_each_of_many_classes_is_nearest_neighbour_and_draws_no_warning():
    bags, y = np.random.default_rng(0).random((60, 8)), np.arange(60) % 30
    split = Split(1, 0, np.arange(30), np.arange(30, 60))
    ((predicted,),) = bowlab.classify_splits([bags], y, [split])
    nearest = np.linalg.norm(bags[30:, None] - bags[:30], axis=2).argmin(axis=1)
    assert predicted.tolist() == nearest.tolist()


def test_splits_take_any_classifier():
    from sklearn.ensemble import ExtraTreesClassifier
    from sklearn.linear_model import Ridge

    bags, y = np.random.default_rng(0).random((60, 5), np.float32), np.arange(60) % 3
    splits = [Split(10, run, np.arange(30) + run, np.arange(31, 60)) for run in range(2)]
    forest = ExtraTreesClassifier(3, random_state=0)
    # Each must be told from the last in the cache, and only the first is a plain linear SVM.
    models = [
        SVC(kernel="linear", C=9),
        SVC(C=9),
        SVC(kernel="linear", class_weight={0: 5}),
        forest,
    ]
    for model in models:
        given = ExtraTreesClassifier(3) if model is forest else model
        (found,) = bowlab.classify_splits([bags], y, splits, classifier=given)
        for split, predicted in zip(splits, found, strict=True):
            model.fit(bags[split.train], y[split.train])
            assert predicted.tolist() == model.predict(bags[split.test]).tolist()
    for wrong in [{"classifier": Ridge()}, {"classifier": "knn"}, {"C": forest}]:
        with pytest.raises(bowlab.InputError, match="classifier"):
            bowlab.classify_splits([bags], y, splits, **wrong)
