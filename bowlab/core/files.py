"""Writing so that nobody meets half a file, and nothing that was there is lost."""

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
_ABANDONED_AFTER = 7 * 24 * 3600  # seconds; whether another machine's process lives is unknown


@contextmanager
def scratch_beside(target: Path, tidy: bool = True) -> Iterator[Path]:
    """An unused hidden name on `target`'s file system. Whatever stays there is removed.

    With `tidy`, so is what killed runs left in that folder.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    if tidy:
        remove_abandoned(target.parent)
    owner = f"{uuid.uuid4().hex[:12]}-{_machine()}-{os.getpid()}"
    scratch = target.with_name(f".{target.name}.{owner}.part")
    try:
        yield scratch
    except OSError as error:  # a failed write names no file, and nobody has heard of the scratch
        if error.errno in (ENOSPC, EDQUOT) and scratch.name in str(error.filename or scratch):
            error.filename = str(target)
        raise
    finally:
        _remove(scratch)


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Make a file or folder at the path given; it becomes `target` if the block succeeds."""
    with scratch_beside(target, tidy=False) as scratch:  # the cache's folders are long to list
        yield scratch
        try:
            scratch.replace(target)
        except OSError:  # another run may have been first, and Windows replaces no open file
            is_same = target.is_file() and filecmp.cmp(scratch, target, shallow=False)
            if not (is_same or (scratch.is_dir() and target.is_dir())):
                raise


def put_in_place(finished: Path, target: Path) -> tuple[Path, Path | None]:
    """Rename `finished` to `target`. Returns where it is, and where an earlier `target` went.

    If the name cannot be had, as on Windows while a file is open, it gets one with "new" in it.
    """
    suffix = target.suffix if finished.is_file() else ""

    def unused(mark: str) -> Path:
        stem = target.name.removesuffix(suffix)
        names = (target.with_name(f"{stem}.{mark}{n}{suffix}") for n in itertools.count(1))
        return next(name for name in names if not os.path.lexists(name))

    aside = None
    for _ in range(10):  # again, if another run or a virus scanner is in the way
        try:
            if os.path.lexists(target):
                aside = target.rename(unused(""))
            return finished.rename(target), aside
        except OSError as error:
            reason = error.strerror or error
            time.sleep(0.05)
    if aside and not target.exists():
        with suppress(OSError):
            aside.rename(target)
            aside = None
    kept = unused("new")
    shutil.move(finished, kept)  # copies, if it cannot rename
    print(f"Cannot write {target} ({reason}); is it open in a program? The new one is {kept}")
    return kept, aside


def remove_abandoned(folder: Path) -> None:
    """Delete the scratch files and folders whose process is gone."""
    for path in folder.glob(".*.part"):
        if not (name := _SCRATCH.fullmatch(path.name)):
            continue
        with suppress(OSError):  # its owner, or another run, has just removed it
            if name["machine"] == _machine():
                abandoned = not psutil.pid_exists(int(name["pid"]))
            else:
                touched = max(part.lstat().st_mtime for part in [path, *path.rglob("*")])
                abandoned = time.time() - touched > _ABANDONED_AFTER
            if abandoned:
                _remove(path)


def _machine() -> str:
    """Names the space in which a process id means something: a host, or a container on it."""
    name = platform.node()
    with suppress(OSError):
        name += os.readlink("/proc/self/ns/pid")
    return f"{zlib.crc32(name.encode()):08x}"


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
