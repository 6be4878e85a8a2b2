"""Putting a finished result folder in place, without destroying another."""

import itertools
import json
from pathlib import Path

from bowlab.core.files import scratch_beside

FORMAT_VERSION = 2  # of a result folder; run.json carries it


def publish(finished: Path, target: Path) -> None:
    """Rename `finished` to `target`. What is there moves aside, unless this merely repeats it."""
    with scratch_beside(target) as bin_:
        for _ in range(10):  # again, if another run takes the name between two renames
            try:
                if target.exists() and _repeats(finished, target):
                    target.rename(bin_)
                elif target.exists():
                    names = (target.with_name(f"{target.name}.{n}") for n in itertools.count(1))
                    aside = target.rename(next(name for name in names if not name.exists()))
                    print(f"Moved the earlier, different {target} aside, to {aside}")
                finished.rename(target)
                return
            except OSError as error:
                failure = error
        raise failure


def _repeats(new: Path, old: Path) -> bool:
    def identity(folder: Path) -> tuple[object, ...]:
        record = json.loads((folder / "run.json").read_text(encoding="utf-8"))
        return record["parameters"], record["datasets"], (folder / "results.csv").read_bytes()

    def files(folder: Path) -> set[Path]:
        return {path.relative_to(folder) for path in folder.rglob("*")}

    try:
        return identity(new) == identity(old) and files(old) <= files(new)
    except (OSError, ValueError, KeyError, TypeError):  # not a folder of ours
        return False
