"""Which settings each of a notebook's variables was computed under.

People rerun cells out of order, so the live parameters prove nothing about a table made earlier.
Whatever a cell writes is therefore stamped with the settings behind everything that it read.
"""

import ast
import dis
import os
import re
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from bowlab.core.errors import InputError, warn
from bowlab.core.identity import global_names
from bowlab.core.parts import label
from bowlab.study.parameters import literals

_CHANGES = {"append", "extend", "insert", "update", "add", "setdefault", "fit", "set_params"}


class Stamp(NamedTuple):
    """A cell used the variable `name` when it was `value`. With no name, the cell broke off."""

    cell: int
    name: str = ""
    value: str = ""


class Source:
    """An object, such as a Study, that hands out data made under the settings `_inputs`."""

    _inputs: Mapping[str, str]


def is_setting(value: Any) -> bool:
    """Plain data, or a descriptor or encoding."""
    if isinstance(value, list | tuple | dict):
        return all(map(is_setting, value.items() if isinstance(value, dict) else value))
    plain = value is None or isinstance(value, str | int | float | range | np.number | os.PathLike)
    is_part = any(hasattr(type(value), method) for method in ("describe", "encode"))
    return plain or (is_part and not hasattr(value, "shape"))  # pandas describes too


def as_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_text, value))}]"
    return label(value) if hasattr(value, "describe") and is_setting(value) else repr(value)


class Cells:
    """Follows every cell that an IPython shell has run, and will."""

    def __init__(self, shell: Any) -> None:
        self.shell, self.variables = shell, shell.user_ns
        self.stamps: dict[str, set[Stamp]] = {}
        self.settings: dict[str, str] = {}  # variables that were last set by hand, and to what
        self.parameters: set[str] = set()
        self.sources: list[str] = []
        self._ids: dict[str, int] = {}
        *earlier, self.running = shell.history_manager.input_hist_raw
        for source in earlier:
            self._follow(source, failed=False, is_replay=True)
        self._ids = {name: id(value) for name, value in self.variables.items()}
        shell.events.register("pre_run_cell", self._before)
        shell.events.register("post_run_cell", self._after)

    @classmethod
    def of(cls, shell: Any) -> "Cells":
        if not hasattr(shell, "bowlab_cells"):
            shell.bowlab_cells = cls(shell)
        return shell.bowlab_cells

    def require_current(
        self, parameters: Mapping[str, Any], texts: Mapping[str, str], and_reads: bool
    ) -> None:
        """Refuse, unless these are still the parameters, and made all that this cell reads."""
        reads, writes, settings = self._read(self.running)
        reused = (writes | self.stamps.keys()) - settings.keys()  # as a loop's variable, say
        for name, value in parameters.items():
            now = self.variables.get(name, value)
            if (now is value and not isinstance(now, list | dict)) or as_text(now) == texts[name]:
                continue
            if name not in reused:
                raise InputError(
                    f"{name} is now {as_text(now)}, but was {texts[name]} when the Study was made. "
                    "Nothing was saved. Run the cell that makes the Study, and those below it."
                )
            warn(f"The variable {name} has been reused. The record keeps {name} = {texts[name]}.")
        stale = [
            (stamp, variable)
            for variable in reads - self.settings.keys()
            for stamp in self.stamps.get(variable, ())
            if not stamp.name or stamp.value != texts.get(stamp.name, stamp.value)
            if stamp.name not in reused
        ]
        if stale and and_reads:
            (cell, name, value), variable = min(stale)
            cause = name and f"{name} = {value}, which is now {texts[name]}"
            begins = self.sources[cell].strip().splitlines()[0]
            raise InputError(
                f"`{variable}` comes from {cause or 'a cell that broke off'}. Nothing was saved. "
                f"Run again from the cell that begins `{begins}`."
            )

    def _before(self, info: Any) -> None:
        self.running = info.raw_cell

    def _after(self, result: Any) -> None:
        if result is not None and not result.error_before_exec:
            self._follow(self.running, not result.success, is_replay=False)

    def _follow(self, source: str, failed: bool, is_replay: bool) -> None:
        cell, (reads, writes, settings) = len(self.sources), self._read(source)
        self.sources.append(source)
        stamps = {Stamp(cell)} if failed else set()
        for name in reads:
            stamps |= self.stamps.get(name, set())
            behind = {name: self.settings[name]} if name in self.settings else {}
            if isinstance(value := self.variables.get(name), Source):
                behind = dict(value._inputs)
            stamps |= {Stamp(cell, *setting) for setting in behind.items()}
        if not is_replay:  # a magic, a function or a branch may have written too
            before, self._ids = self._ids, {n: id(value) for n, value in self.variables.items()}
            writes |= {name for name, now in self._ids.items() if before.get(name) != now}
        for name in writes:
            value = self.variables.get(name)
            self.settings.pop(name, None)
            self.stamps.pop(name, None)
            by_hand = all(stamp.name == name for stamp in stamps)  # or from itself alone
            is_looped = re.search(rf"\bfor\b[\w\s,()]*\b{name}\b[\w\s,()]*\bin\b", source)
            if name in settings or (by_hand and is_setting(value) and not is_looped):
                known = is_replay and name in settings
                self.settings[name] = as_text(settings[name] if known else value)
            elif not _is_tool(value):
                self.stamps[name] = stamps
        if self.parameters & settings.keys():  # the parameters cell, perhaps with a new line
            self.parameters |= settings.keys()

    def _read(self, source: str) -> tuple[set[str], set[str], dict[str, Any]]:
        """The variables that a cell takes from earlier ones, writes, and sets to literals."""
        python = self.shell.transform_cell(source)
        try:
            settings = {n: value for n, value in literals(python).items() if value is not ...}
            steps = [step for statement in ast.parse(python).body for step in _steps(statement)]
        except SyntaxError:
            return set(), set(), {}
        if "get_ipython()" in python:  # a magic such as %%time hides its code in a string
            assigned = set(re.findall(r"(\w+)\s*=[^=]", source))
            steps += [(name, False) for name in set(re.findall(r"\w+", source)) - assigned]
        reads: set[str] = set()
        writes: set[str] = set()
        for name, is_write in steps:
            if is_write:
                writes.add(name)
            else:
                reads |= self._with_what_it_uses(name, set()) - writes
        return reads, writes, settings

    def _with_what_it_uses(self, name: str, found: set[str]) -> set[str]:
        """A notebook's function reads its variables when it is called, not when it is defined."""
        found.add(name)
        value = self.variables.get(name)
        for function in vars(value).values() if isinstance(value, type) else [value]:
            if isinstance(function, FunctionType) and function.__globals__ is self.variables:
                for used in global_names(function.__code__) - found:
                    self._with_what_it_uses(used, found)
        return found


def _is_tool(value: Any) -> bool:
    """A module, something imported from one, or a Study: none holds a notebook's results."""
    imported = isinstance(value, type | FunctionType) and value.__module__ != "__main__"
    return imported or isinstance(value, ModuleType | Source)


def _steps(statement: ast.stmt) -> Iterator[tuple[str, bool]]:
    """Each variable that a statement reads or writes, in order, and whether that is a write."""
    module = ast.Module([statement], [])
    for step in dis.get_instructions(compile(module, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)):
        if step.opname in ("LOAD_NAME", "LOAD_GLOBAL"):
            yield step.argval, False
        elif step.opname in ("STORE_NAME", "STORE_GLOBAL") and not isinstance(statement, ast.If):
            yield step.argval, True
        elif isinstance(step.argval, CodeType) and not isinstance(statement, ast.FunctionDef):
            yield from ((name, False) for name in global_names(step.argval))
    for node in ast.walk(statement) if not isinstance(statement, ast.FunctionDef) else ():
        is_store = isinstance(getattr(node, "ctx", None), ast.Store)
        changes = is_store or getattr(node, "attr", "") in _CHANGES
        if changes and not isinstance(node, ast.Name):  # table[key] = ..., or rows.append(...)
            while isinstance(node, ast.Attribute | ast.Subscript):
                node = node.value
            if isinstance(node, ast.Name):
                yield node.id, True
