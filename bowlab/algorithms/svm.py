"""Support vector machines, one for each concept, with signs y of 1 for yes and -1 for no.

With a kernel matrix K, an image's margin is K b + intercept. The *dual* coefficients b

    maximise  y·b - bᵀ K b / 2,   where Σ b = 0 and 0 ≤ y b ≤ C.

Sequential minimal optimisation raises one coefficient and lowers another by as much, again and
again. `plain_solve_dual` defines it, and `solve_dual` is its fast form.

For very many images there is no room for K. Linear SVMs are then found in the *primal*, where

    the weights w minimise  |w|² / 2 + C Σ max(0, 1 - y (x·w + intercept))²,

which is the loss of scikit-learn's `LinearSVC`.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize

from bowlab.algorithms.vectors import Doubles, Floats, Mask, Numbers
from bowlab.kernels.svm import TOLERANCE, ascend

_STOPPING = {"ftol": 1e-5, "gtol": 0}  # a step that lowers the loss by a smaller share is the last


def plain_solve_dual(kernel: Numbers, positive: Mask, C: float) -> tuple[Doubles, float]:
    """The dual coefficients (n,) and the intercept of one SVM, by libsvm's choice of pairs."""
    signs = np.where(positive, 1.0, -1.0)
    high = C * positive
    low = high - C
    dual = np.zeros(len(signs))
    while True:
        gradient = signs - kernel @ dual
        can_rise, can_fall = dual < high, dual > low
        steepest_up, steepest_down = gradient[can_rise].max(), gradient[can_fall].min()
        if steepest_up - steepest_down < TOLERANCE:
            break
        i = np.argmax(np.where(can_rise, gradient, -np.inf))
        gaps = np.where(can_fall, np.maximum(gradient[i] - gradient, 0), 0)
        curvatures = np.maximum(kernel[i, i] + kernel.diagonal() - 2 * kernel[i], 1e-6)
        j = np.argmax(gaps**2 / curvatures)  # the partner with which the objective gains most
        step = min(gaps[j] / curvatures[j], high[i] - dual[i], dual[j] - low[j])
        dual[i] += step
        dual[j] -= step
    is_free = can_rise & can_fall
    intercept = gradient[is_free].mean() if is_free.any() else (steepest_up + steepest_down) / 2
    return dual, float(intercept)


def solve_dual(
    kernel: Floats, y: Mask, rising_C: Sequence[float], unit_diagonal: bool = True
) -> tuple[Doubles, Doubles]:
    """`plain_solve_dual` for each concept and each C, which starts from the last C's solution.

    Parameters
    ----------
    kernel : array (n, n)
    y : array (n, concepts)
        A concept that is always or never there gets the constant margin 1 or -1.
    rising_C : sequence of float
        The values of C, the smallest first.
    unit_diagonal : bool
        Whether the kernel's diagonal is 1 but for rounding, as the RBF kernel's is.

    Returns
    -------
    duals : array (n, values of C, concepts)
    intercepts : array (values of C, concepts)
    """
    n_images, n_concepts = y.shape
    half_diagonal = np.full(n_images, np.float32(0.5)) if unit_diagonal else kernel.diagonal() / 2
    duals = np.zeros((n_images, len(rising_C), n_concepts))
    intercepts = np.empty((len(rising_C), n_concepts))
    for concept, positive in enumerate(y.T):
        signs = np.where(positive, np.float32(1), np.float32(-1))
        if positive.all() or not positive.any():
            intercepts[:, concept] = signs[0]
            continue
        dual, gradient = np.zeros(n_images), signs.copy()
        for index, C in enumerate(rising_C):
            intercept = ascend(kernel, half_diagonal, signs, float(C), dual, gradient)
            duals[:, index, concept] = dual
            intercepts[index, concept] = intercept
    return duals, intercepts


def dual_margins(kernel: Floats, duals: Doubles, intercepts: Doubles) -> Doubles:
    """The margins (values of C, m, concepts) of `solve_dual`'s SVMs, from a `kernel` (m, n)."""
    margins = np.tensordot(kernel, duals.astype(np.float32), 1) + intercepts
    return margins.swapaxes(0, 1)


def solve_primal(
    rows: Floats, y: Mask, rising_C: Sequence[float]
) -> Iterator[tuple[Floats, Doubles]]:
    """For each C, the weights (d, concepts) and intercepts of linear SVMs on `rows` (n, d).

    The rows are centred in place. `LinearSVC` would copy them at four times their size, and read
    them once for each concept.
    """
    mean = rows.mean(axis=0, dtype=float)
    rows -= mean.astype(np.float32)
    signs = np.where(y, np.float32(1), np.float32(-1))
    scatter = rows.T @ rows
    planes = np.zeros((len(mean) + 1, y.shape[1]))  # each concept's weights, then its intercept
    for C in rising_C:
        # The search runs over `root @ planes`, where the loss is about as steep in every direction.
        root = _root_of_curvature(scatter, len(rows), C)
        start = (root @ planes).ravel()
        arguments = rows, signs, root, C
        best = minimize(_primal_loss, start, arguments, "L-BFGS-B", jac=True, options=_STOPPING).x
        planes = solve_triangular(root, best.reshape(planes.shape))
        weights, intercepts = planes[:-1], planes[-1]
        yield weights.astype(np.float32), intercepts - mean @ weights


def _root_of_curvature(scatter: Floats, n_rows: int, C: float) -> Doubles:
    """The Cholesky factor of the loss's Hessian, as it is while every row is inside the margin."""
    # The diagonal gets a little more than float32 may have rounded away.
    curvature = np.diag(np.r_[1 + 1e-4 * C * scatter.diagonal(), 2 * C * n_rows])
    curvature[:-1, :-1] += 2 * C * scatter
    return cholesky(curvature, overwrite_a=True)


def _primal_loss(
    searched: Doubles, rows: Floats, signs: Floats, root: Doubles, C: float
) -> tuple[float, Doubles]:
    """The loss of all concepts together, and its gradient by the numbers that are `searched`."""
    planes = solve_triangular(root, searched.reshape(len(root), -1), check_finite=False)
    weights, intercepts = np.vsplit(planes.astype(np.float32), [-1])
    misses = signs * np.maximum(1 - signs * (rows @ weights + intercepts), 0)
    loss = np.square(weights).sum(dtype=float) / 2 + C * np.square(misses).sum(dtype=float)
    by_weights = weights - 2 * C * (misses.T @ rows).T
    by_intercepts = -2 * C * misses.sum(axis=0)
    gradient = np.vstack([by_weights, by_intercepts])
    return loss, solve_triangular(root, gradient, "T", check_finite=False).ravel()


def primal_margins(rows: Floats, y: Mask, held: Mask, rising_C: Sequence[float]) -> list[Doubles]:
    """For each C, the margins of the `held` rows, from linear SVMs trained on the other rows."""
    svms = solve_primal(rows[~held], y[~held], rising_C)
    return [rows[held] @ weights + intercepts for weights, intercepts in svms]
