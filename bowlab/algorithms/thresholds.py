"""Measures of scores and decisions, and the thresholds that maximise F1.

    F1 = 2 × hits / (predicted + positives)

Macro F1 is the mean of that over the concepts. Micro F1 sums the three counts over the concepts
first, so one concept's best threshold depends on those of the others.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.algorithms.vectors import Doubles, Indices, Mask
from bowlab.core.errors import InputError, check_choice

AVERAGES = ("micro", "macro")


def f_measure(y: ArrayLike, decisions: ArrayLike, average: str = "micro") -> float:
    """The F1 of yes-or-no decisions.

    Parameters
    ----------
    y : array (n, classes) of 0 and 1, or (n,) of class indices
        The true labels.
    decisions : array (n, classes) of 0 and 1
        The predicted labels.
    average : {"micro", "macro"}, default="micro"
        "micro" pools the counts of all concepts. "macro" is the mean of each concept's own F1, in
        which a concept with no hit counts 0.

    Examples
    --------
    >>> f_measure([[1, 0], [1, 0]], [[1, 0], [1, 0]], "macro")
    0.5
    """
    check_choice("average", average, AVERAGES)
    predicted = np.asarray(decisions, bool)
    _check_is_table("decisions", predicted.shape)
    truth = as_indicators(y, predicted.shape)
    axis = 0 if average == "macro" else None
    hits = (truth & predicted).sum(axis)
    sizes = truth.sum(axis) + predicted.sum(axis)
    return float(np.mean(2 * hits / np.maximum(sizes, 1)))


def optimize_thresholds(scores: ArrayLike, y: ArrayLike, average: str = "micro") -> Doubles:
    """The thresholds at which ``scores >= thresholds`` has the highest F1. The optimum is exact.

    Parameters
    ----------
    scores : array (n, classes)
        They should be held out from training, or the thresholds inherit their optimism.
    y : array (n, classes) of 0 and 1, or (n,) of class indices
        The true labels.
    average : {"micro", "macro"}, default="micro"
        The F1 to maximise; see `f_measure`.

    Returns
    -------
    array (classes,)
        Each threshold lies halfway between two distinct scores, or is +inf for "never" or -inf for
        "always". Of equally good thresholds, the highest is taken.

    Examples
    --------
    >>> optimize_thresholds([[0.25], [0.75], [0.875]], [[0], [1], [1]]).tolist()
    [0.5]
    """
    check_choice("average", average, AVERAGES)
    values = np.asarray(scores, float)
    _check_is_table("scores", values.shape)
    truth = as_indicators(y, values.shape)
    if not values.size or not np.isfinite(values).all():
        raise InputError("scores must hold at least one number, and all of them must be finite.")
    concepts = [_cuts(own, positive) for own, positive in zip(values.T, truth.T, strict=True)]
    best = _best_for_macro(concepts) if average == "macro" else _best_for_micro(concepts)
    return np.array([cuts.thresholds[index] for cuts, index in zip(concepts, best, strict=True)])


class _Cuts(NamedTuple):
    """One concept's candidate thresholds, from "never" downwards, and the counts at each."""

    thresholds: Doubles
    hits: Indices
    predicted: Indices
    n_positives: int


def _cuts(scores: Doubles, positive: Mask) -> _Cuts:
    """List one concept's candidate thresholds, with the true and predicted positives at each."""
    # Lowering a threshold helps only when it lets a positive in, so no other cut needs a look.
    levels, positives_at_level = np.unique(scores[positive], return_counts=True)
    levels, positives_at_level = levels[::-1], positives_at_level[::-1]
    ordered = np.sort(scores)
    n_below = np.searchsorted(ordered, levels)
    next_lower = np.where(n_below > 0, ordered[n_below - 1], -np.inf)
    halfway = levels / 2 + next_lower / 2
    has_room = (halfway > next_lower) | (n_below == 0)  # neighbouring floats have nothing between
    return _Cuts(
        thresholds=np.append(np.inf, np.where(has_room, halfway, levels)),
        hits=np.append(0, positives_at_level.cumsum()),
        predicted=np.append(0, len(scores) - n_below),
        n_positives=int(positive.sum()),
    )


def _best_for_macro(concepts: list[_Cuts]) -> list[np.intp]:
    """For each concept, the index of the threshold that maximises the concept's own F1."""
    return [
        np.argmax(cuts.hits / np.maximum(cuts.predicted + cuts.n_positives, 1)) for cuts in concepts
    ]


def _best_for_micro(concepts: list[_Cuts]) -> list[np.intp]:
    """For each concept, the index of the threshold at which micro F1 is highest.

    Half of micro F1 is hits / size, where size counts the predicted and the actual positives.

    Given that ratio so far, each concept can maximise its own hits - ratio × predicted. That raises
    the ratio, until it is the optimum. Whole numbers keep every comparison exact.
    """
    hits, size = 0, 1
    while True:
        best = [np.argmax(size * cuts.hits - hits * cuts.predicted) for cuts in concepts]
        new_hits = new_size = 0
        for cuts, index in zip(concepts, best, strict=True):
            new_hits += int(cuts.hits[index])
            new_size += int(cuts.predicted[index]) + cuts.n_positives
        if new_hits * size <= hits * new_size:
            return best
        hits, size = new_hits, new_size


def mean_class_accuracy(y: NDArray[np.generic], predicted: NDArray[np.generic]) -> float:
    """The mean, over the classes in `y`, of the share of a class's images that are right."""
    return float(np.mean([np.mean(predicted[y == label] == label) for label in np.unique(y)]))


def mean_average_precision(scores: Doubles, y: Mask) -> float:
    """The mean, over the concepts that have a positive, of the mean precision at their positives.

    Both arrays are (n, concepts). The result is 0 if no concept has a positive.
    """
    if not y.any():
        return 0.0
    order = np.argsort(scores.T)
    rising_scores = np.take_along_axis(scores.T, order, axis=1)
    is_positive = np.take_along_axis(y.T, order, axis=1)

    # Tied scores pass a threshold together, so each counts from the first of its ties.
    starts_a_tie = np.diff(rising_scores, prepend=np.nan) != 0
    n_below = np.maximum.accumulate(starts_a_tie * np.arange(len(y)), axis=1)
    positives_from_here = is_positive[:, ::-1].cumsum(axis=1)[:, ::-1]
    hits = np.take_along_axis(positives_from_here, n_below, axis=1)

    precision_sums = (is_positive * hits / (len(y) - n_below)).sum(axis=1)
    n_positives = is_positive.sum(axis=1)
    return float(np.mean(precision_sums[n_positives > 0] / n_positives[n_positives > 0]))


def as_indicators(y: ArrayLike, shape: tuple[int, ...]) -> Mask:
    """Booleans of this `shape` (n, classes), from the same of 0 and 1, or from n class indices."""
    labels = np.asarray(y)
    n_images, n_classes = shape
    if labels.shape == (n_images,) and np.isin(labels, range(n_classes)).all():
        return labels[:, None] == np.arange(n_classes)
    if labels.shape != shape or not ((labels == 0) | (labels == 1)).all():
        raise InputError(
            f"y must hold 0 and 1 in the shape {shape}, or else {n_images} class indices below "
            f"{n_classes}. It is shaped {labels.shape}."
        )
    return labels.astype(bool)


def _check_is_table(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise InputError(f"{name} must be shaped (n, classes), not {shape}.")
