"""The notebook on a network's patches, and notebooks on a folder of descriptors."""

import shutil
import sys
from importlib.metadata import version
from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import noise, run_cells, run_record, skip_rendering
from PIL import Image

import bowlab
from bowlab import InputError, InputWarning
from bowlab.experiments import learnt_descriptors as experiment
from bowlab.study import Study

SMALL = {"n_words": 12, "n_points": 100, "n_dictionaries": 1, "n_train": [3], "n_runs": 2}
SMALL |= {"sigmas": [30, 120], "layers": [3, 12], "size": 28}


@pytest.fixture(scope="module")
def results():
    """On the target `mine`. Every dictionary and split shifts all rows alike, which must cancel."""
    cases = [  # experiment, descriptor, method, source, accuracy, mean average precision
        ("words", "SIFT", "VLAD", "mine", 0.50, 0.30),
        ("words", "SIFT", "VLAD", "near", 0.50, 0.31),
        ("words", "SIFT", "VLAD", "far", 0.49, 0.30),
        ("words", "layer 12", "VLAD", "mine", 0.80, 0.60),
        ("words", "layer 12", "VLAD", "near", 0.78, 0.57),
        ("words", "layer 12", "VLAD", "far", 0.74, 0.53),
        ("control", "SIFT", "mean", "mine", 0.20, 0.10),
        ("control", "layer 12", "mean", "mine", 0.77, 0.50),
        ("control", "layer 12", "class token", "mine", 0.85, 0.70),
        ("ensemble", "layer 12", "one large codebook", "mine", 0.70, np.nan),
        ("ensemble", "layer 12", "three seeds", "mine", 0.72, np.nan),
    ]
    rows = [
        (*key, d, run, accuracy + d / 100 + run / 50, precision + d / 100)
        for (*key, accuracy, precision), d, run in product(cases, range(3), range(3))
    ]
    columns = "experiment descriptor method source dictionary run accuracy mean_average_precision"
    return pd.DataFrame(rows, columns=columns.split()).assign(target="mine", sigma=np.nan)


def test_verdicts(results):
    rows = experiment.verdicts(results).itertuples()
    yes, no = "supported", "not supported"
    assert {row.quantity: (round(row.estimate, 1), row.verdict) for row in rows} == {
        "accuracy, own − foreign: SIFT, VLAD": (0.5, yes),
        "retrieval mAP, own − foreign: SIFT, VLAD": (-0.5, no),
        "accuracy, own − foreign: layer 12, VLAD": (4, no),
        "retrieval mAP, own − foreign: layer 12, VLAD": (5, yes),
        "rank correlation of the losses in accuracy and in retrieval mAP": (1, yes),
        "accuracy, VLAD − mean: layer 12": (3, yes),
        "accuracy, VLAD − class token: layer 12": (-5, no),
        "gain in accuracy: three seeds": (2, yes),
    }


@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        (experiment.figure, [[0, 1, 2, 6], [-1, 0, 3, 7]]),
        (experiment.controls_figure, [[53, 23, 83, 80, 88], [31, 11, 61, 51, 71]]),
        (experiment.ensemble_figure, [[2]]),
    ],
)
def test_what_the_figures_plot_from_top_to_bottom(results, draw, expected):
    for axes, values in zip(draw(results).axes, expected, strict=True):
        points = np.vstack([bar.lines[0].get_xydata() for bar in axes.containers])
        assert points[points[:, 1].argsort(), 0] == pytest.approx(values)


@pytest.fixture
def folders(textures, tmp_path, monkeypatch):
    """Two small collections."""
    skip_rendering(monkeypatch)
    for row in range(0, 240, 4):
        folder = tmp_path / "images" / "ab"[row // 120] / textures.paths[row].parent.name
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(textures.paths[row], folder)
    return [tmp_path / "images/a", tmp_path / "images/b"]


def test_without_the_extra_it_runs_on_sift_and_test_images_choose_nothing(
    folders, tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, "transformers", None)
    learnt, learn = [], bowlab.learn_codebooks
    monkeypatch.setattr(
        bowlab, "learn_codebooks", lambda plans: learnt.extend(plans) or learn(plans), raising=False
    )

    def run(**until):
        with pytest.warns(InputWarning, match=r"left out.*\[deep\]"):
            return run_cells("learnt_descriptors", **SMALL, **until, datasets=folders, out=tmp_path)

    before = run()
    assert set(before["results"].descriptor) == {"SIFT"}
    assert experiment.verdicts(before["results"]).over_images.all()
    tested = [path for test in before["tests"].values() for path in test.paths]
    assert {image for plan in learnt for image in plan.images}.isdisjoint(map(str, tested))
    for seed, path in enumerate(tested):
        Image.fromarray(noise(seed, (48, 48))).save(path)
    after = run(until="results")
    assert after["sigma"] == before["sigma"] and after["right"].equals(before["right"])
    assert after["results"].accuracy.mean() < 0.5 < before["results"].accuracy.mean()


@pytest.mark.deep
def test_with_the_real_model(folders, tmp_path):
    fewer = SMALL | {"sigmas": [60], "n_runs": 1}
    found = run_cells("learnt_descriptors", **fewer, datasets=folders, out=tmp_path)
    if not found["network"]:
        pytest.skip("needs the weights of facebook/dinov2-small")
    assert set(experiment.verdicts(found["results"]).groupby("dataset").size()) == {16}
    record = run_record(found["study"].folder)
    assert record["versions"]["torch"] == version("torch")
    assert record["machine"]["network_precision"] in ("bfloat16", "float32")
    test, deep = found["tests"]["b"], bowlab.DeepPatches(size=28, tokens="class")
    tokens = [deep.describe(bowlab.read_image(path, rgb=True))[1][0] for path in test.paths]
    rows = found["results"].query("method == 'class token' and target == 'b'")
    assert np.allclose(rows.mean_average_precision, bowlab.retrieval_precision(tokens, test.y))


def test_a_folder_of_files_runs_through_an_experiment(folders, tmp_path):
    for path in (tmp_path / "images").rglob("*.png"):
        file = tmp_path / "files" / path.relative_to(tmp_path / "images").with_suffix(".npz")
        file.parent.mkdir(parents=True, exist_ok=True)
        frames, descriptors = bowlab.DenseSIFT().describe(bowlab.read_image(path))
        np.savez(file, frames=frames, descriptors=descriptors)
    options = {"datasets": folders, "out": tmp_path, "n_words": 9, "n_train": [3], "n_runs": 2}
    options["n_dictionaries"] = 2
    read = run_cells("cross_dataset", **options, descriptor=str(tmp_path / "files"))
    computed = run_cells("cross_dataset", **options, until="results")
    numbers = [run["results"].drop(columns="made_with") for run in (read, computed)]
    assert numbers[0].equals(numbers[1])
    file.unlink()
    with pytest.raises(InputError, match=f"{path.name} has no file"):
        Study("mine", **options, descriptor=tmp_path / "files").load_datasets()
