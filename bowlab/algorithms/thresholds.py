"""Measures of scores and decisions, and the thresholds that maximise F1."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.core.errors import InputError, check_choice

AVERAGES = ("micro", "macro")


class _Cuts(NamedTuple):
    """One concept's candidate thresholds, from "never" downwards, and what each would say."""

    thresholds: NDArray[np.float64]
    hits: NDArray[np.intp]
    predicted: NDArray[np.intp]


def _cuts(scores: NDArray[np.float64], positive: NDArray[np.bool_]) -> _Cuts:
    # Lowering a threshold helps only when it lets a positive in, so other cuts need no look.
    levels, gained = np.unique(scores[positive], return_counts=True)
    levels, ordered = levels[::-1], np.sort(scores)
    below = np.searchsorted(ordered, levels)
    next_lower = np.where(below > 0, ordered[below - 1], -np.inf)
    halfway = levels / 2 + next_lower / 2
    cut = np.where((halfway > next_lower) | (below == 0), halfway, levels)
    return _Cuts(
        np.append(np.inf, cut),
        np.append(0, gained[::-1].cumsum()),
        np.append(0, len(scores) - below),
    )


def as_indicators(y: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """(n, classes) booleans, from the same of 0 and 1, or from (n,) class indices."""
    labels = np.asarray(y)
    if len(shape) == 2 and labels.shape == shape[:1] and np.isin(labels, range(shape[1])).all():
        return labels[:, None] == np.arange(shape[1])
    if len(shape) != 2 or labels.shape != shape or not ((labels == 0) | (labels == 1)).all():
        raise InputError(
            f"y must hold 0 and 1 in the shape (n, classes) of the scores, {shape}, or n class "
            f"indices; it is shaped {labels.shape}."
        )
    return labels.astype(bool)


def optimize_thresholds(
    scores: ArrayLike, y: ArrayLike, average: str = "micro"
) -> NDArray[np.float64]:
    """The thresholds (classes,) at which ``scores >= thresholds`` has the highest F1.

    Both optima are exact. A threshold lies halfway between two distinct scores, or is +inf for
    "never" or -inf for "always". Of equally good ones, the highest is taken.

    Parameters
    ----------
    scores : (n, classes). They should be held out, or the thresholds inherit their optimism.
    y : (n, classes) of 0 and 1, or (n,) class indices.
    average : "macro" cuts each concept by itself. "micro" finds the joint optimum.

    Examples
    --------
    >>> optimize_thresholds([[0.25], [0.75], [0.875]], [[0], [1], [1]]).tolist()
    [0.5]
    """
    check_choice("average", average, AVERAGES)
    values = np.asarray(scores, float)
    truth = as_indicators(y, values.shape)
    if not values.size or not np.isfinite(values).all():
        raise InputError("scores must be finite numbers, at least one.")
    concepts = [_cuts(*columns) for columns in zip(values.T, truth.T, strict=True)]
    if average == "macro":
        best = [np.argmax(c.hits / np.maximum(c.predicted + c.hits[-1], 1)) for c in concepts]
    else:
        # F = 2 hits / size is a ratio of sums. Given F, each concept can maximise its own
        # 2 hits - F predicted; that raises F until it is the optimum. Integers keep it exact.
        hits, size = 0, 1
        while True:
            best = [np.argmax(size * c.hits - hits * c.predicted) for c in concepts]
            new_hits = sum(int(c.hits[i]) for c, i in zip(concepts, best, strict=True))
            new_size = sum(
                int(c.predicted[i] + c.hits[-1]) for c, i in zip(concepts, best, strict=True)
            )
            if new_hits * size <= hits * new_size:
                break
            hits, size = new_hits, new_size
    return np.array([c.thresholds[i] for c, i in zip(concepts, best, strict=True)])


def f_measure(y: ArrayLike, decisions: ArrayLike, average: str = "micro") -> float:
    """Micro or macro F1 of `decisions` (n, classes). In macro F1 a concept with no hit counts 0.

    >>> f_measure([[1, 0], [1, 0]], [[1, 0], [1, 0]], "macro")
    0.5
    """
    check_choice("average", average, AVERAGES)
    said = np.asarray(decisions, bool)
    truth = as_indicators(y, said.shape)
    axis = 0 if average == "macro" else None
    sizes = truth.sum(axis) + said.sum(axis)
    return float(np.mean(2 * (truth & said).sum(axis) / np.maximum(sizes, 1)))


def mean_class_accuracy(y: NDArray[Any], predicted: NDArray[Any]) -> float:
    return float(np.mean([np.mean(predicted[y == label] == label) for label in np.unique(y)]))


def mean_average_precision(scores: NDArray[np.float64], y: NDArray[np.bool_]) -> float:
    """Over the concepts that have a positive."""
    order = np.argsort(scores.T)
    rising, truth = (np.take_along_axis(table.T, order, 1) for table in (scores, y))
    # Tied scores pass a threshold together, so each counts from the first of them.
    is_first = np.diff(rising, prepend=np.nan) != 0
    below = np.maximum.accumulate(is_first * np.arange(len(y)), axis=1)
    hits = np.take_along_axis(truth[:, ::-1].cumsum(axis=1)[:, ::-1], below, 1)
    areas, positives = (truth * hits / (len(y) - below)).sum(axis=1), truth.sum(axis=1)
    return float(np.mean(areas[positives > 0] / positives[positives > 0])) if y.any() else 0.0
