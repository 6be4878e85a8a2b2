"""One calibrated SVM per concept, for kernels that are a dot product of mapped bags."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from bowlab.core.errors import InputError
from bowlab.kernels.svm import solve
from bowlab.models.calibration import Floats, calibrate
from bowlab.models.thresholds import mean_average_precision

KERNELS = ("linear", "hellinger", "chi2")
C_GRID = (0.1, 1.0, 10.0, 100.0)  # over the bags' variance: a fixed C would measure their scale


@dataclass(frozen=True, eq=False)
class AdditiveDetectors:
    """score = sigmoid(slope * (feature_map(bag) @ weights + intercept) + offset), per concept."""

    weights: NDArray[np.float32]
    intercept: Floats
    slope: Floats
    offset: Floats
    C: float
    kernel: str

    def margins(self, bags: NDArray[np.float32]) -> Floats:
        return feature_map(bags, self.kernel) @ self.weights + self.intercept

    def scores(self, bags: NDArray[np.float32]) -> Floats:
        return expit(self.slope * self.margins(bags) + self.offset)


def feature_map(bags: NDArray[np.float32], kernel: str) -> NDArray[np.float32]:
    """Rows whose dot product is the sum of xy, of √(xy) or, approximately, of 2xy / (x + y)."""
    if kernel == "linear":
        return bags
    if bags.min(initial=0) < 0:
        raise InputError(f"The {kernel} kernel is for histograms. Use kernel='linear'.")
    if kernel == "hellinger":
        return np.sqrt(bags)
    from sklearn.kernel_approximation import AdditiveChi2Sampler

    if not len(bags):  # which scikit-learn refuses
        return np.empty((0, 5 * bags.shape[1]), np.float32)
    return np.asarray(AdditiveChi2Sampler(sample_steps=3).transform(bags), np.float32)


def variance_of(gram: NDArray[np.float32]) -> float:
    """The bags' mean squared distance from their mean, given their dot products."""
    variance = float(gram.diagonal().mean(dtype=float) - gram.mean(dtype=float))
    return max(variance, 1e-6 * float(gram.max()), 1e-30)  # identical bags have none


def fit_additive(
    bags: NDArray[np.float32], y: NDArray[np.bool_], folds: NDArray[np.intp], kernel: str
) -> tuple[AdditiveDetectors, Floats]:
    """As `fit_detectors`, with only C to choose."""
    features = feature_map(bags, kernel)
    gram = features @ features.T
    variance = variance_of(gram)
    # With an intercept, centring changes no SVM. It keeps the solver's float32 accurate.
    means = gram.mean(axis=0, dtype=float).astype(np.float32)
    gram -= means
    gram -= (means - means.mean())[:, None]
    gram /= variance

    margins, precision = np.empty((len(C_GRID), *y.shape)), np.zeros(len(C_GRID))
    for fold in np.unique(folds):
        held, used = folds == fold, folds != fold
        duals, intercepts = solve(gram[np.ix_(used, used)], y[used], C_GRID, unit_diagonal=False)
        found = np.tensordot(gram[np.ix_(held, used)], duals.astype(np.float32), 1) + intercepts
        margins[:, held] = found.swapaxes(0, 1)
        precision += [mean_average_precision(one[held], y[held]) for one in margins]

    best = int(precision.argmax())
    held_out = margins[best]
    if (y.sum(axis=1) == 1).all():  # one sigmoid for all keeps one-against-rest's winner
        lines = [calibrate(held_out.ravel(), y.ravel())] * y.shape[1]
    else:
        lines = [calibrate(*pair) for pair in zip(held_out.T, y.T, strict=True)]
    slope, offset = np.transpose(lines)
    duals, (intercept,) = solve(gram, y, (C_GRID[best],), unit_diagonal=False)
    dual = duals[:, 0] / variance
    weights = features.T @ dual.astype(np.float32)
    detectors = AdditiveDetectors(
        weights, intercept - means @ dual, slope, offset, C_GRID[best] / variance, kernel
    )
    return detectors, expit(slope * held_out + offset)
