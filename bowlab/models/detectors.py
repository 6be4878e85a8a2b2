"""One calibrated RBF SVM per concept, all on one kernel matrix or on its approximation."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial.distance import pdist
from scipy.special import expit

from bowlab.kernels.svm import solve
from bowlab.models import fitting
from bowlab.models.fitting import Bags, Floats, Grid, Mask, calibrate, search

C_GRID = (1.0, 10.0, 100.0)
# Times 1 / median squared distance. Each doubles the last, so its kernel is the last one squared.
GAMMA_GRID = (0.5, 1.0, 2.0)
N_FOLDS = 3
EXACT_UP_TO = 20_000  # images, whose kernel takes 1.6 GB. Beyond, it is known only at landmarks.
LANDMARKS = 2000
_BLOCK = 1024  # rows of a kernel that is needed only in passing


@dataclass(frozen=True, eq=False)
class Detectors:
    """score = sigmoid(slope * (kernel(bag, support) @ dual + intercept) + offset), per concept."""

    support: Bags  # (s, words): bags that support any concept
    dual: Floats  # (s, concepts)
    intercept: Floats
    slope: Floats
    offset: Floats
    C: float
    gamma: float

    def margins(self, bags: Bags) -> Floats:
        # In float64, so that an image's score does not depend on which others came with it.
        blocks = np.split(bags.astype(float), range(_BLOCK, len(bags), _BLOCK))
        with_support = partial(rbf_kernel, b=self.support.astype(float), gamma=self.gamma)
        return np.vstack([with_support(block) @ self.dual for block in blocks]) + self.intercept

    def scores(self, bags: Bags) -> Floats:
        return expit(self.slope * self.margins(bags) + self.offset)


def fit_detectors(bags: Bags, y: Mask, folds: NDArray[np.intp]) -> tuple[Detectors, Floats]:
    """The detectors, and each training image's score from SVMs that did not see it.

    One C and gamma serve all concepts: the pair with the best mean average precision over folds.
    """
    gammas = np.array(GAMMA_GRID) / _median_squared_distance(bags)
    centred = (bags - bags.mean(axis=0)).astype(np.float32)  # keeps float32 distances accurate
    is_exact = len(y) <= EXACT_UP_TO
    margins_of = partial(_exact_margins if is_exact else _mapped_margins, centred, y)
    (gamma, C), held_out = search(margins_of, [list(gammas), C_GRID], y, folds)
    slope, offset = np.transpose([calibrate(*pair) for pair in zip(held_out.T, y.T, strict=True)])
    if is_exact:
        duals, (intercept,) = solve(rbf_kernel(centred, centred, gamma), y, (C,))
        supports = np.flatnonzero(duals.any(axis=(1, 2)))
        dual = duals[supports, 0]
    else:
        mapped, supports, root = _nystroem(centred, gamma)
        ((weights, intercept),) = fitting.solve_primal(mapped, y, [C])
        dual = solve_triangular(root.T, weights)
    detectors = Detectors(bags[supports], dual, intercept, slope, offset, C, gamma)
    return detectors, expit(slope * held_out + offset)


def _exact_margins(bags: Bags, y: Mask, held: Mask, gammas: Grid, Cs: Grid) -> Iterator[Floats]:
    kernel = rbf_kernel(bags[~held], bags[~held], gammas[0])
    across = rbf_kernel(bags[held], bags[~held], gammas[0])
    for _ in gammas:
        duals, intercepts = solve(kernel, y[~held], Cs)
        yield from (np.tensordot(across, duals.astype(np.float32), 1) + intercepts).swapaxes(0, 1)
        kernel *= kernel
        across *= across


def _mapped_margins(bags: Bags, y: Mask, held: Mask, gammas: Grid, Cs: Grid) -> Iterator[Floats]:
    for gamma in gammas:
        yield from fitting.primal_margins(_nystroem(bags, gamma)[0], y, held, Cs)


def _nystroem(bags: Bags, gamma: float) -> tuple[Bags, NDArray[np.intp], Floats]:
    """L⁻¹ times each bag's kernel with some landmark rows; those; and L, the root of their own."""
    landmarks = np.random.default_rng(0).permutation(len(bags))[:LANDMARKS]
    wide, slack = bags[landmarks].astype(float), 1e-4 * np.eye(len(landmarks))  # some may be equal
    root = cholesky(rbf_kernel(wide, wide, gamma) + slack, lower=True)
    kernel = rbf_kernel(bags, bags[landmarks], gamma).T
    mapped = solve_triangular(root.astype(np.float32), kernel, lower=True, overwrite_b=True)
    return mapped.T, landmarks, root


def rbf_kernel(a: NDArray[Any], b: NDArray[Any], gamma: float) -> NDArray[Any]:
    """exp(-gamma |a - b|²), computed in place: the result is the only large array."""
    gamma = float(gamma)  # a NumPy float would widen float32
    kernel = (2 * gamma * a) @ b.T
    kernel -= gamma * np.square(a).sum(axis=1)[:, None]
    kernel -= gamma * np.square(b).sum(axis=1)
    return np.exp(kernel, out=kernel)


def _median_squared_distance(bags: Bags) -> float:
    distances = pdist(bags[:: -(-len(bags) // 1000)], "sqeuclidean")  # 1,000 bags tell enough
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0
