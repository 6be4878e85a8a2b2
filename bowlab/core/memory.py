"""Checking that a large array will fit in memory, before the work that leads up to it is done."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from bowlab.core.errors import InputError
from bowlab.core.parallel import dask_client
from bowlab.core.task import inside_task


class _CgroupFiles(NamedTuple):
    """The names of the files in which one version of Linux's cgroups reports on memory."""

    limit: str
    usage: str
    stat_prefix: str  # of the counts in memory.stat that include the groups below


_MARGIN = 1.25  # for the temporary arrays that come with a large one
_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
# By the name of the controller, which is "memory" in version 1 of cgroups and empty in version 2.
_CGROUP_FILES = {
    "": _CgroupFiles("memory.max", "memory.current", ""),
    "memory": _CgroupFiles("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def how_many_fit(what: str, n_bytes: int, way_out: str, in_tasks: bool = True) -> int:
    """Return how many arrays of one size fit in free memory at once.

    Parameters
    ----------
    what : str
        The work that needs the array. It begins the error message: "Training needs 9 GB ...".
    n_bytes : int
        The size of one array.
    way_out : str
        The advice in the error message, such as "Lower n_words".
    in_tasks : bool
        Whether tasks will make the arrays. On a Dask cluster, the smallest worker's memory then
        counts, and not this machine's.

    Raises
    ------
    InputError
        If not even one array fits.
    """
    room, whose = _free_memory(in_tasks)
    needed = int(_MARGIN * n_bytes) + 1
    if needed > room:
        raise InputError(
            f"{what} needs {needed / 1e9:.1f} GB, and {whose} {room / 1e9:.1f} GB free. "
            f"{way_out}, or use a machine with more memory."
        )
    return int(room // needed)


def descriptors_that_fit(count: int, bytes_each: int) -> int:
    """Return how many images can be described at once, with `count` descriptors of `bytes_each`."""
    frame_and_position = 44  # bytes for each descriptor, including the grid that they come from
    n_bytes = count * (bytes_each + frame_and_position)
    what = f"Describing an image at {count:,} points"
    return how_many_fit(what, n_bytes, "Raise step, lower max_side")


def _free_memory(in_tasks: bool) -> tuple[int, str]:
    """Return the bytes that are free, and the words with which a message says where."""
    client = dask_client() if in_tasks and not inside_task() else None
    if client is not None:
        from bowlab.core.cluster import smallest_memory_limit

        return smallest_memory_limit(client) or 2**62, "the smallest worker has"
    free = psutil.virtual_memory().available
    room = max(0, min([free, *_room_under_limits()]))
    return room, "this machine has" if room == free else "this job's memory limit leaves"


def _room_under_limits() -> Iterator[int]:
    """Yield the bytes left under `ulimit -v`, and under each cgroup of a container or batch job."""
    process = psutil.Process()
    if hasattr(process, "rlimit"):
        address_space, _hard_limit = process.rlimit(psutil.RLIMIT_AS)
        if address_space > 0:
            yield address_space - process.memory_info().vms
    if not _OWN_CGROUPS.exists():
        return
    for line in _OWN_CGROUPS.read_bytes().decode().splitlines():
        _, controller, name = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        own_group = Path(name.lstrip("/"))
        for group in [own_group, *own_group.parents]:
            # A container cannot see the groups above it, and a group with no limit says "max".
            with suppress(OSError, ValueError):
                yield _room_in_cgroup(_CGROUPS / controller / group, _CGROUP_FILES[controller])


def _room_in_cgroup(folder: Path, files: _CgroupFiles) -> int:
    """Return the bytes that are left under the memory limit of the cgroup in `folder`."""
    limit = int((folder / files.limit).read_bytes())
    usage = int((folder / files.usage).read_bytes())
    counts = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
    # The page cache counts as usage, but the system gives it up on demand.
    page_cache = sum(
        int(counts.get(f"{files.stat_prefix}{kind}_file", 0)) for kind in ("active", "inactive")
    )
    return limit - usage + page_cache
