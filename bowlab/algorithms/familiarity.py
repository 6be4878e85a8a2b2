"""Whether an image is unlike those that a model learnt from.

An image is summarised by 25 statistics of its brightness and contrast. It is unfamiliar if their
Mahalanobis distance from the training images' statistics is beyond a cut. Bags of words serve worse
for this, because SIFT discards brightness and contrast, and gives noise an ordinary bag.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from bowlab.algorithms.groups import Groups

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

FLAGGED_SHARE = 0.02  # of new images of the training images' own kind
MIN_IMAGES, MIN_GROUPS = 50, 20  # with fewer, the cut would flag far more than that share
N_STATISTICS = 25

_SIDE = 128
_N_SCALES = 5
_GREY_QUANTILES = np.array([0.01, 0.25, 0.5, 0.75, 0.99])
_DIFFERENCE_QUANTILES = np.array([0.5, 0.95])
_LOG_OFFSET = 8  # grey levels; without it, the faintest differences would weigh the most
_BLANK_RANGE = 2  # grey levels between the darkest and the brightest part of a blank image
_NOISE_CORRELATION = 0.2  # between neighbouring pixels; in noise it is about 0
_N_FOLDS = 10


class Appearance(NamedTuple):
    """What `appearance_of` measures, with a row for each image.

    Attributes
    ----------
    statistics : ndarray of shape (n_images, 25)
        The logarithms of five quantiles of the grey levels, and of two quantiles of the horizontal
        and of the vertical differences at five scales.
    is_featureless : ndarray of shape (n_images, 2)
        Whether each image is blank, and whether it is noise.
    """

    statistics: Floats
    is_featureless: Mask


class Familiarity(NamedTuple):
    """The look of a model's training images, as `fit_familiarity` learns it.

    Attributes
    ----------
    mean : ndarray of shape (25,)
    precision : ndarray of shape (25, 25)
        The mean of the training images' statistics, and the inverse of their covariance.
    cut : float
        The squared Mahalanobis distance beyond which an image is unfamiliar.
    knows_featureless : ndarray of shape (2,)
        Whether any training image was blank, and whether any was noise.
    """

    mean: Floats
    precision: Floats
    cut: float
    knows_featureless: Mask

    def flags(self, appearance: Appearance) -> Mask:
        """Which images are unfamiliar. Blanks and noise always are, unless training had such."""
        is_far = _squared_distances(appearance.statistics, self.mean, self.precision) > self.cut
        return is_far | (appearance.is_featureless & ~self.knows_featureless).any(axis=1)


def appearance_of(grey: NDArray[np.uint8] | NDArray[np.float32]) -> Appearance:
    """Measure one grey image, of bytes or of floats in 0 to 1. The result has one row."""
    levels = grey.astype(np.float32) * (1 if grey.dtype == np.uint8 else 255)
    small = cv2.resize(levels, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    is_featureless = [np.ptp(small) <= _BLANK_RANGE, _is_noise(levels)]
    quantiles = [_quantiles(small, _GREY_QUANTILES)]
    for _ in range(_N_SCALES):
        for axis in (0, 1):
            quantiles.append(_quantiles(abs(np.diff(small, axis=axis)), _DIFFERENCE_QUANTILES))
        small = cv2.resize(small, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    statistics = np.log(np.concatenate(quantiles) + _LOG_OFFSET)
    return Appearance(statistics[None], np.array([is_featureless]))


def fit_familiarity(appearance: Appearance, groups: Groups) -> Familiarity | None:
    """Learn the look of the training images, and set the cut on groups that were held out.

    Parameters
    ----------
    appearance : Appearance
        The measurements of the training images.
    groups : ndarray of shape (n_images,)
        Each image's group. An image's distance is measured from images of other groups alone,
        because a new image will have no copy among the training images.

    Returns
    -------
    Familiarity or None
        None if there are fewer than `MIN_IMAGES` images or `MIN_GROUPS` groups.
    """
    names, numbers = np.unique(groups, return_inverse=True)
    if len(groups) < MIN_IMAGES or len(names) < MIN_GROUPS:
        return None
    statistics, folds = appearance.statistics, numbers % _N_FOLDS
    distances = np.empty(len(statistics))
    for fold in range(_N_FOLDS):
        is_held_out = folds == fold
        gaussian = _fit_gaussian(statistics[~is_held_out])
        distances[is_held_out] = _squared_distances(statistics[is_held_out], *gaussian)
    # With Weibull's plotting position, a new distance exceeds the quantile with just that chance.
    quantile = np.quantile(distances, 1 - FLAGGED_SHARE, method="weibull")
    cut = max(float(quantile), 1.0)  # if all the distances are 0, rounding must not decide
    knows_featureless = appearance.is_featureless.any(axis=0)
    return Familiarity(*_fit_gaussian(statistics), cut, np.asarray(knows_featureless))


def _quantiles(values: cv2.typing.MatLike, shares: Floats) -> Floats:
    """The quantiles at these `shares`, without interpolation. Sorting beats `np.quantile` here."""
    ordered = np.sort(values, axis=None)
    return ordered[np.rint(shares * (len(ordered) - 1)).astype(int)].astype(float)


def _is_noise(levels: NDArray[np.float32]) -> bool:
    """Whether pixels are unrelated to their neighbours, both across and down."""
    if min(levels.shape) < 2:
        return False
    # The mean squared difference of two pixels is 2 * variance * (1 - correlation).
    least_difference = min(np.square(np.diff(levels, axis=axis)).mean() for axis in (0, 1))
    return bool(least_difference > 2 * levels.var() * (1 - _NOISE_CORRELATION))


def _fit_gaussian(statistics: Floats) -> tuple[Floats, Floats]:
    """The mean, and the inverse of Ledoit and Wolf's shrunk covariance."""
    from sklearn.covariance import ledoit_wolf

    covariance, _ = ledoit_wolf(statistics)
    ridge = 1e-9 * np.eye(len(covariance))  # for images that all have the same statistics
    return statistics.mean(axis=0), np.linalg.inv(covariance + ridge)


def _squared_distances(statistics: Floats, mean: Floats, precision: Floats) -> Floats:
    """The squared Mahalanobis distance of each row of `statistics` from the `mean`."""
    centred = statistics - mean
    return ((centred @ precision) * centred).sum(axis=1)
