"""`bowlab run`: execute notebooks through papermill, each into its own result folder."""

import logging
import os
import re
import shutil
import sys
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

import papermill
import zmq
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from tqdm import tqdm

from bowlab.commands.notebooks import Job, plan_jobs
from bowlab.commands.parameter_files import parse_value, read_parameter_file
from bowlab.core.errors import InputError, warn
from bowlab.core.files import scratch_beside
from bowlab.core.parallel import dask_client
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
    dask_client()  # a scheduler that does not answer is refused now
    jobs = _with_datasets(jobs, may_fetch=options.preset != "demo")

    failed = []
    for number, job in enumerate(jobs, 1):
        print(f"[{number}/{len(jobs)}] {job.name}", flush=True)
        if not _execute(job, options.out):
            failed.append(job.name)
    if failed:
        raise InputError(f"{len(failed)} of {len(jobs)} notebooks failed: {', '.join(failed)}.")
    return 0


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


class _OwnKernel(AsyncKernelManager):
    """This interpreter's kernel, whatever `python3` the user has registered with Jupyter."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **settings)
        self.transport_encryption = "auto" if zmq.has("curve") else "disabled"  # or it warns


def _execute(job: Job, out: Path) -> bool:
    start, target = time.perf_counter(), out / job.name
    logging.getLogger("papermill").setLevel(logging.ERROR)
    with scratch_beside(target) as staging:
        staging.mkdir()
        executed = staging / f"{job.name}.ipynb"
        os.environ[STAGING] = str(staging.absolute())
        try:
            notebook = papermill.execute_notebook(  # which applies str.format to paths
                *(re.sub("[{}]", r"\g<0>\g<0>", str(path)) for path in (job.path, executed)),
                job.overrides,
                kernel_name="python3",
                kernel_manager_class=_OwnKernel,
                progress_bar=False,
                stderr_file=sys.stderr,
                coalesce_streams=True,
                # Shutting down interrupts the kernel, which may log that as an error.
                extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
            )
        except (papermill.PapermillExecutionError, DeadKernelError) as error:
            kept = out / f"{job.name}.failed.ipynb"
            shutil.move(executed, kept)
            print(
                f"{job.name} failed: {_reason(error)}\nIts executed copy is {kept}", file=sys.stderr
            )
            return False
        finally:
            del os.environ[STAGING]
        _write_record(notebook, job, executed)
        target = publish(staging, target)
    (out / f"{job.name}.failed.ipynb").unlink(missing_ok=True)
    print(f"      {tqdm.format_interval(time.perf_counter() - start)}  {target}", flush=True)
    return True


def _reason(error: Exception) -> str:
    if not isinstance(error, papermill.PapermillExecutionError):
        return "its kernel died, most often for lack of memory. Try --jobs 1, or max_images."
    ours = re.fullmatch("InputError|MissingDataset|UnreadableImage", error.ename)
    return str(error.evalue) if ours else f"{error.ename}: {error.evalue}"


def _write_record(notebook: Any, job: Job, executed: Path) -> None:
    """The executed notebook, free of this machine's paths, and a page that needs no network."""
    import nbformat
    from nbconvert import HTMLExporter

    notebook.metadata.papermill.update(input_path=job.path.name, output_path=executed.name)
    # Controls need a live kernel. Without them, each shows the still picture stored with it.
    notebook.metadata.pop("widgets", None)
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
    nbformat.write(notebook, executed)
    logging.getLogger("traitlets").setLevel(logging.ERROR)
    page, _ = HTMLExporter().from_notebook_node(notebook, {"metadata": {"name": job.name}})
    # The template's scripts fetch MathJax, widgets and diagrams, none of which is used.
    page = re.sub(r"<script\b.*?</script>", "", page, flags=re.DOTALL)
    executed.with_suffix(".html").write_text(page, encoding="utf-8")
