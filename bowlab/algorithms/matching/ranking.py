"""Search: how alike a query and each indexed image are, and which of them show the same thing.

The cosine of two images' vectors says whether they are of one kind. Their keypoints say whether
they show one object. Evidence from keypoints closes the gap between the cosine and 1:

    score = 1 - (1 - cosine) / (1 + evidence)

The evidence is the image's lead in votes over a stranger, which is an image well down the list. For
a verified match, its inliers add to that.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bowlab.algorithms.matching.geometry import Alignment, match_keypoints, verify_matches
from bowlab.algorithms.matching.inverted_file import InvertedFile, most_voted
from bowlab.algorithms.matching.signatures import Signatures

MIN_INLIERS = 9  # that make a match; unrelated photographs seldom reach 6
_MAX_PAIRS = 250  # of keypoints, the closest; more would add only time
_MAX_MISSES = 4  # among the images with most votes, after which no more are verified
_STRANGER_RANK = 20
_VOTE_WEIGHT = 0.3  # for a query of 1,000 signatures


def verified_match(query: Signatures, image: Signatures) -> Alignment | None:
    """How the query lies on the image, if the two show the same thing."""
    closest = match_keypoints(query, image).take(np.s_[:_MAX_PAIRS])
    return verify_matches(closest, min_inliers=MIN_INLIERS)


def score_by_keypoints(
    query: Signatures,
    cosines: NDArray[np.floating],
    signatures: Sequence[Signatures],
    inverted_file: InvertedFile,
    max_matches: int,
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Each indexed image's score for one query, and whether it is a verified match.

    The score starts as the cosine of the images' vectors. Keypoint votes beyond chance, and the
    inliers of a geometric check, move it towards 1.
    """
    votes = inverted_file.votes(query)
    inliers = np.zeros(len(votes))
    n_matches = n_misses = 0
    for image in most_voted(votes, max_matches + _MAX_MISSES):
        if alignment := verified_match(query, signatures[image]):
            inliers[image] = alignment.n_inliers
            n_matches += 1
        else:
            n_misses += 1
        if n_matches == max_matches or n_misses == _MAX_MISSES:
            break

    # A query with few keypoints has noisy votes, so they count for less. The power was tuned.
    weight = _VOTE_WEIGHT * (len(query) / 1000) ** 1.5
    evidence = weight * _votes_beyond_chance(votes) + inliers / MIN_INLIERS
    return 1 - (1 - cosines) / (1 + evidence), inliers > 0


def _votes_beyond_chance(votes: NDArray[np.float64]) -> NDArray[np.float64]:
    """How far each image's votes exceed the twentieth hit's, as a multiple of those votes."""
    best = votes[most_voted(votes, 2 * _STRANGER_RANK)]
    return np.maximum(votes / np.median(best) - 1, 0) if len(best) else votes


class CentredVectors:
    """Cosines with a collection's vectors, after their mean is taken from both sides.

    Words from another collection add an offset to every VLAD vector, and the mean removes much of
    it. If all the vectors are the same, as when there is only one, nothing is taken from them.
    """

    def __init__(self, vectors: NDArray[np.float32]) -> None:
        # A centred copy would double the memory, so only the centred vectors' lengths are kept.
        self._vectors = vectors
        self._mean = vectors.mean(axis=0, dtype=float).astype(np.float32)
        lengths = self._lengths()
        if not lengths.any():
            self._mean[:] = 0
            lengths = self._lengths()
        self._reciprocals = _reciprocals(lengths)

    def cosines(self, queries: NDArray[np.float32]) -> NDArray[np.float32]:
        """An array (queries, vectors). The cosine with a vector of no length is 0."""
        centred = queries - self._mean
        centred *= _reciprocals(np.linalg.norm(centred, axis=1))[:, None]
        products = centred @ self._vectors.T - (centred @ self._mean)[:, None]
        return np.asarray(np.clip(products * self._reciprocals, -1, 1))

    def _lengths(self) -> NDArray[np.float32]:
        """The length of each vector less the mean, computed in blocks to spare memory."""
        blocks = np.array_split(self._vectors, 1 + len(self._vectors) // 64)
        return np.concatenate([np.linalg.norm(block - self._mean, axis=1) for block in blocks])


def _reciprocals(lengths: NDArray[np.floating]) -> NDArray[np.float32]:
    """1 / length for each length, or 0 where the length is about 0."""
    return np.asarray((lengths > 1e-6) / np.maximum(lengths, 1e-6), np.float32)
