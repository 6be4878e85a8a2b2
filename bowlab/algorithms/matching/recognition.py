"""Recognise a known image, or a copy of it, from a few of its keypoints and no pixels.

Without pixels, a shared logo or background would pass for a copy. So an image is remembered only by
its *distinctive* keypoints: those that do not match in any other group of the known images. A query
is a copy if it holds a good share of them, in the right places.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bowlab.algorithms.groups import Groups
from bowlab.algorithms.matching.copies import TOLERANCE
from bowlab.algorithms.matching.geometry import match_keypoints, verify_matches
from bowlab.algorithms.matching.inverted_file import InvertedFile, most_voted
from bowlab.algorithms.matching.signatures import Signatures

N_REMEMBERED = 72  # keypoints of 27 bytes, which keeps an image under 2 kB
_MAX_RIVALS = 20  # images of other groups, in which an image's keypoints are sought
_MAX_MISSES = 3  # rivals that share nothing, after which the search ends
_MIN_SHARED = 5  # inliers that show that two images share something
_SAME_PLACE = 2  # pixels
_N_CANDIDATES = 4
_MIN_INLIERS = 6
_MIN_SHARE = 0.15  # of the remembered keypoints in view, or of the query's if those are fewer


def distinctive_keypoints(
    image: int, signatures: Sequence[Signatures], inverted_file: InvertedFile, groups: Groups
) -> Signatures:
    """The strongest keypoints of one image that its best hits in other groups do not share.

    A rival is such a hit. Keypoints that align with a rival's, as a shared logo's would, are
    dropped, since they could not tell this image from the rival.
    """
    own = signatures[image]
    places = _places(own["frame"])
    is_shared, n_misses = np.zeros(len(own), bool), 0
    for rival in most_voted(inverted_file.votes(own, groups == groups[image]), _MAX_RIVALS):
        matches = match_keypoints(own, signatures[rival])
        if alignment := verify_matches(matches, TOLERANCE, _MIN_SHARED):
            distances = abs(places[:, None] - _places(alignment.inliers.first))
            is_shared |= distances.min(axis=1) <= _SAME_PLACE
        elif (n_misses := n_misses + 1) == _MAX_MISSES:
            break
    return own[~is_shared][:N_REMEMBERED]


def is_known(
    query: Signatures,
    shape: tuple[int, ...],
    remembered: Sequence[Signatures],
    inverted_file: InvertedFile,
) -> bool:
    """Whether a thumbnail of this `shape` shows one of the images that were remembered."""
    for candidate in most_voted(inverted_file.votes(query), _N_CANDIDATES):
        known = remembered[candidate]
        alignment = verify_matches(match_keypoints(known, query), TOLERANCE, _MIN_INLIERS)
        if alignment is None:
            continue
        expected = known["frame"][:, :2] @ alignment.affine[:, :2].T + alignment.affine[:, 2]
        is_in_view = ((expected >= 0) & (expected < shape[::-1])).all(axis=1)
        n_places = min(_n_places(known[is_in_view]), _n_places(query))
        if alignment.n_inliers >= _MIN_SHARE * n_places:
            return True
    return False


def _n_places(signatures: Signatures) -> int:
    """The number of distinct positions among the keypoints, of which several may share one."""
    return len(np.unique(_places(signatures["frame"])))


def _places(frames: NDArray[np.floating]) -> NDArray[np.complex64]:
    """Each keypoint's position as the complex number x + iy."""
    return np.asarray(frames[:, 0] + 1j * frames[:, 1], np.complex64)
