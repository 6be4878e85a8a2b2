"""Putting a finished result folder in place, without destroying another."""

import hashlib
import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from bowlab.core.files import put_in_place, scratch_beside

FORMAT_VERSION = 3  # of a result folder; run.json carries it
STAGING = "BOWLAB_STAGING"  # names the folder where `bowlab run` collects a notebook's results
CHECKSUMS = ".checksums.json"  # of the files as they were written, so that an edit shows
_LEFT_BY_SYSTEMS = re.compile(r"\.DS_Store|Thumbs\.db|desktop\.ini|\.directory|\._.*")


def write_folder(files: Mapping[str, bytes], target: Path) -> Path:
    """Whole or not at all. Returns where it is; see `publish`."""
    with scratch_beside(target) as scratch:
        for name, content in files.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(content)
        return publish(scratch, target)


def publish(finished: Path, target: Path) -> Path:
    """Rename `finished` to `target`, and return where it is; see `put_in_place`.

    What was there stays, under another name, unless it is this same result and nobody edited it.
    """
    (finished / CHECKSUMS).write_text(json.dumps(_checksums(finished), indent=1), encoding="utf-8")
    placed, earlier = put_in_place(finished, target)
    if earlier and placed == target and _repeats(placed, earlier):
        shutil.rmtree(earlier, ignore_errors=True)
    elif earlier:
        print(f"Moved the earlier {target}, which differs or was edited, aside to {earlier}")
    return placed


def _checksums(folder: Path) -> dict[str, str]:
    return {
        path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in sorted(folder.rglob("*"))
        if not (path.is_dir() or path.name == CHECKSUMS or _LEFT_BY_SYSTEMS.fullmatch(path.name))
    }


def _repeats(new: Path, old: Path) -> bool:
    def identity(folder: Path) -> tuple[object, ...]:
        if not (folder / "run.json").exists():  # a report, which is its files
            return (_checksums(folder),)
        record = json.loads((folder / "run.json").read_bytes())
        page = _checksums(folder).get("index.html")  # from the report notebook
        return record["parameters"], record["datasets"], (folder / "results.csv").read_bytes(), page

    try:
        written, present = json.loads((old / CHECKSUMS).read_bytes()), _checksums(old)
        unedited = present.items() <= written.items()
        replaced = all((new / name).exists() for name in present)
        return unedited and replaced and identity(new) == identity(old)
    except (OSError, ValueError, KeyError, TypeError, AttributeError):  # not known to be ours
        return False
