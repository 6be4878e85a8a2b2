"""Time bowlab beside its peers, on real images, and print Markdown. Run nothing else meanwhile."""

import argparse
import os
import platform
from importlib.metadata import version

import cv2
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks import (
    growth,
    kernels,
    matching,
    multiscale,
    one_image,
    search,
    stages,
    tables,
    unfamiliar,
    which_recipe,
)
from benchmarks.timing import empty_cache, header
from bowlab import InputError
from bowlab.kernels.product import BY_BYTES

# Each table's columns, and the suites that fill it.
TABLES = {
    ("work", "beside", "result", "seconds: ours / its", "check"): {
        "sift": kernels.sift,
        "assignment": kernels.assignment,
        "avx2": kernels.with_avx2_alone,
        "kmeans": kernels.kmeans,
        "bags": stages.files_to_bags,
        "multiscale": multiscale.files_to_bags,
        "rounding": multiscale.accuracy,
        "svms": stages.svms,
        "rbf": stages.large_rbf,
        "workers": stages.workers,
    },
    ("work", "sizes", "seconds", "peak MB", "note"): {
        "encoding": growth.encoding,
        "cache": growth.cache,
        "linear": growth.linear,
        "grouping": growth.copies,
        "evaluate": growth.evaluate,
        "train": growth.train,
    },
    ("label table", "3,000 images", "30,000 images", "ratio"): {"tables": tables.matching},
    ("work", "result"): {
        "instances": matching.instances,
        "unrelated": matching.unrelated,
        "copies": search.copies,
        "butterflies": matching.butterflies,
        "detector": matching.detector,
        "colmap": matching.colmap,
        "index": search.speed,
    },
    matching.GROUP_COLUMNS: {"groups": matching.groups},
    search.COLUMNS: {"index-recipes": search.recipes},
    ("recipe", *which_recipe.SAMPLES): {"suits": which_recipe.suits},
    ("recipe", "learnt from", "upright", "90°", "110°"): {"angles": which_recipe.angles},
    unfamiliar.COLUMNS: {"unfamiliar": unfamiliar.flagged},
    one_image.COLUMNS: {"one-image": one_image.variants},
}
SLOW = ("rounding", "rbf", "index", "groups", "train", "suits", "angles", "unfamiliar", "one-image")


def main() -> None:
    known = [name for suites in TABLES.values() for name in suites]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    choices = f"of {', '.join(known)} (default: all); quick is all but {', '.join(SLOW)}"
    parser.add_argument("suites", nargs="*", default=known, help=choices)
    parser.add_argument("--data", help="the folder that holds the datasets")
    options = parser.parse_args()
    chosen = {*options.suites, *(set(known) - set(SLOW) if "quick" in options.suites else [])}
    if unknown := chosen - {*known, "quick"}:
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
        with threadpool_limits(1), empty_cache():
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
