import json
import subprocess
import sys
from pathlib import Path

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


def run_cells(name, *edit, until=None, **parameters):
    """Execute a notebook's code in this process, and return its variables.

    `edit` is a text and its replacement. With `until`, stop once a cell has set that variable.
    """
    namespace = {"__name__": "__main__", "display": lambda *shown: None}
    for cell in json.loads(notebook_path(name).read_bytes())["cells"]:
        if cell["cell_type"] == "code" and until not in namespace:
            source = "".join(cell["source"])
            exec(source.replace(*edit) if edit else source, namespace)
            if "parameters" in cell["metadata"].get("tags", []):
                assert set(parameters) <= set(namespace)
                namespace |= parameters
    return namespace


def skip_rendering(patch):
    """Figures are made, but not turned into files, which would take most of a notebook's time."""
    for module in ("record", "showing"):
        blank = lambda name, *_, **__: {f"figures/{name}.png": b""}  # noqa: E731
        patch.setattr(f"bowlab.study.{module}.figure_files", blank)
    patch.setattr("matplotlib.pyplot.show", lambda: sys.modules["matplotlib.pyplot"].close("all"))


def run_record(folder):
    return json.loads((folder / "run.json").read_text(encoding="utf-8"))
