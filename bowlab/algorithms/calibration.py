"""Platt's calibration, which turns an SVM's margins into scores between 0 and 1.

    score = sigmoid(slope × margin + offset)

The slope and the offset minimise the cross-entropy on held-out margins. The targets are not 1 and
0, but (n₊ + 1) / (n₊ + 2) and 1 / (n₋ + 2), so that a few examples cannot give certainty.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from bowlab.algorithms.vectors import Doubles, Mask

MIN_SLOPE = 1e-3  # a score must never fall as its margin rises


def calibrate(margins: Doubles, positive: Mask) -> tuple[float, float]:
    """The slope and the offset for `margins` (n,), of which some belong to `positive` images."""
    n_positive, n_negative = positive.sum(), (~positive).sum()
    targets = np.where(positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))

    def loss_and_gradient(line: Doubles) -> tuple[float, Doubles]:
        """The cross-entropy for a slope and an offset, and its gradient by those two."""
        slope, offset = line
        logits = slope * margins + offset
        cross_entropy = (np.logaddexp(0, logits) - targets * logits).sum()
        errors = expit(logits) - targets
        return cross_entropy, np.array([errors @ margins, errors.sum()])

    start = [1.0, np.log((n_positive + 1) / (n_negative + 1))]
    bounds = [(MIN_SLOPE, None), (None, None)]
    slope, offset = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(slope), float(offset)


def calibrate_each(margins: Doubles, y: Mask) -> tuple[Doubles, Doubles]:
    """Slopes and offsets (concepts,) for `margins` (n, concepts): a sigmoid for each concept."""
    lines = [calibrate(own, positive) for own, positive in zip(margins.T, y.T, strict=True)]
    slopes, offsets = np.transpose(lines)
    return slopes, offsets


def calibrate_together(margins: Doubles, y: Mask) -> tuple[Doubles, Doubles]:
    """Slopes and offsets (concepts,) of one sigmoid that all the concepts share.

    With one sigmoid, the class with the largest margin also has the highest score.
    """
    slope, offset = calibrate(margins.ravel(), y.ravel())
    return np.full(y.shape[1], slope), np.full(y.shape[1], offset)
