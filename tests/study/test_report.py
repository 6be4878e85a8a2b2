import json
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from helpers import ROOT
from matplotlib.text import Text
from PIL import Image

from bowlab import InputError, InputWarning
from bowlab.study import Look, Report, Study, figures, gather, tables
from bowlab.study.report import QUESTIONS
from bowlab.study.saved import find_runs
from bowlab.study.style import figure_files

PUBLISHED = ROOT / "data/results"
VERSION_1 = ROOT / "tests/fixtures/results-v1"
ODD_NAME = r"<b>$5 & 10%</b> \bye_#1"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """The published run, as for one column of a printed page."""
    from bowlab.commands.cli import main

    out = tmp_path_factory.mktemp("report")
    options = ["--width", "3.4", "--greyscale", "--name", "scenes15", ODD_NAME]
    assert main(["report", "--out", str(out), *options]) == 0
    return out / "report"


def test_the_page_is_whole_and_names_stay_text(report):
    page = BeautifulSoup((report / "index.html").read_bytes(), "html.parser")
    asked = [question for name, question in QUESTIONS.items() if (PUBLISHED / name).exists()]
    assert [h2.text for h2 in page("h2")] == ["Claims", *asked, "Methods"]
    assert len(page("img")) == len(list(report.glob("figures/*.pdf"))) >= len(asked) > 0
    assert all(image["src"].startswith("data:") for image in page("img"))
    assert not page(["script", "link", "b"])
    assert ODD_NAME in page.text
    assert "scenes15" not in page.text


def test_figures_are_fit_for_print(report):
    for path in report.glob("figures/*.pdf"):
        assert b"/FontFile2" in path.read_bytes()
        assert b"/Type3" not in path.read_bytes()
        picture = np.array(Image.open(path.with_suffix(".png")).convert("RGB"))
        assert picture.shape[1] == 3.4 * 200
        assert np.ptp(picture, axis=2).max() == 0, path.name


@pytest.mark.parametrize("look", [Look(), Look(width=3.4, font_size=8)], ids=["page", "column"])
def test_no_text_is_clipped(look):
    for run in find_runs(PUBLISHED, "*"):
        for key in (key for key in run.record["captions"] if key.startswith("figures/")):
            name = key.removeprefix("figures/")
            figure = run.make(getattr(figures, name), look)
            figure_files(name, figure, look)
            drawn, page = figure.get_tightbbox(), figure.bbox_inches.padded(0.005)
            assert page.contains(*drawn.min) and page.contains(*drawn.max), name
            assert figure.get_figheight() <= 9, name  # a page's text, in inches
            assert min(text.get_fontsize() for text in figure.findobj(Text)) >= 6, name


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_everything_compiles_in_latex(report, tmp_path):
    shutil.copytree(report, tmp_path, dirs_exist_ok=True)
    body = [rf"\input{{tables/{path.name}}}" for path in report.glob("tables/*.tex")]
    body += [rf"\includegraphics{{figures/{path.name}}}" for path in report.glob("figures/*.pdf")]
    head = r"\documentclass{article}\usepackage{array,booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n\n".join([head, *body, r"\end{document}"]))
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout[-1000:]


def test_a_version_1_folder_opens_whole():
    saved = pd.read_csv(VERSION_1 / "class_count/verdicts.csv")
    report = Report(VERSION_1)
    assert np.allclose(report.claims[["estimate", "low"]], saved[["estimate", "low"]])
    assert {"figures/class_count.pdf", "tables/class_count.tex"} <= set(report.files)
    assert re.search(r"demo-objects \(demo data\).*n_words = 20", report.methods)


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
        ("run.json", json.dumps({"format_version": 2}), "Upgrade"),
        ("results.csv", "", "Run its notebook again"),
        ("results.csv", "a,b\n1,2\n", "Run its notebook again"),
    ],
)
def test_damage_is_named(cli, tmp_path, name, content, message):
    (shutil.copytree(VERSION_1 / "class_count", tmp_path / "run") / name).write_text(content)
    code, _, said = cli("report", tmp_path / "run", "--out", tmp_path)
    assert (code, message in said) == (1, True)
    assert not (tmp_path / "report").exists()


@pytest.mark.parametrize("options", [{"width": 1}, {"font_size": 0}, {"names": {1: "one"}}])
def test_bad_looks(options):
    with pytest.raises(InputError):
        Look(**options)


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


def test_a_table_shows_no_negative_zero():
    seconds = {"experiment": "cost", "dataset": "mine", "ensemble": "Random", "seconds": [-1e-17]}
    assert tables.training_cost(pd.DataFrame(seconds)).iloc[0, -1] == "0.0"
