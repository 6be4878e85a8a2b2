"""Assignment and pooling: one matrix product per block of descriptors, one fused pass after it.

The nearest word w to x has the largest affinity x.w - |w|²/2, which is -|x - w|²/2 up to a term
that is the same for every word. So distances themselves are never formed. Products are
float32 or, of 8-bit values, int32; those are doubled, so that the "half norms" are whole too.
"""

from typing import Any

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from bowlab.kernels.compiled import first_at, kernel, larger
from bowlab.kernels.product import BLOCK_ROWS, Bytes, Ints, multiply, workspace

Array = NDArray[Any]
_NEGLIGIBLE = f32(1e-6)  # of the largest weight


@kernel
def centre_block(block: NDArray[np.generic], centre: NDArray[f32], out: NDArray[f32]) -> None:
    for i in range(len(block)):
        for j in range(len(centre)):
            out[i, j] = f32(block[i, j]) - centre[j]


@kernel
def round_to_bytes(block: NDArray[f32], scale: float, length: int, out: Bytes) -> None:
    """Start `out[i]` with 128 + `scale` x `block[i]`, which is first brought to any `length`."""
    gains = np.full(len(block), f32(scale))
    for i in range(len(block) if length else 0):
        energy = f32(1e-18)
        for j in range(block.shape[1]):
            energy += block[i, j] * block[i, j]
        gains[i] *= f32(length) / np.sqrt(energy)
    for i, gain in enumerate(gains):
        for j in range(block.shape[1]):
            out[i, j] = np.int32(min(larger(block[i, j] * gain + f32(128.5), f32(0)), f32(255)))


@kernel
def _affinities(products: Array, i: int, half_norms: Array, out: Array) -> Any:
    """Put row `i`'s affinities in `out`, and return the largest."""
    best = out.dtype.type(products[i, 0] - half_norms[0])
    for j in range(len(half_norms)):
        out[j] = products[i, j] - half_norms[j]
        best = larger(best, out[j])
    return best


@kernel
def nearest(products: Array, half_norms: Array, out: NDArray[np.intp]) -> None:
    """Each row's word of largest affinity; the first, if several tie."""
    affinity = np.empty_like(half_norms)
    for i in range(len(out)):
        out[i] = first_at(affinity, _affinities(products, i, half_norms, affinity))


@kernel
def nearest_to_bytes(points: Bytes, tiles: Ints, norms: Ints, out: NDArray[np.intp]) -> None:
    rows, products = workspace(tiles)
    for start in range(0, len(points), BLOCK_ROWS):
        multiply(points[start : start + BLOCK_ROWS], tiles, rows, products)
        nearest(products, norms, out[start : start + BLOCK_ROWS])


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
def _weigh(products: Array, i: int, half_norms: Array, sharpness: f32, out: NDArray[f32]) -> f32:
    """Put 2 ** (sharpness x affinity) in `out`, relative to row `i`'s largest. Return the sum."""
    affinity = out.view(half_norms.dtype)
    best = _affinities(products, i, half_norms, affinity)
    total = f32(0)
    for j in range(len(out)):
        out[j] = _exp2(f32(affinity.dtype.type(affinity[j] - best)) * sharpness)
        total += out[j]
    return total


@kernel
def pool_soft(
    products: Array, half_norms: Array, sharpness: f32, by_max: bool, bag: NDArray[f32]
) -> None:
    """Add each row's soft assignment to `bag`, or raise `bag` to it."""
    weights = np.empty(len(bag), f32)
    for i in range(len(products)):
        total = _weigh(products, i, half_norms, sharpness, weights)
        share = f32(1) / total
        if by_max:
            for j in range(len(bag)):
                bag[j] = larger(bag[j], weights[j] * share)
        else:
            for j in range(len(bag)):
                bag[j] += weights[j] * share


@kernel
def pool_soft_bytes(
    points: Bytes, tiles: Ints, norms: Ints, sharpness: f32, by_max: bool, bag: NDArray[f32]
) -> None:
    rows, products = workspace(tiles)
    for start in range(0, len(points), BLOCK_ROWS):
        block = points[start : start + BLOCK_ROWS]
        multiply(block, tiles, rows, products)
        pool_soft(products[: len(block)], norms, sharpness / f32(2), by_max, bag)


@kernel
def add_residuals(
    points: NDArray[np.generic], indices: NDArray[np.intp], words: NDArray[f32], sums: NDArray[f32]
) -> None:
    for i, word in enumerate(indices):
        for j in range(points.shape[1]):
            sums[word, j] += f32(points[i, j]) - words[word, j]


@kernel
def fill_powers(block: NDArray[np.generic], centre: NDArray[f32], out: NDArray[f32]) -> None:
    """Start each row of `out` with x, x² and 1, where x is a centred row of `block`."""
    length = len(centre)
    for i in range(len(block)):
        first, second = out[i], out[i, length:]
        for j in range(length):
            first[j] = f32(block[i, j]) - centre[j]
        for j in range(length):
            second[j] = first[j] * first[j]
        second[length] = 1


@kernel
def add_moments(
    products: NDArray[f32], half_norms: NDArray[f32], powers: NDArray[f32], sums: NDArray[f32]
) -> None:
    """Add each row of `powers` to every word's `sums`, in proportion to exp(affinity)."""
    weights, heavy = np.empty(len(half_norms), f32), np.empty(len(half_norms), np.uintp)
    for i in range(len(products)):
        total = _weigh(products, i, half_norms, f32(np.log2(np.e)), weights)
        n = np.uintp(0)
        for word in range(len(weights)):  # few are kept, and a branch could not guess which
            heavy[n] = word
            n += np.uintp(weights[word] > _NEGLIGIBLE)
        for word in heavy[:n]:
            share = weights[word] / total
            for j in range(powers.shape[1]):
                sums[word, j] += share * powers[i, j]


@kernel
def move_points(
    points: Array, before: NDArray[np.intp], after: NDArray[np.intp], sums: NDArray[np.int64]
) -> None:
    """Keep each word's sum of its points, as they change from the words `before` to `after`."""
    for i in range(len(points)):
        if before[i] != after[i]:
            for j in range(points.shape[1]):
                sums[before[i], j] -= points[i, j]
                sums[after[i], j] += points[i, j]
