"""The one door to the cache: arrays stored under a hash of everything that made them.

The cache has one size, and what was used longest ago goes first. What was used since the start of a
job that is still running, in any process, stays: if that fills the cache, no more is kept.
"""

import hashlib
import os
import threading
import time
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from bowlab.core.errors import InputError, warn
from bowlab.core.files import atomically, scratch_beside
from bowlab.core.parallel import Task, has_the_cache, inside_task, run_tasks

# Raise a kind's version when its results change. Keys hold the content of their inputs, so what
# comes downstream follows, except that codebooks and bags both depend on reading and on SIFT.
VERSIONS = {"images": 4, "codebooks": 4, "bags": 3, "members": 2, "scores": 1}
VERSIONS |= {"copies": 2, "keypoints": 1, "predictions": 1, "descriptors": 1}
VERSIONS |= {"coverage": 1, "trials": 1}  # these span the others, whose versions are in their keys
Entry = dict[str, NDArray[Any]]
_AHEAD = 0.05  # of the limit is cleared at a time, since listing the files is slow
_LONGEST_JOB = 24 * 3600  # seconds; whether one was killed on another machine is unknown
_free: dict[tuple[Path, float], float] = {}  # bytes that may be stored before looking again
_full: set[tuple[Path, float, float]] = set()  # and by the job that started then
_counting = threading.Lock()


class Unkept(str):
    """A key whose work is never stored. A digest that includes one is one too."""


def cache_folder() -> Path:
    return Path(
        os.environ.get("BOWLAB_CACHE") or platformdirs.user_cache_dir("bowlab")
    ).expanduser()


def cache_limit() -> float:
    text = os.environ.get("BOWLAB_CACHE_GB") or "10"
    if not text.replace(".", "", 1).isdecimal():
        raise InputError(f"BOWLAB_CACHE_GB must be a number, 0 or more, not {text!r}.")
    return float(text) * 1e9


def digest(*parts: object) -> str:
    """A hash of arrays, and of anything else by its repr, which must be complete."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hashed.update(f"{part.dtype}{part.shape}".encode())
            hashed.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            hashed.update(f"{part!r}\0".encode())
    unkept = any(isinstance(part, Unkept) for part in parts)
    return Unkept(hashed.hexdigest()) if unkept else hashed.hexdigest()


def cached(
    kind: str, keys: Sequence[str], compute: Callable[[list[int]], Iterable[Entry]]
) -> list[Entry]:
    """Each key's entry.

    `compute` gets the indices that are absent or damaged, and yields their entries in that order.
    Each is stored as it arrives, so an interrupted run resumes.
    """
    folder = _folder(kind)
    paths = {key: folder / f"{key}.npz" for key in keys if folder and not isinstance(key, Unkept)}
    with running_job():
        entries = {key: entry for key, path in paths.items() if (entry := _load(path))}
        # A key that is asked for twice is computed once.
        if missing := {key: index for index, key in enumerate(keys) if key not in entries}:
            for key, entry in zip(missing, compute(list(missing.values())), strict=True):
                entries[key] = entry
                if key in paths:
                    _store(paths[key], entry)
    return [entries[key] for key in keys]


def cached_tasks(
    kind: str, keys: Sequence[str], tasks: Sequence[Task], label: str, max_jobs: int | None = None
) -> list[Entry]:
    """Each task's entry, from the cache or from running it."""
    return cached(kind, keys, lambda todo: run_tasks([tasks[i] for i in todo], label, max_jobs))


def store_rows(kind: str, series: str, keys: Sequence[str], entry: Entry) -> None:
    """Keep an entry with a row for each key, where a file for each would cost too much."""
    if (folder := _folder(kind)) and not isinstance(series, Unkept):
        name = f"{series[:32]}{digest(keys)[:32]}.npz"
        _store(folder / name, entry | {"keys": np.array(keys, bytes)})


def stored_rows(kind: str, series: str, keys: Sequence[str]) -> Iterator[tuple[list[int], Entry]]:
    """Indices of `keys` and their rows, whichever other rows those were stored with."""
    wanted = defaultdict(list)
    for index, key in enumerate(keys):
        wanted[key.encode()].append(index)
    folder = None if isinstance(series, Unkept) else _folder(kind)
    for path in folder.glob(f"{series[:32]}*.npz") if folder else []:
        with suppress(Exception):  # gone, or damaged
            if wanted.keys().isdisjoint(_keys_in(path)):
                continue
        if entry := _load(path):
            stored = enumerate(entry.pop("keys").tolist())
            pairs = [(index, row) for row, key in stored for index in wanted.pop(key, [])]
            rows = [row for _, row in pairs]
            yield [index for index, _ in pairs], {name: a[rows] for name, a in entry.items()}


@lru_cache(maxsize=2**12)
def _keys_in(path: Path) -> list[bytes]:
    with zipfile.ZipFile(path) as archive:
        return list(read_member(archive, "keys.npy").tolist())


@contextmanager
def running_job() -> Iterator[None]:
    """Until this ends, no process deletes what is used meanwhile. A task is part of another job."""
    with ExitStack() as stack:
        if not inside_task():
            with suppress(OSError):  # which `_store` reports
                stack.enter_context(scratch_beside(cache_folder() / "work/jobs/job")).touch()
        yield


def entry_files(kind: str = "*") -> list[Path]:
    """The entries of one kind, in any version, with what killed runs left half written."""
    name = "[0-9a-f]" * 64 + ".npz"
    work = cache_folder() / "work"
    return [*work.glob(f"{kind}-v*/{name}"), *work.glob(f"{kind}-v*/.{name}.*.part")]


def _folder(kind: str) -> Path | None:
    """The steps within a task are not cached, but for costly descriptors: its own result is."""
    is_kept = cache_limit() and (
        has_the_cache.get() if kind == "descriptors" else not inside_task()
    )
    return cache_folder() / "work" / f"{kind}-v{VERSIONS[kind]}" if is_kept else None


def _load(path: Path) -> Entry | None:
    with suppress(OSError):
        os.utime(path)  # its last use
    try:
        with open(path, "rb") as file, zipfile.ZipFile(file) as archive:
            # Reading a member to its end checks its CRC, which np.load would not always do.
            return {name[:-4]: read_member(archive, name) for name in archive.namelist()}
    except Exception:  # absent, or damaged in any of a zip file's many ways
        return None


def read_member(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        member.read()
    return array


def _store(path: Path, entry: Entry) -> None:
    headers = 300  # bytes for each array
    if not _make_room(sum(array.nbytes + headers for array in entry.values())):
        warn("Running jobs fill the cache, so no more work is being kept. Raise BOWLAB_CACHE_GB.")
        return
    try:
        with atomically(path) as scratch, open(scratch, "wb") as file:
            np.savez(file, **entry)  # type: ignore[arg-type]
    except OSError as error:
        warn(
            f"Cannot write to the cache in {cache_folder()} ({error.strerror}), so work is not "
            "being kept. Free some space, or set BOWLAB_CACHE to another folder."
        )


def _make_room(size: int) -> bool:
    cache = folder, limit = cache_folder(), cache_limit()
    with _counting:
        if _free.get(cache, 0) < size <= limit:
            now, jobs = time.time(), _by_age(folder.glob("work/jobs/.job.*"))
            since = min((start for start, *_ in jobs if start > now - _LONGEST_JOB), default=now)
            if (*cache, since) not in _full:
                files, wanted = _by_age(entry_files()), size + _AHEAD * limit
                free = limit - sum(n_bytes for _, n_bytes, _ in files)
                for used, n_bytes, path in files:
                    if free < wanted and used < since:
                        with suppress(OSError):
                            path.unlink(missing_ok=True)
                            free += n_bytes
                _free[cache] = min(free, wanted)
                if free < wanted:
                    _full.add((*cache, since))
        fits = _free.get(cache, 0) >= size
        _free[cache] = _free.get(cache, 0) - size * fits
        return fits


def _by_age(paths: Iterable[Path]) -> list[tuple[float, int, Path]]:
    files = []
    for path in paths:
        with suppress(OSError):  # another process has just moved or deleted it
            status = path.stat()
            files.append((status.st_mtime, status.st_size, path))
    return sorted(files)
