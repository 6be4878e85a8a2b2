"""Running the demo's notebooks at once, each in a process of its own.

Demo images are so small that Python, not the arithmetic, sets the pace, and threads gain nothing.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from bowlab.commands.notebook_page import PROGRESS
from bowlab.commands.notebooks import Job
from bowlab.core.shipped import NOTEBOOKS
from bowlab.reading.catalogue import DEMOS

MOST_AT_ONCE = 4  # more would add to the memory, and still wait for the slowest notebook


def how_many_at_once(jobs: list[Job]) -> int:
    """One, unless all are the plain demo: other work can fill every core, and the memory."""
    if len(jobs) == 1 or os.environ.get("BOWLAB_SCHEDULER") or not all(map(_is_plain_demo, jobs)):
        return 1
    from bowlab.core.parallel import local_jobs

    return min(local_jobs(), len(jobs), MOST_AT_ONCE)


def run_side_by_side(jobs: list[Job], out: Path, at_once: int) -> list[str]:
    """Tell of each notebook as it ends, and return the names of those that failed."""
    print(f"Running {len(jobs)} notebooks, {at_once} at a time.", flush=True)
    pool, failed = ThreadPoolExecutor(at_once), []
    try:
        names = {pool.submit(_run_alone, job, out): job.name for job in jobs}
        for number, future in enumerate(as_completed(names), 1):
            done = future.result()
            print(done.stdout.replace("[1/1]", f"[{number}/{len(jobs)}]"), end="", flush=True)
            print(PROGRESS.sub("", done.stderr).lstrip(), end="", file=sys.stderr)
            if done.returncode:
                failed.append(names[future])
    finally:
        pool.shutdown(cancel_futures=True)  # Ctrl-C reaches the running ones by itself
    return failed


def _is_plain_demo(job: Job) -> bool:
    datasets = job.defaults.get("datasets", [])
    on_tiles = isinstance(datasets, list) and all(name in DEMOS for name in datasets)
    reads_the_others = job.defaults.get("results") is not None
    return on_tiles and job.path.parent == NOTEBOOKS and not (job.overrides or reads_the_others)


def _run_alone(job: Job, out: Path) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-P", "-m", "bowlab", "run", job.name, "--jobs=1", f"--out={out}"]
    environment = os.environ | {"PYTHONIOENCODING": "utf-8"}
    return subprocess.run(command, capture_output=True, encoding="utf-8", env=environment)
