"""The `multiscale` recipe: its speed from files to bags, and what rounding to bytes costs it."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import bowlab
from benchmarks import peers
from benchmarks.timing import Result, race, report, row, scenes
from bowlab.study import crossed_interval

RECIPE = bowlab.RECIPES["multiscale"]
OF_WORDS = {k: v for k, v in RECIPE.items() if k not in ("n_members", "kernel", "assignment")}
SEEDS, SPLITS = 3, 10


def files_to_bags() -> None:
    paths = scenes(30).paths
    plans = [
        bowlab.CodebookPlan(paths, method="kmeans", **OF_WORDS | {"in_bytes": switch})
        for switch in (True, False)
    ]
    book, plain = bowlab.learn_codebooks(replace(plan, n_points=30_000) for plan in plans)
    points, columns = [plain.describe(path)[1] for path in paths], plain.words.T.copy()
    out = np.empty((max(map(len, points)), len(plain)), np.float32)
    contenders = {
        "bowlab": partial(bowlab.encode_images, paths, [book], "vlad"),
        "`in_bytes=False`": partial(bowlab.encode_images, paths, [plain], "vlad"),
        "the bare product": lambda: [np.matmul(p, columns, out=out[: len(p)]) for p in points],
    }
    if peers.VLFEAT:
        dsift, vlad = peers.Dsift(), peers.Vlad(plain.words)
        contenders["VLFeat"] = lambda: [_by_vlfeat(path, plain, dsift, vlad) for path in paths]
    results, work = race(contenders, 5), f"files to `multiscale` bags, {len(paths)} images"
    report(work, results, "the bare product", f"{np.mean(list(map(len, points))):,.0f} points each")
    report(work, results, "`in_bytes=False`")
    if not peers.VLFEAT:
        return row(work, "VLFeat", "", "", "not installed")
    (ours,) = results["`in_bytes=False`"].value
    cosines = ours @ np.transpose(results["VLFeat"].value)
    error = abs(vlad.encode(points[0], bowlab.nearest_words(points[0], plain.words)) - ours[0])
    check = f"its approximate bags have cosine {cosines.diagonal().mean():.2f} with ours"
    agrees = error.max() < 1e-2 and (cosines.argmax(axis=1) == range(len(paths))).all()
    report(work, results, "VLFeat", check, agrees)


def _by_vlfeat(
    path: Path, book: bowlab.Codebook, dsift: peers.Dsift, vlad: peers.Vlad
) -> np.ndarray:
    """Its dense SIFT, words and VLAD; OpenCV and NumPy resize, take roots and project."""
    image, parts = cv2.imread(path, cv2.IMREAD_GRAYSCALE).astype(np.float32), []
    shapes = book.descriptor._shapes(*image.shape)
    image = cv2.resize(image, shapes[0][::-1], interpolation=cv2.INTER_CUBIC)
    for rows, columns in shapes:
        level = cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA)
        at, found = dsift.unblurred(level, book.descriptor.step, book.descriptor.cell)
        found = found.reshape(-1, 16, 8)[:, :, -np.arange(8)].reshape(-1, 128)  # as our angles run
        roots = 512 * np.sqrt(found / np.maximum(found.sum(axis=1, keepdims=True), 1e-9))
        parts.append(book.projection.apply(roots, (at + 0.5) / (columns, rows)))
    points = np.vstack(parts)
    return vlad.encode(points, vlad.nearest(points))


def accuracy() -> None:
    """It takes thousands of images to see a few tenths of a point. The words' own are set aside."""
    rest, source = bowlab.split_dataset(bowlab.load_dataset("scenes15"), 0.1, 0)
    splits, results = bowlab.draw_splits(rest, [100], SPLITS, 0), {}
    for name, switch in [("bowlab", True), ("`in_bytes=False`", False)]:
        settings, table, start = OF_WORDS | {"in_bytes": switch}, [], time.process_time()
        for seed in range(SEEDS):
            plan = bowlab.CodebookPlan(source.paths, method="kmeans", **settings, random_state=seed)
            bags = bowlab.encode_images(rest.paths, bowlab.learn_codebooks([plan]), "vlad")
            (predictions,) = bowlab.classify_splits(bags, rest.y, splits, C=None)
            table.append(100 * bowlab.accuracies(rest.y, splits, predictions).accuracy)
        results[name] = Result((time.process_time() - start) / SEEDS, np.array(table))
    ours, theirs = (result.value for result in results.values())
    gap = crossed_interval(ours, theirs, paired_rows=True)
    check = f"accuracy {ours.mean():.2f}% / {theirs.mean():.2f}%: "
    check += f"{gap.estimate:+.2f} ({gap.low:+.2f} to {gap.high:+.2f})"
    work = f"`multiscale` on 15-Scenes, {SEEDS} codebooks by {SPLITS} splits"
    report(work, results, "`in_bytes=False`", check)
