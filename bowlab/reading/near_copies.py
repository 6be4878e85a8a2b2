"""Runs of neighbouring files that are near copies, such as video frames or crops of one strip."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bowlab.core.errors import warn
from bowlab.reading.dataset import Dataset
from bowlab.reading.survey import survey

_REACH = 3  # files this far apart are still neighbours
_FILES_PER_RUN = 10  # on average, at least: files beyond reach are often alike too
_ALIKE = 0.35  # of the distance between unrelated images of the class


def near_copies_apart(dataset: Dataset) -> tuple[int, float]:
    """How many images are likest to a neighbouring file that a split can part from them.

    Also how many would be so by chance, in files of a random order.
    """
    groups = np.arange(len(dataset)) if dataset.groups is None else dataset.groups
    sides = groups if dataset.is_test is None else dataset.is_test
    found, by_chance = 0, 0.0
    for rows, looks in _sequences(dataset):
        side = sides[rows]
        likest = _likest(looks)
        is_neighbour = abs(likest - np.arange(len(rows))) <= _REACH
        found += np.sum(is_neighbour & (side[likest] != side))
        pairs = sum(np.sum(side[step:] != side[:-step]) for step in range(1, _REACH + 1))
        by_chance += 2 * pairs / (len(rows) - 1)
    return int(found), by_chance


def with_runs_as_groups(dataset: Dataset) -> Dataset:
    """Each run becomes a group. Groups that the dataset had are joined, never divided."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n = len(dataset)
    runs = np.arange(n)
    for rows, looks in _sequences(dataset):
        starts = _starts_of_runs(looks)
        runs[rows] = np.repeat(rows[starts], np.diff([*starts, len(rows)]))
    if dataset.is_test is not None:  # a given split stands, even through a run
        runs = 2 * runs + dataset.is_test
    given = np.arange(n) if dataset.groups is None else dataset.groups
    size = 2 * n + given.max() + 1
    links = coo_array((np.ones(n), (runs, 2 * n + given)), shape=(size, size))
    groups = np.unique(connected_components(links)[1][runs], return_inverse=True)[1]
    classes = zip(dataset.classes, dataset.indicators.T, strict=True)
    if lone := [name for name, members in classes if len(set(groups[members])) == 1]:
        warn(f"These classes are a single run, so cannot be learnt and tested: {', '.join(lone)}.")
    return replace(dataset, groups=groups)


def _likest(looks: NDArray[np.float64]) -> NDArray[np.intp]:
    """Each row's nearest other row. Importing a library's search would take longer."""
    nearest, half_norms = [], np.square(looks).sum(axis=1) / 2
    for start in range(0, len(looks), 256):
        distances = half_norms - looks[start : start + 256] @ looks.T
        np.fill_diagonal(distances[:, start:], np.inf)
        nearest.append(distances.argmin(axis=1))
    return np.concatenate(nearest)


def _sequences(dataset: Dataset) -> Iterator[tuple[NDArray[np.intp], NDArray[np.float64]]]:
    """Each class's rows (if multi-label, all rows), in the files' order, with their looks."""
    looks = np.array([fact.look for fact in survey(dataset.paths)])
    classes = dataset.y if dataset.y.ndim == 1 else np.zeros(len(dataset))
    for label in np.unique(classes):
        if len(rows := np.flatnonzero(classes == label)) > 1:
            own = looks[rows]
            yield rows, (own - own.mean(axis=0)) / (own.std(axis=0) + 1e-6)


def _starts_of_runs(looks: NDArray[np.float64]) -> NDArray[np.intp]:
    """A sequence is cut where the files before are least like those after."""
    n = len(looks)
    gaps = np.full(n - 1, np.inf)  # the least distance across the gap that follows each file
    for step in range(1, min(_REACH + 1, n)):
        distances = np.linalg.norm(looks[step:] - looks[:-step], axis=1)
        for offset in range(step):
            spanned = gaps[offset : offset + n - step]
            np.minimum(spanned, distances, out=spanned)
    sample = looks[:: 1 + n // 200]
    unrelated = np.quantile(np.linalg.norm(sample[:, None] - sample, axis=2), 0.75)
    widest = np.argsort(-gaps, kind="stable")[: max(3, n // _FILES_PER_RUN)]
    return np.sort([0, *(widest[gaps[widest] > _ALIKE * unrelated] + 1)])
