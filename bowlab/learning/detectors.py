"""One calibrated RBF SVM per concept, all on one kernel matrix."""

from dataclasses import dataclass

import numpy as np
import sklearn
from numpy.typing import NDArray
from scipy.special import expit

from bowlab.learning.thresholds import mean_average_precision

C_GRID = (1.0, 10.0, 100.0)
# Times 1 / median squared distance. Each doubles the last, so its kernel is the last one squared.
GAMMA_GRID = (0.5, 1.0, 2.0)
N_FOLDS = 3
MIN_SLOPE = 1e-3  # of the calibration: a score must never fall as its margin rises
_BLOCK = 1024  # rows of a kernel that is needed only in passing

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Detectors:
    """score = sigmoid(slope * (kernel(bag, support) @ dual + intercept) + offset), per concept."""

    support: NDArray[np.float32]  # (s, words): bags that support any concept
    dual: Floats  # (s, concepts)
    intercept: Floats
    slope: Floats
    offset: Floats
    C: float
    gamma: float

    def margins(self, bags: NDArray[np.float32]) -> Floats:
        return _margins(bags, self.support, self.gamma, self.dual, self.intercept)

    def scores(self, bags: NDArray[np.float32]) -> Floats:
        return expit(self.slope * self.margins(bags) + self.offset)


def fit_detectors(
    bags: NDArray[np.float32], y: NDArray[np.bool_], folds: NDArray[np.intp]
) -> tuple[Detectors, Floats]:
    """The detectors, and each training image's score from SVMs that did not see it.

    One C and gamma serve all concepts: the pair with the best mean average precision over folds.
    """
    gammas = np.array(GAMMA_GRID) / _median_squared_distance(bags)
    margins = np.empty((len(gammas), len(C_GRID), *y.shape))
    precision = np.zeros(margins.shape[:2])
    for fold in np.unique(folds):
        held, used = folds == fold, folds != fold
        kernel = rbf_kernel(bags[used], bags[used], gammas[0])
        for g, gamma in enumerate(gammas):
            if g:
                kernel *= kernel
            duals, intercepts = zip(*(_solve(kernel, y[used], C) for C in C_GRID), strict=True)
            found = _margins(bags[held], bags[used], gamma, np.hstack(duals), np.hstack(intercepts))
            for c, part in enumerate(np.hsplit(found, len(C_GRID))):
                margins[g, c, held] = part
                precision[g, c] += mean_average_precision(part, y[held])
        del kernel  # before the next one is made

    best = np.unravel_index(precision.argmax(), precision.shape)
    gamma, C, held_out = float(gammas[best[0]]), C_GRID[best[1]], margins[best]
    slope, offset = np.transpose([calibrate(*pair) for pair in zip(held_out.T, y.T, strict=True)])
    dual, intercept = _solve(rbf_kernel(bags, bags, gamma), y, C)
    supports = dual.any(axis=1)
    detectors = Detectors(bags[supports], dual[supports], intercept, slope, offset, C, gamma)
    return detectors, expit(slope * held_out + offset)


def rbf_kernel(a: NDArray[np.float32], b: NDArray[np.float32], gamma: float) -> Floats:
    """exp(-gamma |a - b|²), computed in place: the result is the only large array."""
    left, right = a.astype(float), b.astype(float)
    kernel = (2 * gamma * left) @ right.T
    kernel -= gamma * np.square(left).sum(axis=1)[:, None]
    kernel -= gamma * np.square(right).sum(axis=1)
    return np.exp(kernel, out=kernel)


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


def _median_squared_distance(bags: NDArray[np.float32]) -> float:
    from scipy.spatial.distance import pdist

    distances = pdist(bags[:: -(-len(bags) // 1000)], "sqeuclidean")  # 1,000 bags tell enough
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0


def _solve(kernel: Floats, y: NDArray[np.bool_], C: float) -> tuple[Floats, Floats]:
    """Dual coefficients (n, concepts) and intercepts. A one-sided concept gets a constant ±1."""
    from sklearn.svm import SVC

    dual, intercept = np.zeros(y.shape), np.where(y[0], 1.0, -1.0)
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for concept in np.flatnonzero(y.any(axis=0) & ~y.all(axis=0)):
            svm = SVC(kernel="precomputed", C=C).fit(kernel, y[:, concept])
            dual[svm.support_, concept], intercept[concept] = svm.dual_coef_[0], svm.intercept_[0]
    return dual, intercept


def _margins(
    bags: NDArray[np.float32],
    support: NDArray[np.float32],
    gamma: float,
    dual: Floats,
    bias: Floats,
) -> Floats:
    margins = np.empty((len(bags), len(bias)))
    for start in range(0, len(bags), _BLOCK):
        rows = slice(start, start + _BLOCK)
        margins[rows] = rbf_kernel(bags[rows], support, gamma) @ dual + bias
    return margins
