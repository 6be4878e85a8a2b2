import shutil
import subprocess
from itertools import product
from xml.etree import ElementTree

import matplotlib
import pandas as pd
import pytest
from helpers import run_record

from bowlab import InputError
from bowlab.study import Study, figures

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
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(InputError, match=message):
        Study("trial", **parameters)


@pytest.fixture
def awkward(tmp_path, monkeypatch):
    monkeypatch.setitem(matplotlib.rcParams, "svg.fonttype", "none")  # text that can be read back
    study, table = Study("trial", out=tmp_path), pd.DataFrame({"class": NAMES, "f1": -1.0})
    study.table("classes", table, " ".join(NAMES))
    counts = pd.DataFrame(product(NAMES, NAMES, [1]), columns=["true", "predicted", "images"])
    study.figure("confusion", figures.confusion(counts), "A caption.")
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
