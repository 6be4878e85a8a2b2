import sys

import numpy as np
import pandas as pd
import pytest
from helpers import run_record

from bowlab import DenseSIFT, InputError
from bowlab.study import Study


def finish(out, value=0.5, **parameters):
    Study("trial", out=out, **parameters).finish(pd.DataFrame({"accuracy": [value]}))


def test_a_different_finished_run_moves_aside(tmp_path, capsys):
    finish(tmp_path, seed=0)
    finish(tmp_path, seed=0)
    assert [path.name for path in tmp_path.iterdir()] == ["trial"]
    finish(tmp_path, seed=1)
    assert "aside" in capsys.readouterr().out
    (tmp_path / "trial" / "my notes.txt").write_text("precious")
    finish(tmp_path, seed=1)
    seeds = {path.name: run_record(path)["parameters"]["seed"] for path in tmp_path.iterdir()}
    assert seeds == {"trial": 1, "trial.1": 0, "trial.2": 1}
    assert (tmp_path / "trial.2" / "my notes.txt").exists()


def test_a_fact_may_be_an_array_and_is_noted_once(tmp_path):
    study = Study("trial", out=tmp_path)
    for values in ([1, 2], [1, 2], [3, 4]):
        study.note(p=np.array(values))
    study.finish(pd.DataFrame({"a": [1]}))
    assert run_record(tmp_path / "trial")["facts"] == [{"p": [1, 2]}, {"p": [3, 4]}]


def test_a_full_disk_leaves_earlier_results_whole(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    finish(tmp_path, seed=0)
    monkeypatch.setattr(type(tmp_path), "write_bytes", full_disk)
    with pytest.raises(OSError, match="No space"):
        finish(tmp_path, seed=1)
    assert [run_record(path)["parameters"] for path in tmp_path.iterdir()] == [{"seed": 0}]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_words": "many"}, "n_words must be a whole number"),
        ({"datasets": None}, "square brackets"),
        ({"datasets": "[scenes15]"}, "papermill's -p passes text"),
        ({"skip_unreadable": "false"}, "True or False"),
        ({"n_words": 100, "random_points": 50}, "more than random_points"),
        ({"n_runs": 10**6}, "stops at 1,000"),
        ({"out": __file__}, "is not a folder"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(InputError, match=message):
        Study("ensemble_fusion", **parameters)


@pytest.mark.parametrize("name", ["mine", "cross_dataset"])
def test_no_parameter_name_is_reserved(name, tmp_path):
    own = {"method": "pca", "width": 224, "C": None, "pooling": 2, "n_points": "all", "names": [1]}
    Study(name, {"out": tmp_path, "pd": pd, "_private": 1, **own}).finish(pd.DataFrame({"a": [1]}))
    assert run_record(tmp_path / name)["parameters"] == own


def test_a_descriptor_is_an_object_a_name_or_in_a_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my_parts.py").write_text("class Mine:\n    def describe(self, image): ...")
    assert Study("mine", descriptor=None, step=9).descriptor() == DenseSIFT(9)
    assert Study("mine", descriptor="sift").descriptor() == DenseSIFT()
    study = Study("cross_dataset", descriptor="my_parts:Mine", step=6, scales=[1.2])
    assert type(study.descriptor()).__name__ == "Mine"
    study.finish(pd.DataFrame({"a": [1]}))
    recorded = run_record(tmp_path / "results/cross_dataset")["parameters"]
    assert recorded == {"descriptor": "my_parts:Mine"}
    with pytest.raises(InputError, match="together with SIFT's step"):
        Study("cross_dataset", descriptor="my_parts:Mine", step=7).descriptor()
    with pytest.raises(InputError, match="cannot be found"):
        Study("mine", descriptor="my_parts:Yours").descriptor()


@pytest.mark.parametrize("differs", ["caption", "heading", "method", "fact"])
def test_the_same_numbers_under_other_labels_are_no_repeat(tmp_path, differs):
    for label in ("SVC(C=100)", "KNeighborsClassifier()", "KNeighborsClassifier()"):
        labels = dict.fromkeys(["caption", "heading", "method", "fact"], "same") | {differs: label}
        study = Study("trial", out=tmp_path)
        study.table("t", pd.DataFrame({labels["heading"]: [0.5]}), labels["caption"])
        study.note(classifier=labels["fact"])
        study.finish(pd.DataFrame({"accuracy": [0.5], "made_with": labels["method"]}))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["trial", "trial.1"]


def test_a_single_dataset_needs_no_brackets():
    (dataset,) = Study("mine", datasets="demo-textures", max_images=35).load_datasets()
    assert (dataset.name, len(dataset)) == ("demo-textures", 35)
