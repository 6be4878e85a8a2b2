"""What a cell's code does with a notebook's variables, as far as reading it can tell."""

import ast
import dis
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType
from typing import Any

from bowlab.core.cache import digest
from bowlab.core.identity import global_names
from bowlab.study.parameters import literals

_CHANGES = {"append", "extend", "insert", "update", "add", "setdefault", "fit", "set_params"}


class CellCode:
    """Of `source`, which IPython has turned into `python`.

    Attributes
    ----------
    reads : the variables that it takes from earlier cells, through their functions too.
    writes : those that it sets or changes, unless only under an `if`.
    stores : how often it sets or changes each, anywhere.
    assigned : what its outermost assignments set, with the values that are literals, else `...`.
    looped, filled : its loops' own variables, and those that a loop changes.
    """

    def __init__(self, source: str, python: str, variables: Mapping[str, Any]) -> None:
        try:
            statements, self.assigned = ast.parse(python).body, literals(python)
            steps = [step for statement in statements for step in _steps(statement)]
        except SyntaxError:
            statements, self.assigned, steps = [], {}, []
        if "get_ipython()" in python:  # a magic such as %%time hides its code in a string
            hidden = set(re.findall(r"\w+", source)) - set(re.findall(r"(\w+)\s*=[^=]", source))
            steps += [(name, False) for name in hidden]
        self.reads: set[str] = set()
        self.writes: set[str] = set()
        for name, is_write in steps:
            if is_write:
                self.writes.add(name)
            else:
                self.reads |= _with_what_it_uses(name, variables, set()) - self.writes
        outer = [s for s in statements if not isinstance(s, ast.FunctionDef | ast.ClassDef)]
        nodes = [node for statement in outer for node in ast.walk(statement)]
        loops = [node for node in nodes if isinstance(node, ast.For | ast.While)]
        self.stores = Counter(name for s in outer for name in [*_stored(s), *_changed(s)])
        self.looped = {name for f in loops if isinstance(f, ast.For) for name in _stored(f.target)}
        self.filled = {name for loop in loops for name in _changed(loop)}
        logic = [
            text for text in map(ast.unparse, statements) if not re.match("(seed|out) = ", text)
        ]
        self.first_line, self.key = source.strip().partition("\n")[0], digest(logic)


def _with_what_it_uses(name: str, variables: Mapping[str, Any], found: set[str]) -> set[str]:
    """A notebook's function reads its variables when it is called, not when it is defined."""
    found.add(name)
    value = variables.get(name)
    for function in vars(value).values() if isinstance(value, type) else [value]:
        if isinstance(function, FunctionType) and function.__globals__ is variables:
            for used in global_names(function.__code__) - found:
                _with_what_it_uses(used, variables, found)
    return found


def _steps(statement: ast.stmt) -> Iterator[tuple[str, bool]]:
    """Each variable that a statement reads or writes, in order, and whether that is a write."""
    module, is_function = ast.Module([statement], []), isinstance(statement, ast.FunctionDef)
    for step in dis.get_instructions(compile(module, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)):
        if step.opname in ("LOAD_NAME", "LOAD_GLOBAL"):
            yield step.argval, False
        elif step.opname in ("STORE_NAME", "STORE_GLOBAL") and not isinstance(statement, ast.If):
            yield step.argval, True
        elif isinstance(step.argval, CodeType) and not is_function:
            yield from ((name, False) for name in global_names(step.argval))
    if not is_function and not isinstance(statement, ast.ClassDef):
        yield from ((name, True) for name in _changed(statement))


def _stored(tree: ast.AST) -> list[str]:
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def _changed(tree: ast.AST) -> Iterator[str]:
    """As by `table[key] = ...` or `rows.append(...)`."""
    for node in ast.walk(tree):
        is_store = isinstance(getattr(node, "ctx", None), ast.Store)
        if (is_store or getattr(node, "attr", "") in _CHANGES) and not isinstance(node, ast.Name):
            while isinstance(node, ast.Attribute | ast.Subscript):
                node = node.value
            if isinstance(node, ast.Name):
                yield node.id
