"""The last step of matching: do two pictures' matches agree on how one lies on the other?

A single match already says how the picture was turned, rescaled, shifted and perhaps mirrored. The
match with which most others roughly agree picks the candidates (Philbin and others, 2007). RANSAC
then fits an affine map to those, which also allows for a slant. The matches that it explains are
its inliers. Chance gives a few inliers, and a true match gives many.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from bowlab.algorithms.matching.inverted_file import MAX_DISTANCE
from bowlab.algorithms.matching.signatures import Signatures, hamming_distances

_MAX_HYPOTHESES = 16  # the closest matches, of which each is tried as the true one
_MAX_TURN = np.radians(35)  # between two matches that agree
_MAX_RESCALING = 1.7  # likewise
_MAX_DRIFT = 0.4  # of a match from where a hypothesis puts it, as a share of the way between them
_MAX_STRETCH = 2.5  # of one direction against the other


class Matches(NamedTuple):
    """Pairs of keypoints, one in each of two pictures, the most alike first.

    Attributes
    ----------
    first, second : ndarrays of shape (n, 4)
        The frames of the keypoints, as in `Keypoints`.
    mirrored : ndarray of shape (n,)
        Whether the one keypoint is the other's mirror image.
    """

    first: NDArray[np.float32]
    second: NDArray[np.float32]
    mirrored: NDArray[np.bool_]

    def take(self, rows: NDArray[np.intp] | slice) -> "Matches":
        return Matches(self.first[rows], self.second[rows], self.mirrored[rows])


class Alignment(NamedTuple):
    """How one picture lies on another.

    Attributes
    ----------
    affine : ndarray of shape (2, 3)
        The map from the first picture's x, y and 1 to the second's x and y.
    inliers : Matches
        The matches that agree with the map. No two of them are at one place.
    """

    affine: NDArray[np.float64]
    inliers: Matches

    @property
    def n_inliers(self) -> int:
        return len(self.inliers.first)


def match_keypoints(first: Signatures, second: Signatures) -> Matches:
    """The pairs of keypoints that share a word, and whose signatures are alike.

    Parameters
    ----------
    first, second : structured arrays
        What `Vocabulary.sign` gives for each of two pictures.
    """
    rows, columns = _pairs_of_one_word(first["word"], second["word"])
    distances = hamming_distances(first["bits"].take(rows, 0), second["bits"].take(columns, 0))
    closest = np.argsort(distances, kind="stable")[: np.count_nonzero(distances <= MAX_DISTANCE)]
    rows, columns = rows[closest], columns[closest]
    return Matches(
        first["frame"].take(rows, 0).astype(np.float32),
        second["frame"].take(columns, 0).astype(np.float32),
        first["mirrored"][rows] != second["mirrored"][columns],
    )


def _pairs_of_one_word(
    first: NDArray[np.uint16], second: NDArray[np.uint16]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """`np.nonzero(first[:, None] == second)`, without comparing all pairs."""
    lengths = np.bincount(second, minlength=int(first.max(initial=0)) + 1)
    n_pairs = lengths[first]
    rows = np.repeat(np.arange(len(first)), n_pairs)
    # With `second` sorted by word, a row's pairs end where its word's run does.
    shifts = lengths.cumsum()[first] - n_pairs.cumsum()
    return rows, np.argsort(second, kind="stable")[np.arange(len(rows)) + shifts[rows]]


def verify_matches(
    matches: Matches, tolerance: float = 6, min_inliers: int = 4
) -> Alignment | None:
    """The affine map with which most matches agree, or None if too few agree with any.

    Parameters
    ----------
    matches : Matches
        What `match_keypoints` gives.
    tolerance : float
        How many pixels of the second picture an inlier may lie from where the map puts it.
    min_inliers : int
        The fewest inliers that make an alignment. Any three points fit an affine map.
    """
    if len(matches.first) < min_inliers:
        return None
    candidates = _roughly_agreeing(matches, tolerance)
    if len(candidates) < min_inliers:
        return None
    matches = matches.take(_one_at_each_place(matches, candidates))
    if len(matches.first) < min_inliers:
        return None

    sources, targets = matches.first[:, :2].copy(), matches.second[:, :2].copy()
    affine, fits = cv2.estimateAffine2D(
        sources, targets, None, cv2.RANSAC, tolerance, maxIters=200, refineIters=3
    )
    if affine is None or not np.isfinite(affine).all():
        return None
    longer, shorter = np.linalg.svd(affine[:, :2], compute_uv=False)
    is_mirrored = np.linalg.det(affine[:, :2]) < 0
    if longer >= _MAX_STRETCH * shorter or is_mirrored != matches.mirrored[0]:
        return None

    rescalings = matches.second[:, 2] / matches.first[:, 2] / np.sqrt(longer * shorter)
    inliers = np.flatnonzero(fits.ravel() & (abs(np.log(rescalings)) < np.log(_MAX_RESCALING)))
    if len(inliers) < min_inliers:
        return None
    return Alignment(np.asarray(affine, float), matches.take(inliers))


def _roughly_agreeing(matches: Matches, tolerance: float) -> NDArray[np.intp]:
    """The rows of the largest set of matches that fit the turn, scale and shift of one match."""
    # As complex numbers, a turn with a rescaling is a product, and a mirror is the conjugate.
    x, y, scale, angle = matches.first.T
    sign = np.where(matches.mirrored, np.float32(-1), np.float32(1))
    sources = x + 1j * sign * y
    targets = matches.second[:, 0] + 1j * matches.second[:, 1]
    rescalings = matches.second[:, 2] / scale
    turns = matches.second[:, 3] - sign * angle

    tried = np.s_[:_MAX_HYPOTHESES, None]  # a row for each hypothesis, a column for each match
    expected = rescalings[tried] * np.exp(1j * turns[tried]) * (sources - sources[tried])
    errors = abs(targets - targets[tried] - expected)
    agrees = errors < tolerance + _MAX_DRIFT * abs(expected)
    agrees &= matches.mirrored == matches.mirrored[tried]
    agrees &= np.cos(turns - turns[tried]) > np.cos(_MAX_TURN)
    agrees &= abs(np.log(rescalings) - np.log(rescalings[tried])) < np.log(_MAX_RESCALING)
    return np.flatnonzero(agrees[agrees.sum(axis=1).argmax()])


def _one_at_each_place(matches: Matches, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Of these rows, keep the closest match at each position, in both pictures.

    A blob with two orientations is two keypoints, but it is no more evidence than one.
    """
    for frames in (matches.first, matches.second):
        # Positions are rounded to 2 pixels, and x and y are packed into one number.
        places = np.rint(frames[rows, :2] / 2) @ np.array([1, 2**12], np.float32)
        _, closest = np.unique(places, return_index=True)
        rows = rows[np.sort(closest)]
    return rows
