"""Which images a model was trained on, so that it is never measured on them."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.algorithms.groups import group_numbers
from bowlab.algorithms.matching.inverted_file import InvertedFile
from bowlab.algorithms.matching.perceptual_hash import is_among, perceptual_hash
from bowlab.algorithms.matching.recognition import distinctive_keypoints, is_known
from bowlab.algorithms.matching.signatures import Signatures, as_one_array, by_image
from bowlab.core.cache import Entry
from bowlab.core.parallel import chunks, run_tasks, with_progress
from bowlab.reading.copies import with_copies
from bowlab.reading.features import THUMBNAIL, default_vocabulary, extract_features
from bowlab.reading.images import ImageLike
from bowlab.reading.survey import content_key, load_for_task, require_readable

_AS_QUERY = THUMBNAIL._replace(as_query=True)


class Seen(NamedTuple):
    """What a model remembers of its training images. It holds no pixels.

    Attributes
    ----------
    by : str
        "keypoints" for a model of today. A file of format 3 knows its images by their "pixels", one
        of format 2 by their "bytes", and one of format 1 by "nothing".
    keys : ndarray
        A hash of each image's pixels, or of its bytes.
    signatures : list
        For "keypoints", each image's distinctive keypoints.
    perceptual_hashes : ndarray or None
        For "pixels", a row for each image.
    """

    by: str
    keys: NDArray[np.int64]
    signatures: Sequence[Signatures] = ()
    perceptual_hashes: NDArray[np.int8] | None = None

    @classmethod
    def nothing(cls) -> Self:
        """The record for a model that was told not to remember its training images."""
        return cls("nothing", np.empty(0, np.int64))

    @classmethod
    def of(cls, images: Sequence[ImageLike], groups: ArrayLike | None = None) -> Self:
        """Remember these images. Their `groups`, if given, must already hold their copies."""
        groups = group_numbers(with_copies(images) if groups is None else groups, len(images))
        signatures = [features.signatures for features in extract_features(images, THUMBNAIL)]
        inverted_file = InvertedFile(signatures, len(default_vocabulary()))
        distinctive = [
            distinctive_keypoints(image, signatures, inverted_file, groups)
            for image in with_progress("Remembering images", range(len(images)))
        ]
        keys = _shortened([fact.pixels for fact in require_readable(images)])
        return cls("keypoints", keys, distinctive)

    def arrays(self) -> Entry:
        """The arrays for a model's file."""
        if self.perceptual_hashes is not None:
            return {"keys": self.keys, "marks": self.perceptual_hashes}
        signatures, counts = as_one_array(self.signatures)
        return {"keys": self.keys, "signatures": signatures, "counts": counts}

    @classmethod
    def from_arrays(cls, by: str, arrays: Entry) -> Self:
        """Rebuild the record from a model file's `arrays`. `by` says how it recognises images."""
        if by == "keypoints":
            return cls(by, arrays["keys"], by_image(arrays["signatures"], arrays["counts"]))
        return cls(by, arrays["keys"], (), arrays["marks"] if by == "pixels" else None)

    def holds(self, images: Sequence[ImageLike]) -> NDArray[np.bool_]:
        """Whether each image is a training image, or a copy of one. A blank picture never is."""
        facts = require_readable(images)
        is_flat = np.array([fact.flat for fact in facts], bool)
        if self.by in ("bytes", "nothing"):
            return np.isin(_shortened(list(map(content_key, images))), self.keys) & ~is_flat
        is_identical = np.isin(_shortened([fact.pixels for fact in facts]), self.keys)
        if self.perceptual_hashes is not None:
            return (is_identical | _have_known_hashes(images, self.perceptual_hashes)) & ~is_flat

        inverted_file = InvertedFile(self.signatures, len(default_vocabulary()))
        all_features = extract_features(images, _AS_QUERY)
        found = is_identical & ~np.array([features.is_blank for features in all_features], bool)
        for row in np.flatnonzero(~is_identical):
            shape = THUMBNAIL.shape(facts[row].height, facts[row].width)
            query = all_features[row].signatures
            found[row] = is_known(query, shape, self.signatures, inverted_file)
        return found


def _have_known_hashes(images: Sequence[ImageLike], known: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Whether each image's perceptual hash matches one of the training images' `known` hashes."""
    tasks = [partial(_perceptual_hashes, images[chunk]) for chunk in chunks(len(images))]
    found = [is_among(hashes, known) for hashes in run_tasks(tasks, "Checking images")]
    return np.concatenate([np.empty(0, bool), *found])


def _perceptual_hashes(images: Sequence[ImageLike]) -> NDArray[np.int8]:
    return np.array([perceptual_hash(load_for_task(image, None)) for image in images])


def _shortened(hashes: Sequence[str]) -> NDArray[np.int64]:
    """The first 60 bits of each hexadecimal hash as an integer. An empty hash gives 0."""
    return np.array([int(text[:15] or "0", 16) for text in hashes], np.int64)
