"""Ranking an index's images for each query, by their vectors and their keypoints."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from bowlab.algorithms.matching.inverted_file import InvertedFile
from bowlab.algorithms.matching.ranking import CentredVectors, score_by_keypoints, verified_match
from bowlab.algorithms.matching.signatures import Signatures
from bowlab.core.parallel import chunks
from bowlab.models.index_file import Contents
from bowlab.reading.features import Features, MatchingSize, default_vocabulary, extract_features
from bowlab.reading.images import ImageLike
from bowlab.reading.survey import as_images, survey

INDEXED = MatchingSize(400 * 300, 600)
QUERY = INDEXED._replace(as_query=True)
_LEAST_VERIFIED = 20  # matches, so that a short list of hits is the start of a longer one

Outline = NDArray[np.float64]


class Hit(NamedTuple):
    """An indexed image by its position, its score, and whether its keypoints match the query's."""

    image: int
    score: float
    is_match: bool | None  # None if the index holds no keypoints


class Searcher:
    """An index's contents, laid out for search when the first query comes."""

    def __init__(self, contents: Contents) -> None:
        self._contents, self._signatures = contents, contents.signatures

    @cached_property
    def _vectors(self) -> CentredVectors:
        return CentredVectors(self._contents.vectors)

    @cached_property
    def _inverted_file(self) -> InvertedFile:
        return InvertedFile(self._signatures or [], len(default_vocabulary()))

    @cached_property
    def _pixel_hashes(self) -> NDArray[np.str_]:
        return np.array([file.pixel_hash for file in self._contents.files])

    def rank(
        self, queries: Sequence[ImageLike], vectors: NDArray[np.float32], top: int
    ) -> Iterator[Iterator[Hit]]:
        """For each query, all the indexed images: its matches first, and then by score."""
        all_features, facts = extract_features(queries, QUERY), survey(queries)
        for rows in chunks(len(queries)):
            all_cosines = self._vectors.cosines(vectors[rows])
            for cosines, features, fact in zip(
                all_cosines, all_features[rows], facts[rows], strict=True
            ):
                scores, is_match = self._score(cosines, features, fact.pixels, top)
                yield _in_order(scores, is_match, self._signatures is not None)

    def _score(
        self, cosines: NDArray[np.floating], query: Features, pixel_hash: str, top: int
    ) -> tuple[NDArray[np.floating], NDArray[np.bool_]]:
        """Score every indexed image for one query, and say which images are verified matches.

        `cosines` compare the images' vectors with the query's. If the index holds keypoints, they
        refine the scores, and an image with the query's very pixels scores 1.
        """
        is_identical = self._pixel_hashes == pixel_hash
        none = np.zeros(len(cosines), bool)
        if query.is_blank:  # all blank pictures have one vector, which says nothing
            return is_identical.astype(float), none
        if self._signatures is None:
            return cosines, none
        scores, is_match = score_by_keypoints(
            query.signatures,
            cosines,
            self._signatures,
            self._inverted_file,
            max_matches=max(top, _LEAST_VERIFIED),
        )
        return np.where(is_identical, 1, scores), is_match | is_identical


def _in_order(
    scores: NDArray[np.floating], is_match: NDArray[np.bool_], can_tell: bool
) -> Iterator[Hit]:
    """Yield all the images as hits: the verified matches first, and each kind by falling score.

    `can_tell` is False for an index without keypoints, whose hits have `is_match=None`.
    """
    for image in np.lexsort([-scores, ~is_match]):
        yield Hit(int(image), float(scores[image]), bool(is_match[image]) if can_tell else None)


def outlines(
    query: ImageLike, hit: ImageLike, signatures: Signatures
) -> tuple[Outline, Outline] | None:
    """The convex hulls of the inliers in the query and in a hit with these `signatures`."""
    query, hit = as_images([query, hit])
    (features,) = extract_features([query], QUERY)
    alignment = verified_match(features.signatures, signatures)
    if alignment is None:
        return None

    def hull(frames: NDArray[np.float32], image: ImageLike) -> Outline:
        """The convex hull of some keypoints, as shares of the image's width and height."""
        (fact,) = survey([image])
        height, width = INDEXED.shape(fact.height, fact.width)
        corners = cv2.convexHull(frames[:, :2].copy())[:, 0]
        return np.asarray((corners + 0.5) / [width, height], float)

    return hull(alignment.inliers.first, query), hull(alignment.inliers.second, hit)
