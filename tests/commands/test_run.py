import io
import os
import re
import subprocess
import sys
from functools import partial
from urllib.parse import unquote

import nbformat
import pandas as pd
import papermill
import pytest
from helpers import ROOT, bowlab_process, notebook_path, run_record
from PIL import Image

from bowlab import InputError
from bowlab.commands import run
from bowlab.commands.notebooks import plan_jobs
from bowlab.commands.parameter_files import parse_value
from bowlab.commands.run import how_many_at_once
from bowlab.core.shipped import short_name
from bowlab.study import Look, Report
from bowlab.study.style import figure_files

NOTEBOOKS = [short_name(path) for path in sorted((ROOT / "notebooks").glob("*.ipynb"))]
COLUMNS = {
    "ensemble_fusion": "dataset run sampling rule f1_micro f1_macro",
    "score_correlation": "dataset run kind member_a member_b correlation",
    "cross_dataset": "target source dictionary n_train run accuracy mean_class_accuracy",
    "class_count": "target n_classes draw n_train run accuracy mean_class_accuracy",
}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Every notebook on the demo data, from an empty cache and a folder that is not ours."""
    folder = tmp_path_factory.mktemp("demo run é {1}")
    environment = os.environ | {"BOWLAB_CACHE": str(folder / "cache")}
    whole = ["tour", "ensemble_fusion", "score_correlation", "cross_dataset", "class_count"]
    capped = [name for name in NOTEBOOKS if name not in [*whole, "report"]]
    fewer = ["-p", "n_runs", "2", "-p", "n_dictionaries", "2"]
    for arguments in (
        [*whole, *fewer, "-p", "n_draws", "2"],
        [*capped, *fewer, "-p", "n_timed", "1", "-p", "n_members", "2", "-p", "max_images", "84"],
        ["report", "-p", "results", folder / "results/class_count"],
    ):
        done = bowlab_process("run", *arguments, "--out", "results", cwd=folder, env=environment)
        assert done.returncode == 0, done.stderr
    return folder / "results"


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_every_notebook_leaves_its_outputs(demo, name):
    folder = demo / name
    results, record = pd.read_csv(folder / "results.csv"), run_record(folder)
    assert len(results) and set(COLUMNS.get(name, "").split()) <= set(results)
    assert record["format_version"] == 4
    assert record["question"] in nbformat.read(notebook_path(name), 4).cells[0].source
    assert record["datasets"] or name == "report"
    assert all(entry["fingerprint"] for entry in record["datasets"].values())
    assert {path.suffix for path in folder.glob("figures/*")} == {".pdf", ".svg", ".png"}
    kinds = {".md", ".tex", ".csv"} if name == "report" else {".md", ".tex"}
    assert {path.suffix for path in folder.glob("tables/*")} == kinds
    page = (folder / f"{name}.html").read_text(encoding="utf-8")
    assert "data:image/png" in page
    assert 'src="http' not in page
    cells = nbformat.read(folder / f"{name}.ipynb", 4).cells
    assert all(cell.execution_count for cell in cells if cell.cell_type == "code")


def test_every_link_of_every_page_leads_somewhere(demo):
    pages = {path: path.read_text(encoding="utf-8") for path in demo.glob("*/*.html")}
    followed = 0
    for path, page in pages.items():
        for link in re.findall(r'<a [^>]*href="(?!http)([^"]*)"', page):
            file, _, place = link.partition("#")
            target = (path.parent / unquote(file)).resolve() if file else path
            assert target.is_file() and (not place or f'id="{place}"' in pages[target]), link
            followed += place == "Glossary"
    assert len(pages) > len(NOTEBOOKS) and followed > len(NOTEBOOKS) / 2


def test_the_demo_learns_something(demo):
    accuracy = pd.read_csv(demo / "cross_dataset/results.csv").groupby("n_train").accuracy.mean()
    assert accuracy[30] > 0.55 > accuracy[1] > 1 / 6
    f1 = pd.read_csv(demo / "ensemble_fusion/results.csv").groupby("rule").f1_micro.mean()
    assert f1.drop("prior").min() > f1["prior"] + 0.15


def test_score_correlation_reuses_the_work_of_ensemble_fusion(demo):
    stages = {"Learning words", "Encoding images", "Training SVMs"}
    assert stages <= set(run_record(demo / "ensemble_fusion")["seconds"])
    assert not stages & set(run_record(demo / "score_correlation")["seconds"])


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_notebooks_are_committed_clean(name):
    notebook = nbformat.read(notebook_path(name), 4)
    assert notebook.metadata.kernelspec.name == "python3"
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    (job,) = plan_jobs([name], "paper", {})  # which checks the preset too
    assert ... not in job.defaults.values()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cross_datasets"], "Did you mean 'cross_dataset'"),
        (["-p", "n_word", "5"], "Did you mean 'n_words'"),
        (["-p", "n_words", "1.5"], "whole number"),
        (["-p", "n_words", "5000"], "which must supply them"),
        (["-p", "datasets", "[no/such/folder]"], "neither a folder nor"),
        (["-p", "datasets", "[imageclef2012]"], "imageclef.org"),
        (["-f", "absent.yaml"], "absent.yaml"),
        (["-p", "descriptor", "sift", "-p", "step", "4"], "together with SIFT's step"),
        (["-p", "n_dictionaries", "1000000"], "stops at 1,000"),
    ],
)
def test_bad_requests_are_refused_before_computing(cli, tmp_path, arguments, message):
    code, _, said = cli("run", *arguments, "--out", tmp_path / "out")
    assert code == 1
    assert message in said
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "typed", "expected"),
    [
        ("datasets", "photos", ["photos"]),
        ("datasets", "'2024'", ["2024"]),
        ("datasets", "{folder: photos, labels: a.csv}", [{"folder": "photos", "labels": "a.csv"}]),
        ("n_train", "30", [30]),
        ("n_train", "[5, 10]", [5, 10]),
        ("scales", "1.5", [1.5]),
        ("background", "clutter", ["clutter"]),
        ("group_near_copies", "neu-steel", ["neu-steel"]),
        ("group_near_copies", "false", False),
    ],
)
def test_a_single_value_needs_no_brackets(name, typed, expected):
    (job,) = plan_jobs(["cross_dataset"], "demo", {name: parse_value(typed)})
    assert job.overrides == {name: expected}


@pytest.mark.parametrize(
    ("refused", "advice", "advised"),
    [
        ({"n_train": "5,10"}, r'as in "\[5,10\]"', {"n_train": "[5,10]"}),
        ({"datasets": "2024"}, "as in \"'2024'\"", {"datasets": "'2024'"}),
        ({"descriptor": "sift", "step": "4"}, "Leave one out", {"descriptor": "sift"}),
        ({"n_words": "5000"}, "raise random_points", {"n_words": "5000", "random_points": "5000"}),
    ],
)
def test_the_advice_of_a_refusal_works(refused, advice, advised):
    def plan(typed):
        given = {name: parse_value(text) for name, text in typed.items()}
        return plan_jobs(["ensemble_fusion", "cross_dataset"], "demo", given)

    with pytest.raises(InputError, match=advice):
        plan(refused)
    assert set(advised) == {name for job in plan(advised) for name in job.overrides}


def write_notebook(path, *cells, title="A question"):
    """The first of `cells` holds the parameters."""
    new = nbformat.v4
    code = [new.new_code_cell(source) for source in cells]
    code[0].metadata.tags = ["parameters"]
    metadata = nbformat.read(notebook_path("tour"), 4).metadata
    notebook = new.new_notebook(cells=[new.new_markdown_cell(f"# {title}"), *code])
    notebook.metadata = metadata
    nbformat.write(notebook, path)
    return path


def study_of(name):
    return f"study = Study({name!r}, globals())\nstudy.finish(pd.DataFrame({{'a': [n_words]}}))"


IMPORTS = "import pandas as pd\nfrom bowlab.study import Study"


def test_two_studies_with_yaml_values_and_results_elsewhere(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "results").write_text("not a folder, and not needed")
    defaults = "n_words = 1\nsigma = 1\nmax_side = 1\nscales = []\nskip_unreadable = True"
    write_notebook("a.ipynb", defaults, IMPORTS, study_of("first"), study_of("second"))
    (tmp_path / "p.yaml").write_text("n_words: 9\nsigma: 5e1\nmax_side: None\n", "utf-8-sig")
    flags = "-p", "n_words", "8", "-p", "scales", "[1, 2]", "-p", "skip_unreadable", "false"
    assert cli("run", "a.ipynb", "-f", "p.yaml", *flags, "--out", "elsewhere")[0] == 0
    expected = {"n_words": 8, "sigma": 50, "max_side": None, "scales": [1, 2]}
    for folder in (tmp_path / "elsewhere/first", tmp_path / "elsewhere/second"):
        assert run_record(folder)["parameters"] == expected | {"skip_unreadable": False}
        assert (folder / "a.html").exists()


def test_sys_exit_is_a_failure(cli, tmp_path):
    path = write_notebook(tmp_path / "mine.ipynb", "a = 1", "import sys\nsys.exit()", "a")
    code, _, said = cli("run", path, "--out", tmp_path / "out")
    assert code == 1 and "sys.exit()" in said and "1 of 1" not in said
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["mine.failed.ipynb"]


def test_in_a_batch_run_not_saving_is_a_failure(cli, tmp_path):
    cells = "n_words = 1", "1 / 0", IMPORTS, study_of("mine")
    notebook = nbformat.read(path := write_notebook(tmp_path / "mine.ipynb", *cells), 4)
    notebook.cells[2].metadata.tags = ["raises-exception"]
    nbformat.write(notebook, path)
    code, _, said = cli("run", path, "--out", tmp_path / "out")
    assert code == 1 and "`1 / 0` broke off" in said
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["mine.failed.ipynb"]


@pytest.mark.parametrize(
    ("at_start", "expected"), [("time.sleep(1.5)", ""), ("os._exit(1)", "could not be started")]
)
def test_a_kernel_that_starts_slowly_or_not_at_all(cli, tmp_path, monkeypatch, at_start, expected):
    (tmp_path / "sitecustomize.py").write_text(f"import os, time\n{at_start}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    impatient = partial(papermill.execute_notebook, start_timeout=0)  # in place of its minute
    monkeypatch.setattr(papermill, "execute_notebook", impatient)
    code, _, said = cli("run", write_notebook(tmp_path / "a.ipynb", "a = 1"), "--out", tmp_path)
    assert (code, expected in said, "Traceback" in said) == (bool(expected), True, False)


@pytest.mark.parametrize(
    ("names", "preset", "given", "cores", "expected"),
    [
        ([], "demo", {}, 2, 2),
        ([], "demo", {}, 64, 4),
        ([], "demo", {}, 1, 1),
        (["tour", "report"], "demo", {}, 64, 2),
        ([], "paper", {}, 2, 1),
        ([], "demo", {"n_words": 100}, 2, 1),
    ],
)
def test_only_the_plain_demo_runs_side_by_side(monkeypatch, names, preset, given, cores, expected):
    monkeypatch.setenv("BOWLAB_JOBS", str(cores))
    assert how_many_at_once(plan_jobs(names, preset, given)) == expected


@pytest.mark.parametrize("edit", [{"results": "results"}, {"datasets": ["my/photographs"]}])
def test_a_notebook_edited_in_place_runs_in_turn(monkeypatch, edit):
    monkeypatch.setenv("BOWLAB_JOBS", "2")
    jobs = plan_jobs(["tour", "report"], "demo", {})
    jobs[1].defaults = jobs[1].defaults | edit
    assert how_many_at_once(jobs) == 1


def test_side_by_side_gives_the_same_rows_and_names_a_failure(
    demo, empty_cache, cli, tmp_path, monkeypatch
):
    monkeypatch.setattr(run, "how_many_at_once", lambda jobs: 2)
    failing = write_notebook(tmp_path / "mine.ipynb", "print('begun')", "1 / 0")
    ((out := tmp_path / "é {1}") / "mine").mkdir(parents=True)
    code, printed, said = cli("run", "tour", failing, "--out", out)
    assert (out / "tour/results.csv").read_bytes() == (demo / "tour/results.csv").read_bytes()
    assert code == 1 and str(out / "tour") in printed and "failed: mine." in said
    assert "ZeroDivisionError" in said and "Traceback" not in said and "spent" not in said
    assert "\n\n" not in printed + said and (out / "mine").is_dir()
    assert "begun" in (out / "mine.failed.ipynb").read_text(encoding="utf-8")


def test_a_report_holds_every_notebook(demo, cli, tmp_path):
    assert cli("report", demo, "--out", tmp_path)[0] == 0
    for name in set(NOTEBOOKS) - {"report"}:
        for path in [*(demo / name).glob("figures/*.png"), *(demo / name).glob("tables/*")]:
            shown = tmp_path / "report" / path.parent.name
            shown = next(shown.glob(f"{name}_{path.name}"), shown / path.name)
            assert shown.read_bytes() == path.read_bytes(), path
    assert "more words help" in (tmp_path / "report/index.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "name", [*COLUMNS, "codebook_diversity", "dictionary_transfer", "encodings"]
)
def test_our_experiments_can_be_redrawn(demo, name, monkeypatch):
    only_png = partial(figure_files, suffixes=["png"], dpi=20)  # the others would take the time
    monkeypatch.setattr("bowlab.study.report.figure_files", only_png)
    record = run_record(demo / name)
    assert record["made_by"].keys() == record["made_from"].keys() == record["captions"].keys()
    assert not list((demo / name).glob("data"))
    files = Report(demo / name, Look(width=3.4)).files
    for saved in (demo / name).glob("figures/*.png"):
        narrow = Image.open(io.BytesIO(files[f"figures/{saved.name}"]))
        assert narrow.width / 20 == 3.4 < Image.open(saved).width / 200


def test_a_retitled_copy_under_plain_papermill(tmp_path):
    cells = (
        "n_words = 1\ndatasets = ['a']\nword_counts = [1]",
        IMPORTS,
        IMPORTS,
        study_of("own_experiment"),
    )
    write_notebook(tmp_path / "copy.ipynb", *cells, title="Is mine better?")
    command = [sys.executable, "-m", "papermill", "copy.ipynb", "out.ipynb", "-p", "n_words", "2"]
    command += ["-p", "datasets", "photos", "-y", "word_counts: [4, 8]"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    record = run_record(tmp_path / "results/copy")
    assert record["question"] == "Is mine better?"
    assert record["parameters"] == {"n_words": 2, "datasets": ["photos"], "word_counts": [4, 8]}


def test_a_sweep_from_within_a_notebook_does_not_take_that_notebooks_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JPY_SESSION_NAME", str(write_notebook(tmp_path / "sweep.ipynb", "a = 1")))
    write_notebook("a.ipynb", "n_words = 1", IMPORTS, study_of("own_experiment"))
    papermill.execute_notebook("a.ipynb", None, progress_bar=False)
    assert run_record(tmp_path / "results/own_experiment")["question"] is None


def test_help_imports_nothing_heavy():
    code = "import sys, bowlab.commands.cli; print({'numpy', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
