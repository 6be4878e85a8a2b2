"""Whether a large array fits, asked before the work that leads up to it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from bowlab.core.errors import InputError
from bowlab.core.parallel import dask_client, inside_task

_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By the controller's name, which version 2 leaves empty: the limit, the use, and the prefix in
# memory.stat of the counts that take in the groups below.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def how_many_fit(what: str, n_bytes: int, way_out: str, in_tasks: bool = True) -> int:
    """How many arrays of this size fit in free memory at once. None at all is an error."""
    if not in_tasks or inside_task() or (client := dask_client()) is None:
        free = psutil.virtual_memory().available
        room = max(0, min([free, *_room_under_limits()]))
        where = "this machine has" if room == free else "this job's memory limit leaves"
    else:
        limits = [w["memory_limit"] for w in client.scheduler_info()["workers"].values()]
        room, where = min(filter(None, limits), default=2**62), "the smallest worker has"
    needed = int(1.25 * n_bytes) + 1  # with the blocks and margins around it
    if needed > room:
        raise InputError(
            f"{what} needs {needed / 1e9:.1f} GB, and {where} {room / 1e9:.1f} GB free. "
            f"{way_out}, or use a machine with more memory."
        )
    return int(room // needed)


def descriptors_that_fit(count: int, bytes_each: int) -> int:
    """How many images with `count` descriptors can be described at once."""
    what = f"Describing an image at {count:,} points"
    frame_and_position = 44  # bytes, with the grid that they come from
    n_bytes = count * (bytes_each + frame_and_position)
    return how_many_fit(what, n_bytes, "Raise step, lower max_side")


def _room_under_limits() -> Iterator[int]:
    """What `ulimit -v` leaves, and each cgroup (a container's, a batch job's) that we are in."""
    process = psutil.Process()
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        yield cap - process.memory_info().vms
    for line in _OWN_CGROUPS.read_bytes().decode().splitlines() if _OWN_CGROUPS.exists() else []:
        _, controller, name = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        limit, used, prefix = _CGROUP_FILES[controller]
        group = Path(name.lstrip("/"))
        for folder in (_CGROUPS / controller / level for level in [group, *group.parents]):
            with suppress(OSError, ValueError):  # not visible from a container, or no limit: "max"
                room = int((folder / limit).read_bytes()) - int((folder / used).read_bytes())
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                # Files that were read count as used, but are given up on demand.
                cached = (counts.get(f"{prefix}{kind}_file", 0) for kind in ("active", "inactive"))
                yield room + sum(map(int, cached))
