"""Neither a finished run nor a user's edit is ever lost."""

import os
import subprocess
import sys

import pytest
from helpers import ROOT

from bowlab.core.files import scratch_beside
from bowlab.study.folders import CHECKSUMS, publish

EDITABLE = ["tables/t.tex", "figures/f.svg", "trial.ipynb", "any/more/data.csv", "run.json"]


def run(out, result="1", time="noon"):
    with scratch_beside(out / "trial") as scratch:
        for name in EDITABLE:
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_text(f'{{"parameters": 0, "datasets": 0, "finished": "{time}"}}')
        (scratch / "results.csv").write_text(result)
        return publish(scratch, out / "trial")


def results(out):
    return {folder.name: (folder / "results.csv").read_text() for folder in out.iterdir()}


def test_a_repeat_replaces_an_unedited_result(tmp_path):
    run(tmp_path)
    for name in (".DS_Store", "figures/Thumbs.db", "._results.csv"):
        (tmp_path / "trial" / name).write_text("clutter")
    run(tmp_path, time="later")
    assert results(tmp_path) == {"trial": "1"}
    assert "later" in (tmp_path / "trial/run.json").read_text()


@pytest.mark.parametrize("name", EDITABLE)
def test_an_edit_is_kept(tmp_path, name):
    edited = (run(tmp_path) / name).read_text().replace("noon", "mine")
    (tmp_path / "trial" / name).write_text(edited)
    run(tmp_path)
    assert (tmp_path / "trial.1" / name).read_text() == edited


def test_a_result_without_checksums_may_have_been_edited(tmp_path):
    (run(tmp_path) / CHECKSUMS).unlink()
    run(tmp_path)
    assert results(tmp_path) == {"trial": "1", "trial.1": "1"}


@pytest.mark.parametrize("result", ["1", "2"])
@pytest.mark.parametrize("stuck", ["trial", ".part", ""], ids=["old", "new", "both"])
def test_a_failed_rename_keeps_both_results(tmp_path, monkeypatch, capsys, stuck, result):
    def rename(source, target, rename=os.rename):
        if str(source).endswith(stuck):
            raise PermissionError(13, "The file is in use")
        rename(source, target)

    run(tmp_path)
    monkeypatch.setattr(os, "rename", rename)
    assert run(tmp_path, result).name == "trial.new1"
    assert results(tmp_path) == {"trial": "1", "trial.new1": result}
    assert "trial.new1" in capsys.readouterr().out


def test_only_abandoned_scratch_is_removed(tmp_path):
    killed = (
        "import os, pathlib, sys; from bowlab.core.files import scratch_beside\n"
        "with scratch_beside(pathlib.Path(sys.argv[1])) as scratch: scratch.mkdir(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", killed, tmp_path / "other"], check=True, cwd=ROOT)
    old, recent = (tmp_path / f".trial.{digit * 12}-00000000-1.part" for digit in "01")
    for path in (old, recent, users := tmp_path / ".mine.part"):
        path.mkdir()
    for path in (old, users):
        os.utime(path, (0, 0))
    assert len(list(tmp_path.iterdir())) == 4
    with scratch_beside(tmp_path / "running") as live:
        live.mkdir()
        assert {run(tmp_path), live, recent, users} == set(tmp_path.iterdir())
