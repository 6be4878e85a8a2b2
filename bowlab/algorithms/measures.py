"""A classifier's measures on test images, with 95% intervals in which a group counts about once.

The images of a group, such as the frames of one clip, may all be right or wrong together. They are
then worth little more than one image, and the intervals are as wide as that implies.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from bowlab.algorithms.groups import Groups

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_N_RESAMPLES = 2000


class Estimate(NamedTuple):
    """A measure, and the two ends of its 95% interval."""

    estimate: float
    low: float
    high: float


def accuracy(is_right: Mask, groups: Groups) -> Estimate:
    """The share of images that are right, with Wilson's interval.

    >>> np.round(accuracy(np.arange(100) < 80, groups=np.arange(100)), 3).tolist()
    [0.8, 0.711, 0.867]
    """
    return _wilson(is_right.mean(), _effective_size(np.ones(len(groups)), groups))


def mean_recall(is_right: Mask, labels: NDArray[np.intp], groups: Groups) -> Estimate:
    """The mean over classes of the share of each class's images that are right.

    Each end of the interval is the farther of two. Wilson's interval for the mean itself is too
    narrow when a rare class is the uncertain one. Newcombe's combination of the classes' own
    intervals is too narrow when classes have only an image or two.

    Parameters
    ----------
    is_right : ndarray of shape (n_images,)
        Whether each image was given its true class.
    labels, groups : ndarray of shape (n_images,)
        Each image's true class, and its group.
    """
    classes, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    by_class = [accuracy(is_right[labels == c], groups[labels == c]) for c in range(len(classes))]
    recalls, lows, highs = np.transpose(by_class)
    mean = recalls.mean()
    wilson = _wilson(mean, _effective_size(1 / counts[labels], groups))
    newcombe_low = mean - np.linalg.norm(recalls - lows) / len(classes)
    newcombe_high = mean + np.linalg.norm(highs - recalls) / len(classes)
    return Estimate(mean, min(wilson.low, newcombe_low), max(wilson.high, newcombe_high))


def micro_and_macro_f1(truth: Mask, said: Mask, groups: Groups) -> tuple[Estimate, Estimate]:
    """Both F1 measures of decisions (images, concepts), with intervals from resampled groups.

    In macro F1, a concept that is never rightly found counts as 0.
    """
    n_groups = groups.max() + 1
    # F1 is a ratio of two counts: twice the hits, and the true labels plus the given ones.
    counts = np.hstack([2 * (truth & said), truth.astype(int) + said])
    by_group = np.zeros((n_groups, counts.shape[1]))
    np.add.at(by_group, groups, counts)

    random = np.random.default_rng(0)
    totals = [by_group.sum(axis=0)]  # of the images themselves, and then of each resample
    for _ in range(_N_RESAMPLES):
        times_drawn = np.bincount(random.integers(n_groups, size=n_groups), minlength=n_groups)
        totals.append(times_drawn @ by_group)
    hits, sizes = np.hsplit(np.array(totals), 2)
    micro = hits.sum(axis=1) / sizes.sum(axis=1).clip(1)
    macro = (hits / sizes.clip(1)).mean(axis=1)
    return _from_resamples(micro[0], micro[1:]), _from_resamples(macro[0], macro[1:])


def mean_auc(truth: Mask, scores: Floats) -> float | None:
    """The area under the ROC curve of each class against the rest, averaged over the classes.

    It is the chance that an image of a class scores higher for it than an image of another class
    does. Classes that every image has, or none, are left out. If none remains, the result is None.

    >>> mean_auc(np.array([[True], [False], [True]]), np.array([[0.9], [0.5], [0.1]]))
    0.5
    """
    areas = []
    for has_class, class_scores in zip(truth.T, scores.T, strict=True):
        positives, negatives = class_scores[has_class], np.sort(class_scores[~has_class])
        if len(positives) and len(negatives):
            n_below = np.searchsorted(negatives, positives, side="left")
            n_not_above = np.searchsorted(negatives, positives, side="right")
            areas.append(np.mean(n_below + n_not_above) / (2 * len(negatives)))  # a tie is half
    return float(np.mean(areas)) if areas else None


def _effective_size(weights: Floats, groups: Groups) -> float:
    """Kish's number of independent images that a weighted mean over these groups is worth."""
    group_weights = np.bincount(groups, weights)
    return float(group_weights.sum() ** 2 / np.square(group_weights).sum())


def _wilson(share: float, n: float) -> Estimate:
    """Wilson's score interval. SciPy's takes only a whole `n`."""
    pull = ndtri(0.975) ** 2 / n
    middle = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Estimate(share, max(0.0, middle - reach), min(1.0, middle + reach))


def _from_resamples(estimate: float, resampled: Floats) -> Estimate:
    """The estimate with its 95% percentile interval, from its bootstrap values `resampled`."""
    low, high = np.quantile(resampled, [0.025, 0.975])
    return Estimate(estimate, low, high)
