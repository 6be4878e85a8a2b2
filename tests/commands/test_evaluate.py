import re
import shlex
import shutil
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, noise, run_cells, run_record
from PIL import Image
from scipy.stats import binomtest, bootstrap
from sklearn.metrics import (
    confusion_matrix,
    f1_score,
    precision_recall_fscore_support,
    recall_score,
    roc_auc_score,
)

import bowlab
from bowlab import InputError, InputWarning
from bowlab.models.evaluation import Evaluation
from bowlab.study import Look, Report


def copy_into(folder, dataset, rename=lambda name: name):
    for path in dataset.paths:
        (folder / rename(path.parent.name)).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / rename(path.parent.name))
    return folder


def unseen(model, test):
    """A few demo tiles of grass overlap, though the demo datasets are split at random."""
    return test.subset(~model.trained_on(test.paths))


@pytest.fixture(scope="module")
def saved(textures, tmp_path_factory):
    train, test = bowlab.split_dataset(textures)
    settings = {"n_members": 1, "assignment": "vlad", "n_components": 8, "with_xy": True}
    model = bowlab.CodebookEnsemble(4, **settings, kernel="linear", random_state=0)
    path = tmp_path_factory.mktemp("model") / "m.bowlab"
    bowlab.save(model.fit(train.paths, train.y, classes=train.classes), path)
    return path, model, train, unseen(model, test)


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

    areas = [roc_auc_score(true == name, rows[f"score {name}"]) for name in some.classes]
    assert f"AUC {np.mean(areas):.3f}" in said
    recalls = recall_score(true, predicted, labels=some.classes, average=None)
    assert f"mean over classes {recalls.mean():.1%} (95% interval" in said
    for name, recall in zip(some.classes, recalls, strict=True):
        assert re.search(rf"{name} +{recall:.1%}", said)
    assert f"could not be tested: {', '.join(test.classes[:2])}" in said

    by_class = pd.read_csv(tmp_path / "evaluate/by_class.csv")[["precision", "recall", "f1"]]
    options = {"labels": model.classes_, "zero_division": np.nan}
    expected = precision_recall_fscore_support(true, predicted, **options)[:3]
    assert np.allclose(by_class.T, expected, equal_nan=True)
    counts = pd.read_csv(tmp_path / "evaluate/confusion.csv").images
    assert counts.tolist() == list(confusion_matrix(true, predicted, labels=model.classes_).flat)
    assert "figures/confusion.pdf" in Report(tmp_path / "evaluate", Look(width=3.4)).files


def test_only_unseen_images_are_measured(saved, cli, tmp_path):
    path, model, train, test = saved
    folder = copy_into(tmp_path / "in", test)
    for old in train.paths:  # the same pixels, in other bytes and under other names
        Image.open(old).save(folder / old.parent.name / f"x{old.stem}.bmp")
    code, said, _ = cli("evaluate", path, folder, "--out", tmp_path / "out")
    rows = pd.read_csv(tmp_path / "out/evaluate/results.csv")
    assert code == 0 and not rows.file.str.endswith(".bmp").any() and len(rows) > 0.95 * len(test)
    remark = f"{len(train) + len(test) - len(rows)} more are left out"
    assert remark in said and remark in Report(tmp_path / "out").files["index.html"].decode()
    for written in (tmp_path / "out").rglob("*.*"):
        assert str(tmp_path.parent).encode() not in written.read_bytes(), written

    code, _, said = cli("evaluate", path, copy_into(tmp_path / "seen", train), "--out", tmp_path)
    assert code == 1 and "is a training image" in said and not (tmp_path / "evaluate").exists()
    halved = [np.array(Image.open(one).resize((96, 96))) // 2 for one in train.paths[:20]]
    assert model.trained_on(halved).all()
    paths = [train.paths[0], *test.paths[:2]]
    assert model.trained_on(paths, ["a", "a", "b"]).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("name", "remark"),
    [("model-v3", "cropped copies"), ("hard-model-v2", "bytes alone"), ("model-v1", "unchecked")],
)
def test_an_older_model_is_marked(textures, name, remark):
    model = bowlab.load(ROOT / f"tests/fixtures/{name}.bowlab")
    found = bowlab.evaluate(model, textures.subset(range(1, 280, 10)))
    assert remark in str(found)
    assert found.by_class().unfamiliar.isna().all() and found.by_image().unfamiliar.isna().all()


def test_unknown_classes_are_named_beside_the_number(saved, cli, tmp_path):
    path, model, _, test = saved
    folder = copy_into(tmp_path / "in", test.subset(range(30)), lambda n: n.replace("cell", "猫"))
    code, _, notes = cli("evaluate", path, folder, "--out", tmp_path)
    assert code == 0 and notes.count("The font lacks") == 1 and "Glyph" not in notes
    assert "so misses, 猫" in run_record(tmp_path / "evaluate")["captions"]["figures/confusion"]
    with pytest.raises(InputError, match="not labelled with the model's classes"):
        bowlab.evaluate(model, bowlab.load_dataset("demo-objects"))


def test_the_record_names_the_model_and_counts_unfamiliar_images(cli, tmp_path, textures):
    train, test = bowlab.split_dataset(textures)
    model = bowlab.train_model(train, words=8).model
    bowlab.save(model, tmp_path / "model")
    folder = copy_into(tmp_path / "in", test.subset(range(0, 140, 10)))
    for seed in range(3):
        Image.fromarray(noise(seed)).save(folder / f"grass/noise{seed}.png")
    _, said, _ = cli("evaluate", tmp_path / "model", folder, "--out", tmp_path / "out")
    assert said.splitlines()[-1].endswith(f"bowlab report {shlex.quote(str(tmp_path / 'out'))}")

    rows = pd.read_csv(tmp_path / "out/evaluate/results.csv")
    assert len(rows) == 17 and rows.unfamiliar[rows.file.str.contains("noise")].all()
    by_class = pd.read_csv(tmp_path / "out/evaluate/by_class.csv", index_col="class")
    assert by_class.unfamiliar.to_dict() == rows.groupby("true").unfamiliar.sum().to_dict()
    record = run_record(tmp_path / "out/evaluate")
    (about,) = [row["model"] for row in record["facts"] if "model" in row]
    assert (about["recipe"], about["n_train"], about["balanced"]) == ("ensemble-paper", 140, True)
    assert "8 k-means words" in about["method"]
    assert "trained on 140 images" in record["captions"]["tables/measures"]


def test_of_many_classes_the_worst_ten_are_printed(textures):
    classes = [f"class{number}" for number in range(14)]
    truth = np.repeat(np.eye(14, dtype=bool), 20, axis=0)
    is_right = np.arange(280) % 20 < np.arange(280) // 20  # class k has k right
    said = np.where(is_right[:, None], truth, np.roll(truth, 1, axis=1))
    found = Evaluation(textures, classes, truth, said, 1.0 * said, False, [], None)
    heading, *rows = found.recall_lines()
    assert "worst 10 of 14" in heading
    assert [row.split()[:2] for row in rows] == [[f"class{k}", f"{5 * k}.0%"] for k in range(10)]


def test_a_model_without_class_names_is_refused(saved):
    *_, train, test = saved
    model = bowlab.CodebookEnsemble(8, n_members=1, random_state=0).fit(train.paths, train.y)
    with pytest.raises(InputError, match="Fit it on names"):
        bowlab.evaluate(model, test)


def test_f1_and_its_interval(pairs):
    train, test = bowlab.split_dataset(pairs)
    model = bowlab.CodebookEnsemble(16, n_members=1, random_state=0)
    model.fit(train.paths, train.y, classes=train.classes, remember_images=False)
    found = bowlab.evaluate(model, test, is_held_out=True)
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


def test_explore_takes_a_saved_model(saved, tmp_path):
    path, model, train, test = saved
    options = {"n_browse": 3, "out": tmp_path}
    with warnings.catch_warnings(action="error", category=InputWarning):
        found = run_cells("explore", model=str(path), **options)
    assert found["shown"].paths == test.paths and set(train.paths) <= set(found["train"].paths)
    train = found["train"]
    assert run_record(tmp_path / "explore")["parameters"]["n_words"] == 4
    wrong = np.flatnonzero(model.predict(test.paths) != np.take(test.classes, test.y))
    assert sorted(found["wrong"]) == list(wrong)
    paths, notes = found["with_neighbours"](wrong[0])
    (bags,) = model.member_bags([test.paths[wrong[0]], *train.paths])
    assert paths[1] == train.paths[np.linalg.norm(bags[1:] - bags[0], axis=1).argmin()]
    assert f"{model.predict_proba(paths[:1]).max():.2f}" in notes[0]


def test_explore_measures_nothing_on_the_training_images(saved, tmp_path):
    path, _, train, _ = saved
    folder = copy_into(tmp_path / "in", train.subset(range(0, 140, 7)))
    run_cells("explore", model=str(path), datasets=[str(folder)], n_browse=3, out=tmp_path)
    assert list(pd.read_csv(tmp_path / "explore/results.csv")) == ["class", "images"]
    assert "figures/confusion" not in run_record(tmp_path / "explore")["captions"]


def test_explore_shows_the_groups_and_records_what_it_used(textures, tmp_path):
    folder = copy_into(tmp_path / "in", textures.subset(range(0, 280, 8)))
    shutil.copy(textures.paths[0], folder / "brick/again.png")
    options = {"datasets": [str(folder), "demo-objects"], "n_browse": 3, "out": tmp_path}
    found = run_cells("explore", recipe="dictionary-paper", group_near_copies=False, **options)
    record = run_record(tmp_path / "explore")
    assert found["codebook"].method == "random" and record["parameters"]["n_words"] == 1000
    assert list(record["datasets"]) == record["parameters"]["datasets"] == ["in"]
    assert "figures/groups" in record["captions"]
    assert record["datasets"]["in"]["split"] == "in 35 groups"
