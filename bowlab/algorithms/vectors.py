"""The types of our arrays, and the checks that bring descriptors and words to those types.

A *descriptor* is a vector that describes one patch of an image. Once it is ready to be compared
with words, perhaps after a projection, the code calls it a *point*.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.core.errors import InputError
from bowlab.kernels.sift import DIMENSIONS, LENGTH

Numbers = NDArray[np.integer | np.floating]
Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

_ROUNDING = 0.03  # of a length: descriptors that are stored as bytes miss theirs a little
_ENOUGH_ROWS = 64


class Mixture(NamedTuple):
    """What makes words the means of a mixture of Gaussians with diagonal covariances."""

    variances: Floats  # (k, d)
    weights: Floats  # (k,)


def as_vectors(name: str, vectors: ArrayLike) -> Numbers:
    """A contiguous, finite matrix of uint8 or else float32, the types that the kernels take.

    An error calls the matrix by its `name`.
    """
    matrix = np.asarray(vectors)
    if matrix.ndim != 2 or matrix.dtype.kind not in "buif":
        raise InputError(
            f"{name} must be a matrix of numbers, with one vector in each row. It holds "
            f"{matrix.dtype} and is shaped {matrix.shape}."
        )
    if matrix.dtype != np.uint8:
        matrix = matrix.astype(np.float32, copy=False)
        if not np.isfinite(matrix).all():
            raise InputError(f"{name} contain NaN or infinite values.")
    return np.ascontiguousarray(matrix)


def comparable(descriptors: ArrayLike, words: ArrayLike) -> tuple[Numbers, Numbers]:
    """Both matrices through `as_vectors`, after a check that their rows are equally long."""
    points = as_vectors("descriptors", descriptors)
    centres = as_vectors("words", words)
    if points.shape[1] != centres.shape[1] or len(centres) == 0:
        raise InputError(
            f"The descriptors are shaped {points.shape}, and need at least one word of their own "
            f"length. The words are shaped {centres.shape}."
        )
    return points, centres


def as_mixture(mixture: tuple[ArrayLike, ArrayLike] | None, words: Numbers) -> Mixture | None:
    """A pair of variances and weights as a `Mixture`, after a check that it fits the words."""
    if mixture is None:
        return None
    variances, weights = (np.asarray(part, np.float32) for part in mixture)
    fits = variances.shape == words.shape and weights.shape == (len(words),)
    if not fits or not (variances > 0).all() or not (weights > 0).all():
        raise InputError(
            f"mixture must hold variances shaped {words.shape} and {len(words)} weights, all of "
            "them above 0."
        )
    return Mixture(variances, weights)


def some_rows(matrix: Numbers) -> Numbers:
    """At most 64 evenly spaced rows, which are enough to judge a matrix's scale."""
    return matrix[:: 1 + len(matrix) // _ENOUGH_ROWS]


def usual_length(descriptors: Numbers, words: Numbers) -> float:
    """The Euclidean length that is typical of these descriptors, which sets the default σ.

    If the descriptors were all scaled to one length, it is that length. SIFT's is exactly 512,
    and colour SIFT counts as 512 too, since each channel's part has that length. If their lengths
    vary, it is the median length of the words.
    """
    sample = some_rows(descriptors)
    if sample.any() and sample.shape[1] % DIMENSIONS == 0:
        channel_lengths = _lengths(sample.reshape(-1, DIMENSIONS))
        if abs(channel_lengths / LENGTH - 1).max() < _ROUNDING:
            return LENGTH
    lengths, word_lengths = _lengths(sample), _lengths(words)
    longest = max(lengths.max(), word_lengths.max())
    share_one_length = longest < (1 + 2 * _ROUNDING) * lengths.min()
    length = float(np.median(lengths if share_one_length else word_lengths))
    return LENGTH if abs(length / LENGTH - 1) < _ROUNDING else length


def _lengths(rows: Numbers) -> Doubles:
    """The lengths of the rows that are not zero, as flat patches are. If all are, SIFT's length."""
    lengths = np.linalg.norm(rows.astype(float), axis=1)
    return lengths[lengths > 0] if lengths.any() else np.array([LENGTH], float)
