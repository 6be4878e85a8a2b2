import html
import io
import json
import re
import shutil
import subprocess
from urllib.parse import unquote

import matplotlib
import nbformat
import numpy as np
import pandas as pd
import pytest
import yaml
from bs4 import BeautifulSoup
from helpers import ROOT, notebook_path, run_cells, run_record, skip_rendering
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image
from scipy import stats

from bowlab import InputError, InputWarning
from bowlab.commands.cli import main
from bowlab.experiments import codebook_diversity, cross_dataset
from bowlab.study import (
    Claim,
    Look,
    Report,
    Study,
    claim_plot,
    gather,
    interval_plot,
    judge,
    mean_table,
    save_figure,
    style,
)
from bowlab.study import report as report_module
from bowlab.study.pools import find_pools
from bowlab.study.saved import read_run
from bowlab.study.style import figure_files, pixels_across

PUBLISHED = ROOT / "data/results"
VERSION_1 = ROOT / "tests/fixtures/results-v1"
VERSION_2 = ROOT / "tests/fixtures/results-0.2.0"
VERSION_3 = ROOT / "tests/fixtures/results-0.3.0"
ODD_NAME = r"<b>$&%\x_#$"


def page_of(files):
    return BeautifulSoup(files["index.html"], "html.parser")


def words(element):
    return " ".join(element.text.split())


def is_clipped(figure):
    drawn, page = figure.get_tightbbox(), figure.bbox_inches.padded(0.005)
    return not (page.contains(*drawn.min) and page.contains(*drawn.max))


def unfit(figure):
    """What keeps a figure that was laid out from being printed."""
    faults = {
        "clipped": is_clipped(figure),
        "taller than a page's text": figure.get_figheight() > 9,
        "small text": min(text.get_fontsize() for text in figure.findobj(Text)) < 6,
    }
    return [fault for fault, found in faults.items() if found]


@pytest.fixture(scope="module")
def column(tmp_path_factory):
    """Our full run, as for one column of a printed page: its folder, and each figure's faults."""
    out, faults = tmp_path_factory.mktemp("report"), {}

    def render(name, figure, look):
        files = figure_files(name, figure, look, ["pdf", "png"], dpi=50)
        with matplotlib.rc_context(look._rc):
            faults[name] = unfit(figure)
        return {f"figures/{name}.svg": b""} | files

    options = ["--width", "3.4", "--font-size", "8", "--greyscale", "--name", "scenes15", ODD_NAME]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report_module, "figure_files", render)
        assert main(["report", "--out", str(out), *options]) == 0
    return out / "report", faults


@pytest.fixture(scope="module")
def report(column):
    return column[0]


@pytest.fixture(scope="module")
def page(report):
    return BeautifulSoup((report / "index.html").read_bytes(), "html.parser")


def test_the_page_is_whole_and_names_stay_text(report, page):
    asked = [pool.record["question"] for pool in find_pools([PUBLISHED])]
    assert [h3.text for h3 in page("h3", id=True)] == asked
    answered = [h3.a for h3 in page("h3", id=False)]
    size = read_run(PUBLISHED / "collection_size").record["question"]
    by_paper = [*asked[:2], size, *(question for question in asked[2:] if question != size)]
    assert [link.text for link in answered] == by_paper
    assert all(page.find(id=link["href"][1:]).text == link.text for link in answered)
    assert len(page("img")) == len(list(report.glob("figures/*.pdf"))) >= len(asked) > 0
    assert all(image["src"].startswith("data:") for image in page("img"))
    assert not page(["script", "link", "b"])
    links = [unquote(link["href"]) for link in page("a")]
    assert all(page.find(id=to[1:]) if to[0] == "#" else (report / to).exists() for to in links)
    assert len(links) > 4 * len(page("img"))
    assert len(list(report.glob("tables/*.csv"))) == len(page("table")) > 0
    assert {to.rpartition(".")[2] for to in links} >= {"pdf", "svg", "tex", "csv"}
    assert ODD_NAME in page.text
    assert "scenes15" not in page.text


def test_a_newcomer_can_read_the_page(page):
    assert [cite.text[:9] for cite in page("cite")] == ["Diversity", "Are Visua"]
    assert [h2.text for h2 in page("h2")][:3] == [
        "The ensemble paper's questions",
        "The dictionary paper's questions",
        "Further questions",
    ]
    answers = [words(verdict.parent) for verdict in page("strong")]
    primary = Report().claims.query("primary")
    assert len(primary) < len(answers) < len(primary) + 10
    assert any("Colour − Random" in answer for answer in answers)  # not primary, but quoted
    first = primary.iloc[0]
    said = f"is {first.estimate:+.2f} points (95% interval {first.low:+.2f} to {first.high:+.2f}"
    assert re.search(rf"{re.escape(said)}.*\). Verdict: {first.verdict}\.", answers[0])
    assert any("not claimed in the" in answer for answer in answers)
    unitless = [
        answer for answer in answers if re.search("measured as.* (correlation|ratio)", answer)
    ]
    assert unitless and not any("points" in answer for answer in unitless)
    assert [claim.text for claim in page(class_="claim") if re.search("[<>≈]", claim.text)] == []
    for title in [image["alt"] for image in page("img")] + [one.text for one in page("summary")]:
        assert len(title.split()) > 3 and "_" not in title
    assert {"DSC", "F1", "stand-in"} <= {term.text for term in page("dt")}
    assert "demo data" not in page.text
    assert {"odir", "busi", "elpv"} <= {
        term.text for term in page.find(id="datasets").find_next("dl")("dt")
    }
    assert "partial replication" in page.text and "Holm's test" in page.text
    assert all(h3.find_next_sibling().name == "figure" for h3 in page("h3", id=True))


def test_figures_are_fit_for_print(column):
    report, faults = column
    assert faults and {name: found for name, found in faults.items() if found} == {}
    for path in report.glob("figures/*.pdf"):
        assert b"/FontFile2" in path.read_bytes()
        assert b"/Type3" not in path.read_bytes()
        picture = np.array(Image.open(path.with_suffix(".png")).convert("RGB"))
        assert picture.shape[1] == 3.4 * 50
        assert np.ptp(picture, axis=2).max() == 0, path.name


def test_figures_fit_a_whole_page(unrendered):
    assert Report().files and unrendered
    for name, figure in unrendered.items():
        with matplotlib.rc_context(style.STYLE):
            figure.get_layout_engine().execute(figure)
            assert unfit(figure) == [], name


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


def test_a_second_report_keeps_the_first(tmp_path):
    other = shutil.copytree(VERSION_2 / "evaluate", tmp_path / "other/evaluate")
    (other / "run.json").write_text((other / "run.json").read_text("utf-8").replace("new,", "old,"))
    for folder in (VERSION_2 / "evaluate", other, other):
        assert Report(folder).save(tmp_path / "out") == tmp_path / "out/report"
    pages = {
        path.parent.name: path.read_text("utf-8") for path in tmp_path.glob("out/*/index.html")
    }
    assert {name: "old, 15" in text for name, text in pages.items()} == {
        "report": True,
        "report.1": False,
    }


def test_so_does_the_report_notebook(tmp_path):
    for name in ("first", "second"):
        Study(name, out=tmp_path / "runs").finish(pd.DataFrame({"a": [1]}))
        run_cells("report", results=str(tmp_path / "runs"), out=tmp_path)
    assert "second" not in (tmp_path / "report.1/index.html").read_text("utf-8")


def test_a_display_name_leaves_numbers_paths_and_other_names(tmp_path):
    study = Study("mine", out=tmp_path, folder="data/0/a", seed=0)
    table = pd.DataFrame(
        {"class": ["0", "a, b", "a"], "missed": [0, 1, 0], "F1": [100.0, 0.0, 0.5]}
    )
    study.table("classes", table, "At a level of 100.0, with seed 0.")
    study.finish(table)
    report = Report(tmp_path, Look(names={"0": "Bedroom", "a": "Attic"}))
    assert report.files["tables/classes.csv"].decode().splitlines()[1:] == [
        "Bedroom,0,100.0",
        '"a, b",1,0.0',
        "Attic,0,0.5",
    ]
    assert b"At a level of 100.0, with seed 0." in report.files["tables/classes.tex"]
    assert "with seed 0. It was given folder = data/0/a." in report.methods


def test_a_users_rule_is_shown_by_its_name(tmp_path, capsys):
    study, table = Study("mine", out=tmp_path), pd.DataFrame({"rule": ["mean", words], "f1": 1})
    study.table("rules", table, "")
    study.finish(table)
    assert gather(tmp_path).rule.tolist() == ["mean", "words"]
    assert "| words |" in (tmp_path / "mine/tables/rules.md").read_text("utf-8")
    assert "<function" not in capsys.readouterr().out
    assert Look().name(words) == "words"


def test_the_page_tells_the_question_the_split_and_the_notes(tmp_path):
    Study("mine", out=tmp_path).finish(pd.DataFrame({"a": [1]}))
    facts = {"images": 1344, "classes": 2, "fingerprint": "f", "split": "in 592 groups"}
    record = read_run(tmp_path / "mine").record | {"question": "Is <b> bold?", "notes": ["<i>"]}
    record |= {"datasets": {"parts": facts | {"left_out": "12 copies"}}}
    (tmp_path / "mine/run.json").write_text(json.dumps(record))
    page = page_of(Report(tmp_path).files)
    assert (page.h3.text, page.find(class_="note").text) == ("Is <b> bold?", "Note: <i>")
    assert "1,344 images in 2 classes, and was split in 592 groups" in page.text
    assert "Left out: 12 copies." in page.text
    assert "paper" not in page.text


def test_the_methods_give_the_images_of_each_pooled_seed(tmp_path):
    for seed in range(2):
        Study("mine", out=tmp_path / str(seed), seed=seed, max_images=9).finish(pd.DataFrame())
        facts = {"images": 9, "classes": 2, "fingerprint": f"f{seed}"}
        record = run_record(folder := tmp_path / f"{seed}/mine") | {"datasets": {"parts": facts}}
        (folder / "run.json").write_text(json.dumps(record))
    assert re.search("seeds 0 and 1.*fingerprint f0.*fingerprint f1", Report(tmp_path).methods)


def test_own_experiment_measures_every_dataset_and_its_figure_is_redrawn(
    tmp_path, monkeypatch, cli
):
    small = {"max_images": 42, "word_counts": [2, 4], "n_runs": 1}
    both = ["demo-textures", "demo-objects"]
    results = run_cells("own_experiment", datasets=both, out=tmp_path / "sweep", **small)["results"]
    assert results.dataset.unique().tolist() == both
    cells = nbformat.read(notebook_path("own_experiment"), 4).cells
    (source,) = (cell.source for cell in cells if "def draw" in cell.source)
    (tmp_path / "my_figures.py").write_text(source, "utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    look = "--width", "3.4", "--name", "demo-objects", "Things"
    code, _, said = cli("report", "sweep", "--figure", "words", "my_figures:draw", *look)
    assert (code, said) == (0, "")
    assert pixels_across((tmp_path / "results/report/figures/words.png").read_bytes()) == 680
    assert "Things (demo data)" in (tmp_path / "results/report/figures/words.svg").read_text(
        "utf-8"
    )
    for name, function, message in [
        ("word", "my_figures:draw", "Did you mean 'words'"),
        ("words", "my_figures:drew", "cannot be found"),
    ]:
        code, _, said = cli("report", "sweep", "--figure", name, function)
        assert (code, message in said) == (1, True)
    with pytest.raises(InputError, match="must return its matplotlib Figure"):
        Report("sweep", figures={"words": lambda results, look: None}).save()


def test_a_users_function_gets_distinct_repeats(tmp_path, unrendered):
    for seed in range(3):
        study, rows = Study("mine", out=tmp_path / str(seed), seed=seed), dictionary_rows(seed)
        study.table("head", rows.head(1), "")
        study.finish(rows)
    counted = {"head": lambda rows: rows.groupby("run", as_index=False).seed.nunique()}
    table = Report(tmp_path, tables=counted).files["tables/head.csv"]
    assert table.decode().split() == ["run,seed", *(f"{run},1" for run in range(6))]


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
    if draw:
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
    table, png = "tables/cross_dataset.tex", "figures/cross_dataset.png"
    assert files[table] == (folder / table).read_bytes()
    shown, saved = Image.open(io.BytesIO(files[png])), Image.open(folder / png)
    assert shown.width == min(saved.width, 680)
    assert np.array_equal(shown, saved.resize(shown.size, Image.Resampling.LANCZOS))
    assert report.claims.claim.tolist() == ["my claim"]
    assert b"Shown as it was saved" in files["index.html"]

    passed = Report(tmp_path, Look(width=3.4), figures={"cross_dataset": own_figure})
    assert int.from_bytes(passed.files["figures/cross_dataset.png"][16:20]) == 680


def test_our_figure_is_redrawn_from_the_rows_that_it_was_given(tmp_path):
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


def test_a_sweep_pools_seeds_and_keeps_the_rest_apart(tmp_path, unrendered):
    for seed, n_words in [(0, 20), (1, 20), (2, 20), (0, 50)]:
        folder = save_run(tmp_path / f"{n_words}-{seed}", seed, draw=None, n_words=n_words)
        record = run_record(folder)  # as if it had drawn our figure, which takes the time
        record["captions"]["figures/cross_dataset"] = "A figure."
        record["made_by"]["figures/cross_dataset"] = "cross_dataset.figure"
        (folder / "run.json").write_text(json.dumps(record))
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
    pooled = unrendered["20-0_cross_dataset_cross_dataset"].axes[0].containers[0][0]
    assert pooled.get_ydata()[0] == pytest.approx(means["a"].mean())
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


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("ensemble_fusion", "no class called"),
        ("cross_dataset", "a check that leaves out the class"),
        ("class_count", "no words from the class"),
    ],
)
def test_methods_say_what_each_experiment_does_with_the_background(name, said):
    assert f"{said} BACKGROUND_Google" in Report(ROOT / "data/results" / name).methods


def test_each_claim_of_ours_is_put_in_plain_words():
    said = set(re.findall(r"The claim: (.*)\.</p>", html.unescape(Report().answers)))
    tables = (ROOT / "data/results").glob("*/verdicts.csv")
    saved = {claim for table in tables for claim in pd.read_csv(table).claim}
    assert len(said) > 20
    assert said & saved == set()


def test_our_answers_in_words_stand_beside_our_run_alone(tmp_path):
    ours = yaml.safe_load((ROOT / "data/results/answers.yaml").read_bytes())
    assert set(ours) == {folder.name for folder in (ROOT / "data/results").glob("*/")}
    page = html.unescape(Report().answers)
    assert [name for name, text in ours.items() if text not in page] == []
    shutil.copytree(ROOT / "data/results/class_count", tmp_path / "class_count")
    theirs = html.unescape(Report(tmp_path).answers)
    assert ours["class_count"] not in theirs and "−1.43 points" in theirs


def test_a_figure_that_cannot_be_redrawn_is_scaled_to_the_width(tmp_path, cli):
    code, _, said = cli("report", VERSION_3 / "pooling", "--width", "3.4", "--out", tmp_path)
    assert code == 0 and "scaled to 76%" in said and "--figure gains module:function" in said
    gains = tmp_path / "report/figures/gains"
    assert Image.open(gains.with_suffix(".png")).width == 680
    assert b'width="244.8pt"' in gains.with_suffix(".svg").read_bytes()
    pdf = gains.with_suffix(".pdf").read_bytes()
    assert re.findall(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf) == [b"244.8"]
    table = pdf[int(pdf.split()[-2]) :]
    for number, start in enumerate(re.findall(rb"(\d{10}) 00000 n", table), 1):
        assert pdf[int(start) :].startswith(b"%d 0 obj" % number)


def test_a_figure_that_was_edited_in_another_program_is_left_as_it_is(tmp_path):
    folder = shutil.copytree(VERSION_3 / "pooling", tmp_path / "pooling")
    (folder / "figures/gains.pdf").write_bytes(b"%PDF-1.7 mine")
    with pytest.warns(InputWarning, match=r"keeps its saved look\. "):
        assert Report(folder, Look(width=3.4)).files["figures/gains.pdf"] == b"%PDF-1.7 mine"


def test_in_a_notebook_the_advice_names_the_parameter_and_works(tmp_path, monkeypatch):
    options = {"results": str(VERSION_3 / "pooling"), "width": 3.4, "out": tmp_path}
    with pytest.warns(InputWarning, match='figures={"gains": "module:function"}') as caught:
        run_cells("report", **options)
    assert "--" not in str(caught[0].message)
    (tmp_path / "my_gains.py").write_text(
        "from matplotlib.figure import Figure\n"
        "def draw(results, look):\n"
        "    return Figure((look.width, results.pooling.nunique()))"
    )
    monkeypatch.syspath_prepend(tmp_path)
    run_cells("report", **options, figures={"gains": "my_gains:draw"})
    assert Image.open(tmp_path / "report/figures/gains.png").size == (680, 600)


def test_the_methods_name_what_made_the_rows_and_no_bypassed_parameter(tmp_path):
    method = "Dense SIFT at step 9; KNeighborsClassifier(n_neighbors=1)"
    study = Study("cross_dataset", out=tmp_path, C=1, step=6, n_runs=2)
    rows = dictionary_rows(0).assign(made_with=method)
    study.table("cross_dataset", cross_dataset.table(rows), "")
    study.finish(rows)
    methods = Report(tmp_path).methods
    assert f"The method was: {method}." in methods and "number of runs was 2" in methods
    assert not re.search("SVM|C = 1|step of 6|step = 6", methods)


@pytest.mark.parametrize("classifier", ["linear SVM (C = 1)", "KNeighborsClassifier()"])
def test_the_methods_of_an_older_run_speak_of_an_svm_only_if_it_had_one(tmp_path, classifier):
    record = shutil.copytree(VERSION_3 / "cross_dataset", tmp_path / "cross_dataset") / "run.json"
    record.write_text(record.read_text("utf-8").replace("linear SVM (C = 1)", classifier), "utf-8")
    assert ("C = 1" in Report(tmp_path).methods) == ("SVM" in classifier)


def test_an_evaluation_is_a_result_with_its_recipe_and_training_size(tmp_path):
    study = Study("evaluate", model="<b>.bowlab", folder="parts", out=tmp_path)
    study.note(model={"recipe": "<b>vlad", "method": "It pools by VLAD.", "n_train": 1234})
    measures = {"accuracy": {"estimate": 0.9, "low": 0.85, "high": 0.931}}
    study.note(fingerprint="f", measures=measures, n_test=2000, auc=0.951, n_unfamiliar=None)
    study.finish(pd.DataFrame({"right": [True]}))
    report = Report(tmp_path)
    page = page_of(report.files)
    assert [number.text for number in page(class_="estimate")] == ["90.0%", "0.95"]
    assert "(95% interval 85.0% to 93.1%)" in words(page.li)
    assert words(page.h3.find_next("p")) == (
        "The model “<b>.bowlab” was tested on 2,000 images from “parts”. The model has the recipe "
        "<b>vlad. The model was trained on 1,234 images. It pools by VLAD."
    )
    assert "trained on 1,234 images. It pools by VLAD." in report.methods


def test_general_figures_are_pooled_and_redrawn_at_the_width(tmp_path, unrendered, monkeypatch):
    skip_rendering(monkeypatch)
    gains = [pd.DataFrame({"007": [1.0, 2, 4]}), pd.DataFrame({"007": [3.0, 5, 9]})]
    for seed, own in enumerate(gains):
        study = Study("mine", out=tmp_path / str(seed), seed=seed)
        study.figure("gains", interval_plot(own, "Gain", Look(width=5)), "")
        study.figure("claim", claim_plot(Claim("it helps", own["007"], above=0)), "")
        study.finish(pd.DataFrame({"accuracy": [0.5, 0.6]}))
    assert "paper" not in page_of(Report(tmp_path, Look(width=3.4)).files).text
    assert {name: figure.get_figwidth() for name, figure in unrendered.items()} == {
        "gains": 3.4,
        "claim": 3.4,
    }
    (axes,) = unrendered["gains"].axes
    assert (axes.get_xlabel(), axes.get_yticklabels()[0].get_text()) == ("Gain", "007")
    assert axes.containers[0][0].get_xdata().tolist() == [4]

    assert Report(tmp_path, figures={"gains": own_figure}).files  # which is given the results
    assert unrendered["gains"].axes[0].lines[0].get_ydata().tolist() == [0.5, 0.6] * 2
