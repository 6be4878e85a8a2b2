"""The result folders of every release are read back, whole."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from helpers import ROOT, run_record

from bowlab import InputError, InputWarning
from bowlab.study import (
    Look,
    Report,
    Study,
    gather,
    shipped_results,
)
from bowlab.study.saved import read_run

VERSION_1 = ROOT / "tests/fixtures/results-v1"
RELEASED = sorted(ROOT.glob("tests/fixtures/results-0.[23].0/*"))


def name_of(folder):
    return f"{folder.parent.name}/{folder.name}"


def test_a_version_1_folder_opens_whole(unrendered):
    saved = pd.read_csv(VERSION_1 / "class_count/verdicts.csv")
    report = Report(VERSION_1)
    assert np.allclose(report.claims[["estimate", "low"]], saved[["estimate", "low"]])
    assert {"figures/class_count.pdf", "tables/class_count.tex"} <= set(report.files)
    assert re.search(r"size of 20 words.*demo-objects \(demo data\)", report.methods)


@pytest.mark.parametrize(
    "folder", sorted(ROOT.glob("tests/fixtures/published-0.1.0/*")), ids=lambda folder: folder.name
)
def test_version_1_rows_that_lack_todays_columns_are_redrawn(folder, unrendered):
    report, record = Report(folder), json.loads((folder / "run.json").read_bytes())
    made = {name.rpartition(".")[0].replace(f"{folder.name}_verd", "verd") for name in report.files}
    assert set(record["captions"]) <= made
    saved = pd.read_csv(folder / "verdicts.csv")
    assert np.allclose(report.claims[["estimate", "low"]], saved[["estimate", "low"]])


def test_a_version_2_folder_opens_whole():
    report = Report(ROOT / "tests/fixtures/results-v2", Look(width=3.4))
    assert report.claims[["claim", "verdict"]].values.tolist() == [["above a tenth", "supported"]]
    assert int.from_bytes(report.files["figures/curve.png"][16:20]) == 680
    assert b"A table of one's own." in report.files["tables/head.md"]


def test_an_earlier_run_is_named_and_left_out(tmp_path):
    for name in ("class_count", "class_count.1"):
        shutil.copytree(VERSION_1 / "class_count", tmp_path / name)
    with pytest.warns(InputWarning, match=r"class_count\.1"):
        assert set(Report(tmp_path).claims.folder) == {"class_count"}
    assert gather(tmp_path).folder.nunique() == 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("run.json", "{", "damaged"),
        ("run.json", '{"format_version": 1}', "damaged"),
        ("run.json", json.dumps({"format_version": 99}), "Upgrade"),
        ("results.csv", "", "Run its notebook again"),
        ("results.csv", "a,b\n1,2\n", "Run its notebook again"),
    ],
)
def test_damage_is_named(cli, tmp_path, name, content, message):
    (shutil.copytree(VERSION_1 / "class_count", tmp_path / "run") / name).write_text(content)
    code, _, said = cli("report", tmp_path / "run", "--out", tmp_path)
    assert (code, message in said) == (1, True)
    assert not (tmp_path / "report").exists()


def test_an_unknown_shipped_run_is_refused_with_the_names_that_exist():
    with pytest.raises(InputError, match=r"no full run of 'tour'.* cross_dataset,"):
        shipped_results("tour")


def test_gather_adds_each_runs_parameters(tmp_path):
    for size in (1, 2):
        study = Study("mine", out=tmp_path / str(size), n_train=[size, 9], sigma=10 * size)
        study.finish(pd.DataFrame({"dataset": ["007", "=NA"], "n_train": [size, 9]}))
    table = gather([tmp_path, tmp_path / "1/mine"]).drop(columns="folder")
    assert table.to_dict("list") == {
        "notebook": ["mine"] * 4,
        "dataset": ["007", "=NA"] * 2,
        "n_train": [1, 9, 2, 9],
        "n_train_parameter": [(1, 9), (1, 9), (2, 9), (2, 9)],
        "sigma": [10, 10, 20, 20],
    }
    with pytest.raises(InputError, match="holds no results"):
        gather(tmp_path / "absent")


@pytest.mark.filterwarnings("error::bowlab.InputWarning")
@pytest.mark.parametrize("folder", RELEASED, ids=name_of)
def test_a_released_folder_opens_whole(folder, unrendered):
    report, record = Report(folder), run_record(folder)
    files = {name.replace(f"{folder.name}_verd", "verd"): one for name, one in report.files.items()}
    assert set(record["captions"]) <= {name.rpartition(".")[0] for name in files}
    for path in [*folder.glob("tables/*"), *folder.glob("figures/*")]:
        shown, saved = files[path.relative_to(folder).as_posix()], path.read_bytes()
        if path.stem == "verdicts":  # whose caption now says that they are over runs alone
            assert b"Intervals are over runs alone" in shown
            shown, saved = (re.sub(b".*Intervals are.*", b"", text) for text in (shown, saved))
        assert shown == saved, path
    page = BeautifulSoup(files["index.html"], "html.parser")
    assert page.h3.text.endswith("?")
    assert all(note.split("\n")[0] in page.text for note in record["notes"])
    assert len(gather(folder)) == len(pd.read_csv(folder / "results.csv"))
    assert not report.claims.over_images.any()
    assert all("over runs alone" in verdict.parent.text for verdict in page("strong"))


def test_verdicts_of_version_2_are_given_their_units():
    claims = read_run(ROOT / "tests/fixtures/results-0.2.0/codebook_diversity").table("verdicts")
    units = dict(zip(claims.claim, claims.unit, strict=True))
    assert units["this ensemble beats Random"] == "points"
    assert units["less alike members gain more"] == "rank correlation"
    assert units["the ensemble costs less to train"] == "ratio"


def test_an_evaluation_of_version_3_is_shown_as_a_result():
    answer = BeautifulSoup(
        Report(ROOT / "tests/fixtures/results-0.3.0/evaluate").answers, "html.parser"
    )
    said = " ".join(answer.text.split())
    assert "“tiles.bowlab” was tested on 40 images from “new”" in said
    assert "is 85.0% (95% interval 70.9% to 92.9%)" in said
    assert "did not record the model's recipe" in said
