"""`bowlab run`: execute notebooks through papermill, each into its own result folder."""

import os
import re
import shutil
import sys
import time
from argparse import Namespace
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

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

FETCHED_UNASKED = ("caltech101", "scenes15")  # for real presets; MIRFLICKR's 3 GB never is
MOST_AT_ONCE = 4  # more would add to the memory, and still wait for the slowest notebook


def main(options: Namespace) -> int:
    given: dict[str, Any] = {}
    for path in options.file:
        given |= read_parameter_file(path)
    given |= {name: parse_value(text) for name, text in options.parameter}
    jobs = plan_jobs(options.notebooks, options.preset, given)
    check_out(options.out)
    if os.environ.get("BOWLAB_SCHEDULER"):
        from bowlab.core.parallel import dask_client

        dask_client()  # one that does not answer is refused now
    jobs = _with_datasets(jobs, may_fetch=options.preset != "demo")

    failed = []
    if (at_once := how_many_at_once(jobs)) > 1:
        import joblib

        print(f"Running {len(jobs)} notebooks, {at_once} at a time.", flush=True)
        environment = os.environ | {"BOWLAB_JOBS": "1"}
        # One that reads no image goes beside the first, lest two compile the same kernels.
        jobs[1:] = sorted(jobs[1:], key=lambda job: bool(job.datasets))
        calls = (joblib.delayed(_execute_quietly)(job, options.out, environment) for job in jobs)
        ended = joblib.Parallel(at_once, return_as="generator_unordered", batch_size=1)(calls)
        for number, (job, is_done, printed, notes) in enumerate(ended, 1):
            print(f"[{number}/{len(jobs)}] {job.name}\n{printed}", end="", flush=True)
            print(notes, end="", file=sys.stderr)
            failed += [] if is_done else [job.name]
    else:
        for number, job in enumerate(jobs, 1):
            print(f"[{number}/{len(jobs)}] {job.name}", flush=True)
            failed += [] if _execute(job, options.out, os.environ) else [job.name]
    if failed and len(jobs) > 1:  # a single one has just said why
        raise InputError(f"{len(failed)} of {len(jobs)} notebooks failed: {', '.join(failed)}.")
    return 1 if failed else 0


def _with_datasets(jobs: list[Job], may_fetch: bool) -> list[Job]:
    """The jobs that have at least one of their datasets. Each notebook skips its absent ones."""
    wanted = dict.fromkeys(name for job in jobs for name in job.datasets)
    absent = {}
    for name in wanted:
        try:
            locate(name)
        except MissingDataset as error:
            absent[name] = str(error)
    for name in FETCHED_UNASKED:
        if may_fetch and name in absent:
            from bowlab.reading.download import fetch

            try:
                fetch(name)
                del absent[name]
            except InputError as error:
                absent[name] = str(error)
    if absent and absent.keys() == wanted.keys():
        raise InputError("\n".join(absent.values()))
    runnable = [job for job in jobs if not job.datasets or set(job.datasets) - set(absent)]
    for message in absent.values():
        warn(message)
    if skipped := [job.name for job in jobs if job not in runnable]:
        warn(f"Skipped for want of data: {', '.join(skipped)}.")
    return runnable


def how_many_at_once(jobs: list[Job]) -> int:
    """Demo images are so small that Python sets the pace, so processes help and threads do not.

    Other work can fill every core, and the memory, so it runs in turn.
    """
    if len(jobs) == 1 or os.environ.get("BOWLAB_SCHEDULER") or not all(map(_is_plain_demo, jobs)):
        return 1
    from bowlab.core.parallel import local_jobs

    return min(local_jobs(), len(jobs), MOST_AT_ONCE)


def _is_plain_demo(job: Job) -> bool:
    datasets = job.defaults.get("datasets", [])
    on_tiles = isinstance(datasets, list) and all(name in DEMOS for name in datasets)
    reads_the_others = job.defaults.get("results") is not None
    return on_tiles and job.path.parent == NOTEBOOKS and not (job.overrides or reads_the_others)


def _execute_quietly(job: Job, *where: Any) -> tuple[Job, bool, str, str]:
    with redirect_stdout(StringIO()) as printed, redirect_stderr(StringIO()) as notes:
        is_done = _execute(job, *where)
    said = PROGRESS.sub("", notes.getvalue().replace("\r", "\n"))
    return job, is_done, printed.getvalue(), re.sub(r"(?m)^\s*\n", "", said)


def _execute(job: Job, out: Path, environment: Mapping[str, str]) -> bool:
    """Whatever a Study finished is kept, even if a later cell fails."""
    start, failed, is_done = time.perf_counter(), out / f"{job.name}.failed.ipynb", True
    with scratch_beside(out / job.name) as scratch:
        (staging := scratch / "studies").mkdir(parents=True)
        (record := scratch / "record").mkdir()
        executed = record / f"{job.name}.ipynb"
        told = {STAGING: str(staging.absolute()), RUNNING: str(job.path.absolute())}
        try:
            with kernel_for(job, {**environment, **told}) as kernel:
                with ThreadPoolExecutor(1) as meanwhile:
                    notebook = execute(job, kernel, executed, lambda: meanwhile.submit(exporter))
                write_record(notebook, job.path, executed)
            failed.unlink(missing_ok=True)
        except NotebookFailed as error:
            shutil.move(executed, failed)
            print(f"{job.name} failed: {error}\nIts executed copy is {failed}", file=sys.stderr)
            is_done = False
        folders = sorted(staging.glob("[0-9]*")) or ([staging] if is_done else [])
        for folder in folders:
            shutil.copytree(record, folder, dirs_exist_ok=True)
            name = folder.name.partition("_")[2] if len(folders) > 1 else job.name
            spent = tqdm.format_interval(time.perf_counter() - start)
            print(f"      {spent}  {publish(folder, out / name)}", flush=True)
    return is_done
