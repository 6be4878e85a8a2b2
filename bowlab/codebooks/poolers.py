"""The kinds of bag. Each `gather`s totals from some descriptors, and `finish`es them into a bag.

The totals of two regions `merge` into those of both, so a pyramid matches each descriptor once.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bowlab.codebooks.quantiser import Quantiser, blocks
from bowlab.kernels.encoding import add_moments, add_residuals, fill_powers

Array = NDArray[Any]


class Histogram:
    """A number per word. Without `sigma`, assignment is hard."""

    def __init__(self, words: Array, sigma: float | None, pooling: str) -> None:
        self.quantiser, self.sigma, self.pooling = Quantiser(words), sigma, pooling
        self.width, self.merge = len(words), np.maximum if pooling == "max" else np.add

    def gather(self, descriptors: Array) -> Array:
        by_max = self.pooling == "max"
        if self.sigma is None:
            counts = np.bincount(self.quantiser.assign(descriptors), minlength=self.width)
            return counts > 0 if by_max else counts
        totals = np.zeros(self.width)
        for part in self.quantiser.soft_parts(descriptors, self.sigma, by_max):
            totals = self.merge(totals, part)
        return totals

    def finish(self, totals: Array, n: int) -> Array:
        return totals / max(n, 1) if self.pooling == "mean" else totals


class Vlad:
    """Per word, the sum of the offsets from it of the descriptors that it is nearest to.

    Signed square roots, and length 1 for each word's part, keep a repeated texture from ruling.
    """

    merge = np.add

    def __init__(self, words: Array) -> None:
        self.words, self.quantiser = words.astype(np.float32), Quantiser(words)
        self.width = words.size

    def gather(self, descriptors: Array) -> Array:
        sums = np.zeros_like(self.words)
        add_residuals(descriptors, self.quantiser.assign(descriptors), self.words, sums)
        return sums

    def finish(self, totals: Array, n: int) -> Array:
        return _unit(_unit(_signed_root(totals)).ravel())


class Fisher:
    """The improved Fisher vector of a diagonal Gaussian mixture, laid out as scikit-image's."""

    merge = np.add

    def __init__(self, means: Array, variances: Array, weights: Array) -> None:
        self.centre = (weights @ means).astype(np.float32)  # keeps float32's squares accurate
        self.means, self.variances = means.astype(float) - self.centre, variances.astype(float)
        self.weights, self.width = weights.astype(float)[:, None], len(means) + 2 * means.size
        # A log density is linear in (x, x²), so it too is one matrix product.
        linear = np.hstack([self.means / variances, -0.5 / variances, 0 * self.weights])
        self.columns = np.ascontiguousarray(linear.T, np.float32)
        constant = (self.means**2 / variances + np.log(variances)).sum(axis=1) / 2
        self.half_norms = (constant - np.log(weights)).astype(np.float32)

    def gather(self, descriptors: Array) -> Array:
        """Per component, the posterior-weighted sums of x, x² and 1."""
        (length, n_words), runs = self.columns.shape, blocks(len(descriptors), len(self.means))
        padded = length + -length % 64  # whole vectors are added faster
        sums = np.zeros((n_words, padded), np.float32)
        powers = np.zeros((runs[0].stop if runs else 0, padded), np.float32)
        for rows in runs:
            fill_powers(descriptors[rows], self.centre, powers)
            products = powers[: rows.stop - rows.start, :length] @ self.columns
            add_moments(products, self.half_norms, powers, sums)
        return sums[:, :length]

    def finish(self, totals: Array, n: int) -> Array:
        if n == 0:
            return np.zeros(self.width)
        means, variances, weights = self.means, self.variances, self.weights
        first, second, share = np.hsplit(totals / n, [means.shape[1], 2 * means.shape[1]])
        spread = second - 2 * first * means + share * means**2
        gradients = [
            (share - weights) / np.sqrt(weights),
            (first - share * means) / np.sqrt(weights * variances),
            (share - spread / variances) / np.sqrt(2 * weights),
        ]
        return _unit(_signed_root(np.concatenate(gradients, axis=None, dtype=np.float32)))


def _signed_root(values: Array) -> Array:
    return np.copysign(np.sqrt(abs(values)), values)


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
