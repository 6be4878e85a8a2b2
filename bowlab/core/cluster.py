"""Running one task on a Dask cluster.

joblib's own Dask backend is not used, because it waits for ever for a task that the scheduler has
given up. This module imports Dask, so import it only when there is a client.
"""

import pickle
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import cast

import cloudpickle
from distributed import Client, KilledWorker

from bowlab.core.environment import cache_folder
from bowlab.core.errors import InputError
from bowlab.core.installed import is_installed
from bowlab.core.task import Result, run_here, shares_the_cache

PATIENCE = 600  # seconds to wait for a cluster that has no worker
_FolderId = tuple[str, int]  # a folder's path and inode number


def run_on(client: Client, task: Callable[[], Result]) -> Result:
    """Send `task` to the cluster of `client`, wait for it, and return its result."""
    # The task goes as bytes, which the scheduler does not open, so it needs none of the code.
    pickled = _pickled(task)
    with _explaining_failures(client):
        future = client.submit(_run_sent, pickled, _cache_id(), pure=False)
        while not future.done():
            with suppress(TimeoutError):
                future.exception(PATIENCE)  # as a wait: `distributed.wait` needs a default client
            if not future.done() and not total_threads(client):
                raise InputError("The Dask cluster has no worker. Start one, and run again.")
        return cast(Result, future.result())


def total_threads(client: Client) -> int:
    """Return the number of threads of all the workers of `client` together."""
    with _explaining_failures(client):
        return sum(client.nthreads().values())


def smallest_memory_limit(client: Client) -> int | None:
    """Return the lowest memory limit of any worker, in bytes, or None if no worker has one."""
    with _explaining_failures(client):
        # By default, some releases of Dask list only the first five workers.
        workers = client.scheduler_info(n_workers=-1)["workers"]
    limits = [worker["memory_limit"] for worker in workers.values() if worker["memory_limit"]]
    return min(limits, default=None)


@contextmanager
def _explaining_failures(client: Client) -> Iterator[None]:
    """Turn the failures of the cluster into an InputError. A task's own errors pass unchanged."""
    try:
        yield
    except Exception as error:
        # A client that has lost its scheduler fails in many ways, such as with AttributeError.
        if isinstance(error, KilledWorker | CancelledError) or client.status != "running":
            raise InputError(
                "The Dask cluster gave up a task, because its scheduler stopped or its workers "
                "died. Workers most often die for lack of memory. See their logs, and run again."
            ) from None
        raise


def _pickled(task: Callable[[], object]) -> bytes:
    """Pickle a task with the user's code in it, since a worker may lack that code's files."""
    for name, module in sys.modules.copy().items():
        if type(module) is ModuleType and module.__name__ == name and not is_installed(module):
            cloudpickle.register_pickle_by_value(module)
    with suppress(Exception):
        return bytes(cloudpickle.dumps(task))
    return pickle.dumps(task)  # code that cannot be copied, as when it holds a lock, goes by name


def _cache_id() -> _FolderId | None:
    """Identify the cache folder, so that two machines can tell whether they share it."""
    folder = cache_folder()
    return (str(folder), folder.stat().st_ino) if folder.is_dir() else None


def _run_sent(pickled_task: bytes, senders_cache: _FolderId | None) -> object:
    """Unpickle and run a task. This is the function that a worker calls."""
    shares_the_cache.set(senders_cache is not None and senders_cache == _cache_id())
    return run_here(pickle.loads(pickled_task))
