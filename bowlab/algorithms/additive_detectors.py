"""One SVM for each concept, with a kernel that is a sum over the words of two bags a and b:

    linear: Σ a b      Hellinger: Σ √(a b)      χ²: Σ 2 a b / (a + b)

Each is the dot product of a *feature map* of the bags, approximately so for χ². The SVMs are
therefore linear in the features, and scoring an image takes one matrix product.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, cast

import numpy as np
from scipy.special import expit

from bowlab.algorithms.calibration import calibrate_each, calibrate_together
from bowlab.algorithms.grid_search import Grid, grid_search
from bowlab.algorithms.svm import dual_margins, primal_margins, solve_dual, solve_primal
from bowlab.algorithms.vectors import Doubles, Floats, Indices, Mask, Numbers
from bowlab.core.errors import InputError

KERNELS = ("linear", "hellinger", "chi2")
CHI2_FEATURES = 5  # for each word
# These are divided by the features' variance, since a fixed C would only measure their scale.
C_GRID = (0.1, 1.0, 10.0, 100.0)
# The dual solver omits the smallest C. There every dual coefficient is at its bound, so one more
# image of a class throws the intercept to that side, which average precision cannot see.
DUAL_C_GRID = C_GRID[1:]
GRAM_UP_TO = 5000  # images


@dataclass(frozen=True, eq=False)
class AdditiveDetectors:
    """For each concept, score = sigmoid(slope × (features @ weights + intercept) + offset)."""

    weights: Numbers  # (features, concepts)
    intercept: Doubles
    slope: Doubles
    offset: Doubles
    C: float
    kernel: str

    def margins(self, bags: Numbers) -> Doubles:
        """The SVMs' margins (n, concepts) for `bags` (n, words)."""
        sums = feature_map(bags, self.kernel) @ self.weights
        return np.add(sums, self.intercept)

    def scores(self, bags: Numbers) -> Doubles:
        """The calibrated scores (n, concepts), between 0 and 1."""
        return expit(self.slope * self.margins(bags) + self.offset)


def feature_map(bags: Numbers, kernel: str) -> Numbers:
    """A row for each bag, such that the rows' dot products are one of the `KERNELS`."""
    if kernel == "linear":
        return bags
    if bags.min(initial=0) < 0:
        raise InputError(
            f"The {kernel} kernel is for histograms, but these bags hold negative numbers. Use "
            "kernel='linear'."
        )
    if kernel == "hellinger":
        return np.sqrt(bags)
    from sklearn.kernel_approximation import AdditiveChi2Sampler

    if not len(bags):  # which scikit-learn refuses
        return np.empty((0, CHI2_FEATURES * bags.shape[1]), np.float32)
    return np.asarray(AdditiveChi2Sampler(sample_steps=3).transform(bags), np.float32)


def fit_additive(
    bags: Numbers, y: Mask, folds: Indices, kernel: str
) -> tuple[AdditiveDetectors, Doubles]:
    """The detectors, and each training image's scores from SVMs that did not see it.

    `bags` is (n, words), `y` is (n, concepts), and `folds` (n,) serves to choose C.
    """
    features = feature_map(bags, kernel)
    fit = _fit_in_the_dual if needs_gram(*features.shape) else _fit_in_the_primal
    svms = fit(features, y, folds)
    is_single_label = (y.sum(axis=1) == 1).all()
    calibrate = calibrate_together if is_single_label else calibrate_each
    slope, offset = calibrate(svms.held_out_margins, y)
    detectors = AdditiveDetectors(svms.weights, svms.intercept, slope, offset, svms.C, kernel)
    return detectors, expit(slope * svms.held_out_margins + offset)


def needs_gram(n_images: int, n_features: int) -> bool:
    """Whether the SVMs are found from the Gram matrix of all pairs' dot products, in the dual."""
    return n_images <= max(GRAM_UP_TO, 3 * n_features)


def variance_of(gram: Numbers) -> float:
    """The mean squared distance of some vectors from their mean, given their dot products."""
    variance = float(gram.diagonal().mean(dtype=float) - gram.mean(dtype=float))
    return max(variance, 1e-6 * float(gram.max()), 1e-30)  # identical vectors have no variance


class _LinearSvms(NamedTuple):
    """A linear SVM for each concept, with the chosen C and the cross-validated margins."""

    weights: Numbers
    intercept: Doubles
    C: float
    held_out_margins: Doubles


def _fit_in_the_dual(features: Numbers, y: Mask, folds: Indices) -> _LinearSvms:
    """Choose C by cross-validation and train the SVMs, from the features' Gram matrix."""
    gram = cast(Floats, features @ features.T)
    variance = variance_of(gram)
    # With an intercept, centring the features changes no SVM. It keeps float32 accurate.
    row_means = gram.mean(axis=0, dtype=float).astype(np.float32)
    gram -= row_means
    gram -= (row_means - row_means.mean())[:, None]
    gram /= variance

    def held_out_margins(held: Mask, Cs: Grid) -> Doubles:
        """Train on the images outside the mask `held`, and return the held images' margins by C."""
        training_gram = gram[np.ix_(~held, ~held)]
        duals, intercepts = solve_dual(training_gram, y[~held], Cs, unit_diagonal=False)
        del training_gram  # the next block of the matrix takes its room
        return dual_margins(gram[np.ix_(held, ~held)], duals, intercepts)

    (C,), margins = grid_search(held_out_margins, [DUAL_C_GRID], y, folds)
    duals, intercepts = solve_dual(gram, y, [C], unit_diagonal=False)

    # Undo the scaling and the centring, so that the SVMs take the features as they are.
    dual = duals[:, 0] / variance
    weights = features.T @ dual.astype(np.float32)
    return _LinearSvms(weights, intercepts[0] - row_means @ dual, C / variance, margins)


def _fit_in_the_primal(features: Numbers, y: Mask, folds: Indices) -> _LinearSvms:
    """Choose C by cross-validation and train the SVMs, for too many images for a Gram matrix."""
    rows = features.astype(np.float32)
    are_all_equal = not np.ptp(rows, axis=0).any()
    variance = 1.0 if are_all_equal else float(rows.var(axis=0).sum())
    Cs = [C / variance for C in C_GRID]
    (C,), margins = grid_search(partial(primal_margins, rows, y), [Cs], y, folds)
    weights, intercept = next(solve_primal(rows, y, [C]))
    return _LinearSvms(weights, intercept, C, margins)
