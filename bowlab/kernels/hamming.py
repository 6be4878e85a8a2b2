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
_ONE, _EACH_BYTE = np.uint64(1), np.uint64(0x0101010101010101)
_TOP_BITS = np.uint64(0x8080808080808080)


def _count_ones(_: object, value: types.Type) -> tuple[object, object]:
    """A numba intrinsic that counts the set bits of an integer, for Hamming distances."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: object, values: list[ir.Value]
    ) -> ir.Value:
        """Write LLVM's instruction for a population count."""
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
    eights, near = np.empty(longest // 8 + 2, np.uint64), np.empty(longest, np.intp)
    distances = eights.view(np.uint8)  # so that eight of them can be tested at once
    offset = _EACH_BYTE * np.uint64(127 - max_distance)
    counts = np.empty(max_distance + 1, np.intp)
    found, n_found = np.empty((3, len(words) * max_neighbours), np.intp), 0

    for keypoint in range(len(words)):
        start, stop = starts[words[keypoint]], starts[words[keypoint] + 1]
        low, high = listed_bits[0][start:stop], listed_bits[1][start:stop]
        own_low, own_high = bits[keypoint, 0], bits[keypoint, 1]
        for row in range(stop - start):
            distances[row] = count_ones(low[row] ^ own_low) + count_ones(high[row] ^ own_high)

        n_near = 0
        distances[stop - start : stop - start + 8] = 128
        for eight in range((stop - start + 7) // 8):
            # Adding the offset sets the top bit of each byte whose distance is too large.
            near_bytes = ~(eights[eight] + offset) & _TOP_BITS
            while near_bytes:
                below_lowest = ~near_bytes & (near_bytes - _ONE)
                near[n_near] = 8 * eight + np.intp(count_ones(below_lowest)) // 8
                n_near += 1
                near_bytes &= near_bytes - _ONE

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
