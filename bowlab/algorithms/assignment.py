"""Matching descriptors against words, a cache-sized block at a time."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.algorithms.vectors import Mixture, comparable
from bowlab.kernels import encoding as kernels
from bowlab.kernels.compiled import ON_X86
from bowlab.kernels.product import MAX_DIMENSIONS, pack_words

BLOCK_ENTRIES = 2**18  # of a block's product with the words: 1 MB, about the size of an L2 cache
Array = NDArray[Any]


def nearest_words(descriptors: ArrayLike, words: ArrayLike) -> NDArray[np.intp]:
    """The index (n,) of the nearest of `words` (k, d) to each of `descriptors` (n, d).

    >>> nearest_words([[0, 1], [9, 9]], words=[[10, 10], [0, 0]]).tolist()
    [1, 0]
    """
    points, centres = comparable(descriptors, words)
    return Quantiser(centres).assign(points)


def blocks(n: int, n_words: int) -> list[slice]:
    """Nearly equal runs of `n` rows, the longest first."""
    n_blocks = -(-n // max(64, min(2048, BLOCK_ENTRIES // n_words)))
    size = -(-n // n_blocks) if n else 1
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def products(points: Array, centre: Array, columns: Array) -> Iterator[tuple[slice, Array]]:
    """Each block's rows, and `(points[rows] - centre) @ columns`, which the next overwrites."""
    runs = blocks(len(points), columns.shape[1])
    size = runs[0].stop if runs else 0
    centred, out = (np.empty((size, length), np.float32) for length in columns.shape)
    for rows in runs:
        kernels.centre_block(points[rows], centre, centred)
        m = rows.stop - rows.start
        yield rows, np.matmul(centred[:m], columns, out=out[:m])


class Quantiser:
    """Words, laid out for a kind of product when that is first needed."""

    def __init__(self, words: Array, mixture: Mixture | None = None) -> None:
        self.words, self.mixture = np.ascontiguousarray(words, np.float32), mixture

    @cached_property
    def packed(self) -> tuple[Array, Array] | None:
        """For the integer product, if the words are bytes."""
        # Arm has no one instruction for that product's plain step, so it stays with BLAS.
        fits = ON_X86 and 0 < self.words.shape[1] <= MAX_DIMENSIONS
        return pack_words(self.words) if fits else None

    @cached_property
    def centred(self) -> tuple[Array, Array, Array]:
        """For float32's product: a centre, the words less it as columns, and their half norms."""
        # Distances do not change when both sides are shifted. Centred SIFT values are small
        # integers, whose products float32 holds exactly.
        centre = np.rint(self.words.mean(axis=0, dtype=float)).astype(np.float32)
        columns = np.ascontiguousarray((self.words - centre).T)
        return centre, columns, (np.square(columns, dtype=float).sum(axis=0) / 2).astype(np.float32)

    @cached_property
    def gaussians(self) -> tuple[Array, Array, Array]:
        """Likewise for the mixture. A log density is linear in (x, x²), so it too is a product."""
        assert self.mixture
        variances, weights = self.mixture
        centre = (weights @ self.words).astype(np.float32)  # keeps float32's squares accurate
        means = self.words.astype(float) - centre
        linear = np.hstack([means / variances, -0.5 / variances, np.zeros((len(means), 1))])
        constant = (means**2 / variances + np.log(variances)).sum(axis=1) / 2 - np.log(weights)
        return centre, np.ascontiguousarray(linear.T, np.float32), constant.astype(np.float32)

    def assign(self, points: Array) -> NDArray[np.intp]:
        indices = np.empty(len(points), np.intp)
        if points.dtype == np.uint8 and self.packed:
            kernels.nearest_to_bytes(np.ascontiguousarray(points), *self.packed, indices)
        else:
            centre, columns, half_norms = self.centred
            for rows, block in products(points, centre, columns):
                kernels.nearest(block, half_norms, indices[rows])
        return indices

    def soft_parts(self, points: Array, sigma: float, by_max: bool) -> Iterator[Array]:
        """The pooled soft assignments of each of some runs, short enough to sum in float32."""
        n_words, sharpness = len(self.words), np.float32(min(np.log2(np.e) / sigma**2, 1e20))
        if points.dtype == np.uint8 and self.packed:
            for rows in [slice(None)] if by_max else blocks(len(points), n_words):
                block, part = np.ascontiguousarray(points[rows]), np.zeros(n_words, np.float32)
                kernels.pool_soft_bytes(block, *self.packed, sharpness, by_max, part)
                yield part
        else:
            centre, columns, half_norms = self.centred
            for _, block in products(points, centre, columns):
                part = np.zeros(n_words, np.float32)
                kernels.pool_soft(block, half_norms, sharpness, by_max, part)
                yield part

    def moments(self, points: Array) -> Array:
        """For each Gaussian, the posterior-weighted sums of x, x² and 1, with x centred."""
        centre, columns, constant = self.gaussians
        (length, n_words), runs = columns.shape, blocks(len(points), len(constant))
        padded = length + -length % 64  # whole vectors are added faster
        sums = np.zeros((n_words, padded), np.float32)
        powers = np.zeros((runs[0].stop if runs else 0, padded), np.float32)
        for rows in runs:
            kernels.fill_powers(points[rows], centre, powers)
            block = powers[: rows.stop - rows.start, :length] @ columns
            kernels.add_moments(block, constant, powers, sums)
        return sums[:, :length]
