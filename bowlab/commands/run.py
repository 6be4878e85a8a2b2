"""`bowlab run`: execute notebooks through papermill, each into its own result folder."""

import os
import re
import shutil
import sys
import time
from argparse import Namespace
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from bowlab.commands.kernel import NotebookFailed, execute, kernel_for
from bowlab.commands.notebook_page import PROGRESS, exporter, write_record
from bowlab.commands.notebooks import Job, plan_jobs
from bowlab.commands.parameter_files import parse_value, read_parameter_file
from bowlab.core.errors import InputError, warn
from bowlab.core.files import scratch_beside
from bowlab.core.shipped import NOTEBOOKS
from bowlab.reading.catalogue import DEMOS, MissingDataset, locate
from bowlab.study.folders import STAGING, publish
from bowlab.study.notebook_file import RUNNING
from bowlab.study.parameters import check_out

FETCHED_UNASKED = ("caltech101", "scenes15")  # downloaded if absent, except for the demo
MOST_AT_ONCE = 4  # more would add to the memory, and still wait for the slowest notebook


class _Outcome(NamedTuple):
    """Whether a notebook that ran in another process succeeded, and what it printed."""

    name: str
    succeeded: bool
    printed: str  # on standard output
    notes: str  # on standard error


def main(options: Namespace) -> int:
    """Run the command with its parsed `options`, and return its exit code."""
    given: dict[str, object] = {}
    for path in options.file:
        given |= read_parameter_file(path)
    given |= {name: parse_value(text) for name, text in options.parameter}
    jobs = plan_jobs(options.notebooks, options.preset, given)
    check_out(options.out)
    if os.environ.get("BOWLAB_SCHEDULER"):
        from bowlab.core.parallel import dask_client

        dask_client()  # one that does not answer is refused now
    jobs = _with_datasets(jobs, may_fetch=options.preset != "demo")

    at_once = how_many_at_once(jobs)
    if at_once > 1:
        failed = _run_side_by_side(jobs, options.out, at_once)
    else:
        failed = _run_in_turn(jobs, options.out)
    if failed and len(jobs) > 1:  # a single one has just said why
        raise InputError(f"{len(failed)} of {len(jobs)} notebooks failed: {', '.join(failed)}.")
    return 1 if failed else 0


def _run_in_turn(jobs: list[Job], out: Path) -> list[str]:
    """Run the notebooks one after another, and return the names of those that failed."""
    names = [job.name for job in jobs]
    failed = []
    for number, job in enumerate(jobs, 1):
        print(f"[{number}/{len(jobs)}] {job.name}", flush=True)
        if not _execute(job, out, os.environ, names):
            failed.append(job.name)
    return failed


def _run_side_by_side(jobs: list[Job], out: Path, at_once: int) -> list[str]:
    """Run `at_once` notebooks at a time, and return the names of those that failed.

    What a notebook prints is shown when it ends.
    """
    import joblib

    print(f"Running {len(jobs)} notebooks, {at_once} at a time.", flush=True)
    environment = os.environ | {"BOWLAB_JOBS": "1"}
    names = [job.name for job in jobs]
    # Notebooks that read no image start beside the first, lest two compile the same numba kernels.
    ordered = [jobs[0], *sorted(jobs[1:], key=lambda job: bool(job.datasets))]
    calls = (joblib.delayed(_execute_quietly)(job, out, environment, names) for job in ordered)
    outcomes = joblib.Parallel(at_once, return_as="generator_unordered", batch_size=1)(calls)
    failed = []
    for number, outcome in enumerate(outcomes, 1):
        print(f"[{number}/{len(jobs)}] {outcome.name}\n{outcome.printed}", end="", flush=True)
        print(outcome.notes, end="", file=sys.stderr)
        if not outcome.succeeded:
            failed.append(outcome.name)
    return failed


def _with_datasets(jobs: list[Job], may_fetch: bool) -> list[Job]:
    """The jobs that have at least one of their datasets. Each notebook skips its absent ones."""
    wanted = dict.fromkeys(name for job in jobs for name in job.datasets)
    absent = {name: reason for name in wanted if (reason := _why_absent(name))}
    if may_fetch:
        absent = _after_fetching(absent)
    if absent and absent.keys() == wanted.keys():
        raise InputError("\n".join(absent.values()))
    for reason in absent.values():
        warn(reason)
    skipped = [job for job in jobs if job.datasets and set(job.datasets) <= set(absent)]
    if skipped:
        names = ", ".join(job.name for job in skipped)
        warn(f"These notebooks are skipped, since they have none of their datasets: {names}.")
    return [job for job in jobs if job not in skipped]


def _why_absent(dataset: str) -> str | None:
    """The message that says how to get a missing dataset, or None if the dataset is here."""
    try:
        locate(dataset)
    except MissingDataset as error:
        return str(error)
    return None


def _after_fetching(absent: Mapping[str, str]) -> dict[str, str]:
    """Download what may be fetched unasked. Returns why each remaining dataset is absent."""
    still_absent = dict(absent)
    for name in FETCHED_UNASKED:
        if name in absent:
            from bowlab.reading.download import fetch

            try:
                fetch(name)
                del still_absent[name]
            except InputError as error:
                still_absent[name] = str(error)
    return still_absent


def how_many_at_once(jobs: list[Job]) -> int:
    """Return how many of these `jobs` should run at the same time.

    Demo images are so small that Python sets the pace, so processes help and threads do not.
    Other work can fill every core, and the memory, so it runs in turn.
    """
    if len(jobs) == 1 or os.environ.get("BOWLAB_SCHEDULER") or not all(map(_is_plain_demo, jobs)):
        return 1
    from bowlab.core.parallel import local_jobs

    return min(local_jobs(), len(jobs), MOST_AT_ONCE)


def _is_plain_demo(job: Job) -> bool:
    """Whether the job is one of bowlab's notebooks, run on demo data with its defaults.

    A notebook that reads the other notebooks' results does not count, since it must wait for them.
    """
    datasets = job.defaults.get("datasets", [])
    on_tiles = isinstance(datasets, list) and all(name in DEMOS for name in datasets)
    reads_the_others = job.defaults.get("results") is not None
    return on_tiles and job.path.parent == NOTEBOOKS and not (job.overrides or reads_the_others)


def _execute_quietly(
    job: Job, out: Path, environment: Mapping[str, str], planned: Collection[str]
) -> _Outcome:
    """Run a notebook and capture what it prints, so that parallel runs do not mix their output."""
    with redirect_stdout(StringIO()) as printed, redirect_stderr(StringIO()) as errors:
        succeeded = _execute(job, out, environment, planned)
    notes = PROGRESS.sub("", errors.getvalue().replace("\r", "\n"))
    without_blank_lines = re.sub(r"(?m)^\s*\n", "", notes)
    return _Outcome(job.name, succeeded, printed.getvalue(), without_blank_lines)


def _execute(job: Job, out: Path, environment: Mapping[str, str], planned: Collection[str]) -> bool:
    """Run one of the `planned` notebooks. What a Study finished is kept, even if a cell fails."""
    start = time.perf_counter()
    failed_copy = out / f"{job.name}.failed.ipynb"
    neighbours = {*planned, *(page.stem for page in out.glob("*/*.html"))}
    with scratch_beside(out / job.name) as scratch:
        staging, record = scratch / "studies", scratch / "record"
        staging.mkdir(parents=True)
        record.mkdir()
        executed = record / f"{job.name}.ipynb"
        places = {STAGING: str(staging.absolute()), RUNNING: str(job.path.absolute())}
        try:
            with kernel_for(job, {**environment, **places}) as kernel:
                with ThreadPoolExecutor(1) as meanwhile:
                    notebook = execute(job, kernel, executed, lambda: meanwhile.submit(exporter))
                write_record(notebook, job.path, executed, neighbours)
            failed_copy.unlink(missing_ok=True)
            succeeded = True
        except NotebookFailed as error:
            print(f"{job.name} failed: {error}", file=sys.stderr)
            if executed.exists():  # it does not if the kernel never started
                shutil.move(executed, failed_copy)
                print(f"Its executed copy is {failed_copy}", file=sys.stderr)
            succeeded = False

        folders = sorted(staging.glob("[0-9]*"))
        if succeeded and not folders:  # a notebook without a Study leaves only its executed copy
            folders = [staging]
        for folder in folders:
            shutil.copytree(record, folder, dirs_exist_ok=True)
            name = folder.name.partition("_")[2] if len(folders) > 1 else job.name
            spent = tqdm.format_interval(time.perf_counter() - start)
            print(f"      {spent}  {publish(folder, out / name)}", flush=True)
    return succeeded
