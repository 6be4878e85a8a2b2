"""The `multiscale` recipe: its speed from files to bags, and what rounding to bytes costs it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy.stats import sem, t

import bowlab
from benchmarks import peers
from benchmarks.timing import Result, race, report, row, scenes

RECIPE = bowlab.RECIPES["multiscale"]
OF_WORDS = {k: v for k, v in RECIPE.items() if k not in ("n_members", "kernel", "assignment")}
SEEDS = 3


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
    dataset, results = scenes(750), {}
    for name, switch in [("bowlab", True), ("`in_bytes=False`", False)]:
        settings = RECIPE | {"in_bytes": switch}
        models = [bowlab.CodebookEnsemble(**settings, random_state=seed) for seed in range(SEEDS)]
        table = bowlab.run_trials(bowlab.Trial(model, dataset) for model in models)
        results[name] = Result(table.seconds.median(), 100 * table.validation_score)
    ours, theirs = (result.value for result in results.values())
    reach = t.ppf(0.975, SEEDS - 1) * sem(ours - theirs)
    check = f"validation {ours.mean():.1f}% / {theirs.mean():.1f}%, the gap ± {reach:.1f}"
    report(f"training `multiscale`, 750 images, {SEEDS} seeds", results, "`in_bytes=False`", check)
