"""libsvm's solver (sequential minimal optimisation, second-order pairs) for a kernel matrix.

The ensemble study trains 28 SVMs per concept and member. Unlike libsvm, this reads the matrix in
place, is vectorised, and starts each C from the solution of the last.

With signs y, it maximises y.b - b'Kb / 2, where sum(b) = 0 and 0 <= y b <= C. The gradient is
y - Kb. A step raises one coefficient and lowers another by as much.
"""

from collections.abc import Sequence

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from bowlab.kernels.compiled import first_at, kernel, larger

TOLERANCE = 1e-3  # libsvm's, as is the limit on steps
_MAX_STEPS = 10**7
_BARRED = f32(-1e15)  # added to a gradient, it keeps that coefficient from being chosen


@kernel
def _ascend(
    matrix: NDArray[f32],
    halves: NDArray[f32],
    y: NDArray[f32],
    C: float,
    dual: NDArray[np.float64],
    slope: NDArray[f32],
) -> float:
    """Move a feasible `dual`, and its gradient `slope`, to the optimum. Return the intercept."""
    n = len(y)
    high = C * (y > 0)
    low = high - C
    may_rise = np.where(dual < high, f32(0), _BARRED)
    may_fall = np.where(dual > low, f32(0), _BARRED)
    merit = np.empty(n, f32)
    i, j, step = 0, 0, 0.0
    for _ in range(_MAX_STEPS):
        raised, lowered, moved = matrix[i], matrix[j], f32(step)
        top = bottom = _BARRED  # the steepest way up, and down
        for k in range(n):
            here = slope[k] - moved * (raised[k] - lowered[k])
            slope[k], merit[k] = here, here + may_rise[k]
            top, bottom = larger(top, here + may_rise[k]), larger(bottom, may_fall[k] - here)
        if top + bottom < TOLERANCE:
            break
        i = first_at(merit, top)
        raised, half, most = matrix[i], halves[i], f32(0)
        for k in range(n):  # the partner that gains most
            gap = larger(top - slope[k] + may_fall[k], f32(0))
            gain = gap * gap / larger(half + halves[k] - raised[k], f32(1e-6))
            merit[k], most = gain, larger(most, gain)
        j = first_at(merit, most)
        curvature = max(raised[i] + matrix[j, j] - 2 * raised[j], 1e-6)
        room_up, room_down = high[i] - dual[i], dual[j] - low[j]
        step = min((top - slope[j]) / curvature, room_up, room_down)
        dual[i] = high[i] if step == room_up else dual[i] + step
        dual[j] = low[j] if step == room_down else dual[j] - step
        for k in (i, j):
            may_rise[k] = 0 if dual[k] < high[k] else _BARRED
            may_fall[k] = 0 if dual[k] > low[k] else _BARRED
    free = may_rise + may_fall == 0
    return float(slope[free].mean() if free.any() else (top - bottom) / 2)


def solve(
    matrix: NDArray[f32],
    y: NDArray[np.bool_],
    rising_C: Sequence[float],
    unit_diagonal: bool = True,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Dual coefficients (n, Cs, concepts) and intercepts (Cs, concepts) for `y` (n, concepts).

    A concept that is always or never there gets a constant margin of 1 or -1.
    """
    halves = np.full(len(y), f32(0.5)) if unit_diagonal else matrix.diagonal() / 2
    signs = np.where(y.T, f32(1), f32(-1))
    duals = np.zeros((len(y), len(rising_C), len(signs)))
    intercepts = np.tile(signs[:, 0].astype(float), (len(rising_C), 1))
    for concept in np.flatnonzero(np.ptp(signs, axis=1)):
        sign = np.ascontiguousarray(signs[concept])
        dual, slope = np.zeros(len(y)), sign.copy()
        for c, C in enumerate(rising_C):
            intercepts[c, concept] = _ascend(matrix, halves, sign, float(C), dual, slope)
            duals[:, c, concept] = dual
    return duals, intercepts
