import io
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, bowlab_process, noise, run_cells, write_images
from PIL import Image

import bowlab


def test_check_passes_a_sound_folder(cli):
    code, said, _ = cli("check", "demo-objects")
    assert code == 0
    assert "40  astronaut" in said
    assert "Largest training size that fits: 39" in said
    assert "No unreadable or flat images, and no copies." in said


def test_masks_are_no_fault_and_are_not_classified(cli, tmp_path):
    names = [f"{label}/{n}" for label in "ab" for n in range(3)]
    write_images(tmp_path, [f"{name}.png" for name in names])
    for name in names:
        Image.fromarray(noise() > 128).save(tmp_path / f"{name}_mask.png")
    code, said, _ = cli("check", tmp_path)
    assert code == 0
    assert "a/0_mask.png is a mask" in said
    with pytest.warns(bowlab.InputWarning, match="is a mask"):
        dataset = bowlab.load_dataset(tmp_path)
    model = bowlab.CodebookEnsemble(4, n_members=1, random_state=0)
    bowlab.save(model.fit(dataset.paths, dataset.labels), tmp_path / "model.bowlab")
    assert not bowlab.evaluate(model, dataset, is_held_out=True).remarks
    _, said, _ = cli("predict", tmp_path / "model.bowlab", tmp_path, tmp_path / "b/0_mask.png")
    expected = [*dataset.paths, tmp_path / "b/0_mask.png"]  # one that is asked for by name stays
    assert pd.read_csv(io.StringIO(said)).file.tolist() == list(map(str, expected))


def test_check_names_every_fault(cli, tmp_path):
    write_images(tmp_path, [f"{side}/a/{n}.png" for side in ("train", "test") for n in range(10)])
    for n in range(20):
        (folder := tmp_path / ("train", "test")[n % 2] / "b").mkdir(exist_ok=True)
        Image.fromarray(noise(100 + n, (70, 70))).save(folder / f"{n}.png")
    Image.open(tmp_path / "train/a/0.png").save(tmp_path / "test/a/copy.bmp")
    Image.new("L", (48, 40)).save(tmp_path / "train/a/flat.png")
    (tmp_path / "train/b/broken.jpg").write_bytes(b"no")
    code, said, _ = cli("check", tmp_path)
    assert code == 1
    for finding in [
        "Files left out: 1\n  train/b/broken.jpg is not a JPEG",
        "Flat images: 1\n  train/a/flat.png",
        "one side: 1, with 2 images\n  2 images: test/a/copy.bmp, train/a/0.png",
        "Image size gives the class away",
    ]:
        assert finding in said.replace("\\", "/")


@pytest.mark.parametrize(("name", "measure"), [("demo-textures", "accuracy"), ("demo-pairs", "F1")])
def test_a_model_predicts_the_same_in_another_process(cli, tmp_path, name, measure):
    code, said, _ = cli("train", name, "--words", 32, "--out", tmp_path / "model")
    assert code == 0
    assert measure in said
    assert "(demo data)" in said
    dataset, model = bowlab.load_dataset(name), bowlab.load(tmp_path / "model")
    paths = dataset.paths[::20]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BOWLAB_CACHE", str(tmp_path / "another cache"))
        table = pd.read_csv(
            io.StringIO(bowlab_process("predict", tmp_path / "model", *paths).stdout)
        )
    assert list(table) == ["file", "labels", *dataset.classes, "unfamiliar"]
    assert np.allclose(table[dataset.classes], model.predict_proba(paths), atol=1e-6)
    assert table.unfamiliar.tolist() == model.unfamiliar(paths).tolist()
    said = model.predict(paths)
    expected = [";".join(model.classes_[row == 1]) for row in said] if dataset.multilabel else said
    assert table.labels.fillna("").tolist() == list(expected)


@pytest.mark.parametrize("recipe", sorted(bowlab.RECIPES.keys() - {"dinov2"}))  # see DeepPatches
def test_train_follows_a_recipe(cli, tmp_path, recipe):
    options = "--recipe", recipe, "--words", 8, "--max-images", 56, "--out", tmp_path / "model"
    assert cli("train", "demo-textures", *options)[0] == 0
    saved = bowlab.load(tmp_path / "model").get_params()
    for name, value in (bowlab.RECIPES[recipe] | {"n_words": 8}).items():
        assert np.array_equal(saved[name], value), name


def test_predict_takes_folders_and_keeps_names_as_text(cli, tmp_path):
    write_images(tmp_path / "in", [f"{name}/{n}.png" for name in ("=1+1", "b") for n in range(8)])
    Image.new("L", (48, 40)).save(tmp_path / "in/b/0.png")
    code, _, said = cli("train", tmp_path / "in", "--words", 4, "--out", tmp_path / "model")
    assert (code, said.count("0.png")) == (0, 1)  # the flat image, named once
    (tmp_path / "in/b/broken.png").touch()
    assert cli("predict", tmp_path / "model", tmp_path / "in")[:2] == (1, "")
    code, table, said = cli("predict", tmp_path / "model", tmp_path / "in", "--skip-unreadable")
    assert (code, table.splitlines()[0], table.count("\n")) == (
        0,
        "file,labels,'=1+1,b,unfamiliar",
        17,
    )
    assert "broken.png is empty" in said


def test_predict_flags_and_counts_unfamiliar_images(cli, tmp_path, textures):
    model = bowlab.CodebookEnsemble(8, n_members=1, n_points=500, random_state=0)
    bowlab.save(model.fit(textures.paths[::2], textures.labels[::2]), tmp_path / "model")
    Image.fromarray(noise()).save(tmp_path / "noise.png")
    Image.new("L", (48, 48)).save(tmp_path / "black.png")
    images = textures.paths[1], tmp_path / "noise.png", tmp_path / "black.png"
    _, printed, said = cli("predict", tmp_path / "model", *images)
    table = pd.read_csv(io.StringIO(printed), dtype=str)
    assert table.unfamiliar.tolist() == ["false", "true", "true"]
    assert table.labels.isin(textures.classes).all()
    assert "Flagged 2 of 3 images" in said

    _, printed, said = cli("predict", ROOT / "tests/fixtures/model-v3.bowlab", *images)
    assert pd.read_csv(io.StringIO(printed)).unfamiliar.isna().all()
    assert "cannot tell" in said


def test_train_overwrites_only_models(cli, tmp_path):
    shutil.copy(ROOT / "README.md", tmp_path / "notes")
    assert "not a bowlab model" in cli("train", "demo-objects", "--out", tmp_path / "notes")[2]
    assert (tmp_path / "notes").read_bytes() == (ROOT / "README.md").read_bytes()


def test_init_overwrites_nothing(cli, tmp_path):
    (tmp_path / "01_tour.ipynb").write_text("mine")
    assert cli("init", tmp_path)[0] == 0
    assert (tmp_path / "01_tour.ipynb").read_text() == "mine"
    for name in ("04_cross_dataset.ipynb", "presets/paper/tour.yaml"):
        assert (tmp_path / name).read_bytes() == (ROOT / "notebooks" / name).read_bytes()


def test_a_dataset_displays_its_names_as_text(tmp_path):
    write_images(tmp_path, ["a.png", "b.png"])
    (tmp_path / "labels.csv").write_text("file,label\na,<b>\nb,x\n")
    assert "&lt;b&gt;" in bowlab.load_dataset(tmp_path)._repr_html_()


def test_encodings_refuses_groups_too_few_to_validate(tmp_path):
    rows = [(f"{n}.png", "ab"[n % 2], f"{n % 2}-{n // 12}") for n in range(48)]
    write_images(tmp_path / "in", [name for name, *_ in rows])
    table = pd.DataFrame(rows, columns=["file", "label", "group"])
    table.to_csv(tmp_path / "in/labels.csv", index=False)
    with pytest.raises(bowlab.InputError, match="Raise n_train, or add groups"):
        run_cells("encodings", datasets=[str(tmp_path / "in")], n_train=[12], out=tmp_path)


@pytest.fixture
def train(cli, tmp_path):
    """Train on classes with awkward names, into model.bowlab."""
    write_images(tmp_path / "in", [f"{n}.png" for n in range(16)])
    rows = "".join(f"{n},{'кот' if n % 2 else 'a;b'}\n" for n in range(16))
    (tmp_path / "in/labels.csv").write_text(f"file,label\n{rows}", encoding="utf-8")
    options = "--separator", "none", "--words", 4, "--out", tmp_path / "model.bowlab"
    return lambda *more: cli("train", tmp_path / "in", *options, *more)


def test_train_moves_an_earlier_model_aside(train, tmp_path):
    assert train()[0] == 0
    first = (tmp_path / "model.bowlab").read_bytes()
    code, said, _ = train("--seed", 2**32)
    assert (code, "aside, to" in said) == (0, True)
    assert (tmp_path / "model.1.bowlab").read_bytes() == first
    assert bowlab.load(tmp_path / "model.bowlab").random_state == 2**32


def test_predict_in_an_ascii_locale_with_an_ambiguous_class(train, tmp_path):
    train()
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": ""}
    command = "predict", tmp_path / "model.bowlab", tmp_path / "in"
    done = bowlab_process(*command, env=os.environ | locale)
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "file,labels,a;b,кот,unfamiliar")
    assert "ambiguous" in done.stderr
