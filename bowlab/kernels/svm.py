"""Sequential minimal optimisation, as `algorithms.svm.plain_solve_dual` defines it.

It is libsvm's method. Unlike libsvm, it reads the kernel matrix in place, is vectorised, and can
start from the solution for a smaller C.
"""

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from bowlab.kernels.compiled import first_at, kernel, larger

TOLERANCE = 1e-3  # libsvm's, as is the limit on steps
_MAX_STEPS = 10**7
_BARRED = f32(-1e15)  # added to a gradient, it keeps that coefficient from being chosen


@kernel
def ascend(
    matrix: NDArray[f32],
    half_diagonal: NDArray[np.floating],
    signs: NDArray[f32],
    C: float,
    dual: NDArray[np.float64],
    gradient: NDArray[f32],
) -> float:
    """Move a feasible `dual` and its `gradient` to the optimum, and return the intercept."""
    n = len(signs)
    high = C * (signs > 0)
    low = high - C
    bar_to_rise = np.where(dual < high, f32(0), _BARRED)
    bar_to_fall = np.where(dual > low, f32(0), _BARRED)
    merit = np.empty(n, f32)
    i, j, step = 0, 0, 0.0  # the last step raised dual[i] and lowered dual[j]
    for _ in range(_MAX_STEPS):
        # One pass updates the gradient for the last step, and finds the steepest ways on.
        row_i, row_j, moved = matrix[i], matrix[j], f32(step)
        steepest_up = steepest_down = _BARRED
        for k in range(n):
            slope = gradient[k] - moved * (row_i[k] - row_j[k])
            gradient[k] = slope
            merit[k] = slope + bar_to_rise[k]
            steepest_up = larger(steepest_up, slope + bar_to_rise[k])
            steepest_down = larger(steepest_down, bar_to_fall[k] - slope)
        if steepest_up + steepest_down < TOLERANCE:
            break
        i = first_at(merit, steepest_up)

        # Its partner is the coefficient with which the objective would gain most.
        row_i, half_i, best_gain = matrix[i], half_diagonal[i], f32(0)
        for k in range(n):
            gap = larger(steepest_up - gradient[k] + bar_to_fall[k], f32(0))
            gain = gap * gap / larger(half_i + half_diagonal[k] - row_i[k], f32(1e-6))
            merit[k] = gain
            best_gain = larger(best_gain, gain)
        j = first_at(merit, best_gain)

        # Step to the top of the parabola, or to a bound, which must then be met exactly.
        curvature = max(row_i[i] + matrix[j, j] - 2 * row_i[j], 1e-6)
        room_up, room_down = high[i] - dual[i], dual[j] - low[j]
        step = min((steepest_up - gradient[j]) / curvature, room_up, room_down)
        dual[i] = high[i] if step == room_up else dual[i] + step
        dual[j] = low[j] if step == room_down else dual[j] - step
        for k in (i, j):
            bar_to_rise[k] = 0 if dual[k] < high[k] else _BARRED
            bar_to_fall[k] = 0 if dual[k] > low[k] else _BARRED
    is_free = bar_to_rise + bar_to_fall == 0
    return float(gradient[is_free].mean() if is_free.any() else (steepest_up - steepest_down) / 2)
