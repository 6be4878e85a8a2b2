"""The settings that users give in environment variables."""

import os
from pathlib import Path

import platformdirs

from bowlab.core.errors import InputError


def cache_folder() -> Path:
    """Return the folder for cached work and downloads: BOWLAB_CACHE, or the user's cache folder."""
    folder = os.environ.get("BOWLAB_CACHE") or platformdirs.user_cache_dir("bowlab")
    return Path(folder).expanduser()


def cache_limit() -> float:
    """Return how many bytes of work the cache may hold: BOWLAB_CACHE_GB, or 10 GB."""
    text = os.environ.get("BOWLAB_CACHE_GB") or "10"
    if not text.replace(".", "", 1).isdecimal():
        raise InputError(f"BOWLAB_CACHE_GB must be a number, 0 or more, not {text!r}.")
    return float(text) * 1e9


def data_folder() -> Path | None:
    """Return the folder of named datasets, BOWLAB_DATA, or None if that is not set."""
    folder = os.environ.get("BOWLAB_DATA")
    return Path(folder).expanduser() if folder else None


def requested_jobs() -> int:
    """Return the number of threads that BOWLAB_JOBS asks for. The default, -1, means all cores."""
    text = os.environ.get("BOWLAB_JOBS") or "-1"
    if text != "-1" and not (text.isdecimal() and int(text) > 0):
        raise InputError(f"BOWLAB_JOBS must be 1 or more, or -1 for all cores, not {text!r}.")
    return int(text)


def scheduler_address() -> str | None:
    """Return the address of a Dask scheduler, BOWLAB_SCHEDULER, or None if that is not set."""
    return os.environ.get("BOWLAB_SCHEDULER") or None
