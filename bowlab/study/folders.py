"""Putting a finished result folder in place, without destroying another."""

import hashlib
import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from bowlab.core.files import put_in_place, scratch_beside

FORMAT_VERSION = 4  # of a result folder; run.json carries it
STAGING = "BOWLAB_STAGING"  # names the folder where `bowlab run` collects a notebook's results
CHECKSUMS = ".checksums.json"  # of the files as they were written, so that an edit shows
_LEFT_BY_SYSTEMS = re.compile(r"\.DS_Store|Thumbs\.db|desktop\.ini|\.directory|\._.*")
# A repeat must agree in these files, and in these entries of its record.
_FINDINGS = re.compile(r"[^/]+\.csv|index\.html|tables/.+\.md|figures/.+\.png")
_LABELS = ("question", "parameters", "methods", "code", "datasets", "captions", "facts")


def write_folder(files: Mapping[str, bytes], target: Path) -> Path:
    """Write `files`, by their relative paths, as the folder `target`, whole or not at all.

    Returns where the folder is; see `publish`.
    """
    with scratch_beside(target) as scratch:
        for name, content in files.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(content)
        return publish(scratch, target)


def publish(finished: Path, target: Path) -> Path:
    """Rename the folder `finished` to `target`, and return where it is; see `put_in_place`.

    A folder that was there stays under another name, unless the new one repeats it.
    """
    (finished / CHECKSUMS).write_text(json.dumps(_checksums(finished), indent=1), encoding="utf-8")
    placed, earlier = put_in_place(finished, target)
    if earlier and placed == target and _is_repeat(placed, earlier):
        shutil.rmtree(earlier, ignore_errors=True)
    elif earlier:
        print(f"Moved the earlier {target}, which differs or was edited, aside to {earlier}")
    return placed


def _checksums(folder: Path) -> dict[str, str]:
    """The SHA-256 of each file below a folder, less the checksum file and the system's litter."""
    return {
        path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in sorted(folder.rglob("*"))
        if not (path.is_dir() or path.name == CHECKSUMS or _LEFT_BY_SYSTEMS.fullmatch(path.name))
    }


def _is_repeat(new: Path, old: Path) -> bool:
    """Whether `new` has all of `old`, with the same numbers and labels, and nobody edited `old`."""
    try:
        as_written = json.loads((old / CHECKSUMS).read_bytes())
        as_found = _checksums(old)
        is_unedited = as_found.items() <= as_written.items()
        is_replaced = all((new / name).exists() for name in as_found)
        return is_unedited and is_replaced and _substance(new) == _substance(old)
    except (OSError, ValueError, TypeError, AttributeError):  # it is not known to be ours
        return False


def _substance(folder: Path) -> object:
    """What decides whether two result folders hold the same run: its findings and their labels."""
    checksums = _checksums(folder)
    if "run.json" not in checksums:  # a report, which is its files
        return checksums
    record = json.loads((folder / "run.json").read_bytes())
    findings = {name: one for name, one in checksums.items() if _FINDINGS.fullmatch(name)}
    return findings, [record.get(key) for key in _LABELS]
