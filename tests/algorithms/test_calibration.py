"""Platt's calibration against scikit-learn's."""

import numpy as np
from scipy.special import expit
from sklearn.calibration import _sigmoid_calibration

from bowlab.algorithms.calibration import calibrate


def test_calibration_is_platts():
    random = np.random.default_rng(0)
    margins = random.normal(size=500)
    positive = random.random(500) < expit(2 * margins - 1)
    assert np.allclose(
        calibrate(margins, positive),
        np.negative(_sigmoid_calibration(margins, positive)),
        atol=1e-3,
    )
    assert calibrate(-margins, positive)[0] > 0
