"""Exact products of 8-bit descriptors and words, in the fastest form that the processor has.

A vector's 32-bit lane holds a few dimensions of one word. A step multiplies them by the same
dimensions of a descriptor, and adds them to the lane's total. The forms differ only in that step:
four bytes by one instruction, or two 16-bit numbers in plain LLVM, which runs anywhere.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from bowlab.kernels.compiled import FEATURES, address, kernel, larger, splat

MAX_DIMENSIONS = 2**15  # each takes less than 2¹⁶ from an affinity, which is an int32
BY_BYTES = not FEATURES.isdisjoint({"+avx512vnni", "+avxvnni"})
_WIDE = ("+avx512vnni" if BY_BYTES else "+avx512bw") in FEATURES
_LANES = 16 if _WIDE else 8 if BY_BYTES or "+avx2" in FEATURES else 4
# A tile of totals stays in registers: 24 of AVX-512's 32, or 12 of 16.
_TILE_ROWS, _TILE_VECTORS = 6, 4 if _WIDE else 2
_TILE_WORDS = _TILE_VECTORS * _LANES
BLOCK_ROWS = 4 * _TILE_ROWS
_PER_LANE = 4 if BY_BYTES else 2
_OF_DESCRIPTOR, _OF_WORD = (np.uint8, np.int8) if BY_BYTES else (np.int16, np.int16)
_INT = ir.IntType(32)
_VECTOR = ir.VectorType(_INT, _LANES)

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int32]


@kernel
def pack_words(words: NDArray[np.float32]) -> tuple[Ints, Ints] | None:
    """The words less 128, as (tiles, lanes, words), and their squared lengths, if bytes."""
    (n, length), n_tiles = words.shape, -(-len(words) // _TILE_WORDS)
    word, norms = np.zeros(length + -length % _PER_LANE, _OF_WORD), np.empty(n, np.int32)
    lanes = word.view(np.int32)
    tiles = np.zeros((n_tiles, len(lanes), _TILE_WORDS), np.int32)
    for i in range(n):
        norm, are_bytes = np.int32(0), True
        for j in range(length):
            byte = np.int32(min(larger(words[i, j], np.float32(0)), np.float32(255)))
            are_bytes &= np.float32(byte) == words[i, j]
            word[j] = byte - 128  # the instruction wants one side signed
            norm = np.int32(norm + byte * byte)
        if not are_bytes:
            return None
        norms[i] = norm
        for j in range(len(lanes)):
            tiles[i // _TILE_WORDS, j, i % _TILE_WORDS] = lanes[j]
    return tiles, norms


def _add_bytes(builder: Any, total: Any, descriptor: Any, words: Any) -> Any:
    name = f"llvm.x86.avx512.vpdpbusd.{32 * _LANES}"  # also AVX-VNNI's, despite its name
    signature = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
    instruction = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(instruction, [total, descriptor, words])


def _add_pairs(builder: Any, total: Any, descriptor: Any, words: Any) -> Any:
    """Spelt so that LLVM finds x86's one instruction for the products and their sum."""
    narrow, wide = (ir.VectorType(ir.IntType(bits), 2 * _LANES) for bits in (16, 32))
    a, b = (builder.sext(builder.bitcast(side, narrow), wide) for side in (descriptor, words))
    products = builder.mul(a, b)
    even, odd = (
        builder.shuffle_vector(products, products, _VECTOR(list(range(first, 2 * _LANES, 2))))
        for first in (0, 1)
    )
    return builder.add(total, builder.add(even, odd))


def _tile_product(_: Any, rows: Any, tiles: Any, out: Any, row: Any, tile: Any) -> Any:
    """Twice the products of `_TILE_ROWS` of `rows` with a tile of words, into `out`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        rows, tiles, out = zip(signature.args[:3], values[:3], strict=True)
        row, tile = values[3:]
        index, add = row.type, _add_bytes if BY_BYTES else _add_pairs
        places = [builder.add(row, index(r)) for r in range(_TILE_ROWS)]
        starts = [index(v * _LANES) for v in range(_TILE_VECTORS)]
        totals = {
            (place, start): cgutils.alloca_once_value(builder, _VECTOR(None))
            for place in places
            for start in starts
        }

        def load(array: Any, indices: list[Any], kind: Any) -> Any:
            return builder.load(address(context, builder, array, indices, kind), align=4)

        shape = context.make_array(rows[0])(context, builder, rows[1]).shape
        with cgutils.for_range(builder, builder.extract_value(shape, 1)) as lane:
            words = {start: load(tiles, [tile, lane.index, start], _VECTOR) for start in starts}
            for (place, start), total in totals.items():
                descriptor = splat(builder, load(rows, [place, lane.index], _INT), _LANES)
                builder.store(add(builder, builder.load(total), descriptor, words[start]), total)
        for (place, start), total in totals.items():
            column = builder.add(builder.mul(tile, index(_TILE_WORDS)), start)
            twice = builder.add(builder.load(total), builder.load(total))
            builder.store(twice, address(context, builder, out, [place, column], _VECTOR), align=4)

    return types.void(rows, tiles, out, types.intp, types.intp), generate


_multiply_tile: Any = intrinsic(_tile_product)


@kernel
def workspace(tiles: Ints) -> tuple[NDArray[Any], Ints]:
    """Room for a block of descriptors, padded with zeros, and for its products."""
    rows = np.zeros((BLOCK_ROWS, tiles.shape[1] * _PER_LANE), _OF_DESCRIPTOR)
    return rows, np.empty((BLOCK_ROWS, len(tiles) * _TILE_WORDS), np.int32)


@kernel
def multiply(block: Bytes, tiles: Ints, rows: NDArray[Any], out: Ints) -> None:
    """out[i, j] = 2 block[i] . (words[j] - 128), for at most `BLOCK_ROWS` descriptors."""
    for i in range(len(block)):
        for j in range(block.shape[1]):
            rows[i, j] = block[i, j]
    lanes = rows.view(np.int32)
    for tile in range(len(tiles)):
        for row in range(0, len(block), _TILE_ROWS):
            _multiply_tile(lanes, tiles, out, row, tile)
