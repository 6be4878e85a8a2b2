"""Keeping the cache under its size limit, by deleting the entries that were least recently used.

An entry that was used after a running job began is never deleted, whichever process runs the job.
If such entries fill the cache, nothing more is stored until that job ends.
"""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bowlab.core.environment import cache_folder, cache_limit
from bowlab.core.files import scratch_beside
from bowlab.core.task import inside_task

# Listing the cache is slow, so each clearing frees this share of the limit beyond what is needed.
_SPARE_SHARE = 0.05
# Seconds after which a job counts as dead. We cannot see whether another machine killed its job.
_LONGEST_JOB = 24 * 3600


class _File(NamedTuple):
    """A file in the cache, with the time of its last use and its size."""

    last_used: float
    n_bytes: int
    path: Path


@dataclass
class _Budget:
    """What this process knows of the room in one cache folder, under one limit."""

    free: float = 0  # bytes that may be stored before the folder is listed again
    filled_by: set[float] = field(default_factory=set)  # the start times of jobs that filled it


_budgets: dict[tuple[Path, float], _Budget] = {}
_budgets_lock = threading.Lock()


@contextmanager
def running_job() -> Iterator[None]:
    """Protect every cache entry that is used inside this block from deletion, until it ends."""
    with ExitStack() as stack:
        if not inside_task():  # a task is already covered by the job that started it
            with suppress(OSError):  # an unwritable cache is reported when an entry is stored
                marker = stack.enter_context(scratch_beside(cache_folder() / "work/jobs/job"))
                marker.touch()
        yield


def entry_files(kind: str = "*") -> list[Path]:
    """List the cache's files, including those that killed runs left half written.

    Parameters
    ----------
    kind : str
        One kind of work, such as "bags", in all its versions. The default is every kind.
    """
    name = "[0-9a-f]" * 64 + ".npz"
    work = cache_folder() / "work"
    return [*work.glob(f"{kind}-v*/{name}"), *work.glob(f"{kind}-v*/.{name}.*.part")]


def reserve(n_bytes: int) -> bool:
    """Make room for an entry of `n_bytes`, and return whether there now is room for it."""
    limit = cache_limit()
    with _budgets_lock:
        budget = _budgets.setdefault((cache_folder(), limit), _Budget())
        if budget.free < n_bytes <= limit:
            _replenish(budget, n_bytes + _SPARE_SHARE * limit, limit)
        if budget.free < n_bytes:
            return False
        budget.free -= n_bytes
        return True


def _replenish(budget: _Budget, wanted: float, limit: float) -> None:
    """Delete old entries until `wanted` bytes are free, or until only protected ones remain."""
    protected_since = _start_of_oldest_job()
    if protected_since in budget.filled_by:  # nothing can be deleted until that job ends
        return
    files = _oldest_first(entry_files())
    free = limit - sum(file.n_bytes for file in files)
    for file in files:
        if free >= wanted or file.last_used >= protected_since:
            break
        with suppress(OSError):
            file.path.unlink(missing_ok=True)
            free += file.n_bytes
    budget.free = min(free, wanted)  # other processes may take the rest
    if free < wanted:
        budget.filled_by.add(protected_since)


def _start_of_oldest_job() -> float:
    """Return the time at which the oldest running job began, or the present if none is running."""
    now = time.time()
    markers = _oldest_first(cache_folder().glob("work/jobs/.job.*"))
    starts = [marker.last_used for marker in markers if marker.last_used > now - _LONGEST_JOB]
    return min(starts, default=now)


def _oldest_first(paths: Iterable[Path]) -> list[_File]:
    """Return the files that still exist, with their sizes, the least recently used first."""
    files = []
    for path in paths:
        with suppress(OSError):  # another process has just moved or deleted it
            status = path.stat()
            files.append(_File(status.st_mtime, status.st_size, path))
    return sorted(files)
