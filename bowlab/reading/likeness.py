"""Two thumbnails are copies if they are much more alike than either is to the rest.

No single threshold would serve, since all retinas look alike. Spectra, which ignore shifts and
mirroring, shortlist the pairs, and the pixels confirm them.
"""

from contextlib import suppress
from functools import partial
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from bowlab.core.parallel import chunks, run_tasks

SIDE = 64
_SHIFT = 6  # pixels of a thumbnail, each way
_WAVES = 12  # the spectrum's lowest, each way
_SHORTLIST = 4
_STRANGER = 20  # the image that is this near stands for the rest of the collection
_ALIKE, _SURELY_ALIKE = 0.6, 0.9  # correlations
_LEAD = 0.3  # over the stranger's correlation, as a share of the way from it to 1
_WINDOW = np.outer(*[np.hanning(SIDE)] * 2).astype(np.float32)
_AFFINE, _ALL = cv2.MOTION_AFFINE, cast(Any, None)  # no mask, which OpenCV's types do not allow
Groups = NDArray[np.intp]


def joined(first: Groups, second: Groups) -> Groups:
    """Rows that share a group of either share one of these, numbered in order of appearance."""
    _, leaders, inverse = np.unique(second, return_index=True, return_inverse=True)
    return _linked(first, np.column_stack([np.arange(len(first)), leaders[inverse]]))


def _linked(groups: Groups, pairs: NDArray[np.intp]) -> Groups:
    from pandas import factorize
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(pairs)), tuple(groups[pairs.T])), shape=(len(groups),) * 2)
    return factorize(connected_components(links)[1][groups])[0]


def join_alike(thumbnails: NDArray[np.uint8], groups: Groups) -> Groups:
    """Join the `groups` that hold copies. One that grew looks again, since it hid what is next."""
    n = len(groups)
    tasks = [partial(_spectra, thumbnails[chunk]) for chunk in chunks(n)]
    spectra = np.concatenate([*run_tasks(tasks, "Looking for copies")])
    spectra -= spectra.mean(axis=0)
    spectra /= np.linalg.norm(spectra, axis=1, keepdims=True) + 1e-9
    rows, strangers, tried = np.arange(n), np.zeros(n, np.intp), set[Any]()
    while len(rows) and groups.max():
        near = np.concatenate([_nearest(spectra, groups, rows[c]) for c in chunks(len(rows))])
        strangers[rows] = near[:, -1]
        usual = np.vecdot(spectra, spectra[strangers])
        pairs = {
            (min(a, b), max(a, b))
            for a, others in zip(rows, near[:, :_SHORTLIST], strict=True)
            for b in others[spectra[others] @ spectra[a] > usual[others] - 1e-6]
        }
        fresh = np.array(sorted(pairs - tried), np.intp).reshape(-1, 2)
        tried |= pairs
        cases = [[thumbnails[i] for i in (*pair, *strangers[pair])] for pair in fresh]
        checks = [partial(_confirm, cases[chunk]) for chunk in chunks(len(cases))]
        links = fresh[[same for found in run_tasks(checks, "Comparing images") for same in found]]
        groups = _linked(groups, links)
        rows = np.flatnonzero(np.isin(groups, groups[links]))
    return groups


def _detail(thumbnail: NDArray[np.uint8]) -> NDArray[Any]:
    """Less its shading, and at even contrast, so that exposure does not count."""
    fine = thumbnail - cv2.GaussianBlur(thumbnail.astype(np.float32), (0, 0), 2)
    return fine / (np.sqrt(cv2.GaussianBlur(fine * fine, (0, 0), 2)) + 0.5)


def _spectra(thumbnails: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Mirroring swaps the waves that rise with those that fall: keep their sum and their gap."""
    waves = np.sqrt(abs(np.fft.rfft2([_detail(one) * _WINDOW for one in thumbnails])[..., :_WAVES]))
    rising, falling = waves[:, :_WAVES], waves[:, -np.arange(_WAVES)]
    return np.hstack([rising + falling, abs(rising - falling)]).reshape(len(thumbnails), -1)


def _nearest(spectra: NDArray[np.float32], groups: Groups, rows: Groups) -> NDArray[np.intp]:
    """Each row's likest in other groups, in order. Of a small collection, only half are near."""
    likeness = spectra[rows] @ spectra.T
    likeness[groups[rows, None] == groups] = -np.inf
    most = min(_STRANGER, len(groups))
    near = np.argpartition(likeness, -most, axis=1)[:, -most:]
    near = np.take_along_axis(near, np.argsort(-np.take_along_axis(likeness, near, 1)), 1)
    last = (len(groups) - np.bincount(groups)[groups[rows]] - 1) // 2
    return np.take_along_axis(near, np.minimum(np.arange(most), last[:, None]), 1)


def _confirm(cases: list[list[NDArray[np.uint8]]]) -> list[bool]:
    """Each case is a pair of thumbnails, and then the stranger of each."""
    found = []
    for a, b, *strangers in cases:
        alike = _correlation(a, b)
        if _ALIKE < alike < _SURELY_ALIKE:
            usual = max(map(_correlation, (a, b), strangers))
            found.append(alike - usual > _LEAD * (1 - usual))
        else:
            found.append(alike >= _SURELY_ALIKE)
    return found


def _correlation(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> float:
    """Of their detail, at the best shift and mirroring, and then the best slight stretch."""
    middle, other = _detail(first)[_SHIFT:-_SHIFT, _SHIFT:-_SHIFT], _detail(second)
    sides = [other, other[:, ::-1].copy()]
    fits = [cv2.minMaxLoc(cv2.matchTemplate(side, middle, cv2.TM_CCORR_NORMED)) for side in sides]
    side = int(fits[1][1] > fits[0][1])
    _, best, _, (x, y) = fits[side]
    if 0.2 < best < _SURELY_ALIKE:
        warp, steps = np.array([[1, 0, x], [0, 1, y]], np.float32), (cv2.TERM_CRITERIA_COUNT, 6, 0)
        with suppress(cv2.error):  # how it says that no stretch helps
            fit = cv2.findTransformECC(middle, sides[side], warp, _AFFINE, steps, _ALL, 1)
            best = max(best, fit[0])
    return best
