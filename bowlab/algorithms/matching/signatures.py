"""The second step of matching: each keypoint becomes a visual word and a binary signature.

The word says roughly what the keypoint looks like. The signature says where it lies among that
word's keypoints: it holds the signs of its residual from the word, after a fixed rotation. Two
keypoints match if they share a word and their signatures differ in few bits. This is the Hamming
embedding of Jégou, Douze and Schmid (2008).

A word also stands for its mirror image, so a mirrored picture needs no second search.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import hadamard

from bowlab.algorithms.assignment import Quantiser
from bowlab.algorithms.matching.keypoints import DESCRIPTOR_LENGTH, Keypoints, mirror_descriptors
from bowlab.core.errors import InputError

SIGNATURE = np.dtype([("word", "<u2"), ("mirrored", "?"), ("bits", "<u8", 2), ("frame", "<f2", 4)])
Signatures = NDArray[np.void]
MAX_WORDS = 2**16

# A Hadamard matrix with scrambled signs. Stored signatures depend on it, so it must never change.
_SIGNS = np.unpackbits(np.frombuffer(bytes.fromhex("ee79e418ef1b32caca1088aba9d701f5"), np.uint8))
ROTATION = ((2.0 * _SIGNS - 1)[:, None] * hadamard(DESCRIPTOR_LENGTH)).astype(np.float32)


class Vocabulary:
    """Visual words for matching, which turn keypoints into signatures.

    Parameters
    ----------
    words : array of shape (n_words, 128)
        Typical descriptors of `detect_keypoints`, such as those that `learn_words` finds.
    """

    def __init__(self, words: ArrayLike) -> None:
        self.words = np.asarray(words, np.float32)
        if self.words.shape[1:] != (DESCRIPTOR_LENGTH,) or not 0 < len(self.words) <= MAX_WORDS:
            raise InputError(
                f"A vocabulary takes 1 to {MAX_WORDS:,} words of {DESCRIPTOR_LENGTH} numbers each, "
                f"not an array shaped {self.words.shape}."
            )
        self._quantiser = Quantiser(self.words)

    def __len__(self) -> int:
        return len(self.words)

    def sign(self, keypoints: Keypoints, as_query: bool = False) -> Signatures:
        """Give each keypoint its word and its signature, in 27 bytes.

        Parameters
        ----------
        keypoints : Keypoints
            What `detect_keypoints` gives.
        as_query : bool
            Each descriptor has a nearest word as it is, and another when it is mirrored. An indexed
            keypoint takes the nearer of the two. A query takes both, and so has twice the rows.

        Returns
        -------
        signatures : structured array
            Its fields are `word`, `mirrored` (whether the descriptor was mirrored to meet that
            word), `bits` (128, in two integers) and `frame` (as in `Keypoints`).
        """
        n = len(keypoints.frames)
        descriptors = np.vstack([keypoints.descriptors, mirror_descriptors(keypoints.descriptors)])
        words = self._quantiser.assign(descriptors)
        residuals = self.words.take(words, axis=0)
        np.subtract(descriptors, residuals, out=residuals)
        rows = np.arange(2 * n)
        if not as_query:
            distances = np.vecdot(residuals, residuals).reshape(2, n)
            rows = np.arange(n) + n * distances.argmin(axis=0)
            residuals = residuals[rows]

        signatures = np.empty(len(rows), SIGNATURE)
        signatures["word"] = words[rows]
        signatures["mirrored"] = rows >= n
        signatures["bits"] = np.packbits(residuals @ ROTATION > 0, axis=1).view("<u8")
        signatures["frame"] = np.vstack([keypoints.frames] * 2)[rows]
        return signatures


def hamming_distances(first: NDArray[np.uint64], second: NDArray[np.uint64]) -> NDArray[np.uint8]:
    """In how many bits two arrays of signatures differ, row by row."""
    counts = np.bitwise_count(first ^ second)
    return np.asarray(counts[..., 0] + counts[..., 1])


def as_one_array(signatures: Sequence[Signatures]) -> tuple[Signatures, NDArray[np.uint16]]:
    """Many images' signatures end to end, and the number that each image has."""
    counts = np.array([len(own) for own in signatures], np.uint16)
    return np.concatenate([np.empty(0, SIGNATURE), *signatures], dtype=SIGNATURE), counts


def by_image(signatures: Signatures, counts: NDArray[np.integer]) -> list[Signatures]:
    """The reverse of `as_one_array`, for arrays that may have been damaged since."""
    if signatures.dtype != SIGNATURE or signatures.shape != (counts.sum(),):
        raise InputError("The signatures do not fit their counts.")
    return np.split(signatures, np.cumsum(counts, dtype=np.intp))[:-1]
