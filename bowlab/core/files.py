"""Writing so that a reader, or a run that is killed, never meets half a file."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def scratch_beside(target: Path) -> Iterator[Path]:
    """An unused hidden name on `target`'s file system. Whatever stays there is removed."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name}.{uuid.uuid4().hex[:12]}.part")
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.unlink(missing_ok=True)


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Make a file or folder at the path given; it becomes `target` if the block succeeds."""
    with scratch_beside(target) as scratch:
        yield scratch
        try:
            scratch.replace(target)
        except OSError:
            if not (scratch.is_dir() and target.is_dir()):  # else another run was first
                raise
