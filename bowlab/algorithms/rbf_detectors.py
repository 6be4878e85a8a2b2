"""The ensemble paper's concept detectors: one SVM for each concept, with the RBF kernel

    K(a, b) = exp(-γ |a - b|²).

All concepts share one C and one γ, and so one kernel matrix. For very many images, that matrix is
known only at some *landmark* images. With L Lᵀ the landmarks' own kernel, Nyström's map

    φ(a) = L⁻¹ K(landmarks, a)   has   φ(a)·φ(b) ≈ K(a, b),

so linear SVMs on φ stand in for the exact ones.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial.distance import pdist
from scipy.special import expit

from bowlab.algorithms.calibration import calibrate_each
from bowlab.algorithms.grid_search import Grid, grid_search
from bowlab.algorithms.svm import dual_margins, primal_margins, solve_dual, solve_primal
from bowlab.algorithms.vectors import Doubles, Floats, Indices, Mask, Numbers

C_GRID = (1.0, 10.0, 100.0)
# These are divided by the median squared distance. Each doubles the last, which squares the kernel.
GAMMA_GRID = (0.5, 1.0, 2.0)
# Larger sets search more widely. A small set must not: with C = 0.1, all its dual coefficients can
# be at their bound, and one more image of a concept then throws the intercept to that side.
WIDE_FROM = 1000  # images
WIDE_C_GRID = (0.1, *C_GRID)
WIDE_GAMMA_GRID = (*GAMMA_GRID, 4.0, 8.0)
EXACT_UP_TO = 20_000  # images, whose kernel takes 1.6 GB
LANDMARKS = 2000
_SCORED_AT_ONCE = 1024  # images
_ENOUGH_FOR_A_MEDIAN = 1000  # images

Float = TypeVar("Float", bound=np.floating)


@dataclass(frozen=True, eq=False)
class Detectors:
    """For each concept, score = sigmoid(slope × (K(bag, support) @ dual + intercept) + offset)."""

    support: Numbers  # (s, words): the bags that support any concept
    dual: Doubles  # (s, concepts)
    intercept: Doubles
    slope: Doubles
    offset: Doubles
    C: float
    gamma: float

    def margins(self, bags: Numbers) -> Doubles:
        """The SVMs' margins (n, concepts) for `bags` (n, words)."""
        # In float64, an image's score does not depend on which other images came with it.
        support = self.support.astype(float)
        blocks = np.split(bags.astype(float), range(_SCORED_AT_ONCE, len(bags), _SCORED_AT_ONCE))
        sums = [rbf_kernel(block, support, self.gamma) @ self.dual for block in blocks]
        return np.vstack(sums) + self.intercept

    def scores(self, bags: Numbers) -> Doubles:
        """The calibrated scores (n, concepts), between 0 and 1."""
        return expit(self.slope * self.margins(bags) + self.offset)


def rbf_kernel(a: NDArray[Float], b: NDArray[Float], gamma: float) -> NDArray[Float]:
    """K of each row of `a` with each row of `b`. The result is the only large array."""
    gamma = float(gamma)  # a NumPy float would widen float32
    exponent = (2 * gamma * a) @ b.T
    exponent -= gamma * np.square(a).sum(axis=1)[:, None]
    exponent -= gamma * np.square(b).sum(axis=1)
    return np.exp(exponent, out=exponent)


def fit_detectors(bags: Numbers, y: Mask, folds: Indices) -> tuple[Detectors, Doubles]:
    """The detectors, and each training image's scores from SVMs that did not see it.

    `bags` is (n, words), `y` is (n, concepts), and `folds` (n,) serves to choose C and γ.
    """
    is_wide = len(y) >= WIDE_FROM
    Cs, relative_gammas = (WIDE_C_GRID, WIDE_GAMMA_GRID) if is_wide else (C_GRID, GAMMA_GRID)
    gammas = list(np.array(relative_gammas) / median_squared_distance(bags))
    centred = (bags - bags.mean(axis=0)).astype(np.float32)  # keeps float32's distances accurate
    is_exact = len(y) <= EXACT_UP_TO

    held_out_margins = partial(_exact_margins if is_exact else _nystroem_margins, centred, y)
    (gamma, C), margins = grid_search(held_out_margins, [gammas, Cs], y, folds)
    slope, offset = calibrate_each(margins, y)

    fit = _fit_exactly if is_exact else _fit_by_nystroem
    support_rows, dual, intercept = fit(centred, y, gamma, C)
    detectors = Detectors(bags[support_rows], dual, intercept, slope, offset, C, gamma)
    return detectors, expit(slope * margins + offset)


def median_squared_distance(bags: Numbers) -> float:
    """The median over pairs of unequal bags, which sets the scale of γ. If all are equal, 1."""
    some_bags = bags[:: math.ceil(len(bags) / _ENOUGH_FOR_A_MEDIAN)]
    distances = pdist(some_bags, "sqeuclidean")
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0


def _exact_margins(bags: Floats, y: Mask, held: Mask, gammas: Grid, Cs: Grid) -> Iterator[Doubles]:
    """Yield the `held` images' margins for each γ and C, from SVMs trained on the other images."""
    training_kernel = rbf_kernel(bags[~held], bags[~held], gammas[0])
    held_kernel = rbf_kernel(bags[held], bags[~held], gammas[0])
    for _ in gammas:
        duals, intercepts = solve_dual(training_kernel, y[~held], Cs)
        yield from dual_margins(held_kernel, duals, intercepts)
        training_kernel *= training_kernel  # the next γ is twice this one
        held_kernel *= held_kernel


def _fit_exactly(bags: Floats, y: Mask, gamma: float, C: float) -> tuple[Indices, Doubles, Doubles]:
    """The rows of the support vectors, their dual coefficients, and the intercepts."""
    duals, intercepts = solve_dual(rbf_kernel(bags, bags, gamma), y, [C])
    support_rows = np.flatnonzero(duals.any(axis=(1, 2)))
    return support_rows, duals[support_rows, 0], intercepts[0]


def _nystroem_margins(
    bags: Floats, y: Mask, held: Mask, gammas: Grid, Cs: Grid
) -> Iterator[Doubles]:
    """Yield the `held` images' margins for each γ and C, with Nyström's approximate kernel."""
    for gamma in gammas:
        yield from primal_margins(_nystroem_map(bags, gamma)[0], y, held, Cs)


def _fit_by_nystroem(
    bags: Floats, y: Mask, gamma: float, C: float
) -> tuple[Indices, Doubles, Doubles]:
    """As `_fit_exactly`. The landmarks are the support vectors, since φ·w = K (L⁻ᵀ w)."""
    mapped, landmark_rows, root = _nystroem_map(bags, gamma)
    weights, intercepts = next(solve_primal(mapped, y, [C]))
    return landmark_rows, solve_triangular(root.T, weights), intercepts


def _nystroem_map(bags: Floats, gamma: float) -> tuple[Floats, Indices, Doubles]:
    """Nyström features of the bags, whose dot products approximate the RBF kernel.

    It also returns the rows that were drawn as landmarks, and the Cholesky factor L of the
    landmarks' kernel matrix.
    """
    landmark_rows = np.random.default_rng(0).permutation(len(bags))[:LANDMARKS]
    landmarks = bags[landmark_rows]
    in_float64 = landmarks.astype(float)
    ridge = 1e-4 * np.eye(len(landmarks))  # some landmarks may be equal
    root = cholesky(rbf_kernel(in_float64, in_float64, gamma) + ridge, lower=True)
    kernel = rbf_kernel(bags, landmarks, gamma).T
    mapped = solve_triangular(root.astype(np.float32), kernel, lower=True, overwrite_b=True)
    return mapped.T, landmark_rows, root
