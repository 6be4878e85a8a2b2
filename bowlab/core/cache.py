"""The cache: arrays on disk, stored under a hash of everything that made them.

There are two ways to use it. `cached` and `cached_tasks` keep one file for each key. `store_rows`
and `stored_rows` keep the rows of many keys in one file, for work that is small for each key.
"""

import os
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bowlab.core.archives import read_member
from bowlab.core.cache_size import entry_files, reserve, running_job
from bowlab.core.environment import cache_folder, cache_limit
from bowlab.core.errors import warn
from bowlab.core.files import atomically
from bowlab.core.hashing import Unkept, digest
from bowlab.core.parallel import run_tasks
from bowlab.core.task import inside_task, shares_the_cache

__all__ = [
    "VERSIONS",
    "Entry",
    "Unkept",
    "cached",
    "cached_tasks",
    "digest",
    "entry_files",
    "read_member",
    "running_job",
    "store_rows",
    "stored_rows",
]

# The kinds of cached work. Raise a kind's version whenever its results change.
#
# A key includes the content of its inputs, so later steps usually follow by themselves. The
# exception is work that is keyed by image files: codebooks and bags must both be raised when
# decoding or SIFT changes. The keys of coverage and trials include the other kinds' versions.
VERSIONS = {
    "images": 4,
    "codebooks": 5,
    "bags": 4,
    "members": 4,
    "scores": 1,
    "copies": 4,
    "keypoints": 3,
    "predictions": 1,
    "descriptors": 1,
    "coverage": 1,
    "trials": 2,
}
Entry = dict[str, NDArray[Any]]  # the named arrays that are stored under one key
_HEADER_BYTES = 300  # what each array adds to a file, beyond its data


def cached(
    kind: str, keys: Sequence[str], compute: Callable[[list[int]], Iterable[Entry]]
) -> list[Entry]:
    """Return the entry of each key, computing those that are absent from the cache or damaged.

    Parameters
    ----------
    kind : str
        The kind of work, which must be in `VERSIONS`.
    keys : sequence of str
        A `digest` of everything that each entry depends on. An `Unkept` key is never stored.
    compute : callable
        Takes the indices of the missing keys, and yields their entries in that order. Each entry
        is stored as it arrives, so an interrupted run resumes where it stopped.
    """
    folder = _folder(kind)
    paths = {key: folder / f"{key}.npz" for key in keys if folder and not isinstance(key, Unkept)}
    with running_job():
        entries = {key: entry for key, path in paths.items() if (entry := _load(path))}
        # As a dictionary, so that a key that is asked for twice is computed once.
        missing = {key: index for index, key in enumerate(keys) if key not in entries}
        computed = compute(list(missing.values())) if missing else []
        for key, entry in zip(missing, computed, strict=True):
            entries[key] = entry
            if key in paths:
                _store(paths[key], entry)
    return [entries[key] for key in keys]


def cached_tasks(
    kind: str,
    keys: Sequence[str],
    tasks: Sequence[Callable[[], Entry]],
    label: str,
    max_jobs: int | None = None,
) -> list[Entry]:
    """Return the entry of each task, running in parallel only those that are not in the cache.

    Parameters
    ----------
    kind, keys
        As for `cached`, with one key for each task.
    tasks, label, max_jobs
        As for `run_tasks`.
    """

    def run_missing(indices: list[int]) -> Iterator[Entry]:
        return run_tasks([tasks[index] for index in indices], label, max_jobs)

    return cached(kind, keys, run_missing)


def store_rows(kind: str, series: str, keys: Sequence[str], entry: Entry) -> None:
    """Store the results of many keys in one file, from which `stored_rows` can read any of them.

    Parameters
    ----------
    kind : str
        The kind of work, which must be in `VERSIONS`.
    series : str
        A `digest` of what all the rows depend on, such as a codebook and its settings.
    keys : sequence of str
        What each row alone depends on, such as the hash of an image.
    entry : dict of arrays
        Each array has one row for each key.
    """
    folder = _folder(kind)
    if folder and not isinstance(series, Unkept):
        name = f"{series[:32]}{digest(keys)[:32]}.npz"
        _store(folder / name, entry | {"keys": np.array(keys, bytes)})


def stored_rows(kind: str, series: str, keys: Sequence[str]) -> Iterator[tuple[list[int], Entry]]:
    """Find the rows that `store_rows` kept for these keys, in whichever files they lie.

    Parameters
    ----------
    kind, series, keys
        As for `store_rows`.

    Yields
    ------
    indices : list of int
        Positions in `keys`. A key that has no stored row never appears.
    entry : dict of arrays
        Each array has one row for each of those positions.
    """
    folder = _folder(kind)
    if folder is None or isinstance(series, Unkept):
        return
    wanted: dict[bytes, list[int]] = defaultdict(list)
    for index, key in enumerate(keys):
        wanted[key.encode()].append(index)
    for path in folder.glob(f"{series[:32]}*.npz"):
        with suppress(Exception):  # the file is gone or damaged, which `_load` deals with
            if wanted.keys().isdisjoint(_keys_in(path)):
                continue
        if entry := _load(path):
            indices, rows = [], []
            for row, stored_key in enumerate(entry.pop("keys").tolist()):
                for index in wanted.pop(stored_key, []):
                    indices.append(index)
                    rows.append(row)
            yield indices, {name: array[rows] for name, array in entry.items()}


@lru_cache(maxsize=2**12)
def _keys_in(path: Path) -> list[bytes]:
    """Return the keys of the rows in a file that `store_rows` wrote, without reading the rows."""
    with zipfile.ZipFile(path) as archive:
        return list(read_member(archive, "keys.npy").tolist())


def _folder(kind: str) -> Path | None:
    """Return the folder for this kind of work, or None if the calling code must not store it.

    The steps inside a task are not stored, because the task's own result is. Descriptors are the
    exception, since they can be costly and are only ever computed inside tasks.
    """
    may_store = shares_the_cache.get() if kind == "descriptors" else not inside_task()
    if cache_limit() and may_store:
        return cache_folder() / "work" / f"{kind}-v{VERSIONS[kind]}"
    return None


def _load(path: Path) -> Entry | None:
    """Return the entry in a file, or None if the file is absent or damaged."""
    with suppress(OSError):
        os.utime(path)  # the time of modification serves as the time of last use
    try:
        with open(path, "rb") as file, zipfile.ZipFile(file) as archive:
            names = archive.namelist()
            return {name.removesuffix(".npy"): read_member(archive, name) for name in names}
    except MemoryError:
        raise
    except Exception:  # zipfile reports damage with many kinds of exception
        return None


def _store(path: Path, entry: Entry) -> None:
    """Write an entry. If that is impossible, the work goes on with a warning."""
    if not reserve(sum(array.nbytes + _HEADER_BYTES for array in entry.values())):
        warn(
            "Running jobs have filled the cache, so no more work is being kept. "
            "Raise BOWLAB_CACHE_GB to give the cache more room."
        )
        return
    try:
        with atomically(path) as scratch, open(scratch, "wb") as file:
            np.savez(file, **entry)  # type: ignore[arg-type]
    except OSError as error:
        warn(
            f"Cannot write to the cache in {cache_folder()} ({error.strerror}), so work is not "
            "being kept. Free some space, or set BOWLAB_CACHE to another folder."
        )
