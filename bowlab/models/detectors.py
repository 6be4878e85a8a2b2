"""One calibrated RBF SVM per concept, all on one kernel matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from bowlab.kernels.svm import solve
from bowlab.models.calibration import Floats, calibrate
from bowlab.models.thresholds import mean_average_precision

C_GRID = (1.0, 10.0, 100.0)
# Times 1 / median squared distance. Each doubles the last, so its kernel is the last one squared.
GAMMA_GRID = (0.5, 1.0, 2.0)
N_FOLDS = 3
_BLOCK = 1024  # rows of a kernel that is needed only in passing

Bags = NDArray[np.floating]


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
        # In float64, so that an image's score does not depend on which others came with it.
        wide = bags.astype(float), self.support.astype(float)
        return _margins(*wide, self.gamma, self.dual) + self.intercept

    def scores(self, bags: NDArray[np.float32]) -> Floats:
        return expit(self.slope * self.margins(bags) + self.offset)


def fit_detectors(
    bags: NDArray[np.float32], y: NDArray[np.bool_], folds: NDArray[np.intp]
) -> tuple[Detectors, Floats]:
    """The detectors, and each training image's score from SVMs that did not see it.

    One C and gamma serve all concepts: the pair with the best mean average precision over folds.
    """
    gammas = np.array(GAMMA_GRID) / _median_squared_distance(bags)
    centred = (bags - bags.mean(axis=0)).astype(np.float32)  # keeps float32 distances accurate
    margins = np.empty((len(gammas), len(C_GRID), *y.shape))
    precision = np.zeros(margins.shape[:2])
    for fold in np.unique(folds):
        held, used = folds == fold, folds != fold
        kernel = rbf_kernel(centred[used], centred[used], gammas[0])
        across = rbf_kernel(centred[held], centred[used], gammas[0])
        for g in range(len(gammas)):
            if g:
                kernel *= kernel
                across *= across
            duals, intercepts = solve(kernel, y[used], C_GRID)
            found = np.tensordot(across, duals.astype(np.float32), 1) + intercepts
            for c in range(len(C_GRID)):
                margins[g, c, held] = found[:, c]
                precision[g, c] += mean_average_precision(found[:, c], y[held])
        del kernel, across  # before the next ones are made

    best = np.unravel_index(precision.argmax(), precision.shape)
    gamma, C, held_out = float(gammas[best[0]]), C_GRID[best[1]], margins[best]
    slope, offset = np.transpose([calibrate(*pair) for pair in zip(held_out.T, y.T, strict=True)])
    duals, (intercept,) = solve(rbf_kernel(centred, centred, gamma), y, (C,))
    dual = duals[:, 0]
    supports = dual.any(axis=1)
    detectors = Detectors(bags[supports], dual[supports], intercept, slope, offset, C, gamma)
    return detectors, expit(slope * held_out + offset)


def rbf_kernel(a: Bags, b: Bags, gamma: float) -> NDArray[Any]:
    """exp(-gamma |a - b|²), computed in place: the result is the only large array."""
    gamma = float(gamma)  # a NumPy float would widen float32
    kernel = (2 * gamma * a) @ b.T
    kernel -= gamma * np.square(a).sum(axis=1)[:, None]
    kernel -= gamma * np.square(b).sum(axis=1)
    return np.exp(kernel, out=kernel)


def _median_squared_distance(bags: NDArray[np.float32]) -> float:
    from scipy.spatial.distance import pdist

    distances = pdist(bags[:: -(-len(bags) // 1000)], "sqeuclidean")  # 1,000 bags tell enough
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0


def _margins(bags: Bags, support: Bags, gamma: float, dual: Floats) -> Floats:
    blocks = (bags[start : start + _BLOCK] for start in range(0, max(len(bags), 1), _BLOCK))
    return np.vstack([rbf_kernel(block, support, gamma) @ dual for block in blocks])
