"""`algorithms/` works on arrays alone: it knows nothing of files, caches, threads or memory."""

import ast
import subprocess
import sys

import pytest
from helpers import ROOT

NUMERICAL = {"numpy", "scipy", "sklearn", "skimage", "cv2", "iterstrat"}
PURE = {"abc", "bisect", "collections", "dataclasses", "enum", "functools", "heapq", "inspect"}
PURE |= {"itertools", "math", "numbers", "operator", "statistics", "typing"}
# What the rest of bowlab's code may add. Kernels keep their machine code on disk.
ALSO_FOR_ERRORS = {"difflib", "warnings"}
ALSO_FOR_KERNELS = {"numba", "llvmlite", "hashlib", "pathlib", "threading", "time"}
# Functions of the allowed libraries that read or write files, or set threads.
FORBIDDEN_CALLS = {"open", "print", "__import__", "load", "loadtxt", "save", "savez", "savetxt"}
FORBIDDEN_CALLS |= {"fromfile", "tofile", "memmap", "imread", "imwrite", "setNumThreads"}

ALGORITHMS = sorted((ROOT / "bowlab/algorithms").rglob("*.py"))
KERNELS = sorted((ROOT / "bowlab/kernels").rglob("*.py"))


def imports_of(source):
    """Every dotted name that the source imports, inside functions too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = "." * node.level + (node.module or "")
            yield from (f"{start}.{alias.name}" for alias in node.names)


def outside(names, allowed):
    """Those of the dotted names that lie in none of the allowed modules."""
    return [name for name in names if not any(f"{name}.".startswith(f"{a}.") for a in allowed)]


def offences(source):
    allowed = NUMERICAL | PURE | {"bowlab.algorithms", "bowlab.kernels", "bowlab.core.errors"}
    calls = [node.func for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
    called = {getattr(call, "attr", None) or getattr(call, "id", None) for call in calls}
    return outside(imports_of(source), allowed) + sorted(called & FORBIDDEN_CALLS)


def test_algorithms_import_only_numerical_libraries_kernels_and_errors():
    found = {path.name: offences(path.read_bytes()) for path in ALGORITHMS}
    assert "fusion.py" in found
    assert {name: wrong for name, wrong in found.items() if wrong} == {}


def test_kernels_and_errors_lead_nowhere_else():
    for path in KERNELS:
        allowed = NUMERICAL | PURE | ALSO_FOR_KERNELS | {"bowlab.kernels"}
        assert outside(imports_of(path.read_bytes()), allowed) == [], path
    errors = (ROOT / "bowlab/core/errors.py").read_bytes()
    assert outside(imports_of(errors), PURE | ALSO_FOR_ERRORS) == []


def test_importing_every_algorithm_loads_none_of_the_tooling():
    modules = [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in ALGORITHMS]
    modules = [module.removesuffix(".__init__") for module in modules]
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    ours = [name for name in loaded if name.startswith("bowlab.")]
    allowed = {"bowlab.algorithms", "bowlab.kernels", "bowlab.core.errors"}
    assert outside(ours, allowed) == ["bowlab.core"]


@pytest.mark.parametrize(
    "source",
    [
        "import os",
        "import threading",
        "from bowlab.core import cache",
        "from bowlab import Codebook",
        "from ..core.parts import label",
        "def f():\n    from pathlib import Path",
        "import numpy as np\nnp.load('words.npy')",
    ],
)
def test_the_check_sees_each_way_in(source):
    assert len(offences(source)) == 1
