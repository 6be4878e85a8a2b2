import shutil
import subprocess
from itertools import product
from xml.etree import ElementTree

import matplotlib
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bowlab.experiments import explore
from bowlab.study import Claim, Look, Study, interval_plot, judge, save_figure, save_table
from bowlab.study.typesetting import from_markdown, readable_verdicts, to_markdown, verdicts_caption

NAMES = ["a_b & 50%", "$x$", "<b>", "=1+1", "[1]|\\end{x}"]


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


@pytest.mark.parametrize(
    ("over_images", "caption", "remarked"),
    [
        ([False, False], "over runs alone (splits), so they hold for these images only", []),
        ([True, True], "over splits, and over the test images.", []),
        ([True, False], "and over the test images, except where the remarks say", ["b"]),
    ],
)
def test_verdicts_say_what_their_intervals_cover(over_images, caption, remarked):
    claims = [Claim(text, [1, 2, 3], above=0) for text in "ab"]
    verdicts = judge(claims, varies="splits").assign(over_images=over_images)
    assert caption in verdicts_caption(verdicts)
    table = readable_verdicts(verdicts)
    assert table.claim[table.remarks.str.contains("over runs alone")].tolist() == remarked
