import ast
import subprocess
import sys
from graphlib import TopologicalSorter

from helpers import ROOT


def test_no_files_of_core_or_reading_import_each_other_in_a_circle():
    imports = {}
    for path in [*ROOT.glob("bowlab/core/*.py"), *ROOT.glob("bowlab/reading/*.py")]:
        nodes = ast.walk(ast.parse(path.read_bytes()))  # imports inside functions count too
        modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
        imports[f"bowlab.{path.parent.name}.{path.stem}"] = modules
    order = list(TopologicalSorter(imports).static_order())  # raises CycleError
    assert order.index("bowlab.core.cluster") < order.index("bowlab.core.cache")


def test_naming_a_part_does_not_import_the_cache():
    code = "import sys, bowlab.core.parts; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "bowlab.core.parts" in modules
    assert not {"bowlab.core.cache", "bowlab.core.parallel"} & set(modules)
