import ast
import doctest
import graphlib
import importlib
import inspect
import re

import nbformat
import pytest
from helpers import ROOT

import bowlab
import bowlab.study

LAYERS = ["core", "kernels", "algorithms", "reading", "descriptors", "codebooks", "models"]
LAYERS += ["study", "experiments", "commands"]
MODULES = sorted(path.relative_to(ROOT) for path in (ROOT / "bowlab").glob("*/**/*.py"))


def test_imports_point_one_way():
    for path in MODULES:
        allowed = LAYERS[: LAYERS.index(path.parts[1]) + 1]
        for node in ast.walk(ast.parse((ROOT / path).read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for name in (start + alias.name for alias in node.names):
                    assert not name.startswith("bowlab.") or name.split(".")[1] in allowed, path


def imported_modules(path):
    """The modules of bowlab that a file imports, at its top or inside a function."""
    for node in ast.walk(ast.parse((ROOT / path).read_bytes())):
        if isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_no_files_import_each_other_in_a_circle():
    imports = {".".join(p.with_suffix("").parts): set(imported_modules(p)) for p in MODULES}
    assert len([*graphlib.TopologicalSorter(imports).static_order()]) >= len(MODULES)


def test_each_folder_has_its_tests_under_the_same_name():
    for layer in LAYERS:
        assert any((ROOT / "tests" / layer).glob("test_*.py")), layer


def test_experiments_and_notebooks_use_public_names_only():
    sources = [path.read_text("utf-8") for path in (ROOT / "bowlab/experiments").glob("*.py")]
    for path in (ROOT / "notebooks").glob("*.ipynb"):
        sources += [
            cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"
        ]
    for node in (node for source in sources for node in ast.walk(ast.parse(source))):
        if isinstance(node, ast.Attribute):
            assert not re.match("_[a-z]", node.attr), node.attr
        elif isinstance(node, ast.Import):
            inner = {alias.name for alias in node.names if alias.name.startswith("bowlab.")}
            assert inner <= {"bowlab.study"}
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("bowlab"):
            names = {alias.name for alias in node.names}
            assert not any(part.startswith("_") for part in [*node.module.split("."), *names])
            if node.module != "bowlab.experiments":
                assert re.fullmatch(r"bowlab(\.study|\.experiments\.\w+)?", node.module)
                assert names <= set(importlib.import_module(node.module).__all__)


def public_callables():
    modules = [bowlab, bowlab.study, bowlab.study.pictures]
    names = (path.stem for path in (ROOT / "bowlab/experiments").glob("[a-z]*.py"))
    modules += [importlib.import_module(f"bowlab.experiments.{name}") for name in names]
    for thing in (getattr(module, name) for module in modules for name in module.__all__):
        if inspect.isclass(thing) and not issubclass(thing, Exception):
            yield thing
            for name, member in inspect.getmembers(thing, inspect.isroutine):
                is_ours = (getattr(member, "__module__", None) or "").startswith("bowlab")
                if is_ours and not name.startswith("_"):
                    yield member
        elif inspect.isfunction(thing):
            yield thing


def test_every_public_parameter_is_explained():
    unexplained = []
    for thing in public_callables():
        text = inspect.getdoc(thing) or ""
        parameters = set(inspect.signature(thing).parameters) - {"self"}
        missing = [name for name in parameters if not re.search(rf"\b{name}\b", text)]
        if missing or not text:
            unexplained.append((thing.__module__, thing.__qualname__, missing))
    assert unexplained == []


@pytest.mark.parametrize("path", [p for p in MODULES if b">>>" in (ROOT / p).read_bytes()], ids=str)
def test_examples_in_docstrings(path):
    failed, tried = doctest.testmod(importlib.import_module(".".join(path.with_suffix("").parts)))
    assert tried and not failed
