"""Runs of neighbouring files that are near copies, such as video frames or crops of one strip."""

import cv2
import numpy as np
from numpy.typing import NDArray

_REACH = 3  # files this far apart are still neighbours
_FILES_PER_RUN = 10  # on average, at least: files beyond reach are often alike too
_ALIKE = 0.35  # of the distance between unrelated images of the folder
_EXCESS = 0.12  # of the images; collections of unrelated photographs have about a twentieth


def look_of(small: NDArray[np.float32]) -> NDArray[np.float64]:
    """What a shift hardly changes: five grey levels, and the contrast by direction and scale."""
    ranks = [int(share * small.size) for share in (0.02, 0.25, 0.5, 0.75, 0.98)]
    numbers = list(np.sort(small, axis=None)[ranks] + 5)  # the offsets steady the logarithm
    for side in (64, 32, 16, 8):
        level = cv2.resize(small, (side, side), interpolation=cv2.INTER_AREA)
        a, b, c, d = level[:-1, :-1], level[:-1, 1:], level[1:, :-1], level[1:, 1:]
        numbers += [
            cv2.norm(p, q, cv2.NORM_L1) / a.size + 0.1 for p, q in [(a, b), (a, c), (a, d), (b, c)]
        ]
    return np.log(numbers)


def runs_of(
    looks: NDArray[np.float64], folders: NDArray[np.intp], groups: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Each row's run within its folder, named by its first row.

    There are runs only if far more images than by chance are likest to a neighbouring file that
    `groups` would let a split part from them.
    """
    runs, found, by_chance = np.arange(len(looks)), 0, 0.0
    for folder in np.unique(folders):
        if len(rows := np.flatnonzero(folders == folder)) > 1:
            own = (looks[rows] - looks[rows].mean(axis=0)) / (looks[rows].std(axis=0) + 1e-6)
            group, likest = groups[rows], _likest(own)
            is_neighbour = abs(likest - np.arange(len(rows))) <= _REACH
            found += np.sum(is_neighbour & (group[likest] != group))
            pairs = sum(np.sum(group[step:] != group[:-step]) for step in range(1, _REACH + 1))
            by_chance += 2 * pairs / (len(rows) - 1)
            starts = _starts_of_runs(own)
            runs[rows] = np.repeat(rows[starts], np.diff([*starts, len(rows)]))
    are_real = found - by_chance > max(_EXCESS * len(looks), 3 * np.sqrt(by_chance))
    return runs if are_real else np.arange(len(looks))


def _likest(looks: NDArray[np.float64]) -> NDArray[np.intp]:
    """Each row's nearest other row. Importing a library's search would take longer."""
    nearest, half_norms = [], np.square(looks).sum(axis=1) / 2
    for start in range(0, len(looks), 256):
        distances = half_norms - looks[start : start + 256] @ looks.T
        np.fill_diagonal(distances[:, start:], np.inf)
        nearest.append(distances.argmin(axis=1))
    return np.concatenate(nearest)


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
