"""From an SVM's margins to scores in 0 to 1."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

MIN_SLOPE = 1e-3  # a score must never fall as its margin rises
Floats = NDArray[np.float64]


def calibrate(margins: Floats, positive: NDArray[np.bool_]) -> tuple[float, float]:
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
