"""Which cells a kernel has run, so that only a single pass down a notebook is saved.

If no cell has run twice or broken off, no variable can be left over from an earlier try. So the log
never needs to know what a cell does.
"""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell


@dataclass
class Execution:
    """One run of one cell."""

    source: str
    statements: list[str]  # without comments; none if the cell does not parse, and so never ran
    cell_id: str | None = None  # JupyterLab sends one, and papermill does not
    broke_off: bool = False

    def __str__(self) -> str:
        first_line = self.source.splitlines()[0]
        return f"the cell that begins `{first_line[:60].rstrip()}`"


class KernelLog:
    """The executions of an IPython shell, from its start.

    Those before the log was made are read from IPython's history, which has no cell ids.

    Parameters
    ----------
    shell : InteractiveShell
        The shell to follow from now on.

    Attributes
    ----------
    working_variables : dict
        What the cells below a finished Study have set. They are no parameters of a later Study.
    """

    def __init__(self, shell: InteractiveShell) -> None:
        self.shell = shell
        self.working_variables: dict[str, object] = {}
        self._executions = self._from_history()
        shell.events.register("pre_run_cell", self._cell_begins)
        shell.events.register("post_run_cell", self._cell_ends)

    @property
    def executions(self) -> list[Execution]:
        """Those that ran any code, in order. The last one is still running."""
        return [execution for execution in self._executions if execution.statements]

    @property
    def running_cell_id(self) -> str | None:
        """The id that the client sent with the running cell, if it sent one."""
        return self._request.get("metadata", {}).get("cellId") or self._executions[-1].cell_id

    @property
    def is_batch(self) -> bool:
        """Whether the client is one like papermill, which nobody can type into."""
        allows_input = self._request.get("content", {}).get("allow_stdin", True)
        return not allows_input and self.running_cell_id is None

    def second_try(self, saved_sources: Sequence[str] = ()) -> str | None:
        """Say which cell ran twice or broke off, or return None after a single pass.

        Parameters
        ----------
        saved_sources : sequence of str
            The code cells of the notebook's file. Where ids are unknown, the same source twice is
            a rerun, unless the file has two such cells.
        """
        executions = self.executions
        for index, execution in enumerate(executions):
            if execution.broke_off:
                return f"{execution} broke off"
            if not self.is_batch and _is_rerun(execution, executions[:index], saved_sources):
                return f"{execution} ran twice"
        return None

    @property
    def _request(self) -> dict[str, dict[str, str]]:
        """The client's message for the running cell. A shell in a terminal has none."""
        return getattr(self.shell, "parent_header", {})

    def _from_history(self) -> list[Execution]:
        """The cells that ran before this log was made, as IPython's history recalls them."""
        history = self.shell.history_manager
        assert history is not None
        executions = [self._execution(source) for source in history.input_hist_raw]
        for number in getattr(history, "exceptions", {}):  # IPython 8 does not keep them
            executions[min(number, len(executions) - 1)].broke_off = True
        # The shell still knows the id of the cell before, which is most often the parameters'.
        if previous := self.shell.last_execution_result:
            _note_result(previous, executions[:-1])
        return executions

    def _execution(self, source: str, cell_id: str | None = None) -> Execution:
        """A record of one run of a cell, with its source parsed into statements."""
        try:
            tree = ast.parse(self.shell.transform_cell(source))
        except (SyntaxError, ValueError):
            return Execution(source.strip(), [], cell_id)
        return Execution(source.strip(), [ast.unparse(node) for node in tree.body], cell_id)

    def _cell_begins(self, info: ExecutionInfo) -> None:
        self._executions.append(self._execution(info.raw_cell or "", info.cell_id))

    def _cell_ends(self, result: ExecutionResult | None) -> None:
        """Note how the running cell ended. IPython calls this after each cell."""
        if result is None:  # a cell with `await` was interrupted
            self._executions[-1].broke_off = True
        else:
            _note_result(result, self._executions)


def _note_result(result: ExecutionResult, executions: Sequence[Execution]) -> None:
    """Complete the latest execution of that source. A magic may have run other cells within it."""
    if result.info is None:
        return
    source = (result.info.raw_cell or "").strip()
    for execution in reversed(executions):
        if execution.source == source:
            execution.cell_id = result.info.cell_id
            execution.broke_off = not result.success
            return


def _is_rerun(
    execution: Execution, earlier: Sequence[Execution], saved_sources: Sequence[str]
) -> bool:
    """Whether this cell has run before, going by its id or else by its source."""
    if execution.cell_id is not None:
        if any(other.cell_id == execution.cell_id for other in earlier):
            return True
        earlier = [other for other in earlier if other.cell_id is None]
    times_before = sum(other.source == execution.source for other in earlier)
    cells_like_it = max(1, saved_sources.count(execution.source))
    return times_before >= cells_like_it


def kernel_log() -> KernelLog | None:
    """Return the log of the running IPython shell, or None in a script."""
    shell = get_ipython()
    return None if shell is None else _log_of(shell)


@lru_cache(maxsize=1)
def _log_of(shell: InteractiveShell) -> KernelLog:
    return KernelLog(shell)


# Cells that run between `from bowlab.study import Study` and the Study are then known by their ids.
kernel_log()
