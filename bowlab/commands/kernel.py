"""Executing one notebook. Its kernel starts while we load papermill, and stops while we export."""

import logging
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import zmq
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from bowlab.commands.notebooks import Job
from bowlab.core.shipped import NOTEBOOKS

# Collecting garbage among modules, which stay, is a fifth of the time to load and to leave them.
_PRELOAD = "import gc; gc.disable(); import bowlab.study.record; gc.freeze(); gc.enable()"


class NotebookFailed(Exception):
    pass


@contextmanager
def kernel_for(job: Job, environment: Mapping[str, str]) -> Iterator[KernelManager]:
    """This interpreter's, whatever `python3` the user has registered with Jupyter."""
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


def execute(job: Job, kernel: KernelManager, executed: Path, begun: Callable[[], Any]) -> Any:
    """The executed notebook, which is also written to `executed`, even if it fails."""
    import papermill
    from nbclient.exceptions import DeadKernelError

    begun()  # not before: two threads must not import the same modules at once
    logging.getLogger("papermill").setLevel(logging.ERROR)
    # papermill applies str.format to paths.
    source, target = (re.sub("[{}]", r"\g<0>\g<0>", str(path)) for path in (job.path, executed))
    try:
        notebook = papermill.execute_notebook(
            source,
            target,
            job.overrides,
            kernel_name="python3",
            km=kernel,
            progress_bar=False,
            request_save_on_cell_execute=False,
            stderr_file=sys.stderr,
            coalesce_streams=True,
        )
    except DeadKernelError:
        reason = "its kernel died, most often for lack of memory. Try --jobs 1, or max_images."
        raise NotebookFailed(reason) from None
    except papermill.PapermillExecutionError as error:
        ours = re.fullmatch("InputError|MissingDataset|UnreadableImage", error.ename)
        raise NotebookFailed(error.evalue if ours else f"{error.ename}: {error.evalue}") from None
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
    if any(output.get("ename") == "SystemExit" for output in outputs):  # success, to papermill
        raise NotebookFailed("a cell called sys.exit(), so the cells below it did not run.")
    kernel.request_shutdown()
    return notebook
