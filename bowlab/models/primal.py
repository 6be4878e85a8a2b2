"""Linear SVMs for many more rows than columns, with no matrix of all pairs of rows.

They minimise |w|² / 2 + C sum(max(0, 1 - y (x.w + b))²), as scikit-learn's `LinearSVC` does. That
would copy the rows at four times their size, and read them once for each concept. Here a step of
L-BFGS is two float32 products for all concepts.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular

from bowlab.models.calibration import Floats

_UNTIL = {"ftol": 1e-5, "gtol": 0}  # a step that lowers the loss by a smaller share is the last


def solve_primal(
    rows: NDArray[np.float32], y: NDArray[np.bool_], rising_C: Sequence[float]
) -> Iterator[tuple[NDArray[np.float32], Floats]]:
    """For each C, weights (d, concepts) and intercepts. `rows` (n, d) are centred in place."""
    from scipy.optimize import minimize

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
