"""Writing files so that no reader ever sees half of one, and no earlier file is lost."""

import filecmp
import itertools
import os
import platform
import re
import shutil
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from errno import EDQUOT, ENOSPC
from pathlib import Path

import psutil

_SCRATCH = re.compile(r"\..+\.[0-9a-f]{12}(?:-(?P<machine>[0-9a-f]{8})-(?P<pid>\d+))?\.part")
# Seconds after which another machine's scratch file is deleted. We cannot see its processes.
_ABANDONED_AFTER = 7 * 24 * 3600


@contextmanager
def scratch_beside(target: Path, tidy: bool = True) -> Iterator[Path]:
    """Provide an unused hidden path, and delete whatever is at that path when the block ends.

    Parameters
    ----------
    target : Path
        The scratch path is in the same folder as this one, so that it can be renamed to it.
    tidy : bool
        Whether first to delete the scratch files that killed runs left in that folder.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    if tidy:
        remove_abandoned(target.parent)
    owner = f"{uuid.uuid4().hex[:12]}-{_machine()}-{os.getpid()}"
    scratch = target.with_name(f".{target.name}.{owner}.part")
    try:
        yield scratch
    except OSError as error:
        # A full disk's error names either no file or the scratch file. Users know only the target.
        if error.errno in (ENOSPC, EDQUOT) and scratch.name in str(error.filename or scratch):
            error.filename = str(target)
        raise
    finally:
        _remove(scratch)


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Provide a path for a new file or folder, which is renamed to `target` if the block succeeds.

    If another run has meanwhile made the same file, or a folder of that name, its copy stays.
    """
    with scratch_beside(target, tidy=False) as scratch:  # tidying would list the cache every time
        yield scratch
        try:
            scratch.replace(target)
        except OSError:  # no system replaces a full folder, and Windows replaces no open file
            is_same_file = target.is_file() and filecmp.cmp(scratch, target, shallow=False)
            are_folders = scratch.is_dir() and target.is_dir()
            if not (is_same_file or are_folders):
                raise


def put_in_place(finished: Path, target: Path) -> tuple[Path, Path | None]:
    """Give a finished file or folder its final name, and move an earlier one aside.

    Parameters
    ----------
    finished : Path
        The new file or folder.
    target : Path
        The name that it should have, such as model.bowlab. An earlier file of that name becomes
        model.1.bowlab. If the earlier file cannot be moved, as on Windows while a program has it
        open, the new one becomes model.new1.bowlab, and a line is printed to say so.

    Returns
    -------
    new : Path
        Where the finished file now is.
    earlier : Path or None
        Where the earlier file went, if one was moved.
    """
    suffix = target.suffix if finished.is_file() else ""
    earlier = None
    for _ in range(10):  # another run or a virus scanner may be in the way for a moment
        try:
            if os.path.lexists(target):
                earlier = target.rename(_unused_name(target, "", suffix))
            return finished.rename(target), earlier
        except OSError as error:
            reason = error.strerror or error
            time.sleep(0.05)
    if earlier and not target.exists():
        with suppress(OSError):
            earlier.rename(target)
            earlier = None
    new = _unused_name(target, "new", suffix)
    shutil.move(finished, new)  # this copies, if it cannot rename
    print(f"Cannot write {target} ({reason}); is it open in a program? The new one is {new}")
    return new, earlier


def _unused_name(target: Path, infix: str, suffix: str) -> Path:
    """Return the first free name of the form <stem>.<infix><number><suffix>, counting from 1."""
    stem = target.name.removesuffix(suffix)
    names = (target.with_name(f"{stem}.{infix}{number}{suffix}") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def remove_abandoned(folder: Path) -> None:
    """Delete the scratch files and scratch folders in `folder` whose process no longer runs."""
    for path in folder.glob(".*.part"):
        name = _SCRATCH.fullmatch(path.name)
        if not name:
            continue
        with suppress(OSError):  # its owner, or another run, has just removed it
            if name["machine"] == _machine():
                is_abandoned = not psutil.pid_exists(int(name["pid"]))
            else:
                last_written = max(part.lstat().st_mtime for part in [path, *path.rglob("*")])
                is_abandoned = time.time() - last_written > _ABANDONED_AFTER
            if is_abandoned:
                _remove(path)


def _machine() -> str:
    """Return a short code for this host, or this container: process ids are unique only there."""
    name = platform.node()
    with suppress(OSError):
        name += os.readlink("/proc/self/ns/pid")
    return f"{zlib.crc32(name.encode()):08x}"


def _remove(path: Path) -> None:
    """Delete a folder or a file, if there is one."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
