"""Fast forms of the loops of `algorithms/matching/inverted_file.py`, which defines them."""

from collections.abc import Callable
from typing import cast

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.base import BaseContext
from numba.extending import intrinsic
from numpy.typing import NDArray

from bowlab.kernels.compiled import kernel

Bits = NDArray[np.uint64]
Indices = NDArray[np.intp]


def _count_ones(_: object, value: types.Type) -> tuple[object, object]:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: object, values: list[ir.Value]
    ) -> ir.Value:
        return builder.ctpop(values[0])

    return value(value), generate


count_ones = cast(Callable[[np.uint64], int], intrinsic(_count_ones))


@kernel
def append_to_lists(
    image: int,
    words: NDArray[np.uint16],
    mirrored: NDArray[np.bool_],
    bits: Bits,
    ends: Indices,
    listed_images: NDArray[np.int32],
    listed_mirrored: NDArray[np.bool_],
    listed_bits: Bits,
) -> None:
    """Put each of one image's keypoints at the end of its word's list."""
    for keypoint in range(len(words)):
        row = ends[words[keypoint]]
        listed_images[row] = image
        listed_mirrored[row] = mirrored[keypoint]
        listed_bits[0, row] = bits[keypoint, 0]
        listed_bits[1, row] = bits[keypoint, 1]
        ends[words[keypoint]] += 1


@kernel
def find_neighbours(
    words: NDArray[np.uint16],
    bits: Bits,
    starts: Indices,
    listed_images: NDArray[np.int32],
    listed_bits: Bits,
    ignored: NDArray[np.bool_],
    max_distance: int,
    max_neighbours: int,
) -> tuple[Indices, Indices, Indices]:
    """Each match's query keypoint, row in the lists and distance; see `plain_neighbours`."""
    longest = 0
    for word in words:
        longest = max(longest, starts[word + 1] - starts[word])
    distances, near = np.empty(longest, np.uint8), np.empty(longest + 1, np.intp)
    counts = np.empty(max_distance + 1, np.intp)
    found, n_found = np.empty((3, len(words) * max_neighbours), np.intp), 0

    for keypoint in range(len(words)):
        start, stop = starts[words[keypoint]], starts[words[keypoint] + 1]
        low, high = listed_bits[0][start:stop], listed_bits[1][start:stop]
        own_low, own_high = bits[keypoint, 0], bits[keypoint, 1]
        for row in range(stop - start):
            distances[row] = count_ones(low[row] ^ own_low) + count_ones(high[row] ^ own_high)

        n_near = 0
        for row in range(stop - start):  # without a branch, which could not be predicted
            near[n_near] = row
            n_near += distances[row] <= max_distance

        # A counting sort finds the distance at which there are enough neighbours.
        counts[:] = 0
        for row in near[:n_near]:
            counts[distances[row]] += not ignored[listed_images[start + row]]
        room = max_neighbours
        for distance in range(max_distance + 1):
            counts[distance] = min(counts[distance], room)
            room -= counts[distance]

        for row in near[:n_near]:
            if counts[distances[row]] and not ignored[listed_images[start + row]]:
                counts[distances[row]] -= 1
                found[0, n_found] = keypoint
                found[1, n_found] = start + row
                found[2, n_found] = distances[row]
                n_found += 1
    return found[0, :n_found], found[1, :n_found], found[2, :n_found]
