"""Assignment and pooling: one matrix product per block of descriptors, one fused pass after it.

The nearest word w to x has the largest affinity x.w - |w|²/2, which is -|x - w|²/2 up to a term
that is the same for every word. So distances themselves are never formed.
"""

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from bowlab.core.compiled import kernel, larger

_LOWEST = f32(-3e38)
_NEGLIGIBLE = f32(1e-6)  # of the largest weight


@kernel
def centre_block(block: NDArray[np.generic], centre: NDArray[f32], out: NDArray[f32]) -> None:
    for i in range(len(block)):
        for j in range(len(centre)):
            out[i, j] = f32(block[i, j]) - centre[j]


@kernel
def _affinities(products: NDArray[f32], i: int, half_norms: NDArray[f32], out: NDArray[f32]) -> f32:
    """Put row `i`'s affinities in `out`, and return the largest."""
    best = _LOWEST
    for j in range(len(half_norms)):
        out[j] = products[i, j] - half_norms[j]
        best = larger(best, out[j])
    return best


@kernel
def nearest(products: NDArray[f32], half_norms: NDArray[f32], out: NDArray[np.intp]) -> None:
    """Each row's word of largest affinity; the first, if several tie."""
    n_words = len(half_norms)
    affinity = np.empty(n_words, f32)
    for i in range(len(products)):
        best = _affinities(products, i, half_norms, affinity)
        first = np.int32(n_words - 1)
        for j in range(n_words):  # no early exit, so that it is vectorised
            is_best = affinity[j] == best
            first = np.int32(min(first, np.int32(j) if is_best else np.int32(2**31 - 1)))
        out[i] = first


@kernel
def _exp2(x: f32) -> f32:
    """2**x for x <= 0, to a relative 4e-6. The library's exp would not be vectorised."""
    x = larger(x, f32(-80))  # far below any weight that counts, yet clear of slow subnormals
    whole = np.rint(x)
    r = x - whole
    power = ((f32(0.0095605) * r + f32(0.0559171)) * r + f32(0.2402498)) * r + f32(0.6931220)
    bits = f32(power * r + f32(1)).view(np.int32)
    return f32(np.int32(bits + (np.int32(whole) << 23)).view(f32))  # add to the exponent


@kernel
def pool_soft(
    products: NDArray[f32], half_norms: NDArray[f32], sigma: float, by_max: bool, bag: NDArray[f32]
) -> None:
    """Add each row's soft assignment to `bag`, or raise `bag` to it."""
    sharpness = f32(min(np.log2(np.e) / sigma**2, 1e20))
    weights = np.empty(len(bag), f32)
    for i in range(len(products)):
        best = _affinities(products, i, half_norms, weights)
        total = f32(0)
        for j in range(len(bag)):
            weights[j] = _exp2((weights[j] - best) * sharpness)
            total += weights[j]
        share = f32(1) / total
        if by_max:
            for j in range(len(bag)):
                bag[j] = larger(bag[j], weights[j] * share)
        else:
            for j in range(len(bag)):
                bag[j] += weights[j] * share


@kernel
def add_residuals(
    points: NDArray[np.generic], indices: NDArray[np.intp], words: NDArray[f32], sums: NDArray[f32]
) -> None:
    for i, word in enumerate(indices):
        for j in range(points.shape[1]):
            sums[word, j] += f32(points[i, j]) - words[word, j]


@kernel
def add_moments(
    products: NDArray[f32], half_norms: NDArray[f32], powers: NDArray[f32], sums: NDArray[f32]
) -> None:
    """Add each row of `powers` to every word's `sums`, in proportion to exp(affinity)."""
    weights = np.empty(len(half_norms), f32)
    for i in range(len(products)):
        best = _affinities(products, i, half_norms, weights)
        total = f32(0)
        for word in range(len(weights)):
            weights[word] = _exp2((weights[word] - best) * f32(np.log2(np.e)))
            total += weights[word]
        for word in range(len(weights)):
            if weights[word] > _NEGLIGIBLE:  # which spares all but a few words
                share = weights[word] / total
                for j in range(powers.shape[1]):
                    sums[word, j] += share * powers[i, j]
