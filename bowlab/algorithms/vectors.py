"""Arrays of descriptors and words, checked and brought to the types that the kernels take."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.core.errors import InputError
from bowlab.kernels.sift import DIMENSIONS, LENGTH

_ROUNDING = 0.03  # of a length: descriptors that are stored as bytes miss theirs a little


class Mixture(NamedTuple):
    """What makes words the means of a diagonal Gaussian mixture."""

    variances: NDArray[np.float32]  # (k, d)
    weights: NDArray[np.float32]  # (k,)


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


def comparable(descriptors: ArrayLike, words: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    points, centres = as_vectors("descriptors", descriptors), as_vectors("words", words)
    if points.shape[1] != centres.shape[1] or len(centres) == 0:
        raise InputError(
            f"descriptors {points.shape} need at least one word of their own length; "
            f"the words are {centres.shape}."
        )
    return points, centres


def usual_length(descriptors: NDArray[Any], words: NDArray[Any]) -> float:
    """The one length that these descriptors were scaled to or, if none, their words' median.

    SIFT's is exactly 512, in colour too, where each channel's part has that length.
    """

    def lengths(rows: NDArray[Any]) -> NDArray[Any]:
        found = np.linalg.norm(rows.astype(float), axis=1)
        return found[found > 0] if found.any() else np.array([LENGTH])  # flat patches have none

    some = descriptors[:: 1 + len(descriptors) // 64]
    if some.shape[1] % DIMENSIONS == 0:
        of_parts = lengths(some.reshape(-1, DIMENSIONS))
        if some.any() and abs(of_parts / LENGTH - 1).max() < _ROUNDING:
            return LENGTH
    own, of_words = lengths(some), lengths(words)
    is_common = max(own.max(), of_words.max()) < (1 + 2 * _ROUNDING) * own.min()
    length = float(np.median(own if is_common else of_words))
    return LENGTH if abs(length / LENGTH - 1) < _ROUNDING else length


def as_mixture(mixture: tuple[ArrayLike, ArrayLike] | None, words: NDArray[Any]) -> Mixture | None:
    if mixture is None:
        return None
    variances, weights = (np.asarray(part, np.float32) for part in mixture)
    fits = variances.shape == words.shape and weights.shape == (len(words),)
    if not fits or not (variances > 0).all() or not (weights > 0).all():
        raise InputError(f"mixture must hold variances {words.shape} and weights, all above 0.")
    return Mixture(variances, weights)
