"""Whether a large array fits, asked before the work that leads up to it."""

import psutil

from bowlab.core.errors import InputError
from bowlab.core.parallel import dask_client, inside_task


def how_many_fit(what: str, n_bytes: int, way_out: str, in_tasks: bool = True) -> int:
    """How many arrays of this size fit in free memory at once. None at all is an error."""
    if not in_tasks or inside_task() or (client := dask_client()) is None:
        room, where = psutil.virtual_memory().available, "this machine has"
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
