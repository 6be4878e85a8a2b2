"""Recipes, members that differ, and trials of whole models."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import (
    balanced_accuracy_score,
    pairwise_distances_argmin,
)
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.svm import SVC

import bowlab
from bowlab import CodebookEnsemble, InputError, Trial
from bowlab.algorithms.additive_detectors import C_GRID


@pytest.fixture(scope="module")
def bags(textures):
    return bowlab.BagOfWords(40, pooling="mean", random_state=0).fit_transform(textures.paths)


@pytest.mark.parametrize(
    "options",
    [
        {"vary": {"colour": ["grey", "opponent"], "n_words": [8, 12, 16]}, "n_members": 3},
        {"kernel": "chi2", "pyramid": 1},
        {"kernel": "linear", "assignment": "vlad", "n_components": 9, "whiten": True, "root": True},
        {"kernel": "linear", "assignment": "fisher", "method": "gmm", "with_xy": True},
    ],
    ids=str,
)
def test_models_learn_and_come_back(textures, tmp_path, options):
    train, test = bowlab.split_dataset(textures)
    model = CodebookEnsemble(12, n_members=1, step=8, scales=(1, 2), random_state=0)
    model = clone(model.set_params(**options)).fit(train.paths, train.y)
    assert model.score(test.paths, test.y) > 0.4  # chance is 1 / 7
    bowlab.save(model, tmp_path / "model")
    loaded = bowlab.load(tmp_path / "model")
    assert np.array_equal(loaded.predict_proba(test.paths), model.predict_proba(test.paths))
    assert loaded.validation_score_ == model.validation_score_
    if "vary" in options:
        shapes = [book.words.shape for book in loaded.codebooks_]
        assert shapes == [(8, 128), (12, 384), (16, 128)]


def test_a_trial_is_the_model_fitted_plainly(textures, pairs, empty_cache):
    train, test = bowlab.split_dataset(textures)
    model = CodebookEnsemble(12, n_members=1, kernel="linear", random_state=0)
    trials = [Trial(model, train), Trial(model, train, test), Trial(model, train, test, pairs)]
    table = bowlab.run_trials(trials)
    assert not list(empty_cache.glob("work/bags*"))
    for source, row in zip([None, pairs.paths], table[1:].itertuples(), strict=True):
        fitted = clone(model).fit(train.paths, train.y, words_from=source, group_copies=False)
        assert row.score == balanced_accuracy_score(test.y, fitted.predict(test.paths))
        assert row.validation_score == fitted.validation_score_
    assert np.isnan(table.score[0])
    assert table.validation_score[0] == table.validation_score[1] != table.validation_score[2]
    assert bowlab.run_trials(trials).equals(table)  # times too, so nothing was trained again


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": {"n_word": [1]}}, "Did you mean 'n_words'"),
        ({"vary": {"colour": "grey"}}, "list of values"),
        ({"kernel": "chi2", "assignment": "vlad"}, "for histograms"),
        ({"n_words": 10**5, "assignment": "vlad", "pyramid": 4}, "Lower n_words, pyramid"),
    ],
)
def test_bad_options_are_refused_before_the_work(textures, options, message):
    with pytest.raises(InputError, match=message):
        CodebookEnsemble(**options).fit(textures.paths, textures.y)


@pytest.mark.parametrize("scale", [1, 1000])
def test_one_against_one_chooses_c_as_a_plain_search_does(textures, bags, scale):
    (split,) = bowlab.draw_splits(textures, [12], n_runs=1)
    X, y = bags[split.train], textures.y[split.train]
    grid = {"C": np.array(C_GRID[::-1]) / X.var(axis=0).sum()}
    search = GridSearchCV(SVC(kernel="linear"), grid, cv=PredefinedSplit(np.arange(len(y)) % 3))
    ((ours,),) = bowlab.classify_splits([scale * bags], textures.y, [split], C=None)
    assert np.mean(ours == search.fit(X, y).predict(bags[split.test])) > 0.99


def test_one_image_per_class_needs_no_search(textures, bags):
    splits = bowlab.draw_splits(textures, [1], n_runs=1)
    ((ours,),) = bowlab.classify_splits([bags], textures.y, splits, C=None)
    nearest = pairwise_distances_argmin(bags[splits[0].test], bags[splits[0].train])
    assert np.array_equal(ours, nearest)
