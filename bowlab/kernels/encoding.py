"""Assignment and pooling: one matrix product per block of descriptors, one fused pass after it.

The nearest word w to x has the largest *affinity* x·w - |w|²/2, which is -|x - w|²/2 up to a term
that is the same for every word. So distances themselves are never formed. The products x·w are
float32 or, for 8-bit values, int32. Those are doubled, so that the halved norms are whole too.
"""

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from bowlab.kernels.compiled import first_at, kernel, larger
from bowlab.kernels.product import BLOCK_ROWS, Bytes, Ints, multiply, workspace

Numbers = NDArray[np.number]
Floats = NDArray[f32]
Indices = NDArray[np.intp]

_NEGLIGIBLE = f32(1e-6)  # of the largest weight


@kernel
def round_to_bytes(block: Floats, scale: float, length: int, out: Bytes) -> None:
    """Set the first columns of `out` to `128 + scale * block`, rounded and clipped to a byte.

    Unless `length` is 0, each row of `block` is first scaled to that length.
    """
    gains = np.full(len(block), f32(scale))
    for i in range(len(block) if length else 0):
        energy = f32(1e-18)
        for j in range(block.shape[1]):
            energy += block[i, j] * block[i, j]
        gains[i] *= f32(length) / np.sqrt(energy)
    for i, gain in enumerate(gains):
        for j in range(block.shape[1]):
            shifted = block[i, j] * gain + f32(128.5)  # the half makes truncation round
            out[i, j] = np.int32(min(larger(shifted, f32(0)), f32(255)))


@kernel
def _affinities(products: Numbers, i: int, half_norms: Numbers, out: Numbers) -> np.number:
    """Put the affinities of descriptor `i` in `out`, and return the largest."""
    best = out.dtype.type(products[i, 0] - half_norms[0])
    for j in range(len(half_norms)):
        out[j] = products[i, j] - half_norms[j]
        best = larger(best, out[j])
    return best


@kernel
def nearest(products: Numbers, half_norms: Numbers, out: Indices) -> None:
    """Set `out` to each descriptor's word of largest affinity: the first, if several tie."""
    affinities = np.empty_like(half_norms)
    for i in range(len(out)):
        best = _affinities(products, i, half_norms, affinities)
        out[i] = first_at(affinities, best)


@kernel
def nearest_to_bytes(points: Bytes, tiles: Ints, norms: Ints, out: Indices) -> None:
    """`nearest`, for 8-bit descriptors and the words that `pack_words` laid out."""
    rows, products = workspace(tiles)
    for start in range(0, len(points), BLOCK_ROWS):
        multiply(points[start : start + BLOCK_ROWS], tiles, rows, products)
        nearest(products, norms, out[start : start + BLOCK_ROWS])


@kernel
def _exp2(x: f32) -> f32:
    """2**x for x <= 0, to a relative 4e-6. The library's exp would not be vectorised."""
    x = larger(x, f32(-80))  # far below any weight that counts, yet clear of slow subnormals
    whole = np.rint(x)
    rest = x - whole
    # A polynomial gives 2**rest. Adding `whole` to its exponent bits multiplies it by 2**whole.
    power = (f32(0.0095605) * rest + f32(0.0559171)) * rest + f32(0.2402498)
    power = power * rest + f32(0.6931220)
    bits = f32(power * rest + f32(1)).view(np.int32)
    return f32(np.int32(bits + (np.int32(whole) << 23)).view(f32))


@kernel
def _weigh(products: Numbers, i: int, half_norms: Numbers, sharpness: f32, out: Floats) -> f32:
    """Put descriptor `i`'s weights in `out`, and return their sum.

    A word's weight is 2 ** (sharpness × affinity), divided by the largest weight.
    """
    affinities = out.view(half_norms.dtype)
    best = _affinities(products, i, half_norms, affinities)
    total = f32(0)
    for j in range(len(out)):
        below_best = f32(affinities.dtype.type(affinities[j] - best))
        out[j] = _exp2(below_best * sharpness)
        total += out[j]
    return total


@kernel
def pool_soft(
    products: Numbers, half_norms: Numbers, sharpness: f32, by_max: bool, bag: Floats
) -> None:
    """Add each descriptor's soft assignment to `bag` or, `by_max`, keep the larger of the two."""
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
    points: Numbers, tiles: Ints, norms: Ints, sharpness: f32, by_max: bool, bag: Floats
) -> None:
    """`pool_soft`, for 8-bit descriptors and the words that `pack_words` laid out."""
    rows, products = workspace(tiles)
    for start in range(0, len(points), BLOCK_ROWS):
        block = points[start : start + BLOCK_ROWS]
        multiply(block, tiles, rows, products)
        pool_soft(products[: len(block)], norms, sharpness / f32(2), by_max, bag)


@kernel
def add_residuals(points: Numbers, nearest: Indices, words: Floats, sums: Floats) -> None:
    """Add each point's offset from its `nearest` word to that word's row of `sums`."""
    for i, word in enumerate(nearest):
        for j in range(points.shape[1]):
            sums[word, j] += f32(points[i, j]) - words[word, j]


@kernel
def fill_powers(block: Numbers, centre: Floats, out: Floats) -> None:
    """Start each row of `out` with x, x² and 1, where x is a row of `block - centre`."""
    length = len(centre)
    for i in range(len(block)):
        first, second = out[i], out[i, length:]
        for j in range(length):
            first[j] = f32(block[i, j]) - centre[j]
        for j in range(length):
            second[j] = first[j] * first[j]
        second[length] = 1


@kernel
def add_moments(products: Floats, constants: Floats, powers: Floats, sums: Floats) -> None:
    """Add each row of `powers` to every Gaussian's row of `sums`, times its posterior.

    The posteriors are the softmax of `products - constants`. Negligible ones are skipped.
    """
    weights = np.empty(len(constants), f32)
    heavy = np.empty(len(constants), np.uintp)
    for i in range(len(products)):
        total = _weigh(products, i, constants, f32(np.log2(np.e)), weights)
        n_heavy = np.uintp(0)
        for word in range(len(weights)):  # few are kept, and a branch could not guess which
            heavy[n_heavy] = word
            n_heavy += np.uintp(weights[word] > _NEGLIGIBLE)
        for word in heavy[:n_heavy]:
            posterior = weights[word] / total
            for j in range(powers.shape[1]):
                sums[word, j] += posterior * powers[i, j]


@kernel
def move_points(points: Numbers, before: Indices, after: Indices, sums: NDArray[np.int64]) -> None:
    """Keep each word's sum of its points up to date, as they move from `before` to `after`."""
    for i in range(len(points)):
        if before[i] != after[i]:
            for j in range(points.shape[1]):
                sums[before[i], j] -= points[i, j]
                sums[after[i], j] += points[i, j]
