import os
import subprocess
import sys

import nbformat
import pandas as pd
import pytest
from helpers import ROOT, bowlab_process, notebook_path, run_record

from bowlab.commands.notebooks import Job, plan_jobs
from bowlab.commands.side_by_side import how_many_at_once, run_side_by_side
from bowlab.core.shipped import short_name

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
    options = "-p", "n_runs", "2", "--out", folder / "results"
    done = bowlab_process("run", *options, cwd=folder, env=environment)
    assert done.returncode == 0, done.stderr
    return folder / "results"


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_every_notebook_leaves_its_outputs(demo, name):
    folder = demo / name
    results, record = pd.read_csv(folder / "results.csv"), run_record(folder)
    assert len(results) and set(COLUMNS.get(name, "").split()) <= set(results)
    assert record["format_version"] == 2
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


def test_values_are_yaml_and_flags_beat_files(cli, tmp_path):
    (tmp_path / "p.yaml").write_text("n_words: 9\nsigma: 5e1\nmax_side: None\n", "utf-8-sig")
    flags = "-p", "n_words", "8", "-p", "scales", "[1, 2]", "-p", "skip_unreadable", "false"
    assert cli("run", "tour", "-f", tmp_path / "p.yaml", *flags, "--out", tmp_path)[0] == 0
    expected = {"n_words": 8, "sigma": 50, "max_side": None, "scales": [1, 2]}
    assert expected.items() <= run_record(tmp_path / "tour")["parameters"].items()


def test_a_failing_notebook_is_kept_and_spoils_nothing(tmp_path):
    cells = [nbformat.v4.new_code_cell("print('begun')"), nbformat.v4.new_code_cell("1 / 0")]
    notebook = nbformat.read(notebook_path("tour"), 4)
    notebook.cells = cells
    nbformat.write(notebook, tmp_path / "mine.ipynb")
    (tmp_path / "results/mine").mkdir(parents=True)
    done = bowlab_process("run", "mine.ipynb", cwd=tmp_path)
    assert done.returncode == 1
    assert "ZeroDivisionError" in done.stderr
    assert "Traceback" not in done.stderr
    assert "1 of 1" not in done.stderr
    assert "begun" in (tmp_path / "results/mine.failed.ipynb").read_text(encoding="utf-8")
    assert (tmp_path / "results/mine").is_dir()


@pytest.mark.parametrize(
    ("names", "preset", "given", "cores", "expected"),
    [
        ([], "demo", {}, 2, 2),
        ([], "demo", {}, 64, 4),
        ([], "demo", {}, 1, 1),
        (["tour", "report"], "demo", {}, 64, 2),
        ([], "paper", {}, 2, 1),
        ([], "demo", {"n_words": 1000}, 2, 1),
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


def test_side_by_side_gives_the_same_rows_and_names_a_failure(demo, empty_cache, tmp_path, capsys):
    jobs = [*plan_jobs(["class_count", "tour"], "demo", {}), Job(tmp_path / "gone.ipynb", {}, {})]
    out = tmp_path / "é {1}"
    assert run_side_by_side(jobs, out, 2) == ["gone"]
    printed, said = capsys.readouterr()
    assert str(out / "class_count") in printed
    assert "no notebook 'gone'" in said
    assert "spent" not in said
    assert (out / "tour/results.csv").read_bytes() == (demo / "tour/results.csv").read_bytes()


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
def test_our_experiments_can_be_redrawn(demo, name):
    record = run_record(demo / name)
    assert record["made_by"].keys() == record["made_from"].keys() == record["captions"].keys()
    assert not list((demo / name).glob("data"))


def test_plain_papermill(demo, tmp_path):
    def papermill(*options):
        command = [sys.executable, "-m", "papermill", notebook_path("class_count"), "out.ipynb"]
        return subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)

    assert "Did you mean 'n_runs'" in papermill("-p", "nruns", "2").stderr
    assert papermill("-p", "n_runs", "2").returncode == 0
    results = "class_count/results.csv"
    assert (tmp_path / "results" / results).read_bytes() == (demo / results).read_bytes()


def test_help_imports_nothing_heavy():
    code = "import sys, bowlab.commands.cli; print({'numpy', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
