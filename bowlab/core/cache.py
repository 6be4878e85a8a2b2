"""The one door to the cache: arrays stored under a hash of everything that made them."""

import hashlib
import os
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from bowlab.core.errors import warn
from bowlab.core.files import atomically
from bowlab.core.parallel import Task, inside_task, run_tasks

# Raise a kind's version when its results change. Keys hold the content of their inputs, so what
# comes downstream follows, except that codebooks and bags both depend on reading and on SIFT.
VERSIONS = {"images": 3, "codebooks": 3, "bags": 2, "members": 1, "scores": 1}
VERSIONS |= {"copies": 1, "predictions": 1, "descriptors": 1}
VERSIONS |= {"coverage": 1, "trials": 1}  # these span the others, whose versions are in their keys
Entry = dict[str, NDArray[Any]]


class Unkept(str):
    """A key whose work is never stored. A digest that includes one is one too."""


def cache_folder() -> Path:
    return Path(
        os.environ.get("BOWLAB_CACHE") or platformdirs.user_cache_dir("bowlab")
    ).expanduser()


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
    kind: str,
    keys: Sequence[str],
    compute: Callable[[list[int]], Iterable[Entry]],
    keep: bool = True,
) -> Iterator[tuple[int, Entry]]:
    """Yield (index, entry) for every key, in no fixed order.

    `compute` gets the indices that are absent or damaged, and yields their entries in that order.
    Each is stored as it arrives, so an interrupted run resumes. The steps within a task are not
    cached, but for costly descriptors: its own result is.
    """
    folder = cache_folder() / "work" / f"{kind}-v{VERSIONS[kind]}"
    keep = keep and (kind == "descriptors" or not inside_task())
    missing = defaultdict(list)  # a key that is asked for twice is computed once
    for index, key in enumerate(keys):
        if keep and not isinstance(key, Unkept) and (entry := _load(folder / f"{key}.npz")):
            yield index, entry
        else:
            missing[key].append(index)
    if missing:
        entries = compute([indices[0] for indices in missing.values()])
        for (key, indices), entry in zip(missing.items(), entries, strict=True):
            keep = keep and (isinstance(key, Unkept) or _store(folder / f"{key}.npz", entry))
            yield from ((index, entry) for index in indices)


def cached_tasks(
    kind: str, keys: Sequence[str], tasks: Sequence[Task], label: str, max_jobs: int | None = None
) -> list[Entry]:
    """Each task's entry, from the cache or from running it."""
    entries = dict(
        cached(kind, keys, lambda todo: run_tasks([tasks[i] for i in todo], label, max_jobs))
    )
    return [entries[index] for index in range(len(keys))]


def entry_files(kind: str) -> list[Path]:
    """The entries of one kind, in any version, with what killed runs left half written."""
    name = "[0-9a-f]" * 64 + ".npz"
    work = cache_folder() / "work"
    return [*work.glob(f"{kind}-v*/{name}"), *work.glob(f"{kind}-v*/.{name}.*.part")]


def _load(path: Path) -> Entry | None:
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


def _store(path: Path, entry: Entry) -> bool:
    try:
        with atomically(path) as scratch, open(scratch, "wb") as file:
            np.savez(file, **entry)  # type: ignore[arg-type]
    except OSError as error:
        warn(
            f"Cannot write to the cache in {cache_folder()} ({error.strerror}), so work is not "
            "being kept. Free some space, or set BOWLAB_CACHE to another folder."
        )
        return False
    return True
