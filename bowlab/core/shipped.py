"""Where the notebooks and published values are: inside a wheel, or at the top of a checkout."""

import re
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
_ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent
NOTEBOOKS = _ROOT / "notebooks"
DATA = _ROOT / "data"
RESULTS = DATA / "results"  # of our full run
FIGURES = _ROOT / "docs/figures"  # of the same run


def short_name(path: Path) -> str:
    """Return the name of the notebook at `path` without its number: "tour" for 01_tour.ipynb."""
    return re.sub(r"^\d+_", "", path.stem)


def shipped_notebooks() -> dict[str, Path]:
    """Return the paths of bowlab's own notebooks by their short names, in reading order."""
    return {short_name(path): path for path in sorted(NOTEBOOKS.glob("*.ipynb"))}
