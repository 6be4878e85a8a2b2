"""Which notebook is running, and what it asks."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

import psutil

from bowlab.core.shipped import shipped_notebooks, short_name

RUNNING = "JPY_SESSION_NAME"  # JupyterLab sets it to the notebook's path, and so does `bowlab run`


def name_and_question(name: str) -> tuple[str, str | None]:
    """A Study's name, unless a copy kept one of ours; and the notebook's title, if known."""
    question = None
    with suppress(StopIteration, OSError, ValueError, KeyError, psutil.Error):
        # papermill tells a kernel nothing, but has the notebook on its own command line.
        parent = psutil.Process(os.getppid()).cmdline()
        given = [*(parent if "papermill" in " ".join(parent) else []), os.environ.get(RUNNING, "")]
        path = Path(next(text for text in given if text.endswith(".ipynb")))
        name = short_name(path) if name in shipped_notebooks() else name
        question = title_of(path)
    return name, question


def title_of(notebook: Path) -> str | None:
    cells = json.loads(notebook.read_bytes())["cells"]
    texts = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
    return next((title for text in texts for title in re.findall("(?m)^# +(.+)", text)), None)
