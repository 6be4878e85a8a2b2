"""Hard and soft assignment of descriptors to words.

Hard assignment gives a descriptor x to its nearest word. Soft assignment shares it among all the
words w, as in Equation 1 of the dictionary paper:

    share(x, w) = exp(-|x - w|² / 2σ²) / Σ_v exp(-|x - v|² / 2σ²)

The `plain_` functions are those definitions. A `Quantiser` gives the same from one matrix product,
since -|x - w|² / 2 = x·w - |w|² / 2, but for a term that is the same for every word.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.algorithms.vectors import Doubles, Floats, Indices, Numbers, comparable
from bowlab.kernels import encoding as kernels
from bowlab.kernels.blocks import blocks, centred_products
from bowlab.kernels.compiled import ON_X86
from bowlab.kernels.product import MAX_DIMENSIONS, pack_words


def plain_nearest_words(points: Numbers, words: Numbers) -> Indices:
    """The index (n,) of each point's nearest word. Of equally near words, the first is taken."""
    return _squared_distances(points, words).argmin(axis=1)


def plain_soft_assignment(points: Numbers, words: Numbers, sigma: float) -> Doubles:
    """Each point's share (n, k) in each word. A row sums to 1."""
    squared = _squared_distances(points, words)
    beyond_nearest = squared - squared.min(axis=1, keepdims=True)  # so that exp cannot give all 0
    weights = np.exp(-beyond_nearest / (2 * sigma**2))
    return weights / weights.sum(axis=1, keepdims=True)


def _squared_distances(points: Numbers, words: Numbers) -> Doubles:
    """The squared Euclidean distance (n, k) from each point to each word."""
    return np.transpose([np.square(points - word).sum(axis=1) for word in words.astype(float)])


def nearest_words(descriptors: ArrayLike, words: ArrayLike) -> Indices:
    """Give each descriptor to its nearest word, by Euclidean distance.

    Parameters
    ----------
    descriptors : array (n, d)
        One descriptor in each row.
    words : array (k, d)
        One word in each row, such as `Codebook.words`.

    Returns
    -------
    array (n,)
        The index of each descriptor's nearest word. Of equally near words, the first is taken.

    Examples
    --------
    >>> nearest_words([[0, 1], [9, 9]], words=[[10, 10], [0, 0]]).tolist()
    [1, 0]
    """
    points, centres = comparable(descriptors, words)
    return Quantiser(centres).assign(points)


class Quantiser:
    """Words (k, d), laid out once for the assignment of many points.

    If both the points and the words are bytes, the product is taken in integers, which is exact
    and faster. Otherwise it is taken in float32.
    """

    def __init__(self, words: Numbers) -> None:
        self.words: Floats = np.ascontiguousarray(words, np.float32)

    def assign(self, points: Numbers) -> Indices:
        """`plain_nearest_words` of `points` (n, d), which are uint8 or float32."""
        nearest = np.empty(len(points), np.intp)
        if points.dtype == np.uint8 and self._as_bytes:
            tiles, norms = self._as_bytes
            kernels.nearest_to_bytes(np.ascontiguousarray(points), tiles, norms, nearest)
        else:
            centre, columns, half_norms = self._as_floats
            for rows, products in centred_products(points, centre, columns):
                kernels.nearest(products, half_norms, nearest[rows])
        return nearest

    def pool_soft(self, points: Numbers, sigma: float, by_max: bool) -> Doubles:
        """The sum (k,) over the points of `plain_soft_assignment` or, `by_max`, its maximum."""
        pool = np.maximum if by_max else np.add
        bag = np.zeros(len(self.words))
        for block_bag in self._pool_blocks(points, sigma, by_max):
            bag = pool(bag, block_bag)
        return bag

    def _pool_blocks(self, points: Numbers, sigma: float, by_max: bool) -> Iterator[Floats]:
        """The bag of each block of points. A block is short enough to be summed in float32."""
        n_words = len(self.words)
        sharpness = np.float32(min(np.log2(np.e) / sigma**2, 1e20))  # the kernel takes powers of 2
        if points.dtype == np.uint8 and self._as_bytes:
            tiles, norms = self._as_bytes
            for rows in [slice(None)] if by_max else blocks(len(points), n_words):
                block = np.ascontiguousarray(points[rows])
                bag = np.zeros(n_words, np.float32)
                kernels.pool_soft_bytes(block, tiles, norms, sharpness, by_max, bag)
                yield bag
        else:
            centre, columns, half_norms = self._as_floats
            for _, products in centred_products(points, centre, columns):
                bag = np.zeros(n_words, np.float32)
                kernels.pool_soft(products, half_norms, sharpness, by_max, bag)
                yield bag

    @cached_property
    def _as_bytes(self) -> tuple[NDArray[np.int32], NDArray[np.int32]] | None:
        """The words laid out for the integer product, or None if it cannot take them."""
        # Arm has no single instruction for that product's step, so it stays with float32.
        is_possible = ON_X86 and 0 < self.words.shape[1] <= MAX_DIMENSIONS
        return pack_words(self.words) if is_possible else None

    @cached_property
    def _as_floats(self) -> tuple[Floats, Floats, Floats]:
        """A centre, the words less that centre as columns, and half their squared lengths."""
        # Distances do not change when both sides are shifted. Centred SIFT values are small
        # integers, whose products float32 holds exactly.
        centre = np.rint(self.words.mean(axis=0, dtype=float)).astype(np.float32)
        columns = np.ascontiguousarray((self.words - centre).T)
        half_norms = np.square(columns, dtype=float).sum(axis=0) / 2
        return centre, columns, half_norms.astype(np.float32)
