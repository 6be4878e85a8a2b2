"""From the descriptors x of one image to its bag: a histogram of words, or VLAD.

A histogram pools the descriptors' assignments to each word w by their sum, their mean or, as in
Equation 2 of the dictionary paper, their maximum:

    bag[w] = max over x of share(x, w)

VLAD keeps where the descriptors lie around their nearest word, and so has d numbers for each word:

    bag[w] = Σ (x - w), over the descriptors x whose nearest word is w

The `plain_` functions are those definitions, and the classes are their fast forms.
"""

from typing import Protocol

import numpy as np

from bowlab.algorithms.assignment import Quantiser, plain_nearest_words, plain_soft_assignment
from bowlab.algorithms.sift import LENGTH
from bowlab.algorithms.vectors import Doubles, Numbers
from bowlab.kernels.encoding import add_residuals

POOLINGS = ("sum", "mean", "max")
PAPER_SIGMA = 60  # the dictionary paper's, for SIFT


def default_sigma(length: float) -> float:
    """The paper's σ, in proportion for descriptors whose usual length is not SIFT's."""
    return PAPER_SIGMA * length / LENGTH


def plain_histogram(points: Numbers, words: Numbers, sigma: float | None, pooling: str) -> Doubles:
    """The bag (k,) by soft assignment or, if `sigma` is None, by hard assignment."""
    if sigma is None:
        shares = np.eye(len(words))[plain_nearest_words(points, words)]
    else:
        shares = plain_soft_assignment(points, words, sigma)
    if pooling == "max":
        return shares.max(axis=0, initial=0)
    return shares.sum(axis=0) / (max(len(points), 1) if pooling == "mean" else 1)


def plain_vlad(points: Numbers, words: Numbers) -> Numbers:
    """The VLAD bag (k d,)."""
    nearest = plain_nearest_words(points, words)
    sums = [(points[nearest == k] - word).sum(axis=0) for k, word in enumerate(words.astype(float))]
    return _normalise_vlad(np.array(sums))


def _normalise_vlad(sums: Numbers) -> Numbers:
    """Turn each word's sum of offsets (k, d) into a VLAD bag of length 1.

    Square roots, and equal length for each word's part, keep a repeated texture from dominating.
    """
    parts = unit_length(signed_root(sums))
    return unit_length(parts.ravel())


def signed_root(values: Numbers) -> Numbers:
    """The square root of each value's size, with the value's own sign."""
    return np.copysign(np.sqrt(abs(values)), values)


def unit_length(vectors: Numbers) -> Numbers:
    """A vector, or each row of a matrix, scaled to length 1. A zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


class Pooler(Protocol):
    """An encoding over given words, in three steps.

    The totals of two regions merge into those of both. So a spatial pyramid, whose cells overlap,
    need assign each descriptor only once.
    """

    def gather(self, points: Numbers) -> Numbers:
        """The totals of some points."""

    def merge(self, some: Numbers, others: Numbers) -> Numbers:
        """The totals of two sets of points together."""

    def finish(self, totals: Numbers, n_points: int) -> Numbers:
        """The bag of the `n_points` that gave these totals."""


class HistogramPooler:
    """`plain_histogram` as a `Pooler`."""

    def __init__(self, words: Numbers, sigma: float | None, pooling: str) -> None:
        self.quantiser = Quantiser(words)
        self.sigma = sigma
        self.pooling = pooling

    def gather(self, points: Numbers) -> Numbers:
        """The sum or the maximum (k,) of the points' assignments to each word."""
        by_max = self.pooling == "max"
        if self.sigma is not None:
            return self.quantiser.pool_soft(points, self.sigma, by_max)
        counts = np.bincount(self.quantiser.assign(points), minlength=len(self.quantiser.words))
        return np.minimum(counts, 1) if by_max else counts

    def merge(self, some: Numbers, others: Numbers) -> Numbers:
        return np.maximum(some, others) if self.pooling == "max" else some + others

    def finish(self, totals: Numbers, n_points: int) -> Numbers:
        return totals / max(n_points, 1) if self.pooling == "mean" else totals


class VladPooler:
    """`plain_vlad` as a `Pooler`."""

    def __init__(self, words: Numbers) -> None:
        self.quantiser = Quantiser(words)

    def gather(self, points: Numbers) -> Numbers:
        """For each word, the sum (k, d) of its nearest points' offsets from it."""
        words = self.quantiser.words
        sums = np.zeros_like(words)
        add_residuals(points, self.quantiser.assign(points), words, sums)
        return sums

    def merge(self, some: Numbers, others: Numbers) -> Numbers:
        return some + others

    def finish(self, totals: Numbers, n_points: int) -> Numbers:
        return _normalise_vlad(totals)
