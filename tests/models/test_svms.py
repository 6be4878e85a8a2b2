import tracemalloc
from types import SimpleNamespace
from unittest import mock

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.special import expit
from sklearn.calibration import _sigmoid_calibration
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics import accuracy_score, average_precision_score, balanced_accuracy_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import bowlab
from bowlab.kernels.svm import solve
from bowlab.models import additive, fitting, members
from bowlab.models.detectors import C_GRID, GAMMA_GRID, fit_detectors, rbf_kernel
from bowlab.models.fitting import calibrate, solve_primal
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
    with pytest.raises(bowlab.InputError, match=r"SVMs needs.*max_images"):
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


@given(st.integers(20, 200), st.integers(1, 6), st.integers(0, 999))
def test_the_primal_solver_reaches_liblinears_optimum(n, d, seed):
    random = np.random.default_rng(seed)
    X = (random.normal(5, 1, (n, d)) * random.lognormal(size=d)).astype(np.float32)
    y = X @ random.normal(size=(d, 2)) + random.normal(size=(n, 2))
    y = y > np.quantile(y, [0.5, 0.8], axis=0).diagonal()

    def loss(weights, intercepts, C):
        misses = np.maximum(1 - np.where(y, 1, -1) * (X @ weights + intercepts), 0)
        return np.square(weights).sum() / 2 + C * np.square(misses).sum()

    for C, ours in zip([0.01, 10], solve_primal(X.copy(), y, [0.01, 10]), strict=True):
        svm = LinearSVC(C=C, dual=False, tol=1e-10, intercept_scaling=1000)  # a free intercept
        planes = [(svm.fit(X, t).coef_[0].copy(), svm.intercept_[0]) for t in y.T]
        theirs = np.transpose([w for w, _ in planes]), np.array([b for _, b in planes])
        assert loss(*ours, C) < 1.01 * loss(*theirs, C)


@pytest.fixture
def all_sets_are_large(monkeypatch, empty_cache):
    for module in ("members", "detectors"):
        monkeypatch.setattr(f"bowlab.models.{module}.EXACT_UP_TO", 0)
        monkeypatch.setattr(f"bowlab.models.{module}.LANDMARKS", 60)
    monkeypatch.setattr(additive, "GRAM_UP_TO", 0)


def train_and_peak(X, y, kernel):
    """Without the 10 MB that the median distance takes at any size."""
    with mock.patch("bowlab.models.detectors._median_squared_distance", lambda _: X.shape[1] / 6):
        bowlab.train_members([X[:30]], y[:30], kernel)  # imports
        tracemalloc.start()
        found = bowlab.train_members([X], y, kernel), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return found


def test_large_sets_get_linear_svms_on_nystroems_map(textures, bags, all_sets_are_large):
    X, y = np.vstack([bags[::2], bags[:40:2]]), textures.indicators[np.r_[:280:2, :40:2], :3]
    found, _ = fit_detectors(X, y, np.arange(160) % 3)
    assert len(found.support) == 60 > len(np.unique(found.support, axis=0))
    mapped = Nystroem(gamma=found.gamma, n_components=60).fit(found.support.astype(float))
    svm = make_pipeline(FrozenEstimator(mapped), LinearSVC(C=found.C, intercept_scaling=100))
    theirs = [svm.fit(X.astype(float), t).decision_function(bags[1::2].astype(float)) for t in y.T]
    assert np.allclose(found.margins(bags[1::2]), np.transpose(theirs), atol=0.05)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "chi2"])
def test_large_sets_need_no_matrix_of_all_pairs(kernel, all_sets_are_large):
    X = np.random.default_rng(0).random((2000, 4), np.float32)
    y = np.c_[X[:, 0] > X[:, 1], np.zeros(2000, bool), np.ones(2000, bool)]
    trained, peak = train_and_peak(X, y, kernel)
    assert peak < 2000**2  # a quarter of that matrix
    for scores in (trained.held_out[0], trained.scores([X])[0]):
        assert np.mean((scores > 0.5) == y) > 0.99


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_identical_bags_of_a_large_set_give_finite_scores(kernel, all_sets_are_large):
    y = np.eye(2, dtype=bool)[np.arange(90) % 2]
    assert np.allclose(bowlab.train_members([np.ones((90, 3))], y, kernel).held_out, 0.5, atol=0.05)


def test_one_fold_chooses_for_a_large_set(textures, bags, monkeypatch):
    y, folds = textures.indicators[:, :3], np.arange(280) % 3
    monkeypatch.setattr(fitting, "ONE_FOLD_ABOVE", 279)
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


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "chi2"])
def test_the_memory_check_covers_what_training_takes(kernel, large, monkeypatch, request):
    request.getfixturevalue("all_sets_are_large" if large else "empty_cache")
    X = np.random.default_rng(0).random((900, 50), np.float32)
    y, asked = X[:, :3] > 0.5, []
    monkeypatch.setattr(members, "_LIBRARIES", 0)
    monkeypatch.setattr(members, "how_many_fit", lambda _, n_bytes, __: asked.append(n_bytes))
    _, peak = train_and_peak(X, y, kernel)
    assert 0.4 * asked[-1] < peak < 1.25 * asked[-1]


def test_a_linear_model_is_not_refused_for_a_kernel_that_it_does_not_need(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1.2e9))
    images, y = [np.zeros((9, 9))] * 15_000, np.arange(15_000)[:, None] % 2
    assert len(bowlab.plan_ensemble(images, y, kernel="linear")) == 4
    with pytest.raises(bowlab.InputError, match=r"SVMs needs 1\.[5-9] GB"):
        bowlab.plan_ensemble(images, y)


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
