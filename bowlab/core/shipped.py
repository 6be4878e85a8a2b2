"""Where the notebooks and published values are: inside a wheel, or at the top of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
_ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent
NOTEBOOKS = _ROOT / "notebooks"
DATA = _ROOT / "data"
