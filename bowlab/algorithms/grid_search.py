"""The choice of an SVM's parameters by cross-validation on its training images.

Each fold in turn is *held out*: the SVMs learn from the other folds, and give its margins. The
parameters whose held-out margins have the best mean average precision win. Those margins then
serve again, for calibration and for thresholds, since no SVM saw the images that it scored.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import product

import numpy as np

from bowlab.algorithms.thresholds import mean_average_precision
from bowlab.algorithms.vectors import Doubles, Indices, Mask

N_FOLDS = 3
ONE_FOLD_ABOVE = 10_000  # images: a third of so many chooses as well as all of them do

Grid = Sequence[float]


def grid_search(
    held_out_margins: Callable[..., Iterable[Doubles]],
    grids: Sequence[Grid],
    y: Mask,
    folds: Indices,
) -> tuple[tuple[float, ...], Doubles]:
    """The best value from each of the `grids`, and the held-out margins (n, concepts) with those.

    `held_out_margins(held, *grids)` trains on the rows outside the mask `held`. It gives the
    margins of the held rows for each combination of values, in the order of `itertools.product`.
    """
    margins: dict[tuple[float, ...], Doubles] = defaultdict(lambda: np.empty(y.shape))
    precision: dict[tuple[float, ...], float] = defaultdict(float)
    for fold in np.unique(folds):
        held = folds == fold
        candidates = list(product(*grids))
        for values, fold_margins in zip(candidates, held_out_margins(held, *grids), strict=True):
            margins[values][held] = fold_margins
            precision[values] += mean_average_precision(fold_margins, y[held])
        best = max(candidates, key=lambda values: precision[values])
        if len(y) > ONE_FOLD_ABOVE:  # the other folds only need margins for this choice
            grids = [[value] for value in best]
    return best, margins[best]
