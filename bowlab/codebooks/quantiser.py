"""Matching descriptors against words, a cache-sized block at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bowlab.kernels.compiled import ON_X86
from bowlab.kernels.encoding import (
    centre_block,
    nearest,
    nearest_to_bytes,
    pool_soft,
    pool_soft_bytes,
)
from bowlab.kernels.product import MAX_DIMENSIONS, pack_words

BLOCK_ENTRIES = 2**18  # of a block's product with the words: 1 MB, about the size of an L2 cache


def blocks(n: int, n_words: int) -> list[slice]:
    """Nearly equal runs of `n` rows, the longest first."""
    n_blocks = -(-n // max(64, min(2048, BLOCK_ENTRIES // n_words)))
    size = -(-n // n_blocks) if n else 1
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


class Quantiser:
    """Words laid out once for the many images that will be matched against them."""

    def __init__(self, words: NDArray[Any]) -> None:
        self.words = words
        # Distances do not change when both sides are shifted. Centred SIFT values are small
        # integers, whose products float32 holds exactly.
        self.centre = np.rint(words.mean(axis=0, dtype=float)).astype(np.float32)
        self.columns = np.ascontiguousarray((words - self.centre).T, np.float32)
        self.half_norms = (np.square(self.columns, dtype=float).sum(axis=0) / 2).astype(np.float32)
        # Arm has no one instruction for the integer product's plain step, so it stays with BLAS.
        fits = ON_X86 and 0 < words.shape[1] <= MAX_DIMENSIONS
        are_bytes = fits and np.array_equal(words, np.rint(words).clip(0, 255))
        self.packed = pack_words(words) if are_bytes else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Quantiser, (self.words,)  # another processor packs them in another way

    def assign(self, descriptors: NDArray[Any]) -> NDArray[np.intp]:
        indices = np.empty(len(descriptors), np.intp)
        if self.packed and descriptors.dtype == np.uint8:
            nearest_to_bytes(np.ascontiguousarray(descriptors), *self.packed, indices)
        else:
            for rows, products in self.products(descriptors):
                nearest(products, self.half_norms, indices[rows])
        return indices

    def soft_parts(
        self, descriptors: NDArray[Any], sigma: float, by_max: bool
    ) -> Iterator[NDArray[np.float32]]:
        """The pooled soft assignments of each of some runs, short enough to sum in float32."""
        n_words, sharpness = len(self.words), np.float32(min(np.log2(np.e) / sigma**2, 1e20))
        if self.packed and descriptors.dtype == np.uint8:
            for rows in [slice(None)] if by_max else blocks(len(descriptors), n_words):
                points, part = np.ascontiguousarray(descriptors[rows]), np.zeros(n_words, "f4")
                pool_soft_bytes(points, *self.packed, sharpness, by_max, part)
                yield part
        else:
            for _, products in self.products(descriptors):
                part = np.zeros(n_words, "f4")
                pool_soft(products, self.half_norms, sharpness, by_max, part)
                yield part

    def products(self, descriptors: NDArray[Any]) -> Iterator[tuple[slice, NDArray[np.float32]]]:
        """Each block's rows, and their products with the words, which the next overwrites."""
        runs = blocks(len(descriptors), len(self.half_norms))
        size = runs[0].stop if runs else 0
        centred = np.empty((size, len(self.centre)), np.float32)
        products = np.empty((size, len(self.half_norms)), np.float32)
        for rows in runs:
            centre_block(descriptors[rows], self.centre, centred)
            m = rows.stop - rows.start
            yield rows, np.matmul(centred[:m], self.columns, out=products[:m])
