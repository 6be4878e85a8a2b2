"""How contenders are timed, and on what."""

import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from unittest import mock

import bowlab


class Result(NamedTuple):
    seconds: float
    value: Any


def race(
    contenders: dict[str, Callable[[], Any]],
    repeats: int,
    clock: Callable[[], float] = time.process_time,
) -> dict[str, Result]:
    """Median times. The order is reversed each round, and no round sees cached work."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    values = {}
    for repeat in range(repeats):
        for name in list(contenders)[:: -1 if repeat % 2 else 1]:
            with empty_cache():
                start = clock()
                values[name] = contenders[name]()
                times[name].append(clock() - start)
    return {name: Result(median(times[name]), values[name]) for name in contenders}


@contextmanager
def empty_cache() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, BOWLAB_CACHE=folder):
        yield folder


def peak_memory() -> int:
    """The most bytes that this process has held, on Linux or macOS."""
    if sys.platform == "linux":  # where ru_maxrss would start at the parent's
        status = Path("/proc/self/status").read_text()
        return 1024 * int(status.split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def report(
    work: str, results: dict[str, Result], peer: str, check: str = "", agrees: bool = True
) -> None:
    ours, theirs = results["bowlab"].seconds, results[peer].seconds
    ratio = f"{_rounded(ours / theirs)} of its time"
    ratio = f"{_rounded(theirs / ours)} times as fast" if theirs > 3 * ours else ratio
    row(work, peer, ratio, f"{_rounded(ours)} / {_rounded(theirs)}", check)
    if not agrees:
        raise SystemExit(f"{work}: bowlab and {peer} do not compute the same thing.")


def _rounded(number: float) -> str:
    return f"{number:.3g}" if number < 100 else f"{number:,.0f}"


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|", flush=True)


def scenes(n: int) -> bowlab.Dataset:
    return bowlab.load_dataset("scenes15", max_images=n)
