"""Descriptors that cost more to compute than to read: an entry per image, under a limit."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from bowlab.core.cache import Entry, cache_folder, cached, entry_files
from bowlab.core.errors import InputError

_CHECK_EVERY = 0.05  # of the limit, since listing the files is slow
_unchecked: dict[Path, float] = {}  # bytes that this process has added since it last looked


def stored(keys: Sequence[str], compute: Callable[[list[int]], list[Entry]]) -> list[Entry]:
    """Each key's entry. `compute` gets the indices of those that are not in the cache."""
    limit, folder = _limit(), cache_folder()

    def compute_and_make_room(todo: list[int]) -> list[Entry]:
        entries = compute(todo)
        size = sum(array.nbytes for entry in entries for array in entry.values())
        _unchecked[folder] = _unchecked.get(folder, limit) + size
        if _unchecked[folder] > _CHECK_EVERY * limit > 0:
            _unchecked[folder] = 0
            _delete_oldest((1 - _CHECK_EVERY) * limit - size)
        return entries

    found = dict(cached("descriptors", keys, compute_and_make_room, keep=limit > 0))
    return [found[index] for index in range(len(keys))]


def _limit() -> float:
    text = os.environ.get("BOWLAB_DESCRIPTORS_GB") or "4"
    if not text.replace(".", "", 1).isdecimal():
        raise InputError(f"BOWLAB_DESCRIPTORS_GB must be a number, 0 or more, not {text!r}.")
    return float(text) * 1e9


def _delete_oldest(room: float) -> None:
    files = []
    for path in entry_files("descriptors"):
        with suppress(OSError):  # another worker has just moved or deleted it
            status = path.stat()
            files.append((status.st_mtime_ns, status.st_size, path))
    for _, size, path in sorted(files, reverse=True):
        room -= size
        if room < 0:
            with suppress(OSError):
                path.unlink()
