"""Time bowlab beside its peers, on real images, and print Markdown. Run nothing else meanwhile."""

import argparse
import os
import platform
from importlib.metadata import version

import cv2
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks import kernels, memory, stages
from bowlab import InputError

SUITES = {
    "sift": kernels.sift,
    "assignment": kernels.assignment,
    "kmeans": kernels.kmeans,
    "bags": stages.files_to_bags,
    "svms": stages.svms,
    "workers": stages.workers,
    "rerun": stages.rerun,
    "memory": memory.encoding,
    "imageclef": memory.imageclef_size,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--data", help="the folder that holds scenes15 and mirflickr3k")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    if options.data:
        os.environ["BOWLAB_DATA"] = options.data
    os.environ["BOWLAB_JOBS"] = "1"
    cv2.setNumThreads(1)

    print(f"{platform.platform(terse=True)}, {os.cpu_count()} cores, {platform.python_version()}")
    print(", ".join(f"{n} {version(n)}" for n in ("numpy", "numba", "scikit-learn", "faiss-cpu")))
    for pool in threadpool_info():
        if pool["user_api"] == "blas":
            owner = os.path.basename(os.path.dirname(pool["filepath"]))
            print(f"{owner}: {pool['internal_api']} {pool['version']}, {pool.get('architecture')}")
    print("\n| work | bowlab | peer | its time | peer / bowlab | check |\n" + "|---" * 6 + "|")
    try:
        with threadpool_limits(1):
            for name in options.suites or SUITES:
                SUITES[name]()
    except InputError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
