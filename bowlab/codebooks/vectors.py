"""Arrays of descriptors and words, checked and brought to the types that the kernels take."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.codebooks.words import Mixture
from bowlab.core.errors import InputError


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


def as_mixture(mixture: tuple[ArrayLike, ArrayLike] | None, words: NDArray[Any]) -> Mixture | None:
    if mixture is None:
        return None
    variances, weights = (np.asarray(part, np.float32) for part in mixture)
    fits = variances.shape == words.shape and weights.shape == (len(words),)
    if not fits or not (variances > 0).all() or not (weights > 0).all():
        raise InputError(f"mixture must hold variances {words.shape} and weights, all above 0.")
    return Mixture(variances, weights)
