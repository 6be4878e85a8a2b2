"""The names that a notebook's cell reads and sets."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, Self

Use = tuple[Literal["reads", "reads later", "sets", "may set"], str]
_COMPREHENSIONS = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


@dataclass(eq=False)
class Cell:
    """`reads` has what it takes from other cells now; `mentions`, also what its functions will."""

    source: str
    id: str | None = None  # JupyterLab sends one; papermill does not
    failed: bool = False
    code: list[str] = field(default_factory=list)  # its statements, without comments
    reads: set[str] = field(default_factory=set)
    mentions: set[str] = field(default_factory=set)
    sets: set[str] = field(default_factory=set)
    surely_sets: set[str] = field(default_factory=set)

    def learn(self, uses: list[Use]) -> Self:
        for how, name in uses:
            if how in ("sets", "may set"):
                self.sets.add(name)
                self.surely_sets |= {name} if how == "sets" else set()
            elif name not in self.surely_sets:
                self.mentions.add(name)
                self.reads |= {name} if how == "reads" and name not in self.sets else set()
        return self

    def __str__(self) -> str:
        return f"the cell that begins `{self.source.strip().splitlines()[0]}`"


def parsed(source: str, to_python: Callable[[str], str] = str) -> ast.Module:
    """Empty if it does not parse, since then it never ran."""
    try:
        return ast.parse(to_python(source))
    except SyntaxError:
        return ast.parse("")


def uses(node: ast.AST) -> Iterator[Use]:
    """Each use of a notebook's variable, in the order in which Python comes to it."""
    parts = list(ast.iter_child_nodes(node))
    match node:
        case ast.Name(name, context):
            yield ("sets" if isinstance(context, ast.Store) else "reads"), name
        case ast.AugAssign(ast.Name(name)):
            yield "reads", name
        case ast.Call(ast.Attribute(_, "run_cell_magic" | "run_line_magic"), [magic, *_, body]):
            if getattr(magic, "value", "") in ("time", "prun"):  # whose code is a string
                parts = [parsed(getattr(body, "value", ""))]
        case ast.If(test, body, orelse):
            yield from [*uses(test), *_one_of(body, orelse)]
            return
        case ast.Try(body, handlers, orelse, last):
            yield from _one_of(body + orelse, *(handler.body for handler in handlers))
            parts = [*last]
        case ast.Assign() | ast.AnnAssign() | ast.NamedExpr():
            parts.reverse()
    inner = [use for part in parts for use in uses(part)]
    if isinstance(node, _COMPREHENSIONS | ast.FunctionDef | ast.Lambda | ast.ClassDef):
        own = {name for how, name in inner if how in ("sets", "may set")}
        own |= {part.arg for part in ast.walk(node) if isinstance(part, ast.arg)}
        is_now = isinstance(node, _COMPREHENSIONS)
        inner = [(how if is_now else "reads later", n) for how, n in inner if n not in own]
        inner += [("sets", node.name)] if hasattr(node, "name") else []
    yield from inner


def _one_of(*branches: list[ast.stmt]) -> Iterator[Use]:
    """A name is surely set only if every branch sets it."""
    found = [[use for line in lines for use in uses(line)] for lines in branches]
    sure = set.intersection(*({name for how, name in one if how == "sets"} for one in found))
    for one in found:
        for place, (how, name) in enumerate(one):
            if ("sets", name) not in one[:place]:
                yield ("may set" if how == "sets" else how), name
    yield from (("sets", name) for name in sure)
