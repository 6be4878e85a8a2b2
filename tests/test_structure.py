import ast
import doctest
import importlib

import pytest
from helpers import ROOT

LAYERS = ["core", "reading", "features", "learning", "study", "commands"]
MODULES = sorted(path.relative_to(ROOT) for path in (ROOT / "bowlab").glob("*/**/*.py"))


def test_imports_point_one_way():
    for path in MODULES:
        allowed = LAYERS[: LAYERS.index(path.parts[1]) + 1]
        for node in ast.walk(ast.parse((ROOT / path).read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for name in (start + alias.name for alias in node.names):
                    assert not name.startswith("bowlab.") or name.split(".")[1] in allowed, path


@pytest.mark.parametrize("path", [p for p in MODULES if b">>>" in (ROOT / p).read_bytes()], ids=str)
def test_examples_in_docstrings(path):
    failed, tried = doctest.testmod(importlib.import_module(".".join(path.with_suffix("").parts)))
    assert tried and not failed
