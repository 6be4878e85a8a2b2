"""Matching descriptors against words, a cache-sized block at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bowlab.features.encoding_kernel import centre_block, nearest

BLOCK_ENTRIES = 2**18  # of a block's product with the words: 1 MB, about the size of an L2 cache


def blocks(n: int, n_words: int) -> list[slice]:
    """Nearly equal runs of `n` rows, the longest first."""
    n_blocks = -(-n // max(64, min(2048, BLOCK_ENTRIES // n_words)))
    size = -(-n // n_blocks) if n else 1
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


class Quantiser:
    """Words laid out once for the many images that will be matched against them."""

    def __init__(self, words: NDArray[Any]) -> None:
        # Centring shrinks the products, and float32's error with them. A whole-numbered centre
        # keeps the arithmetic exact when the words are descriptors themselves.
        self.centre = np.rint(words.mean(axis=0, dtype=float)).astype(np.float32)
        self.columns = np.ascontiguousarray((words - self.centre).T, np.float32)
        self.half_norms = (np.square(self.columns, dtype=float).sum(axis=0) / 2).astype(np.float32)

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

    def assign(self, descriptors: NDArray[Any]) -> NDArray[np.intp]:
        indices = np.empty(len(descriptors), np.intp)
        for rows, products in self.products(descriptors):
            nearest(products, self.half_norms, indices[rows])
        return indices
