"""Training members: large sets, memory, and bad arguments."""

import tracemalloc
from types import SimpleNamespace
from unittest import mock

import numpy as np
import psutil
import pytest

import bowlab
from bowlab.algorithms import additive_detectors, rbf_detectors
from bowlab.models.members import training_bytes


@pytest.fixture
def all_sets_are_large(monkeypatch, empty_cache):
    monkeypatch.setattr(rbf_detectors, "EXACT_UP_TO", 0)
    monkeypatch.setattr(rbf_detectors, "LANDMARKS", 60)
    monkeypatch.setattr(additive_detectors, "GRAM_UP_TO", 0)


def train_and_peak(X, y, kernel):
    """Without the 10 MB that the median distance takes at any size."""
    with mock.patch.object(rbf_detectors, "median_squared_distance", return_value=X.shape[1] / 6):
        bowlab.train_members([X[:30]], y[:30], kernel)  # imports
        tracemalloc.start()
        found = bowlab.train_members([X], y, kernel), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return found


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


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "chi2"])
def test_the_estimate_of_memory_covers_what_training_takes(kernel, large, request):
    request.getfixturevalue("all_sets_are_large" if large else "empty_cache")
    X = np.random.default_rng(0).random((900, 50), np.float32)
    _, peak = train_and_peak(X, X[:, :3] > 0.5, kernel)
    assert 0.4 < peak / training_bytes(n_images=900, width=50, n_concepts=3, kernel=kernel) < 1.25


def test_a_kernel_that_cannot_fit_is_refused_before_any_work(textures, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=100_000))
    with pytest.raises(bowlab.InputError, match=r"SVMs needs.*max_images"):
        bowlab.plan_ensemble(textures.paths, textures.indicators)
    with pytest.raises(bowlab.InputError, match=r"kernel matrix needs.*n_train"):
        bowlab.draw_splits(textures, [30])


def test_a_linear_model_is_not_refused_for_a_kernel_that_it_does_not_need(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1.2e9))
    images, y = [np.zeros((9, 9))] * 15_000, np.arange(15_000)[:, None] % 2
    assert len(bowlab.plan_ensemble(images, y, kernel="linear")) == 4
    with pytest.raises(bowlab.InputError, match=r"SVMs needs 1\.[5-9] GB"):
        bowlab.plan_ensemble(images, y)


def test_a_bad_argument_is_called_by_its_own_name():
    bags, y = np.eye(6), np.eye(2)[[0, 1] * 3]
    with pytest.raises(bowlab.InputError, match=r"^random_state must"):
        bowlab.train_members([bags], y, random_state=-1)
    with pytest.raises(bowlab.InputError, match=r"^random_state must"):
        bowlab.plan_ensemble([bags] * 6, y, random_state=-1)
    with pytest.raises(bowlab.InputError, match=r"^bags must hold an array for each of the 2"):
        bowlab.train_members([bags, bags], y, "linear").scores([bags])
