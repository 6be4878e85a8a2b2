"""Choosing an SVM's settings over training folds, and turning its margins into scores in 0 to 1."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from bowlab.models.thresholds import mean_average_precision

ONE_FOLD_ABOVE = 10_000  # images: a third of so many chooses as well as all do
MIN_SLOPE = 1e-3  # a score must never fall as its margin rises
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def search(
    margins_of: Callable[..., Iterable[Floats]],
    grids: Sequence[Sequence[float]],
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


def calibrate(margins: Floats, positive: Mask) -> tuple[float, float]:
    """Platt's sigmoid (slope, offset), with his smoothed targets, and the slope kept above 0."""
    from scipy.optimize import minimize

    n_yes, n_no = positive.sum(), (~positive).sum()
    target = np.where(positive, (n_yes + 1) / (n_yes + 2), 1 / (n_no + 2))

    def loss(line: Floats) -> tuple[float, Floats]:
        logit = line[0] * margins + line[1]
        error = expit(logit) - target
        return (np.logaddexp(0, logit) - target * logit).sum(), np.array(
            [error @ margins, error.sum()]
        )

    start = [1.0, np.log((n_yes + 1) / (n_no + 1))]
    bounds = [(MIN_SLOPE, None), (None, None)]
    slope, offset = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(slope), float(offset)
