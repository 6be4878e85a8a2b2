"""The one door to parallelism: serial tasks, on joblib's threads or on a Dask cluster."""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, TypeVar

import cv2
import joblib
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from bowlab.core.errors import InputError

T = TypeVar("T")
Task = Callable[[], Any]
CHUNK = 64  # images to a task, and to a cache entry
seconds_spent: defaultdict[str, float] = defaultdict(float)  # by label, for run records
_in_task = ContextVar("in_task", default=False)
inside_task = _in_task.get
has_the_cache = ContextVar("has_the_cache", default=True)  # a Dask worker may not


def chunks(n: int) -> list[slice]:
    return [slice(start, start + CHUNK) for start in range(0, n, CHUNK)]


def progress_bar(label: str, total: int) -> tqdm:
    """Plain text, which also reaches the terminal in batch. Quick steps show nothing."""
    return tqdm(
        desc=label,
        total=total,
        delay=3,
        mininterval=2,
        smoothing=0,
        bar_format="{desc}: {percentage:3.0f}% |{bar:20}| {elapsed} spent, {remaining} left",
    )


def run_tasks(
    tasks: Sequence[Callable[[], T]], label: str, max_jobs: int | None = None
) -> Iterator[T]:
    """Yield each task's result, in order. `max_jobs` caps the threads of this machine.

    A task carries its own arguments (use `functools.partial`). Dask then keeps them with the
    scheduler, so the tasks of a worker that dies can run elsewhere. Tasks that a task starts
    simply run in turn.
    """
    if inside_task():
        yield from (task() for task in tasks)
        return
    run: Callable[[Task], Any]
    if (client := dask_client()) is None:
        run, jobs = run_here, min(local_jobs(), max_jobs or sys.maxsize)
    else:
        from bowlab.core.cluster import run_on

        # Each thread here waits for one task there. Spare ones serve workers that join later.
        run, jobs = partial(run_on, client), 8 + 2 * sum(client.nthreads().values())
    with joblib.parallel_config("threading", n_jobs=jobs):
        parallel = joblib.Parallel(return_as="generator", batch_size=1)
    with _one_thread(), progress_bar(label, len(tasks)) as bar:
        start, before = time.perf_counter(), seconds_spent[label]
        for result in parallel(joblib.delayed(run)(task) for task in tasks):
            seconds_spent[label] = before + time.perf_counter() - start
            yield result
            bar.update()


def local_jobs() -> int:
    """Threads to use: joblib's `parallel_config`, else BOWLAB_JOBS, else every core."""
    jobs = joblib.parallel.get_active_backend()[1]
    if jobs is None:
        text = os.environ.get("BOWLAB_JOBS") or "-1"
        if text != "-1" and not (text.isdecimal() and int(text) > 0):
            raise InputError(f"BOWLAB_JOBS must be 1 or more, or -1 for all cores, not {text!r}.")
        jobs = int(text)
    return int(jobs if jobs > 0 else max(1, joblib.cpu_count() + 1 + jobs))


def dask_client() -> Any:
    """The client of BOWLAB_SCHEDULER, else the active one, else None."""
    if address := os.environ.get("BOWLAB_SCHEDULER"):
        return _connect(address)
    try:  # without importing Dask: whoever has a client has done that
        return sys.modules["distributed"].default_client()
    except (KeyError, ValueError):
        return None


@cache
def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A scheduler needs Dask: pip install "dask[distributed]"') from None
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None


@cache
def _pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads its BLAS, so that the controller finds it)
    import sklearn  # noqa: F401  (likewise its OpenMP)

    return ThreadpoolController()


@contextmanager
def _one_thread() -> Iterator[None]:
    """Libraries' own threads would compete with ours, and make k-means unrepeatable."""
    with ExitStack() as stack:
        stack.enter_context(_pools().limit(limits=1))
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        yield


def run_here(task: Callable[[], T]) -> T:
    # Again, since OpenMP's limit is per thread, and a Dask worker is another process.
    _pools().limit(limits=1)
    if cv2.getNumThreads() != 1:
        cv2.setNumThreads(1)
    outside = _in_task.set(True)
    try:
        return task()
    finally:
        _in_task.reset(outside)
