"""The file of the notebook that is running: its name, its title and its cells."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from bowlab.core.shipped import shipped_notebooks, short_name

RUNNING = "JPY_SESSION_NAME"  # JupyterLab sets it to the notebook's path, and so does `bowlab run`


@dataclass(frozen=True)
class NotebookFile:
    """A notebook as it was last saved, which may be behind what its user sees."""

    path: Path
    title: str | None = None
    sources: list[str] = field(default_factory=list)  # of the code cells
    cell_ids: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        """The file's name, without its number and suffix."""
        return short_name(self.path)

    def original(self) -> str | None:
        """Return the name of another notebook of ours whose title this one still bears."""
        for name, path in shipped_notebooks().items():
            if name != self.name and self.title == read_notebook(path).title:
                return name
        return None

    def was_renamed(self, cell_id: str | None) -> bool:
        """Whether the file is gone, and a notebook beside it has the cell with this `cell_id`.

        A kernel is told its notebook's path only when it starts. That the file is missing proves
        nothing, since some editors keep notebooks where the kernel cannot see them.
        """
        if self.path.exists():
            return False
        neighbours = self.path.parent.glob("*.ipynb")
        return any(cell_id in read_notebook(path).cell_ids for path in neighbours)


def read_notebook(path: Path) -> NotebookFile:
    """Read the notebook at `path`. One that cannot be read has no title and no cells."""
    try:
        cells = json.loads(path.read_bytes())["cells"]
        texts = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown"]
        sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    except (OSError, ValueError, KeyError, TypeError):
        return NotebookFile(path)
    heading = re.search(r"(?m)^# +(.+)", "\n".join(texts))
    return NotebookFile(
        path,
        title=heading[1] if heading else None,
        sources=[source.strip() for source in sources],
        cell_ids=[cell["id"] for cell in cells if "id" in cell],
    )


def running_notebook() -> NotebookFile | None:
    """Read the notebook that this kernel runs, if JupyterLab or papermill tells which that is."""
    for text in [*_papermill_arguments(), os.environ.get(RUNNING, "")]:
        if text.endswith(".ipynb"):
            return read_notebook(Path(text))
    return None


def _papermill_arguments() -> list[str]:
    """papermill tells a kernel nothing, but has the notebook on its own command line."""
    try:
        command = psutil.Process(os.getppid()).cmdline()
    except psutil.Error:
        return []
    return command if "papermill" in " ".join(command) else []
