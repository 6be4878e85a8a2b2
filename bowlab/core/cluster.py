"""One task on a Dask cluster. joblib's own backend waits for ever for one that is given up."""

import pickle
import sys
from concurrent.futures import CancelledError
from contextlib import suppress
from types import ModuleType
from typing import Any

import cloudpickle
from distributed import Client, KilledWorker

from bowlab.core.cache import cache_folder
from bowlab.core.errors import InputError
from bowlab.core.identity import is_installed
from bowlab.core.parallel import Task, has_the_cache, run_here

PATIENCE = 600  # seconds, with a cluster that has no worker


def run_on(client: Client, task: Task) -> Any:
    # As bytes, which the scheduler does not open, so it needs none of the task's code.
    future = client.submit(_run_sent, _pickled(task), _cache_mark(), pure=False)
    try:
        while not future.done():
            with suppress(TimeoutError):
                future.exception(PATIENCE)  # waits; its `wait` would need a default client
            if not future.done() and not client.nthreads():
                raise InputError("The Dask cluster has no worker. Start one, and run again.")
        return future.result()
    except (KilledWorker, CancelledError):
        raise InputError(
            "The Dask cluster gave up a task: its scheduler stopped, or its workers died, most "
            "often for lack of memory. See their logs, and run again."
        ) from None


def _pickled(task: Task) -> bytes:
    """With the user's code in it, since a worker may lack its files, or have older ones."""
    for name, module in sys.modules.copy().items():
        if type(module) is ModuleType and module.__name__ == name and not is_installed(module):
            cloudpickle.register_pickle_by_value(module)
    with suppress(Exception):
        return bytes(cloudpickle.dumps(task))
    return pickle.dumps(task)  # code that holds a lock, say, can only go by its name


def _cache_mark() -> object:
    """Equal only where the cache is the very same folder, as on a shared file system."""
    return cache_folder().is_dir() and (str(cache_folder()), cache_folder().stat().st_ino)


def _run_sent(pickled: bytes, mark: object) -> Any:
    has_the_cache.set(bool(mark) and mark == _cache_mark())
    return run_here(pickle.loads(pickled))
