"""Time bowlab beside its peers, on real images, and print Markdown. Run nothing else meanwhile."""

import argparse
import os
import platform
from importlib.metadata import version

import cv2
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks import kernels, memory, notebooks, stages, tables
from benchmarks.timing import header
from bowlab import InputError
from bowlab.kernels.product import BY_BYTES

KERNELS = {
    "sift": kernels.sift,
    "assignment": kernels.assignment,
    "avx2": kernels.with_avx2_alone,
    "kmeans": kernels.kmeans,
    "bags": stages.files_to_bags,
}
RACES = KERNELS | {
    "svms": stages.svms,
    "workers": stages.workers,
    "rerun": notebooks.rerun,
    "notebooks": notebooks.paper_preset,
}
# Each table's columns, and the suites that fill it.
TABLES = {
    ("work", "measure", "target", "result", "seconds: ours / its", "check"): RACES,
    ("recipe", "seconds", *stages.STEPS): {"recipes": stages.recipes},
    ("label table", "3,000 images", "30,000 images", "ratio"): {"tables": tables.matching},
    ("work", "time", "peak memory", "note"): {
        "memory": memory.encoding,
        "imageclef": memory.imageclef_size,
    },
}


def main() -> None:
    known = [name for suites in TABLES.values() for name in suites]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    choices = f"of {', '.join(known)} (default: all); kernels stands for {', '.join(KERNELS)}"
    parser.add_argument("suites", nargs="*", default=known, help=choices)
    parser.add_argument("--data", help="the folder that holds scenes15, caltech101 and mirflickr3k")
    options = parser.parse_args()
    chosen = {*options.suites, *(KERNELS if "kernels" in options.suites else [])}
    if unknown := chosen - {*known, "kernels"}:
        parser.error(f"no such suite: {', '.join(unknown)}")
    if options.data:
        os.environ["BOWLAB_DATA"] = os.path.abspath(options.data)
    os.environ["BOWLAB_JOBS"] = "1"
    cv2.setNumThreads(1)

    print(f"{platform.platform(terse=True)}, {os.cpu_count()} cores, {platform.python_version()}")
    print(", ".join(f"{n} {version(n)}" for n in ("numpy", "numba", "scikit-learn", "faiss-cpu")))
    for pool in threadpool_info():
        if pool["user_api"] == "blas":
            owner = os.path.basename(os.path.dirname(pool["filepath"]))
            print(f"{owner}: {pool['internal_api']} {pool['version']}, {pool.get('architecture')}")
    print(f"The 8-bit dot-product instruction: {'yes' if BY_BYTES else 'no'}")
    try:
        with threadpool_limits(1):
            for columns, suites in TABLES.items():
                if chosen & suites.keys():
                    header(*columns)
                for name, suite in suites.items():
                    if name in chosen:
                        suite()
    except InputError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
