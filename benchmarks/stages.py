"""Whole stages of the studies: encoding files, training SVMs, two workers."""

import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

import cv2
import joblib
import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import logit
from sklearn.svm import SVC

import bowlab
from benchmarks import peers
from benchmarks.timing import Result, empty_cache, race, report, row, scenes
from bowlab.algorithms import grid_search, rbf_detectors
from bowlab.algorithms.rbf_detectors import C_GRID, GAMMA_GRID
from bowlab.algorithms.thresholds import AVERAGES
from bowlab.core.cache import entry_files
from bowlab.core.parallel import _connect
from bowlab.models.diversity import PAPER_SIFT
from bowlab.models.members import training_folds
from bowlab.reading.survey import _hash_file


def _dictionaries(paths: list[Path], n: int = 1) -> list[bowlab.Codebook]:
    return bowlab.learn_codebooks(bowlab.CodebookPlan(paths, random_state=s) for s in range(n))


def files_to_bags() -> None:
    paths = scenes(128).paths
    (book,) = _dictionaries(paths)
    points = [
        peers.keypoints(book.descriptor.describe(bowlab.read_image(path))[0]) for path in paths
    ]

    def plainly() -> np.ndarray:
        images = (cv2.imread(path, cv2.IMREAD_GRAYSCALE) for path in paths)
        described = map(peers.opencv_sift, images, points)
        return np.array([peers.plain_soft_max(one, book.words) for one in described])

    ours = partial(bowlab.encode_images, paths, [book])
    results = race({"bowlab": ours, "the plain recipe": plainly}, 5)
    close = (abs(results["bowlab"].value[0] - results["the plain recipe"].value) < 0.02).mean()
    work = f"files to bags, dictionary settings, {len(paths)} images"
    check = f"{close:.2%} of entries within 0.02"
    report(work, results, "the plain recipe", check, close > 0.999)
    _again(scenes(2000).paths, book)


def _again(paths: list[Path], book: bowlab.Codebook) -> None:
    """As a new process would, it hashes every file both times."""
    results, sizes = {}, []
    with empty_cache():
        for name, images in [("the first time", paths[1:]), ("bowlab", paths)]:
            _hash_file.cache_clear()
            start = time.process_time()
            (bags,) = bowlab.encode_images(images, [book])
            results[name] = Result(time.process_time() - start, bags)
            sizes.append(sum(path.stat().st_size for path in entry_files()))
    same = np.array_equal(results["bowlab"].value[1:], results["the first time"].value)
    work = f"{len(paths):,} files to bags again, with a new one first"
    report(work, results, "the first time", f"the cache grew {sizes[1] / sizes[0] - 1:.2%}", same)


def svms() -> None:
    dataset = bowlab.load_dataset("scenes15")
    (bags,) = bowlab.encode_images(dataset.paths, _dictionaries(dataset.paths[::20]))
    splits = bowlab.draw_splits(dataset, [5, 30, 100], n_runs=2)

    def plainly() -> list[np.ndarray]:
        svm = SVC(kernel="linear")
        return [svm.fit(bags[s.train], dataset.y[s.train]).predict(bags[s.test]) for s in splits]

    ours = partial(bowlab.classify_splits, [bags], dataset.y, splits)
    results = race({"bowlab": lambda: ours()[0], "scikit-learn": plainly}, 2)
    same = np.equal(*(np.concatenate(result.value) for result in results.values())).mean()
    work = "linear SVMs, 15-Scenes, 3 sizes × 2 splits"
    report(work, results, "scikit-learn", f"{same:.3%} the same", same > 0.999)
    _detectors()


def _detectors() -> None:
    train, test = bowlab.split_dataset(bowlab.load_dataset("mirflickr3k", max_images=1600))
    books = bowlab.learn_codebooks([bowlab.CodebookPlan(train.paths, 512, descriptor=PAPER_SIFT)])
    a, b = (bowlab.encode_images(p.paths, books, "hard", pooling="mean") for p in (train, test))
    y = train.indicators[:, ::4]  # fewer concepts share the kernel less, which favours the peer
    unit = 1 / np.median(pdist(a[0], "sqeuclidean"))
    grid = [{"C": C, "gamma": gamma * unit} for gamma in GAMMA_GRID for C in C_GRID]
    contenders = {
        "bowlab": lambda: logit(bowlab.train_members(a, y).scores(b)[0]),
        "scikit-learn": partial(
            peers.plain_detectors, a[0], y, training_folds(y, None, 0), b[0], grid
        ),
    }
    results = race(contenders, 3)
    # Calibration is a straight line from margins to logits, so equal SVMs correlate perfectly.
    lowest = min(
        np.corrcoef(p, q)[0, 1] for p, q in zip(*(r.value.T for r in results.values()), strict=True)
    )
    work = f"RBF SVMs with their search, {len(train)} images, {y.shape[1]} concepts"
    check = f"margins correlate {lowest:.6f}"
    report(work, results, "scikit-learn", check, lowest > 0.9999)


def large_rbf() -> None:
    """The shortcuts for large sets, each beside the whole exact search, at ImageCLEF's size."""
    folder = Path(os.environ.get("BOWLAB_DATA", ""))
    work = "RBF SVMs, 15,000 bags of 512, 24 concepts"
    if not (found := sorted(folder.glob("mirflickr25k*/"))):
        return row(work, "", "", "", "needs mirflickr25k")
    dataset = bowlab.load_dataset(found[0])
    order = np.random.default_rng(0).permutation(len(dataset))
    paths, y = [dataset.paths[i] for i in order], dataset.indicators[order]
    plan = bowlab.CodebookPlan(paths[:1000], 512, method="kmeans", descriptor=PAPER_SIFT)
    (bags,) = bowlab.encode_images(paths, bowlab.learn_codebooks([plan]), "hard", pooling="mean")
    train, test = slice(15_000), slice(15_000, None)
    bowlab.train_members([bags[:99]], y[:99])  # compiles

    def fit(one_fold_above: int, exact_up_to: int) -> object:
        with (
            mock.patch.object(grid_search, "ONE_FOLD_ABOVE", one_fold_above),
            mock.patch.object(rbf_detectors, "EXACT_UP_TO", exact_up_to),
        ):
            return bowlab.train_members([bags[train]], y[train])

    contenders = {
        "all three folds": partial(fit, len(y), len(y)),
        "one fold choosing C and gamma": partial(bowlab.train_members, [bags[train]], y[train]),
        "Nyström's map, as above 20,000": partial(fit, 0, 0),
    }
    results, f1 = race(contenders, 1), {}
    for name, (_, members) in results.items():
        (scores,) = members.scores([bags[test]])
        cuts = {a: bowlab.optimize_thresholds(members.held_out[0], y[train], a) for a in AVERAGES}
        f1[name] = [100 * bowlab.f_measure(y[test], scores >= cuts[a], a) for a in AVERAGES]
    whole, *shortcuts = results
    for name in shortcuts:
        check = "micro, macro F1 {:.2f}, {:.2f} / {:.2f}, {:.2f}".format(*f1[name], *f1[whole])
        report(f"{work}: {name}", results | {"bowlab": results[name]}, whole, check)


def workers() -> None:
    import dask
    from distributed import LocalCluster

    paths = scenes(768).paths
    encode = partial(bowlab.encode_images, paths, _dictionaries(paths, 2))

    def on_threads(n: int) -> list[np.ndarray]:
        with joblib.parallel_config("threading", n_jobs=n):
            return encode()

    def on_dask(cluster: LocalCluster) -> list[np.ndarray]:
        with mock.patch.dict(os.environ, BOWLAB_SCHEDULER=cluster.scheduler_address):
            return encode()

    def compare(kind: str, run: Callable, one: object, two: object) -> None:
        results = race(
            {"bowlab": partial(run, two), "one": partial(run, one)}, 3, time.perf_counter
        )
        same = np.array_equal(*(result.value for result in results.values()))
        work = f"two {kind}, {len(paths)} images, 2 dictionaries"
        report(work, results, "one", "identical bags" if same else "other bags", same)

    compare("threads", on_threads, 1, 2)
    # As docs/batch.md advises: else workers hand every array's memory back, and ask for it again.
    dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None})
    cluster = partial(LocalCluster, threads_per_worker=1, dashboard_address="127.0.0.1:0")
    with cluster(n_workers=1) as one, cluster(n_workers=2) as two:
        compare("Dask workers", on_dask, one, two)
        for each in (one, two):  # or the clients log an error when their schedulers go
            _connect(each.scheduler_address).close()
