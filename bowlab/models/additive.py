"""One calibrated SVM per concept, for kernels that are a dot product of mapped bags."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from bowlab.core.errors import InputError
from bowlab.kernels.svm import solve
from bowlab.models import fitting
from bowlab.models.fitting import Bags, Floats, Grid, Mask, calibrate, search

KERNELS = ("linear", "hellinger", "chi2")
C_GRID = (0.1, 1.0, 10.0, 100.0)  # over the bags' variance: a fixed C would measure their scale
GRAM_UP_TO = 5000  # images; see `needs_gram`
_Fitted = tuple[Bags, Floats, float, Floats]  # weights, intercept, C, and margins


@dataclass(frozen=True, eq=False)
class AdditiveDetectors:
    """score = sigmoid(slope * (feature_map(bag) @ weights + intercept) + offset), per concept."""

    weights: Bags
    intercept: Floats
    slope: Floats
    offset: Floats
    C: float
    kernel: str

    def margins(self, bags: Bags) -> Floats:
        return feature_map(bags, self.kernel) @ self.weights + self.intercept

    def scores(self, bags: Bags) -> Floats:
        return expit(self.slope * self.margins(bags) + self.offset)


def feature_map(bags: Bags, kernel: str) -> Bags:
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


def variance_of(gram: Bags) -> float:
    """The bags' mean squared distance from their mean, given their dot products."""
    variance = float(gram.diagonal().mean(dtype=float) - gram.mean(dtype=float))
    return max(variance, 1e-6 * float(gram.max()), 1e-30)  # identical bags have none


def fit_additive(bags: Bags, y: Mask, folds: NDArray[np.intp], kernel: str) -> tuple[Any, Floats]:
    """As `fit_detectors`, with only C to choose."""
    features = feature_map(bags, kernel)
    fit = _fit_on_gram if needs_gram(*features.shape) else _fit_on_rows
    weights, intercept, C, held_out = fit(features, y, folds)
    if (y.sum(axis=1) == 1).all():  # one sigmoid for all keeps one-against-rest's winner
        lines = [calibrate(held_out.ravel(), y.ravel())] * y.shape[1]
    else:
        lines = [calibrate(*pair) for pair in zip(held_out.T, y.T, strict=True)]
    slope, offset = np.transpose(lines)
    detectors = AdditiveDetectors(weights, intercept, slope, offset, C, kernel)
    return detectors, expit(slope * held_out + offset)


def needs_gram(n_images: int, width: int) -> bool:
    """Whether the SVMs are found from all pairs' dot products, or from the mapped bags alone."""
    return n_images <= max(GRAM_UP_TO, 3 * width)


def _fit_on_gram(features: Bags, y: Mask, folds: NDArray[np.intp]) -> _Fitted:
    gram = features @ features.T
    variance = variance_of(gram)
    # With an intercept, centring changes no SVM. It keeps the solver's float32 accurate.
    means = gram.mean(axis=0, dtype=float).astype(np.float32)
    gram -= means
    gram -= (means - means.mean())[:, None]
    gram /= variance

    def margins_of(held: Mask, Cs: Grid) -> Floats:
        duals, intercepts = solve(gram[np.ix_(~held, ~held)], y[~held], Cs, unit_diagonal=False)
        found = np.tensordot(gram[np.ix_(held, ~held)], duals.astype(np.float32), 1) + intercepts
        return found.swapaxes(0, 1)

    (C,), held_out = search(margins_of, [C_GRID], y, folds)
    duals, (intercept,) = solve(gram, y, (C,), unit_diagonal=False)
    dual = duals[:, 0] / variance
    return features.T @ dual.astype(np.float32), intercept - means @ dual, C / variance, held_out


def _fit_on_rows(features: Bags, y: Mask, folds: NDArray[np.intp]) -> _Fitted:
    rows = features.astype(np.float32)
    variance = float(rows.var(axis=0).sum()) if np.ptp(rows, axis=0).any() else 1.0
    margins_of = partial(fitting.primal_margins, rows, y)
    (C,), held_out = search(margins_of, [[C / variance for C in C_GRID]], y, folds)
    ((weights, intercept),) = fitting.solve_primal(rows, y, [C])
    return weights, intercept, C, held_out
