"""One classifier on many splits, against scikit-learn's own predictions."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.svm import SVC

import bowlab
from bowlab.algorithms import pairwise_svm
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


@pytest.mark.parametrize("n_train", [2, 4, 12])
def test_the_folds_that_choose_c_keep_groups_whole(textures, monkeypatch, empty_cache, n_train):
    grouped = replace(textures, groups=np.arange(280) // 4)
    (split,) = bowlab.draw_splits(grouped, [n_train], n_runs=1)
    used_folds, choose = [], pairwise_svm.choose_penalty

    def watched(gram, y, folds, candidates):
        used_folds.append(folds)
        return choose(gram, y, folds, candidates)

    monkeypatch.setattr(pairwise_svm, "choose_penalty", watched)
    bags = np.eye(7)[grouped.y] + np.random.default_rng(0).random((280, 7)) / 10
    for one in (split._replace(groups=None), split):
        ((predicted,),) = bowlab.classify_splits([bags], grouped.y, [one], None)
        assert np.array_equal(predicted, grouped.y[split.test])
    trained = grouped.groups[split.train]
    torn = [len(set(zip(trained, folds, strict=True))) > len(set(trained)) for folds in used_folds]
    assert torn == [True, False]
