"""From one image's descriptors to its bag of words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.core.errors import InputError, check_choice, check_positive, warn
from bowlab.features.encoding_kernel import centre_block, nearest, pool_soft

ASSIGNMENTS = ("hard", "soft")
POOLINGS = ("sum", "mean", "max")
BLOCK_ENTRIES = 2**18  # of a block's product with the words: 1 MB, about the size of an L2 cache


@dataclass(frozen=True)
class Encoding:
    assignment: str = "soft"
    sigma: float = 60
    pooling: str = "max"

    def __post_init__(self) -> None:
        check_choice("assignment", self.assignment, ASSIGNMENTS)
        check_choice("pooling", self.pooling, POOLINGS)
        check_positive("sigma", self.sigma)
        object.__setattr__(self, "sigma", float(self.sigma))


class Quantiser:
    """Words laid out once for the many images that will be matched against them."""

    def __init__(self, words: NDArray[Any]) -> None:
        # Centring shrinks the products, and float32's error with them. A whole-numbered centre
        # keeps the arithmetic exact when the words are descriptors themselves.
        self.centre = np.rint(words.mean(axis=0, dtype=float)).astype(np.float32)
        self.columns = np.ascontiguousarray((words - self.centre).T, np.float32)
        self.half_norms = (np.square(self.columns, dtype=float).sum(axis=0) / 2).astype(np.float32)

    def _products(self, descriptors: NDArray[Any]) -> Iterator[tuple[slice, NDArray[np.float32]]]:
        n, n_words = len(descriptors), len(self.half_norms)
        n_blocks = -(-n // max(64, min(2048, BLOCK_ENTRIES // n_words)))
        size = -(-n // n_blocks) if n else 1
        centred = np.empty((size, len(self.centre)), np.float32)
        products = np.empty((size, n_words), np.float32)
        for start in range(0, n, size):
            rows, m = slice(start, start + size), min(size, n - start)
            centre_block(descriptors[rows], self.centre, centred)
            yield rows, np.matmul(centred[:m], self.columns, out=products[:m])

    def assign(self, descriptors: NDArray[Any]) -> NDArray[np.intp]:
        indices = np.empty(len(descriptors), np.intp)
        for rows, products in self._products(descriptors):
            nearest(products, self.half_norms, indices[rows])
        return indices

    def encode(self, descriptors: NDArray[Any], encoding: Encoding) -> NDArray[np.float32]:
        by_max = encoding.pooling == "max"
        bag = np.zeros(len(self.half_norms))
        if encoding.assignment == "hard":
            counts = np.bincount(self.assign(descriptors), minlength=len(bag))
            bag += counts > 0 if by_max else counts
        else:
            for _, products in self._products(descriptors):
                part = np.zeros(len(bag), np.float32)
                pool_soft(products, self.half_norms, encoding.sigma, by_max, part)
                bag = np.maximum(bag, part) if by_max else bag + part
        if encoding.pooling == "mean":
            bag /= max(len(descriptors), 1)
        return bag.astype(np.float32)

    def warn_if_uniform(self, encoding: Encoding) -> None:
        if encoding.assignment == "hard" or len(self.half_norms) == 1:
            return
        spread = float(np.sqrt(np.var(self.columns, axis=1).sum()))
        if encoding.sigma > 10 * spread:
            warn(
                f"sigma={encoding.sigma:g} dwarfs the spread of the words ({spread:.3g}), so soft "
                "assignment is uniform and all bags look alike. sigma=60 suits descriptors of "
                "length 512: scale the descriptors and words to that length, or lower sigma."
            )


def as_vectors(name: str, vectors: ArrayLike) -> NDArray[Any]:
    """A contiguous, finite matrix of one of the two types that the kernels are compiled for."""
    matrix = np.asarray(vectors)
    if matrix.ndim != 2 or matrix.dtype.kind not in "buif":
        raise InputError(f"{name} must be a matrix of numbers, a row each; got {matrix.shape}.")
    if matrix.dtype != np.uint8:
        matrix = matrix.astype(np.float32, copy=False)
        if not np.isfinite(matrix).all():
            raise InputError(f"{name} contain NaN or infinite values.")
    return np.ascontiguousarray(matrix)


def _prepare(descriptors: ArrayLike, words: ArrayLike) -> tuple[NDArray[Any], Quantiser]:
    points, centres = as_vectors("descriptors", descriptors), as_vectors("words", words)
    if points.shape[1] != centres.shape[1] or len(centres) == 0:
        raise InputError(
            f"descriptors {points.shape} need at least one word of their own length; "
            f"the words are {centres.shape}."
        )
    return points, Quantiser(centres)


def nearest_words(descriptors: ArrayLike, words: ArrayLike) -> NDArray[np.intp]:
    """The index (n,) of the nearest of `words` (k, d) to each of `descriptors` (n, d).

    >>> nearest_words([[0, 1], [9, 9]], words=[[10, 10], [0, 0]]).tolist()
    [1, 0]
    """
    points, quantiser = _prepare(descriptors, words)
    return quantiser.assign(points)


def encode(
    descriptors: ArrayLike,
    words: ArrayLike,
    assignment: str = "soft",
    sigma: float = 60,
    pooling: str = "max",
) -> NDArray[np.float32]:
    """The bag (k,) of `descriptors` (n, d) over `words` (k, d). No descriptors give zeros.

    Parameters
    ----------
    assignment : "hard" gives a descriptor to its nearest word. "soft" shares it among all words
        in proportion to ``exp(-distance² / (2 sigma²))``.
    pooling : "sum", "mean" or "max" of the assignments, over the descriptors.

    Examples
    --------
    >>> encode([[0, 1], [1, 0], [9, 9]], [[0, 0], [10, 10]], "hard", pooling="sum").tolist()
    [2.0, 1.0]
    """
    encoding = Encoding(assignment, sigma, pooling)
    points, quantiser = _prepare(descriptors, words)
    quantiser.warn_if_uniform(encoding)
    return quantiser.encode(points, encoding)
