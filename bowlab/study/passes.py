"""A result is saved only if it comes from one pass down the notebook.

The pass is the cells that ran since the Study's. Its inputs are the variables of the cells above.
Any other variable is left over from an earlier pass, until a cell of this one sets it again.
"""

import ast
import re
from collections.abc import Collection
from types import ModuleType
from typing import Any

from bowlab.core.cache import digest
from bowlab.core.errors import InputError
from bowlab.study.cells import Cell, parsed, uses

_RUN_ALL = 'Choose "Run All": finished work is cached.'
_RESTART = 'If no cell sets it any more, choose "Restart Kernel and Run All".'


class Notebook:
    """Every cell that an IPython shell has run, and the latest pass of each Study's cell."""

    def __init__(self, shell: Any) -> None:
        self.shell, self.passes = shell, dict[str | None, "Pass"]()
        self.cells = [self._cell(source) for source in shell.history_manager.input_hist_raw]
        # The running cell began unobserved, but the kernel still has its request.
        request = getattr(shell, "parent_header", {})
        self.cells[-1].id = request.get("metadata", {}).get("cellId")
        shell.events.register("pre_run_cell", self._before)
        shell.events.register("post_run_cell", self._after)

    @classmethod
    def of(cls, shell: Any) -> "Notebook":
        if not hasattr(shell, "bowlab_notebook"):
            shell.bowlab_notebook = cls(shell)
        return shell.bowlab_notebook

    def _cell(self, source: str, cell_id: str | None = None) -> Cell:
        tree = parsed(source, self.shell.transform_cell)
        return Cell(source, cell_id, code=[*map(ast.unparse, tree.body)]).learn([*uses(tree)])

    def _before(self, info: Any) -> None:
        if (cell := self._cell(info.raw_cell, info.cell_id)).code:
            self.cells.append(cell)

    def _after(self, result: Any) -> None:
        if result and result.info.raw_cell == self.cells[-1].source:
            self.cells[-1].failed = not result.success
            for one in self.passes.values():
                one.follow(self.cells[-1])


class Pass:
    def __init__(self, notebook: Notebook) -> None:
        self._notebook, self._variables = notebook, notebook.shell.user_ns
        *before, running = notebook.cells
        # What stands before `Study(` in its own cell is above it too.
        steps = [*uses(parsed(running.source, notebook.shell.transform_cell))]
        cut = steps.index(("reads", "Study")) if ("reads", "Study") in steps else 0
        head = Cell(running.source).learn(steps[:cut])
        self._first = Cell(running.source, running.id, code=running.code).learn(steps[cut:])
        self._running, self._start = running, len(notebook.cells)

        earlier = notebook.passes.pop(running.id, None) or notebook.passes.pop(running.source, None)
        self.inputs = {name: cell for cell in [*before, head] for name in cell.sets}
        self._above = set(self.inputs)  # for good; the rest is on trial until the pass reads it
        if earlier:
            self.inputs = earlier._inputs_after(head)
            self._above = earlier._above & self.inputs.keys()
        made = {name for cell in notebook.cells for name in cell.sets} - self.inputs.keys()
        self._left_over = {name: self._variables[name] for name in made & self._variables.keys()}
        self._stale: set[str] = set()  # left over, and read
        self._rebound: set[str] = set()  # parameters, unless they prove to be set only below
        notebook.passes[running.id or running.source] = self

    @property
    def _cells(self) -> list[Cell]:
        self._first.failed = self._running.failed
        return [self._first, *self._notebook.cells[self._start :]]

    def _inputs_after(self, head: Cell) -> dict[str, Cell]:
        """The next pass's inputs: what was set from inputs alone, and from their present values."""
        inputs, made = dict(self.inputs), {n for cell in self._notebook.cells for n in cell.sets}
        for cell in (cells := [*self._cells[:-1], head]):
            is_above = not (cell is self._first or cell.failed or cell.reads & made - inputs.keys())
            on_trial = inputs.keys() - self._above | self._rebound
            outdated = cell.sets - cell.reads if is_above else cell.sets | on_trial
            ran_again = any(inputs[name].id == cell.id for name in outdated & inputs.keys())
            for name, maker in list(inputs.items()):
                # On one way down to the Study, a later cell may reuse a name that this one read.
                is_safe = is_above and not ran_again and name not in on_trial and maker in cells
                if name in outdated or (maker.reads & outdated - maker.sets and not is_safe):
                    outdated.add(name)
                    del inputs[name]
            inputs |= dict.fromkeys(cell.sets if is_above else (), cell)
        return inputs

    def follow(self, cell: Cell) -> None:
        cell = self._first if cell is self._running else cell
        self._stale |= cell.reads & self._left_over.keys()
        self._above |= cell.mentions & self.inputs.keys()
        for name in cell.sets - self._above:
            self.inputs.pop(name, None)
        for name, old in list(self._left_over.items()):
            # Set anew, a constant or an imported thing is the same object as before.
            may_recur = callable(old) or isinstance(old, int | str | tuple | ModuleType | None)
            is_new = self._variables.get(name, ...) is not old or name in cell.surely_sets
            if is_new or (may_recur and name in cell.sets):
                del self._left_over[name]

    def parameters(self, settings: Collection[str], used: Collection[str]) -> list[str]:
        """Those of `settings` that a cell mentions or the Study `used`, or else a refusal."""
        cells = self._cells
        self.follow(cells[-1])  # which is still running
        mentioned = set(used).union(*(c.mentions for c in [*cells, *self.inputs.values()]))
        self._above |= self.inputs.keys() & mentioned
        names = [name for name in settings if name in mentioned and name in self._above]
        ids = [cell.id for cell in cells]
        self._rebound = {name for cell in cells for name in cell.sets.intersection(names)}
        for cell in cells:
            if rebound := sorted(cell.sets & self._rebound):
                why = f"`{rebound[0]}` is a parameter, and {cell} set it after the Study was made"
                self.refuse(why, f"Set it only above the Study. {_RUN_ALL}")
        for cell in cells:
            if cell.failed or (cell.id and ids.count(cell.id) > 1):
                self.refuse(f"{cell} {'broke off' if cell.failed else 'ran twice'}", _RUN_ALL)
        for name in sorted(self._stale | mentioned & self._left_over.keys()):
            self.refuse(f"`{name}` is left over from an earlier pass", f"{_RUN_ALL} {_RESTART}")
        return names

    @staticmethod
    def refuse(why: str, way_out: str = _RUN_ALL) -> None:
        raise InputError(f"Nothing was saved, since {why}. {way_out}")

    def code_key(self, settings: Collection[str]) -> str:
        """A hash of the pass's code, and of the code above that made anything but `settings`."""
        above = dict.fromkeys(cell for name, cell in self.inputs.items() if name not in settings)
        code = [text for cell in [*above, *self._cells] for text in cell.code]
        return digest([t for t in code if not re.match(r"(seed|out) = |\w+ = Study\(", t)])[:16]
