"""Which settings each of a notebook's variables was computed under.

People rerun cells out of order, so the live parameters prove nothing about a table made earlier.
Whatever a cell writes is therefore stamped with the settings behind everything that it read.
"""

import os
from collections.abc import Mapping
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from bowlab.core.cache import digest
from bowlab.core.errors import InputError, warn
from bowlab.core.parts import label
from bowlab.study.cell_code import CellCode

_RAN, _BROKE_OFF = "(ran)", "(broke off)"


class Stamp(NamedTuple):
    """A cell used the setting `name` when it was `value`, or it just ran, or it broke off."""

    cell: int
    name: str
    value: str = ""


class Source:
    """An object, such as a Study, that hands out data made under the settings `_inputs`."""

    _inputs: Mapping[str, str]


def is_setting(value: Any) -> bool:
    """Plain data, or a descriptor or encoding."""
    if isinstance(value, list | tuple | dict):
        return all(map(is_setting, value.items() if isinstance(value, dict) else value))
    if isinstance(value, np.ndarray):
        return value.size <= 1000 and value.dtype != object
    plain = value is None or isinstance(value, str | int | float | range | np.generic | os.PathLike)
    is_part = any(hasattr(type(value), method) for method in ("describe", "encode"))
    return plain or (is_part and not hasattr(value, "shape"))  # pandas describes too


def as_text(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_text, value))}]"
    is_part = callable(value) or (hasattr(value, "describe") and is_setting(value))
    return label(value) if is_part else repr(value)


class Cells:
    """Follows every cell that an IPython shell has run, and will."""

    def __init__(self, shell: Any) -> None:
        self.shell, self.variables = shell, shell.user_ns
        self.history: list[tuple[str, CellCode]] = []
        self.parameters: set[str] = set()
        self.settings: dict[str, str] = {}  # parameters, and whatever else was set by hand
        self._stamps: dict[str, set[Stamp]] = {}
        self._made_in: dict[str, int] = {}  # the cell that last made each variable from scratch
        *earlier, self._running = shell.history_manager.input_hist_raw
        for source in earlier:
            self._follow(source, rebound=None)
        self._ids = {name: id(value) for name, value in self.variables.items()}
        shell.events.register("pre_run_cell", self._before)
        shell.events.register("post_run_cell", self._after)

    @classmethod
    def of(cls, shell: Any) -> "Cells":
        if not hasattr(shell, "bowlab_cells"):
            shell.bowlab_cells = cls(shell)
        return shell.bowlab_cells

    @property
    def running(self) -> CellCode:
        return self._code(self._running)

    def require_unchanged(
        self, parameters: Mapping[str, Any], texts: Mapping[str, str], strict: bool
    ) -> set[str]:
        """Refuse a parameter's new value. Returns those whose name was merely reused, as by a loop.

        Unless `strict`, any value that was computed counts as such.
        """
        reused, cells = set(), [*(code for _, code in self.history), self.running]
        for name, value in parameters.items():
            now = self.variables.get(name, value)
            if (now is value and not isinstance(now, list | dict)) or as_text(now) == texts[name]:
                continue
            last = next((code for code in reversed(cells) if name in code.stores), None)
            is_computed = last and last.assigned.get(name, ...) is ...
            is_other_use = last and (name in last.looped or not is_setting(now))
            if not is_other_use and (strict or not is_computed):
                raise InputError(
                    f"{name} is now {as_text(now)}, but was {texts[name]} when the Study was made. "
                    "Nothing was saved. Set it above the Study's cell, and run from that down."
                )
            warn(f"{name} was later set anew. The record has its first value, {texts[name]}.")
            reused.add(name)
        return reused

    def require_fresh(self, texts: Mapping[str, str]) -> None:
        """Refuse, unless all that the running cell reads was made whole, under these settings."""
        stale = [
            (min(stamp.cell, self._made_in[variable]), stamp, variable)
            for variable in self.running.reads - texts.keys()
            for stamp in self._stamps.get(variable, ())
            if stamp.name == _BROKE_OFF or stamp.value != texts.get(stamp.name, stamp.value)
        ]
        if stale:
            cell, (_, name, value), variable = min(stale)
            cause = "a cell that broke off"
            if name != _BROKE_OFF:
                cause = f"{name} = {value}, which is now {texts[name]}"
            raise InputError(
                f"`{variable}` comes from {cause}. Nothing was saved. Run again from the cell that "
                f"begins `{self.history[cell][1].first_line}`."
            )

    def code_key(self) -> str:
        """A hash of the code behind what the running cell reads, less comments, seed and out."""
        reads = self.running.reads - self.parameters
        stamps = (stamp for name in reads for stamp in self._stamps.get(name, ()))
        keys = {self.history[stamp.cell][1].key for stamp in stamps if stamp.name == _RAN}
        return digest(sorted(keys | {self.running.key}))[:16]

    def _code(self, source: str) -> CellCode:
        return CellCode(source, self.shell.transform_cell(source), self.variables)

    def _before(self, info: Any) -> None:
        self._running = info.raw_cell

    def _after(self, result: Any) -> None:
        if result is not None and not result.error_before_exec:
            before, self._ids = self._ids, {n: id(value) for n, value in self.variables.items()}
            rebound = {name for name, now in self._ids.items() if before.get(name) != now}
            self._follow(self._running, rebound, failed=not result.success)

    def _follow(self, source: str, rebound: set[str] | None, failed: bool = False) -> None:
        """`rebound` variables were seen to change. For a cell from before our time, it is None."""
        cell, code = len(self.history), self._code(source)
        self.history.append((source, code))
        stamps = {Stamp(cell, _BROKE_OFF if failed else _RAN)}
        for name in code.reads:
            behind: Mapping[str, str] = {name: self.settings[name]} if name in self.settings else {}
            if isinstance(value := self.variables.get(name), Source):
                behind = value._inputs
            stamps |= {Stamp(cell, *setting) for setting in behind.items()}
            if name not in self.settings or name not in self.parameters:
                stamps |= self._stamps.get(name, set())
        writes = code.filled if failed else code.writes  # what it did not reach stays as it was
        for name in writes | (set(code.stores) if rebound is None else rebound):
            value, literal = self.variables.get(name), code.assigned.get(name, ...)
            is_literal = literal is not ... and code.stores[name] == 1
            self.settings.pop(name, None)
            self._stamps.pop(name, None)
            if is_literal or (name in self.parameters and name not in code.looped):
                self.settings[name] = as_text(literal if is_literal and rebound is None else value)
            if not is_literal and not _is_tool(value):
                self._stamps[name] = stamps
                if name not in code.reads or name not in self._made_in:
                    self._made_in[name] = cell
        constants = {name for name, value in code.assigned.items() if value is not ...}
        if self.parameters & constants:  # the parameters cell, perhaps with a new line
            self.parameters |= constants


def _is_tool(value: Any) -> bool:
    """A module, something imported from one, or a Study: none holds a notebook's results."""
    imported = isinstance(value, type | FunctionType) and value.__module__ != "__main__"
    return imported or isinstance(value, ModuleType | Source)
