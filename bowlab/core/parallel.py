"""Running many tasks at once, on this machine's threads or on a Dask cluster.

All of bowlab's parallel work goes through `run_tasks`. Each task is serial, so results do not
depend on the number of threads or workers.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import joblib
from tqdm import tqdm

from bowlab.core.environment import requested_jobs, scheduler_address
from bowlab.core.errors import InputError
from bowlab.core.task import Result, inside_task, run_here, single_threaded_libraries

if TYPE_CHECKING:
    from distributed import Client

CHUNK = 64  # the number of images in one task, and in one cache entry
seconds_spent: defaultdict[str, float] = defaultdict(float)  # by label, for the record of a run
_clients: dict[str, "Client"] = {}  # by the scheduler's address


def chunks(n: int) -> list[slice]:
    """Cut `n` items into consecutive slices of `CHUNK` items. The last may be shorter."""
    return [slice(start, start + CHUNK) for start in range(0, n, CHUNK)]


def progress_bar(label: str, total: int) -> tqdm:
    """Make a bar for `total` steps, which appears only if they take more than three seconds.

    It is plain text and no widget, so that it also reaches the terminal in a batch run.
    """
    return tqdm(
        desc=label,
        total=total,
        delay=3,
        mininterval=2,
        smoothing=0,
        bar_format="{desc}: {percentage:3.0f}% |{bar:20}| {elapsed} spent, {remaining} left",
    )


def with_progress(label: str, rows: range) -> Iterator[int]:
    """Yield the `rows` of a serial loop, under a progress bar unless it is part of a task."""
    if inside_task():
        yield from rows
        return
    with progress_bar(label, len(rows)) as bar:
        for row in rows:
            yield row
            bar.update()


def run_tasks(
    tasks: Sequence[Callable[[], Result]], label: str, max_jobs: int | None = None
) -> Iterator[Result]:
    """Run tasks in parallel, and yield their results in the order of the tasks.

    When a task itself calls this function, the inner tasks run one after another.

    Parameters
    ----------
    tasks : sequence of callables
        Each takes no arguments; bind them with `functools.partial`. Dask then keeps the arguments
        with the scheduler, so the tasks of a worker that dies can run elsewhere.
    label : str
        The title of the progress bar, and the key under which `seconds_spent` counts the time.
    max_jobs : int, optional
        The most threads to use on this machine. It does not limit a cluster.
    """
    if inside_task():
        yield from (task() for task in tasks)
        return
    run, n_jobs = _runner(max_jobs)
    with joblib.parallel_config("threading", n_jobs=n_jobs):
        parallel = joblib.Parallel(return_as="generator", batch_size=1)
    with single_threaded_libraries(), progress_bar(label, len(tasks)) as bar:
        start = time.perf_counter()
        spent_before = seconds_spent[label]
        for result in parallel(joblib.delayed(run)(task) for task in tasks):
            seconds_spent[label] = spent_before + time.perf_counter() - start
            yield result
            bar.update()


def _runner(max_jobs: int | None) -> tuple[Callable[[Callable[[], Result]], Result], int]:
    """Return the function that runs one task, and how many threads should call it at once."""
    client = dask_client()
    if client is None:
        return run_here, min(local_jobs(), max_jobs or sys.maxsize)
    from bowlab.core.cluster import run_on, total_threads

    # Each thread here waits for one task there. The spare ones serve workers that join later.
    return partial(run_on, client), 8 + 2 * total_threads(client)


def local_jobs() -> int:
    """Return the number of threads to use on this machine.

    An active `joblib.parallel_config` decides, or else BOWLAB_JOBS. The default is every core.
    """
    _backend, n_jobs = joblib.parallel.get_active_backend()
    if n_jobs is None:
        n_jobs = requested_jobs()
    if n_jobs > 0:
        return int(n_jobs)
    return int(max(1, joblib.cpu_count() + 1 + n_jobs))  # -1 is all cores, and -2 all but one


def dask_client() -> "Client | None":
    """Return a client of BOWLAB_SCHEDULER, or else the user's active Dask client, or else None."""
    if address := scheduler_address():
        return _connect(address)
    try:  # Dask is slow to import, and whoever has a client has imported it already
        return sys.modules["distributed"].default_client()
    except (KeyError, ValueError):
        return None


def _connect(address: str) -> "Client":
    """Return a running client of this scheduler, and replace one that has lost its connection."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            'Using a scheduler needs Dask. Install it with: pip install "dask[distributed]"'
        ) from None
    if address in _clients and _clients[address].status != "running":
        _clients.pop(address).close()
    if address not in _clients:
        try:
            _clients[address] = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    return _clients[address]
