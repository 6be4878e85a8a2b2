"""What all our SVMs share: the search over folds, a solver for large sets, and calibration."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize
from scipy.special import expit

from bowlab.algorithms.thresholds import mean_average_precision

ONE_FOLD_ABOVE = 10_000  # images: a third of so many chooses as well as all do
MIN_SLOPE = 1e-3  # a score must never fall as its margin rises
_UNTIL = {"ftol": 1e-5, "gtol": 0}  # a step that lowers the loss by a smaller share is the last
Bags = NDArray[np.float32]
Floats = NDArray[np.float64]
Grid = Sequence[float]
Mask = NDArray[np.bool_]


def search(
    margins_of: Callable[..., Iterable[Floats]],
    grids: Sequence[Grid],
    y: Mask,
    folds: NDArray[np.intp],
) -> tuple[tuple[float, ...], Floats]:
    """The value from each grid with the best mean average precision, and its held-out margins.

    `margins_of(held, *grids)` trains on all rows but `held`, and gives the margins of those, for
    each combination of values in turn.
    """
    margins: dict[tuple[float, ...], Floats] = defaultdict(lambda: np.empty(y.shape))
    precision: dict[tuple[float, ...], float] = defaultdict(float)
    for fold in np.unique(folds):
        held = folds == fold
        for values, found in zip(product(*grids), margins_of(held, *grids), strict=True):
            margins[values][held] = found
            precision[values] += mean_average_precision(found, y[held])
        best = max(product(*grids), key=precision.__getitem__)
        if len(y) > ONE_FOLD_ABOVE:
            grids = [[value] for value in best]
    return best, margins[best]


def solve_primal(rows: Bags, y: Mask, rising_C: Grid) -> Iterator[tuple[Bags, Floats]]:
    """For each C, linear SVMs' weights (d, concepts) and intercepts. `rows` are centred in place.

    They minimise |w|² / 2 + C sum(max(0, 1 - y (x.w + b))²), as `LinearSVC` does. That would copy
    the rows at four times their size, and read them for each concept by itself.
    """
    mean = rows.mean(axis=0, dtype=float)
    rows -= mean.astype(np.float32)
    signs, scatter = np.where(y, np.float32(1), np.float32(-1)), rows.T @ rows
    planes = np.zeros((len(mean) + 1, y.shape[1]))  # the weights, and then the intercept

    # The steps are taken in `root @ planes`, where the loss is about as steep in every direction.
    def loss(flat: Floats, root: Floats, C: float) -> tuple[float, Floats]:
        tried = solve_triangular(root, flat.reshape(len(root), -1), check_finite=False)
        weights, intercepts = np.vsplit(tried.astype(np.float32), [-1])
        misses = signs * np.maximum(1 - signs * (rows @ weights + intercepts), 0)
        slope = np.vstack([weights - 2 * C * (misses.T @ rows).T, -2 * C * misses.sum(axis=0)])
        total = np.square(weights).sum(dtype=float) / 2 + C * np.square(misses).sum(dtype=float)
        return total, solve_triangular(root, slope, "T", check_finite=False).ravel()

    for C in rising_C:
        # With a little more on the diagonal than float32 may have rounded away.
        curvature = np.diag(np.r_[1 + 1e-4 * C * scatter.diagonal(), 2 * C * len(rows)])
        curvature[:-1, :-1] += 2 * C * scatter
        root = cholesky(curvature, overwrite_a=True)
        start = (root @ planes).ravel()
        found = minimize(loss, start, (root, C), "L-BFGS-B", jac=True, options=_UNTIL).x
        planes = solve_triangular(root, found.reshape(planes.shape))
        yield planes[:-1].astype(np.float32), planes[-1] - mean @ planes[:-1]


def primal_margins(rows: Bags, y: Mask, held: Mask, Cs: Grid) -> list[Floats]:
    return [rows[held] @ w + b for w, b in solve_primal(rows[~held], y[~held], Cs)]


def calibrate(margins: Floats, positive: Mask) -> tuple[float, float]:
    """Platt's sigmoid (slope, offset), with his smoothed targets, and the slope kept above 0."""
    n_yes, n_no = positive.sum(), (~positive).sum()
    target = np.where(positive, (n_yes + 1) / (n_yes + 2), 1 / (n_no + 2))

    def loss(line: Floats) -> tuple[float, Floats]:
        logit = line[0] * margins + line[1]
        error, total = expit(logit) - target, (np.logaddexp(0, logit) - target * logit).sum()
        return total, np.array([error @ margins, error.sum()])

    start = [1.0, np.log((n_yes + 1) / (n_no + 1))]
    bounds = [(MIN_SLOPE, None), (None, None)]
    slope, offset = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(slope), float(offset)
