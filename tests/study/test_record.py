import shutil
import subprocess
import sys
from itertools import product
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from helpers import run_record
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bowlab import DenseSIFT, InputError
from bowlab.experiments import explore
from bowlab.study import Look, Study, interval_plot, save_figure, save_table
from bowlab.study.typesetting import from_markdown, to_markdown

NAMES = ["a_b & 50%", "$x$", "<b>", "=1+1", "[1]|\\end{x}"]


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
        ({"datasets": "scenes15"}, "square brackets"),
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


def test_tables_and_figures_are_saved_in_the_reports_style(tmp_path, monkeypatch):
    monkeypatch.setitem(matplotlib.rcParams, "svg.fonttype", "none")
    table = pd.DataFrame({"words": [8, 16], "f1": [0.12345, -0.00001], "unwanted": 1})
    save_table(table, tmp_path / "t", columns={"f1": "F1", "words": "Words"}, digits=2)
    lines = (tmp_path / "t.md").read_text().splitlines()
    assert [lines[0], *lines[2:4]] == ["| F1 | Words |", "| 0.12 | 8 |", "| 0.00 | 16 |"]
    assert r"0.12 & 8 \\" in (tmp_path / "t.tex").read_text()

    look = Look(width=3, height=2, font="DejaVu Serif")
    figure = interval_plot(pd.DataFrame({"a": [10, 20, 3000]}), look=look)
    figure.axes[0].set(xscale="log", xlim=(1, 1000))
    save_figure(figure, tmp_path / "f", look)
    assert Image.open(tmp_path / "f.png").size == (600, 400)
    assert b"DejaVuSerif" in (tmp_path / "f.pdf").read_bytes()
    assert "100" in {text.text for text in ElementTree.parse(tmp_path / "f.svg").iter()}


@given(st.lists(st.text("ab|\\&<;*_ lt#$", min_size=1).map(str.strip), min_size=1, max_size=4))
def test_a_saved_table_reads_back(cells):
    table = pd.DataFrame({"a|b": cells, "c": cells[::-1]})
    assert from_markdown(to_markdown(table, "| a caption")).equals(table)


@pytest.fixture
def awkward(tmp_path, monkeypatch):
    monkeypatch.setitem(matplotlib.rcParams, "svg.fonttype", "none")  # text that can be read back
    study, table = Study("trial", out=tmp_path), pd.DataFrame({"class": NAMES, "f1": -1.0})
    study.table("classes", table, " ".join(NAMES))
    counts = pd.DataFrame(product(NAMES, NAMES, [1]), columns=["true", "predicted", "images"])
    study.figure("confusion", explore.confusion(counts), "A caption.")
    study.finish(table)
    return tmp_path / "trial"


def test_class_names_stay_text(awkward):
    assert pd.read_csv(awkward / "results.csv").to_numpy()[3].tolist() == ["'=1+1", -1.0]
    assert "| &lt;b> |" in (awkward / "tables/classes.md").read_text(encoding="utf-8")
    drawn = ElementTree.parse(awkward / "figures/confusion.svg").iterfind(".//{*}text")
    assert set(NAMES) <= {element.text for element in drawn}
    assert b"/Type3" not in (awkward / "figures/confusion.pdf").read_bytes()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_tables_and_figures_compile_in_latex(awkward):
    (awkward / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{array,booktabs,graphicx}\begin{document}"
        r"\input{tables/classes}\includegraphics{figures/confusion}\end{document}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"],
        cwd=awkward,
        input="",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
