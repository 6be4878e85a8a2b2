"""Whole notebooks through `bowlab run`, on two threads, beside an earlier commit of bowlab."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil

from benchmarks.timing import Result, race, report

BASELINE = "6af3e0b"  # the last commit whose products were all float32
ROOT = Path(__file__).parents[1]
# Each notebook, and the parameter that repeats all of its work. One repeat will do.
PAPER_NOTEBOOKS = {
    "cross_dataset": "n_dictionaries",
    "class_count": "n_draws",
    "ensemble_fusion": "n_runs",
}
MOST_BYTES = 3e9


class Version:
    """One version's source, with a cache and results of its own in `scratch`."""

    def __init__(self, source: Path, scratch: Path) -> None:
        scratch.mkdir()
        self.scratch = scratch
        self.settings = {"PYTHONPATH": str(source), "BOWLAB_CACHE": str(scratch / "cache")}

    def run(self, *arguments: str) -> Result:
        """The time, and the peak memory of all its processes together."""
        command = [sys.executable, "-m", "bowlab", "run", *arguments, "--jobs", "2"]
        environment = os.environ | self.settings
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(command, cwd=self.scratch, env=environment, stdout=sys.stderr)
        code = None
        while code is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(psutil.TimeoutExpired):
                code = process.wait(0.2)
        if code:
            raise SystemExit(f"`bowlab run {arguments[0]}` failed with code {code}.")
        return Result(time.perf_counter() - start, peak)


@contextmanager
def _versions() -> Iterator[dict[str, Version]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["git", "archive", "-o", folder / "old.zip", BASELINE], cwd=ROOT, check=True)
        shutil.unpack_archive(folder / "old.zip", folder / "old")
        yield {
            "bowlab": Version(ROOT, folder / "ours"),
            BASELINE: Version(folder / "old", folder / "theirs"),
        }


def rerun() -> None:
    with _versions() as versions:
        for notebook in PAPER_NOTEBOOKS:
            contenders = {name: partial(one.run, notebook) for name, one in versions.items()}
            race(contenders, 1)  # fills their caches
            work = f"a cached `bowlab run {notebook}`, demo preset"
            report(work, race(contenders, 3), BASELINE, at_most=0.5)


def paper_preset() -> None:
    with _versions() as versions:
        for version in versions.values():
            version.run(*PAPER_NOTEBOOKS, "-p", "n_runs", "1")  # the demo compiles the kernels
            shutil.rmtree(version.scratch / "cache")
        runs = []
        for notebook, repeats in PAPER_NOTEBOOKS.items():
            arguments = notebook, "--preset", "paper", "-p", repeats, "1"
            runs.append({name: version.run(*arguments) for name, version in versions.items()})
            work = f"`{notebook}`, paper preset, `{repeats} = 1`"
            report(work, runs[-1], BASELINE, _peaks(runs[-1]))
    total = {
        name: Result(sum(run[name].seconds for run in runs), max(run[name].value for run in runs))
        for name in versions
    }
    report("those three, from an empty cache", total, BASELINE, _peaks(total), at_least=2.5)


def _peaks(results: dict[str, Result]) -> str:
    ours, theirs = results["bowlab"].value, results[BASELINE].value
    mark = "**" if ours > MOST_BYTES else ""
    return f"peak {mark}{ours / 1e9:.1f}{mark} / {theirs / 1e9:.1f} GB"
