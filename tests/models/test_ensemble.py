import pickle
from dataclasses import replace

import numpy as np
import pytest
from helpers import run_cells, skip_rendering
from PIL import Image
from sklearn.base import clone
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score

import bowlab
from bowlab import CodebookEnsemble, InputError
from bowlab.algorithms import fusion

ONE_MEMBER = {"n_words": 16, "n_members": 1, "n_points": 500, "random_state": 0}
SMALL = {"n_words": 16, "n_members": 2, "step": 8, "scales": (1.0, 2.0)}


@pytest.fixture(scope="module")
def halves(textures):
    return bowlab.split_dataset(textures.capped(112, 0))


def test_single_label_classifier(textures):
    names = np.array(textures.classes)[textures.y]
    model = CodebookEnsemble(**SMALL, random_state=0)
    assert cross_val_score(model, textures.paths, names, cv=2).mean() > 0.5
    fitted = pickle.loads(pickle.dumps(clone(model).fit(textures.paths[::2], names[::2])))
    scores = fitted.predict_proba(textures.paths[1::2])
    assert np.allclose(scores.sum(axis=1), 1)
    assert np.array_equal(fitted.predict(textures.paths[1::2]), fitted.classes_[scores.argmax(1)])


def test_a_concept_without_positives_is_named_and_never_predicted(pairs):
    y = np.column_stack([pairs.y[:60, :2], np.zeros(60)])
    with pytest.warns(bowlab.InputWarning, match=r"unicorn \(0\)"):
        model = CodebookEnsemble(**SMALL).fit(pairs.paths[:60], y, classes=["a", "b", "unicorn"])
    assert not model.predict(pairs.paths[60:90])[:, 2].any()


def test_the_estimator_is_the_notebooks_method(pairs, tmp_path, monkeypatch):
    skip_rendering(monkeypatch)
    found = run_cells("ensemble_fusion", **SMALL, datasets=["demo-pairs"], n_runs=1, out=tmp_path)
    train, test, results = found["train"], found["test"], found["results"]
    results = results.set_index(["sampling", "rule"])
    for sampling, rule, average in [
        ("random", "mean", "micro"),
        ("split", "dsc_majority", "macro"),
    ]:
        model = CodebookEnsemble(**SMALL, sampling=sampling, rule=rule, average=average)
        model.set_params(n_points=found[f"{sampling}_points"], random_state=found["run_seed"])
        model.fit(train.paths, train.y, group_copies=False)  # as the demo datasets are not grouped
        f1 = bowlab.f_measure(test.y, model.predict(test.paths), average)
        assert f1 == pytest.approx(results[f"f1_{average}"][sampling, rule])
        assert f1 > results[f"f1_{average}"]["none", "prior"]


def test_nothing_is_learnt_from_test_images_or_their_labels(textures, tmp_path, monkeypatch):
    """Run the study's own notebook on a given split, and watch everything that it fits."""

    def fitted(version, altered_side=None):
        for row, (path, label) in enumerate(zip(textures.paths[::3], textures.y[::3], strict=True)):
            side = "test" if row % 2 else "train"
            altered = side == altered_side
            target = tmp_path / version / side / str((label + altered * row) % 7) / f"{row}.png"
            target.parent.mkdir(parents=True, exist_ok=True)
            Image.open(path).rotate(90 * altered).save(target)
        learnt = {"learn_codebooks": [], "train_members": [], "optimize_thresholds": []}
        parts = {
            "learn_codebooks": lambda books: [book.words.tolist() for book in books],
            "train_members": lambda members: members.held_out.tolist(),
            "optimize_thresholds": np.ndarray.tolist,
        }

        def spy(name, function):
            def watched(*arguments, **options):
                learnt[name].append(parts[name](result := function(*arguments, **options)))
                return result

            return watched

        with monkeypatch.context() as patch:
            patch.setenv("BOWLAB_CACHE", str(tmp_path / f"cache-{version}"))
            skip_rendering(patch)
            for name in learnt:
                home = fusion if name == "optimize_thresholds" else bowlab
                patch.setattr(home, name, spy(name, getattr(bowlab, name)))
            options = {"datasets": [tmp_path / version], "n_runs": 1, "out": tmp_path / "out"}
            return learnt, run_cells("ensemble_fusion", **SMALL, **options)["results"].f1_micro

    (before, f1), (after, other_f1) = fitted("plain"), fitted("new-test", "test")
    assert before == after
    assert not f1.equals(other_f1)
    control, _ = fitted("new-train", "train")
    assert all(control[name] != before[name] for name in before)


def test_a_test_folder_that_lacks_a_class(halves, tmp_path):
    train, test = halves
    model = CodebookEnsemble(**ONE_MEMBER).fit(train.paths, train.y, classes=train.classes)
    bowlab.save(model, tmp_path / "m")
    fewer = test.without(test.classes[:1])
    for one in (model, bowlab.load(tmp_path / "m")):
        right = one.predict(test.paths) == test.labels
        assert one.score(test.paths, test.y) == right.mean() > 2 / 7
        assert one.score(fewer.paths, fewer.labels) == right[test.y > 0].mean()
        with pytest.raises(InputError, match=r"Dataset\.labels"):
            one.score(fewer.paths, fewer.y)


@pytest.mark.parametrize("classes", [["1", "2", "3", "10", "11", "12", "13"], [*"gfedcba"]])
def test_classes_are_in_scikit_learns_order(halves, classes):
    train, test = (replace(half, classes=classes) for half in halves)
    model = CodebookEnsemble(**ONE_MEMBER).fit(train.paths, train.y, classes=classes)
    assert model.classes_.tolist() == sorted(classes)
    scores = model.predict_proba(test.paths).T
    areas = [
        roc_auc_score(test.labels == n, s) for n, s in zip(sorted(classes), scores, strict=True)
    ]
    found = get_scorer("roc_auc_ovr")(model, test.paths, test.labels)
    assert found == pytest.approx(np.mean(areas)) and found > 0.7
    with pytest.raises(InputError, match="could mean other"):
        model.score(test.paths, test.y)


def test_a_search_and_a_clone_accept_what_the_model_does(halves):
    train, test = halves
    model, grid = CodebookEnsemble(**ONE_MEMBER), {"n_words": [1, 16]}
    search = GridSearchCV(model, grid, scoring="balanced_accuracy", cv=2)
    assert search.fit(train.paths, train.labels).best_params_ == {"n_words": 16}
    by_index = clone(model).fit(train.paths, train.y, classes=train.classes)
    assert np.array_equal(by_index.predict(test.paths), search.predict(test.paths))


def test_turned_copies_stay_in_the_fold_of_their_original():
    """The labels are coin flips, which only an image's own turned copies could give away."""
    random = np.random.default_rng(0)
    radii = np.hypot(*(np.indices((48, 48)) - 23.5)).astype(int)
    rings = [random.integers(256, size=34, dtype=np.uint8)[radii] for _ in range(40)]
    model = CodebookEnsemble(64, n_members=1, n_points=2000, any_orientation=True, random_state=0)
    model.fit(rings, np.arange(40) % 2, group_copies=False, remember_images=False)
    assert model.held_out_.shape == (1, 40, 2)
    assert model.validation_score_ < 0.75


def test_a_model_that_remembers_no_images_says_so(halves):
    train, test = halves
    model = CodebookEnsemble(**ONE_MEMBER).fit(train.paths, train.labels, remember_images=False)
    assert "unchecked" in str(bowlab.evaluate(model, test))
    with pytest.raises(InputError, match="cannot tell"):
        model.unfamiliar(test.paths)


@pytest.mark.parametrize("name", ["hard", "soft"])
def test_an_encodings_name_is_that_assignment(halves, name):
    train, _ = halves
    by_encoding, by_assignment = (
        CodebookEnsemble(**ONE_MEMBER, **{keyword: name}).fit(train.paths, train.y)
        for keyword in ("encoding", "assignment")
    )
    (bags,) = by_encoding.member_bags(train.paths)
    assert np.allclose(bags.sum(axis=1), 1)
    assert np.array_equal(bags, by_assignment.member_bags(train.paths)[0])
