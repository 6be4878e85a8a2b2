import json
import re
import shutil
import subprocess
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from helpers import ROOT, run_cells
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image
from scipy import stats

from bowlab import InputError, InputWarning
from bowlab.experiments import codebook_diversity, cross_dataset
from bowlab.study import (
    Claim,
    Look,
    Report,
    Study,
    gather,
    judge,
    mean_table,
    save_figure,
)
from bowlab.study.saved import find_runs
from bowlab.study.sections import Section, questions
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
    asked = [question for name, question in questions().items() if (PUBLISHED / name).exists()]
    assert [h2.text for h2 in page("h2")] == [*asked, "Methods"]
    assert len(page("img")) == len(list(report.glob("figures/*.pdf"))) >= len(asked) > 0
    assert all(image["src"].startswith("data:") for image in page("img"))
    assert not page(["script", "link", "b"])
    links = [unquote(link["href"]) for link in page("a")]
    assert all(page.find(id=to[1:]) if to[0] == "#" else (report / to).exists() for to in links)
    assert len(links) > 4 * len(page("img"))
    assert len(list(report.glob("tables/*.csv"))) == len(page("table")) > 0
    assert {to.rpartition(".")[2] for to in links} >= {"pdf", "svg", "tex", "csv"}
    assert len(page.ol("strong")) == Report().claims.primary.sum() > 0
    assert "not claimed in the paper's text" in page.ol.text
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
    for run in find_runs(PUBLISHED):
        for key in (key for key in run.record["captions"] if key.startswith("figures/")):
            name, section = key.removeprefix("figures/"), Section([run], "", "")
            figure = section.make(key, section.maker(key, {"figures": {}}), look)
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


@pytest.mark.parametrize(
    "folder", sorted(ROOT.glob("tests/fixtures/published-0.1.0/*")), ids=lambda folder: folder.name
)
def test_version_1_rows_that_lack_todays_columns_are_redrawn(folder):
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
    seconds["run"] = 0
    assert codebook_diversity.cost_table(pd.DataFrame(seconds)).iloc[0, -1] == "0.0"


def dictionary_rows(seed):
    random = np.random.default_rng(seed)
    rows = [
        (target, source, dictionary, 5, run, *[random.uniform(0.4, 0.6)] * 2)
        for target in "ab"
        for source in "ab"
        for dictionary, run in np.ndindex(3, 2)
    ]
    columns = "target source dictionary n_train run accuracy mean_class_accuracy"
    return pd.DataFrame(rows, columns=columns.split())


def own_figure(results, look=None):
    figure = Figure((look.width if look else 2, 1))
    figure.add_subplot().plot(results.accuracy)
    return figure


def save_run(out, seed=0, name="cross_dataset", draw=cross_dataset.figure, own=False, **more):
    study, rows = Study(name, out=out, seed=seed, **more), dictionary_rows(seed)
    study.figure("cross_dataset", draw(rows), "A figure.")
    table = rows.head(2) if own else cross_dataset.table(rows)
    study.table("cross_dataset", table, "A table.")
    mine = judge([Claim("my claim", rows.accuracy[:3], above=0)])
    study.verdicts(mine if own else cross_dataset.verdicts(rows))
    study.finish(rows)
    return out / name


def tweaked(rows):
    figure = cross_dataset.figure(rows)
    figure.axes[0].set_title("Mine")
    return figure


@pytest.mark.parametrize(("name", "draw"), [("cross_dataset", tweaked), ("mine", own_figure)])
def test_a_report_shows_what_was_saved_whatever_its_name(tmp_path, name, draw):
    folder = save_run(tmp_path, name=name, draw=draw, own=True)
    report = Report(tmp_path, Look(width=3.4))
    with pytest.warns(InputWarning, match="keeps its saved look"):
        files = report.files
    for path in ["figures/cross_dataset.png", "tables/cross_dataset.tex"]:
        assert files[path] == (folder / path).read_bytes()
    assert report.claims.claim.tolist() == ["my claim"]
    assert b"Shown as it was saved" in files["index.html"]

    passed = Report(tmp_path, Look(width=3.4), figures={"cross_dataset": own_figure})
    assert int.from_bytes(passed.files["figures/cross_dataset.png"][16:20]) == 680


def test_our_figure_is_redrawn_from_the_rows_that_it_was_given(tmp_path):
    with pytest.warns(InputWarning, match="other rows than the results"):
        save_run(tmp_path, draw=lambda rows: cross_dataset.figure(rows[rows.target == "a"]))
    look = Look(width=3.4)
    expected = cross_dataset.figure(dictionary_rows(0).query("target == 'a'"), look)
    name = "figures/cross_dataset.png"
    assert Report(tmp_path, look).files[name] == figure_files("cross_dataset", expected, look)[name]


def test_results_without_claims(tmp_path):
    Study("mine", out=tmp_path).finish(pd.DataFrame({"a": [1]}))
    found = run_cells("report", results=str(tmp_path), out=tmp_path)
    assert found["report"].claims.empty
    assert "mine" in (tmp_path / "report/index.html").read_text(encoding="utf-8")


def test_a_sweep_pools_seeds_and_keeps_the_rest_apart(tmp_path):
    for seed, n_words in [(0, 20), (1, 20), (2, 20), (0, 50)]:
        save_run(tmp_path / f"{n_words}-{seed}", seed, n_words=n_words)
    report = Report(tmp_path)
    assert report.claims.folder.unique().tolist() == ["20-0_cross_dataset", "50-0_cross_dataset"]
    rows = pd.concat(dictionary_rows(seed).assign(seed=seed) for seed in range(3))
    means = (
        100 * rows.query("target == 'a'").groupby(["source", "seed", "dictionary"]).accuracy.mean()
    )
    assert report.claims.estimate[0] == pytest.approx(means["a"].mean() - means["b"].mean())
    alone = cross_dataset.verdicts(dictionary_rows(0))
    assert report.claims.low[2] == pytest.approx(alone.low[0])
    assert report.claims.eval("high - low")[0] < alone.eval("high - low")[0]

    nine = f"{means['a'].mean():.1f} ± {stats.sem(means['a']) * stats.t.ppf(0.975, 8):.1f}"
    assert nine in report.files["tables/20-0_cross_dataset_cross_dataset.md"].decode()
    assert b"(n_words = 50)" in report.files["index.html"]
    sweep = gather(tmp_path)
    assert cross_dataset.table(sweep[sweep.n_words == 20]).iloc[0, 3] == nine
    own = sweep.query("target == 'a' and source == 'a'")
    table = mean_table(own, ["n_words"], {"accuracy": "%"}, "dictionary")
    assert table["%"][0] == nine
    for mixed in (sweep, sweep[(sweep.n_words == 50) | (sweep.seed == 1)]):
        with pytest.raises(InputError, match="differ in n_words"):
            cross_dataset.table(mixed)
    with pytest.raises(InputError, match="must not count twice"):
        cross_dataset.verdicts(pd.concat([dictionary_rows(0)] * 2))


def test_a_users_claim_is_pooled_and_their_figures_stay_apart(tmp_path):
    for seed in range(2):
        save_run(tmp_path / str(seed), seed, "mine", own_figure, own=True)
    report = Report(tmp_path)
    values = np.concatenate([dictionary_rows(seed).accuracy[:3] for seed in range(2)])
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert report.claims[["low", "high"]].to_numpy().tolist() == [pytest.approx(expected)]
    saved = (tmp_path / "1/mine/figures/cross_dataset.png").read_bytes()
    assert report.files["figures/mine_seed1_cross_dataset.png"] == saved


def test_a_version_1_copy_that_drew_its_own_figure_keeps_it(tmp_path):
    folder = shutil.copytree(VERSION_1 / "class_count", tmp_path / "copy")
    (folder / "copy.ipynb").write_text('"study.figure(name, mine(results))"')
    save_figure(own_figure(dictionary_rows(0)), folder / "figures/class_count")
    with pytest.warns(InputWarning):
        files = Report(tmp_path, Look(width=3.4)).files
    assert (
        files["figures/copy_class_count.png"] == (folder / "figures/class_count.png").read_bytes()
    )
