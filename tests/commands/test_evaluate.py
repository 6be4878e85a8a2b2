import shutil
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import noise, run_cells, run_record
from scipy.stats import binomtest, bootstrap
from sklearn.metrics import confusion_matrix, f1_score, precision_recall_fscore_support

import bowlab
from bowlab import InputError, InputWarning
from bowlab.study import Look, Report


def copy_into(folder, dataset, rename=lambda name: name):
    for path in dataset.paths:
        (folder / rename(path.parent.name)).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / rename(path.parent.name))
    return folder


@pytest.fixture(scope="module")
def saved(textures, tmp_path_factory):
    train, test = bowlab.split_dataset(textures)
    settings = {"n_members": 1, "assignment": "vlad", "n_components": 8, "with_xy": True}
    model = bowlab.CodebookEnsemble(4, **settings, kernel="linear", random_state=0)
    path = tmp_path_factory.mktemp("model") / "m.bowlab"
    bowlab.save(model.fit(train.paths, train.y, classes=train.classes), path)
    return path, model, train, test


def test_every_number_is_scikit_learns(saved, cli, tmp_path):
    path, model, _, test = saved
    some = test.without(test.classes[:2])  # so that the folder's indices are not the model's
    code, said, notes = cli("evaluate", path, copy_into(tmp_path / "in", some), "--out", tmp_path)
    assert (code, "trained on" in notes) == (0, False)
    rows = pd.read_csv(tmp_path / "evaluate/results.csv")
    true, predicted = np.take(some.classes, some.y), model.predict(some.paths)
    assert (rows["true"].tolist(), rows.predicted.tolist()) == (list(true), list(predicted))
    assert np.allclose(rows.filter(like="score "), model.predict_proba(some.paths), atol=1e-5)
    low, high = binomtest(sum(true == predicted), len(true)).proportion_ci(method="wilson")
    assert (
        f"accuracy {np.mean(true == predicted):.1%} (95% interval {low:.1%} to {high:.1%})" in said
    )

    by_class = pd.read_csv(tmp_path / "evaluate/by_class.csv")[["precision", "recall", "f1"]]
    options = {"labels": model.classes_, "zero_division": np.nan}
    expected = precision_recall_fscore_support(true, predicted, **options)[:3]
    assert np.allclose(by_class.T, expected, equal_nan=True)
    counts = pd.read_csv(tmp_path / "evaluate/confusion.csv").images
    assert counts.tolist() == list(confusion_matrix(true, predicted, labels=model.classes_).flat)
    assert "figures/confusion.pdf" in Report(tmp_path / "evaluate", Look(width=3.4)).files


def test_seen_images_and_unknown_classes_are_named(saved, cli, tmp_path):
    path, model, train, _ = saved
    folder = copy_into(tmp_path / "in", train.subset(range(30)), lambda n: n.replace("cell", "猫"))
    code, _, notes = cli("evaluate", path, folder, "--out", tmp_path)
    assert code == 0 and "trained on 30 of these 30" in notes and "misses them all:\n  猫" in notes
    assert notes.count("The font lacks") == 1 and "Glyph" not in notes
    with pytest.raises(InputError, match="not labelled with the model's classes"):
        bowlab.evaluate(model, bowlab.load_dataset("demo-objects"))


def test_a_model_without_class_names_is_matched_by_order(saved):
    *_, train, test = saved
    model = bowlab.CodebookEnsemble(8, n_members=1, random_state=0).fit(train.paths, train.y)
    with pytest.warns(InputWarning, match="no class names"):
        found = bowlab.evaluate(model, test)
    assert found.measures().estimate["accuracy"] == model.score(test.paths, test.y)


def test_f1_and_its_interval(pairs):
    train, test = bowlab.split_dataset(pairs)
    model = bowlab.CodebookEnsemble(16, n_members=1, random_state=0)
    found = bowlab.evaluate(model.fit(train.paths, train.y, classes=train.classes), test)
    said, measures = model.predict(test.paths), found.measures()
    assert measures.estimate["macro F1"] == pytest.approx(f1_score(test.y, said, average="macro"))
    counts = (test.y & said).sum(axis=1), (test.y + said).sum(axis=1)
    options = {"paired": True, "method": "percentile", "rng": 0}
    ends = bootstrap(counts, lambda hits, size: 2 * hits.sum() / size.sum(), **options)
    assert list(measures.loc["micro F1"][1:]) == pytest.approx(ends.confidence_interval, abs=0.006)


def test_a_model_with_ones_own_descriptor_is_used_by_name(cli, tmp_path, monkeypatch, textures):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    source = "class Rows:\n    def describe(self, image):\n        return image[:, :3] * 0, image\n"
    (tmp_path / "own_rows.py").write_text(source)
    model = bowlab.CodebookEnsemble(4, n_members=1, descriptor=__import__("own_rows").Rows())
    bowlab.save(model.fit([noise(seed) for seed in range(8)], [*"abababab"]), "m")
    assert "--descriptor module:Name" in cli("predict", "m", textures.paths[0])[2]
    assert cli("predict", "m", textures.paths[0], "--descriptor", "own_rows:Rows")[0] == 0


def test_explore_takes_a_saved_model_or_a_recipe(saved, textures, tmp_path):
    path, model, train, test = saved
    options = {"n_browse": 3, "out": tmp_path}
    with warnings.catch_warnings(action="error", category=InputWarning):
        found = run_cells("explore", model=str(path), **options)
    assert (found["train"].paths, found["test"].paths) == (train.paths, test.paths)
    wrong = np.flatnonzero(model.predict(test.paths) != np.take(test.classes, test.y))
    assert sorted(found["wrong"]) == list(wrong)
    paths, notes = found["with_neighbours"](wrong[0])
    (bags,) = model.member_bags([test.paths[wrong[0]], *train.paths])
    assert paths[1] == train.paths[np.linalg.norm(bags[1:] - bags[0], axis=1).argmin()]
    assert f"{model.predict_proba(paths[:1]).max():.2f}" in notes[0]

    found = run_cells("explore", recipe="dictionary-paper", max_images=35, **options)
    assert found["codebook"].method == "random"
    assert run_record(tmp_path / "explore")["parameters"]["recipe"] == "dictionary-paper"
