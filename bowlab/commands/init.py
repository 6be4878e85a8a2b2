"""`bowlab init`: copies of the notebooks and presets, to read and change."""

from argparse import Namespace

from bowlab.core.files import atomically
from bowlab.core.shipped import NOTEBOOKS


def main(options: Namespace) -> int:
    """Run the command with its parsed `options`, and return its exit code."""
    notebooks = sorted(NOTEBOOKS.glob("*.ipynb"))
    presets = sorted(NOTEBOOKS.glob("presets/*/*.yaml"))
    for source in [*notebooks, *presets]:
        target = options.directory / source.relative_to(NOTEBOOKS)
        if target.exists() or target.is_symlink():
            print(f"kept    {target}")
            continue
        with atomically(target) as scratch:
            scratch.write_bytes(source.read_bytes())
        print(f"copied  {target}")
    print("Run `jupyter lab` in that folder to open them.")
    return 0
