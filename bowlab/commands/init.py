"""`bowlab init`: copies of the notebooks and presets, to read and change."""

from argparse import Namespace

from bowlab.core.files import atomically
from bowlab.core.shipped import NOTEBOOKS


def main(options: Namespace) -> int:
    for source in [*sorted(NOTEBOOKS.glob("*.ipynb")), *sorted(NOTEBOOKS.glob("presets/*/*.yaml"))]:
        target = options.directory / source.relative_to(NOTEBOOKS)
        if target.exists() or target.is_symlink():
            print(f"kept    {target}")
            continue
        with atomically(target) as scratch:
            scratch.write_bytes(source.read_bytes())
        print(f"copied  {target}")
    print("Run `jupyter lab` in that folder to open them.")
    return 0
