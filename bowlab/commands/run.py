"""`bowlab run`: execute notebooks through papermill, each into its own result folder."""

import os
import shutil
import sys
import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tqdm import tqdm

from bowlab.commands.kernel import NotebookFailed, execute, kernel_for
from bowlab.commands.notebook_page import exporter, write_record
from bowlab.commands.notebooks import Job, plan_jobs
from bowlab.commands.parameter_files import parse_value, read_parameter_file
from bowlab.commands.side_by_side import how_many_at_once, run_side_by_side
from bowlab.core.errors import InputError, warn
from bowlab.core.files import scratch_beside
from bowlab.reading.catalogue import MissingDataset, locate
from bowlab.study.folders import publish
from bowlab.study.parameters import STAGING, check_out

FETCHED_UNASKED = ("caltech101", "scenes15")  # for real presets; MIRFLICKR's 3 GB never is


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

    if (at_once := how_many_at_once(jobs)) > 1:
        failed = run_side_by_side(jobs, options.out, at_once)
    else:
        failed = []
        for number, job in enumerate(jobs, 1):
            print(f"[{number}/{len(jobs)}] {job.name}", flush=True)
            if not _execute(job, options.out):
                failed.append(job.name)
    if failed and len(jobs) > 1:  # a single one has just said why
        raise InputError(f"{len(failed)} of {len(jobs)} notebooks failed: {', '.join(failed)}.")
    return 1 if failed else 0


def _with_datasets(jobs: list[Job], may_fetch: bool) -> list[Job]:
    """The jobs that have at least one of their datasets. Each notebook skips its absent ones."""
    listed = (job.parameters.get("datasets") for job in jobs)
    wanted = [names if isinstance(names, list | tuple) else [] for names in listed]
    absent = {}
    for name in dict.fromkeys(name for names in wanted for name in names):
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
    if absent and set().union(*wanted) == set(absent):
        raise InputError("\n".join(absent.values()))
    pairs = zip(jobs, wanted, strict=True)
    runnable = [job for job, names in pairs if not names or set(names) - set(absent)]
    for message in absent.values():
        warn(message)
    if skipped := [job.name for job in jobs if job not in runnable]:
        warn(f"Skipped for want of data: {', '.join(skipped)}.")
    return runnable


def _execute(job: Job, out: Path) -> bool:
    start, target, failed = time.perf_counter(), out / job.name, out / f"{job.name}.failed.ipynb"
    with scratch_beside(target) as staging:
        staging.mkdir()
        executed = staging / f"{job.name}.ipynb"
        try:
            with kernel_for(job, {STAGING: str(staging.absolute())}) as kernel:
                with ThreadPoolExecutor(1) as meanwhile:
                    notebook = execute(job, kernel, executed, lambda: meanwhile.submit(exporter))
                write_record(notebook, job.path, executed)
        except NotebookFailed as error:
            shutil.move(executed, failed)
            print(f"{job.name} failed: {error}\nIts executed copy is {failed}", file=sys.stderr)
            return False
        target = publish(staging, target)
    failed.unlink(missing_ok=True)
    print(f"      {tqdm.format_interval(time.perf_counter() - start)}  {target}", flush=True)
    return True
