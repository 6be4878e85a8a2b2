"""Whether a notebook's kernel may save, and which question and code its record then names."""

import hashlib
import re
from collections.abc import Collection

from bowlab.core.errors import InputError
from bowlab.study.kernel_log import KernelLog
from bowlab.study.notebook_file import NotebookFile, running_notebook
from bowlab.study.parameters import only_sets

RESTART = '"Restart Kernel and Run All Cells"'


def notebook_of(kernel: KernelLog) -> NotebookFile | None:
    """Read the file of the notebook that `kernel` runs, if that is known."""
    notebook = running_notebook()
    if notebook and kernel.is_batch and kernel.executions[-1].source not in notebook.sources:
        return None  # a notebook that calls papermill has handed its own path on to this kernel
    return notebook


def may_save(kernel: KernelLog, notebook: NotebookFile | None) -> bool:
    """Whether `kernel` made a single pass down `notebook`. If not, print how to save.

    Raises
    ------
    InputError
        In place of returning False in a batch run, where nobody would read the line.
    """
    reason = kernel.second_try(notebook.sources if notebook else [])
    if not reason and notebook and notebook.was_renamed(kernel.running_cell_id):
        reason = "this notebook was renamed after its kernel started"
    if not reason:
        return True
    if kernel.is_batch:
        raise InputError(f"Nothing was saved, because {reason}. Mend or delete that cell.")
    print(f"Not saved, because {reason}. To save, choose {RESTART}; finished work is cached.")
    return False


def question_of(kernel: KernelLog, notebook: NotebookFile | None, name: str) -> str | None:
    """Return the title of the `notebook` that `kernel` runs, for the Study called `name`.

    An open copy of one of our notebooks may have a new title that is not saved yet. So while its
    file still has our title, it has no question, and a line says so.
    """
    if notebook is None:
        return None
    original = None if kernel.is_batch else notebook.original()
    if original is None:
        return notebook.title
    print(
        f"The file {notebook.path.name} still has the title of {original}, so a report will call "
        f'this run "{name}". To show your own question, retitle and save the notebook, and choose '
        f"{RESTART}."
    )
    return None


def code_hash(kernel: KernelLog, parameters: Collection[str]) -> str:
    """Hash the code that `kernel` ran, less the values of the `parameters`, so that seeds pool."""
    statements = [
        statement
        for execution in kernel.executions
        for statement in execution.statements
        if not only_sets(statement, parameters) and not re.match(r"\w+ = Study\(", statement)
    ]
    return hashlib.sha256("\n".join(statements).encode()).hexdigest()[:16]
