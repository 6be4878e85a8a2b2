import json
import pickle
import shutil
import zipfile

import numpy as np
import pytest
from helpers import ROOT, run_cells, skip_rendering
from PIL import Image
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import bowlab
from bowlab import CodebookEnsemble, InputError
from bowlab.algorithms import fusion

SMALL = {"n_words": 16, "n_members": 2, "step": 8, "scales": (1.0, 2.0)}


@pytest.fixture(scope="module")
def model(pairs):
    model = CodebookEnsemble(**SMALL, sampling="split", rule="dsc_majority", random_state=0)
    return model.fit(pairs.paths[:200], pairs.y[:200], classes=pairs.classes)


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


def test_everything_saved_comes_back(model, pairs, tmp_path):
    path, images = tmp_path / "thing", pairs.paths[200:220]
    bowlab.save(model, path)
    loaded = bowlab.load(path)
    assert loaded.get_params() == model.get_params()
    assert loaded.classes_.tolist() == pairs.classes
    assert np.array_equal(loaded.predict_proba(images), model.predict_proba(images))
    assert np.array_equal(loaded.predict(images), model.predict(images))

    bowlab.save(codebook := model.codebooks_[0], path)
    assert repr(bowlab.load(path)) == repr(codebook)
    assert np.array_equal(bowlab.load(path).words, codebook.words)

    for given in (None, codebook):
        words = bowlab.BagOfWords(9, step=8, scales=[1, 2], codebook=given).fit(images)
        bowlab.save(words, path)
        assert np.array_equal(bowlab.load(path).transform(images), words.transform(images))
    assert [entry.name for entry in tmp_path.iterdir()] == ["thing"]


def test_version_1_files_open(textures):
    fixtures = ROOT / "tests" / "fixtures"
    for name in ("model-v1", "fisher-model-v1"):
        expected = np.loadtxt(fixtures / f"{name}-scores.txt")
        model = bowlab.load(fixtures / f"{name}.bowlab")
        assert model.classes_.tolist() == textures.classes
        assert np.allclose(model.predict_proba(textures.paths[1:160:20]), expected, atol=0.02)
    assert len(bowlab.load(fixtures / "codebook-v1.bowlab")) == 8
    transformer = bowlab.load(fixtures / "bag-of-words-v1.bowlab")
    assert transformer.transform(textures.paths[:2]).shape == (2, 8)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_damaged_newer_and_pickled_files_are_refused(model, tmp_path):
    good, bad = tmp_path / "good", tmp_path / "bad"
    bowlab.save(model, good)
    content = good.read_bytes()
    flipped = content[:5000] + bytes([content[5000] ^ 1]) + content[5001:]
    for damaged in (b"", content[:-99], flipped, pickle.dumps(Trap(tmp_path / "ran"))):
        bad.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            bowlab.load(bad)

    shutil.copy(good, bad)
    with zipfile.ZipFile(bad, "a") as archive, archive.open("more.npy", "w") as member:
        np.save(member, np.array([Trap(tmp_path / "ran")]))
    with pytest.raises(InputError, match="damaged"):
        bowlab.load(bad)
    assert not (tmp_path / "ran").exists()

    with zipfile.ZipFile(bad, "w") as archive:
        archive.writestr("bowlab.json", json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade bowlab"):
        bowlab.load(bad)


def test_a_failed_save_keeps_the_earlier_file(model, tmp_path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    bowlab.save(model, tmp_path / "model")
    before = (tmp_path / "model").read_bytes()
    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        bowlab.save(model, tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
