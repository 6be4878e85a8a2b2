"""The third step of matching: a query's keypoints vote for the images that hold their matches.

An inverted file lists, for each word, the keypoints of all images that have it (Sivic and
Zisserman, 2003). A query therefore meets only the keypoints that share its words.

A match at a Hamming distance of d weighs (1 - d / 56)². Repeated texture, and whatever many images
share, would give a burst of matches. So a weight is multiplied by the root of its share of its
keypoint's weight in that image, and again by that of its share in all images (Jégou, Douze and
Schmid, 2009).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bowlab.algorithms.matching.signatures import Signatures, hamming_distances
from bowlab.core.errors import InputError
from bowlab.kernels.hamming import append_to_lists, find_neighbours

MAX_DISTANCE = 44  # bits of 128; unrelated keypoints of one word differ in about 64
MAX_NEIGHBOURS = 64  # of one keypoint, which bounds the work when many images are alike


class Neighbours(NamedTuple):
    """Matches between a query's keypoints and indexed ones, in the order of keypoint and image."""

    keypoints: NDArray[np.intp]  # rows of the query
    images: NDArray[np.intp]
    mirrored: NDArray[np.bool_]  # whether one keypoint is the other's mirror image
    distances: NDArray[np.intp]


class InvertedFile:
    """For each word, the signatures of all the keypoints that have it.

    Parameters
    ----------
    signatures : list of structured arrays
        For each image, what `Vocabulary.sign` gives.
    n_words : int
        The size of that vocabulary.

    Attributes
    ----------
    starts : ndarray of shape (n_words + 1,)
        Word w's list is the rows from `starts[w]` up to `starts[w + 1]` of the arrays below.
    images, mirrored, bits : ndarrays
        Each keypoint's image, whether it was mirrored, and its signature, in two rows.
    """

    def __init__(self, signatures: Sequence[Signatures], n_words: int) -> None:
        self.n_keypoints = np.array([len(own) for own in signatures], np.intp)
        lengths = np.zeros(n_words, np.intp)
        for own in signatures:
            _check_words(own, n_words)
            np.add.at(lengths, own["word"], 1)
        self.starts = np.concatenate([[0], np.cumsum(lengths)])
        self.images = np.empty(self.starts[-1], np.int32)
        self.mirrored = np.empty(self.starts[-1], bool)
        self.bits = np.empty((2, self.starts[-1]), np.uint64)
        ends = self.starts[:-1].copy()
        for image, own in enumerate(signatures):
            append_to_lists(image, *_columns(own), ends, self.images, self.mirrored, self.bits)

    def images_with(self, word: int) -> NDArray[np.int32]:
        """One word's list: the image of each keypoint that has this word."""
        return self.images[self.starts[word] : self.starts[word + 1]]

    def neighbours(self, query: Signatures, ignored: NDArray[np.bool_] | None = None) -> Neighbours:
        """Each query keypoint's nearest matches, outside the images that are `ignored`."""
        _check_words(query, len(self.starts) - 1)
        words, mirrored, bits = _columns(query)
        ignored = np.zeros(len(self.n_keypoints), bool) | (False if ignored is None else ignored)
        lists = self.starts, self.images, self.bits
        found = find_neighbours(words, bits, *lists, ignored, MAX_DISTANCE, MAX_NEIGHBOURS)
        keypoints, rows, distances = found
        images = self.images[rows].astype(np.intp)
        return Neighbours(keypoints, images, mirrored[keypoints] != self.mirrored[rows], distances)

    def votes(
        self, query: Signatures, ignored: NDArray[np.bool_] | None = None
    ) -> NDArray[np.float64]:
        """How much of the query each image holds, as it is or mirrored.

        Parameters
        ----------
        query : structured array
            What `Vocabulary.sign` gives.
        ignored : ndarray of shape (n_images,), optional
            True for the images that are to get no votes.

        Returns
        -------
        votes : ndarray of shape (n_images,)
            The sum of each image's weights, divided by the root of its number of keypoints.
        """
        keypoints, images, mirrored, distances = self.neighbours(query, ignored)
        weights = (1 - distances / 56) ** 2
        is_next_image = np.diff(keypoints * len(self.n_keypoints) + images, prepend=-1) > 0
        # Damp repeated matches of one keypoint: first within each image, then across all images.
        for burst in (np.cumsum(is_next_image), keypoints):
            weights *= np.sqrt(weights / np.bincount(burst, weights)[burst])
        sums = np.bincount(2 * images + mirrored, weights, 2 * len(self.n_keypoints))
        return np.maximum(sums[::2], sums[1::2]) / np.sqrt(np.maximum(self.n_keypoints, 1))


def most_voted(votes: NDArray[np.float64], n: int | None = None) -> NDArray[np.intp]:
    """The `n` images with most votes, the best first. An image without a vote is never listed."""
    voted = np.flatnonzero(votes)
    if n is not None and len(voted) > n:  # which spares sorting them all
        voted = voted[votes[voted] >= np.partition(votes[voted], -n)[-n]]
    return voted[np.argsort(-votes[voted], kind="stable")[:n]]


def plain_neighbours(query: Signatures, signatures: Sequence[Signatures]) -> Neighbours:
    """What `InvertedFile.neighbours` gives, by comparing all pairs. It defines that kernel."""
    held = np.concatenate(signatures)
    images = np.repeat(np.arange(len(signatures)), [len(own) for own in signatures])
    distances = hamming_distances(query["bits"][:, None], held["bits"]).astype(np.intp)
    distances[query["word"][:, None] != held["word"]] = MAX_DISTANCE + 1
    ranks = distances.argsort(axis=1, kind="stable").argsort(axis=1)
    keypoints, rows = np.nonzero((distances <= MAX_DISTANCE) & (ranks < MAX_NEIGHBOURS))
    mirrored = query["mirrored"][keypoints] != held["mirrored"][rows]
    return Neighbours(keypoints, images[rows], mirrored, distances[keypoints, rows])


def _check_words(signatures: Signatures, n_words: int) -> None:
    """Refuse a word beyond the vocabulary, since the compiled kernels do not check their bounds."""
    if signatures["word"].max(initial=0) >= n_words:
        raise InputError(f"These signatures are of a vocabulary with more than {n_words} words.")


def _columns(
    signatures: Signatures,
) -> tuple[NDArray[np.uint16], NDArray[np.bool_], NDArray[np.uint64]]:
    """The fields that the kernels take, which must be contiguous."""
    return signatures["word"].copy(), signatures["mirrored"].copy(), signatures["bits"].copy()
