"""Runs of neighbouring files that look alike, such as video frames or crops of one strip.

Frames of a moving scene may have no overlap that the matcher can confirm. Their order gives them
away: the image that looks most like each is usually the next or the last one. Where a folder's
files are in such an order, two neighbours are joined if they look alike, or show one scene.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from bowlab.algorithms.groups import Groups

Appearances = NDArray[np.float64]
_REACH = 3  # files this far apart are still neighbours
_NEARBY = 12  # files beyond reach, up to this far apart, show what is chance
_ALIKE = 0.25  # of the distance between unrelated images of the folder
_MIN_EXCESS = 0.12  # of a folder's images; unrelated photographs reach about a twentieth
_BLOCK = 256  # rows of distances that are held at once


def appearance(grey_levels: NDArray[np.float32]) -> Appearances:
    """A picture's brightness and texture, as 21 numbers that a shift hardly changes.

    They are the logarithms of five percentiles of the grey levels, which run from 0 to 255, and of
    the contrast in four directions at four scales. Small offsets steady the logarithms.
    """
    small = cv2.resize(grey_levels, (64, 64), interpolation=cv2.INTER_AREA)
    ranks = [int(share * small.size) for share in (0.02, 0.25, 0.5, 0.75, 0.98)]
    numbers = list(np.sort(small, axis=None)[ranks] + 5)
    for side in (64, 32, 16, 8):
        level = cv2.resize(small, (side, side), interpolation=cv2.INTER_AREA)
        here, right = level[:-1, :-1], level[:-1, 1:]
        below, diagonal = level[1:, :-1], level[1:, 1:]
        for first, second in [(here, right), (here, below), (here, diagonal), (right, below)]:
            numbers.append(cv2.norm(first, second, cv2.NORM_L1) / here.size + 0.1)
    return np.log(numbers)


def find_runs(
    appearances: Appearances, groups: Groups, show_one_scene: Callable[[int, int], bool]
) -> Groups:
    """Group one folder's images, given in file order, into runs such as a video's frames.

    `groups` are those that are known already, which are no evidence of further runs.
    `show_one_scene` says whether the keypoints of the images at two positions match.
    """
    n = len(appearances)
    if n <= _REACH + 1:
        return np.arange(n)
    standard = (appearances - appearances.mean(axis=0)) / (appearances.std(axis=0) + 1e-6)
    if not _are_in_sequence(standard, groups):
        return np.arange(n)

    sample = standard[:: 1 + n // 200]
    unrelated = np.quantile(np.linalg.norm(sample[:, None] - sample, axis=2), 0.75)
    runs = np.arange(n)
    for later in range(1, n):
        for earlier in range(later - 1, max(later - _REACH, 0) - 1, -1):
            if runs[earlier] == runs[later]:
                continue
            distance = np.linalg.norm(standard[later] - standard[earlier])
            if distance < _ALIKE * unrelated or show_one_scene(earlier, later):
                runs[runs == runs[later]] = runs[earlier]
    return runs


def _are_in_sequence(appearances: Appearances, groups: Groups) -> bool:
    """Whether the files are in a sequence, as a video's frames are.

    They are if far more images than by chance look most like a file that lies next to them. The
    excess must be a set share of the images, and three standard deviations of a chance count.
    """
    n, nearest = len(appearances), _nearest_neighbours(appearances, groups)
    gaps = abs(nearest - np.arange(n))[groups[nearest] != groups]
    n_found = np.count_nonzero(gaps <= _REACH)
    # Files that are merely sorted by kind have their nearest neighbours anywhere nearby.
    n_nearby = np.count_nonzero((gaps > _REACH) & (gaps <= _NEARBY))
    by_chance = max(len(gaps) * 2 * _REACH / (n - 1), n_nearby * _REACH / (_NEARBY - _REACH))
    excess = n_found - by_chance
    return bool(excess > max(_MIN_EXCESS * n, 3 * np.sqrt(by_chance)))


def _nearest_neighbours(points: Appearances, groups: Groups) -> NDArray[np.intp]:
    """Each image's nearest neighbour outside its own group, if there is another group."""
    nearest, half_norms = [], np.square(points).sum(axis=1) / 2
    for start in range(0, len(points), _BLOCK):
        distances = half_norms - points[start : start + _BLOCK] @ points.T
        distances[groups[start : start + _BLOCK, None] == groups] = np.inf
        nearest.append(distances.argmin(axis=1))
    return np.concatenate(nearest)
