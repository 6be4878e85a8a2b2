import json
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
from PIL import Image

ROOT = Path(__file__).parents[1]


def noise(seed=0, shape=(40, 48)):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def write_images(root, names):
    """A different image under each name."""
    for seed, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise(seed)).save(root / name)
    return root


def bowlab_process(*arguments, **options):
    command = [sys.executable, "-m", "bowlab", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", **options)


def notebook_path(name):
    (path,) = (ROOT / "notebooks").glob(f"*_{name}.ipynb")
    return path


def run_cells(name, **parameters):
    """Execute a notebook's code in this process, and return its variables."""
    namespace = {"display": lambda *shown: None}
    for cell in nbformat.read(notebook_path(name), 4).cells:
        if cell.cell_type == "code":
            exec(cell.source, namespace)
            if "parameters" in cell.metadata.get("tags", []):
                assert set(parameters) <= set(namespace)
                namespace |= parameters
    return namespace


def run_record(folder):
    return json.loads((folder / "run.json").read_text(encoding="utf-8"))
