"""Running one task on one thread, and what code can ask about the task that it runs in."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

import cv2
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

_in_task = ContextVar("in_task", default=False)
# False on a Dask worker that does not see the cache folder of the process that sent the task.
shares_the_cache = ContextVar("shares_the_cache", default=True)


def inside_task() -> bool:
    """Return whether the calling code is part of a task that `run_here` started."""
    return _in_task.get()


def run_here(task: Callable[[], Result]) -> Result:
    """Call `task` on the current thread, with BLAS, OpenMP and OpenCV limited to one thread."""
    # `single_threaded_libraries` is not enough: OpenMP's limit belongs to the thread that set it,
    # and a Dask worker is another process.
    _thread_pools().limit(limits=1)
    if cv2.getNumThreads() != 1:
        cv2.setNumThreads(1)
    token = _in_task.set(True)
    try:
        return task()
    finally:
        _in_task.reset(token)


@contextmanager
def single_threaded_libraries() -> Iterator[None]:
    """Limit BLAS, OpenMP and OpenCV to one thread each, and restore their limits afterwards.

    Their own threads would compete with bowlab's, and would make k-means unrepeatable.
    """
    with ExitStack() as stack:
        stack.enter_context(_thread_pools().limit(limits=1))
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    """Return the controller that sets how many threads BLAS and OpenMP use."""
    # The controller finds only libraries that are loaded: SciPy's BLAS, and scikit-learn's OpenMP.
    import scipy.linalg  # noqa: F401
    import sklearn  # noqa: F401

    return ThreadpoolController()
