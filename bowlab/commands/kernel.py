"""Executing one notebook. Its kernel starts while we load papermill, and stops while we export."""

from __future__ import annotations

import logging
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import zmq
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from bowlab.commands.notebooks import Job
from bowlab.core.shipped import NOTEBOOKS

if TYPE_CHECKING:
    from nbformat import NotebookNode

# Collecting garbage among modules, which stay, is a fifth of the time to load and to leave them.
# Collecting it less often afterwards speeds up compiling and drawing.
_PRELOAD = (
    "import gc; gc.disable(); import bowlab.study.record; gc.freeze(); "
    "gc.set_threshold(10_000); gc.enable()"
)
# The preload counts as a part of the start, for which papermill's minute is too short on a slow
# disk. A kernel that dies is noticed at once, so a long limit costs nothing.
_SECONDS_TO_START = 3600
_OUR_ERRORS = ("InputError", "MissingDataset", "UnreadableImage")


class NotebookFailed(Exception):
    """A notebook did not run to its end. The message says why."""


@contextmanager
def kernel_for(job: Job, environment: Mapping[str, str]) -> Iterator[KernelManager]:
    """Start a kernel for `job` with this `environment`, and stop it afterwards.

    It is this interpreter's, whatever `python3` the user has registered with Jupyter.
    """
    kernel = KernelManager(
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
        client_class="jupyter_client.asynchronous.AsyncKernelClient",
    )
    kernel.transport_encryption = "auto" if zmq.has("curve") else "disabled"  # or it warns
    # Shutting down interrupts the kernel, which may log that as an error.
    arguments = ["--IPKernelApp.log_level=CRITICAL", "--HistoryManager.hist_file=:memory:"]
    if job.path.parent == NOTEBOOKS:  # a user's notebook may set things up before its imports
        arguments.append(f"--IPKernelApp.code_to_run=exec({_PRELOAD!r}, {{}})")
    kernel.start_kernel(extra_arguments=arguments, env=dict(environment))
    try:
        yield kernel
    except BaseException:
        kernel.shutdown_kernel(now=True)
        raise
    kernel.finish_shutdown(pollinterval=0.02)
    kernel.cleanup_resources()


def execute(
    job: Job, kernel: KernelManager, executed: Path, on_start: Callable[[], object]
) -> NotebookNode:
    """Execute a notebook, and return it with its outputs.

    Parameters
    ----------
    job : Job
        The notebook and its parameters.
    kernel : KernelManager
        From `kernel_for`.
    executed : Path
        Where the executed notebook is written, even if a cell fails.
    on_start : callable
        Called once papermill is imported. Two threads must not import the same modules at once.

    Raises
    ------
    NotebookFailed
        If the notebook did not run to its end.
    """
    import papermill
    from nbclient.exceptions import DeadKernelError

    on_start()
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    try:
        notebook = papermill.execute_notebook(
            _for_papermill(job.path),
            _for_papermill(executed),
            job.overrides,
            kernel_name="python3",
            km=kernel,
            start_timeout=_SECONDS_TO_START,
            progress_bar=False,
            request_save_on_cell_execute=False,
            stderr_file=sys.stderr,
            coalesce_streams=True,
        )
    except DeadKernelError:
        reason = "its kernel died, most often for lack of memory. Try --jobs 1, or max_images."
        raise NotebookFailed(reason) from None
    except RuntimeError as error:  # as jupyter_client reports a kernel that never answers
        raise NotebookFailed(f"its kernel could not be started ({error}).") from None
    except papermill.PapermillExecutionError as error:
        kind = "" if error.ename in _OUR_ERRORS else f"{error.ename}: "
        raise NotebookFailed(f"{kind}{error.evalue}") from None
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
    if any(output.get("ename") == "SystemExit" for output in outputs):  # success, to papermill
        raise NotebookFailed("a cell called sys.exit(), so the cells below it did not run.")
    kernel.request_shutdown()
    return notebook


def _for_papermill(path: Path) -> str:
    """papermill applies str.format to paths, so braces are doubled."""
    return re.sub("[{}]", r"\g<0>\g<0>", str(path))
