import ast
import doctest
import importlib
import re

import nbformat
import pytest
from helpers import ROOT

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


def test_experiments_and_notebooks_use_public_names_only():
    sources = [path.read_text("utf-8") for path in (ROOT / "bowlab/experiments").glob("*.py")]
    for path in (ROOT / "notebooks").glob("*.ipynb"):
        sources += [
            cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"
        ]
    for node in (node for source in sources for node in ast.walk(ast.parse(source))):
        if isinstance(node, ast.Attribute):
            assert not re.match("_[a-z]", node.attr), node.attr
        elif isinstance(node, ast.ImportFrom) and re.match("bowlab(?!.experiments$)", node.module):
            public = importlib.import_module(node.module).__all__
            assert {alias.name for alias in node.names} <= set(public)


@pytest.mark.parametrize("path", [p for p in MODULES if b">>>" in (ROOT / p).read_bytes()], ids=str)
def test_examples_in_docstrings(path):
    failed, tried = doctest.testmod(importlib.import_module(".".join(path.with_suffix("").parts)))
    assert tried and not failed
