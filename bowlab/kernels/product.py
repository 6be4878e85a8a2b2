"""Exact products of 8-bit descriptors and words, in the fastest form that the processor has.

A vector's 32-bit lane holds a few dimensions of one word. A step multiplies them by the same
dimensions of a descriptor, and adds them to the lane's total. The forms differ only in that step:
four bytes by one instruction, or two 16-bit numbers in plain LLVM, which runs anywhere.
"""

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.types import Type
from numba.core.typing import Context, Signature
from numpy.typing import NDArray

from bowlab.kernels.compiled import (
    FEATURES,
    Intrinsic,
    TypedArray,
    Values,
    address,
    as_intrinsic,
    kernel,
    larger,
    splat,
)

MAX_DIMENSIONS = 2**15  # each takes less than 2¹⁶ from an affinity, which is an int32

# Whether the processor has the instruction that multiplies and adds four bytes.
BY_BYTES = not FEATURES.isdisjoint({"+avx512vnni", "+avxvnni"})
_DIMENSIONS_PER_LANE = 4 if BY_BYTES else 2
_DESCRIPTOR_TYPE = np.uint8 if BY_BYTES else np.int16
_WORD_TYPE = np.int8 if BY_BYTES else np.int16

_HAS_512_BITS = ("+avx512vnni" if BY_BYTES else "+avx512bw") in FEATURES
_HAS_256_BITS = BY_BYTES or "+avx2" in FEATURES
_LANES = 16 if _HAS_512_BITS else 8 if _HAS_256_BITS else 4
_INT = ir.IntType(32)
_VECTOR = ir.VectorType(_INT, _LANES)

# A tile of totals stays in registers: 24 of AVX-512's 32, or else 12 of 16.
_TILE_ROWS = 6
_TILE_VECTORS = 4 if _HAS_512_BITS else 2
_TILE_WORDS = _TILE_VECTORS * _LANES
BLOCK_ROWS = 4 * _TILE_ROWS

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int32]


@kernel
def pack_words(words: NDArray[np.float32]) -> tuple[Ints, Ints] | None:
    """Lay the words out for `multiply`, or return None if any of their numbers is not a byte.

    It returns the words less 128, shaped (tiles, lanes, words of a tile), and the words' squared
    lengths.
    """
    n_words, length = words.shape
    n_tiles = -(-n_words // _TILE_WORDS)
    word = np.zeros(length + -length % _DIMENSIONS_PER_LANE, _WORD_TYPE)
    lanes = word.view(np.int32)
    tiles = np.zeros((n_tiles, len(lanes), _TILE_WORDS), np.int32)
    norms = np.empty(n_words, np.int32)
    for i in range(n_words):
        norm = np.int32(0)
        are_bytes = True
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


def _add_bytes(
    builder: ir.IRBuilder, total: ir.Value, descriptor: ir.Value, words: ir.Value
) -> ir.Value:
    """Add the dot product of each lane's four bytes to `total`, by one VNNI instruction."""
    name = f"llvm.x86.avx512.vpdpbusd.{32 * _LANES}"  # also AVX-VNNI's, despite its name
    signature = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
    instruction = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(instruction, [total, descriptor, words])


def _add_pairs(
    builder: ir.IRBuilder, total: ir.Value, descriptor: ir.Value, words: ir.Value
) -> ir.Value:
    """Add the dot product of each lane's two 16-bit numbers to `total`.

    It is written in the form that LLVM compiles to a single instruction on x86.
    """
    narrow = ir.VectorType(ir.IntType(16), 2 * _LANES)
    wide = ir.VectorType(_INT, 2 * _LANES)
    wide_descriptor = builder.sext(builder.bitcast(descriptor, narrow), wide)
    wide_words = builder.sext(builder.bitcast(words, narrow), wide)
    products = builder.mul(wide_descriptor, wide_words)
    even = builder.shuffle_vector(products, products, _VECTOR(list(range(0, 2 * _LANES, 2))))
    odd = builder.shuffle_vector(products, products, _VECTOR(list(range(1, 2 * _LANES, 2))))
    return builder.add(total, builder.add(even, odd))


def _write_tile_product(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
) -> None:
    """Write the LLVM code of `multiply_tile`, which multiplies descriptors by a tile of words.

    A tile is as many words as keep all the running totals in vector registers. Each product is
    stored doubled, so that it can be compared with a word's squared length in whole numbers.
    """
    rows, tiles, out = zip(signature.args[:3], values[:3], strict=True)
    first_row, tile = values[3:]
    index = first_row.type
    step = _add_bytes if BY_BYTES else _add_pairs
    row_indices = [builder.add(first_row, index(row)) for row in range(_TILE_ROWS)]
    first_words = [index(vector * _LANES) for vector in range(_TILE_VECTORS)]
    totals = {
        (row, word): cgutils.alloca_once_value(builder, _VECTOR(None))
        for row in row_indices
        for word in first_words
    }

    def load(array: TypedArray, indices: Values, kind: ir.Type) -> ir.Value:
        return builder.load(address(context, builder, array, indices, kind), align=4)

    shape = context.make_array(rows[0])(context, builder, rows[1]).shape
    with cgutils.for_range(builder, builder.extract_value(shape, 1)) as lane:
        words = {word: load(tiles, [tile, lane.index, word], _VECTOR) for word in first_words}
        for (row, word), total in totals.items():
            descriptor = splat(builder, load(rows, [row, lane.index], _INT), _LANES)
            builder.store(step(builder, builder.load(total), descriptor, words[word]), total)
    for (row, word), total in totals.items():
        column = builder.add(builder.mul(tile, index(_TILE_WORDS)), word)
        twice = builder.add(builder.load(total), builder.load(total))
        builder.store(twice, address(context, builder, out, [row, column], _VECTOR), align=4)


@as_intrinsic
def multiply_tile(
    _: Context, rows: Type, tiles: Type, out: Type, first_row: Type, tile: Type
) -> Intrinsic:
    """Put twice the products of `_TILE_ROWS` of the `rows` with one tile of words into `out`."""
    return types.void(rows, tiles, out, types.intp, types.intp), _write_tile_product


@kernel
def workspace(tiles: Ints) -> tuple[NDArray[np.generic], Ints]:
    """Room for a block of descriptors, padded with zeros, and for its products."""
    rows = np.zeros((BLOCK_ROWS, tiles.shape[1] * _DIMENSIONS_PER_LANE), _DESCRIPTOR_TYPE)
    products = np.empty((BLOCK_ROWS, len(tiles) * _TILE_WORDS), np.int32)
    return rows, products


@kernel
def multiply(block: NDArray[np.number], tiles: Ints, rows: NDArray[np.generic], out: Ints) -> None:
    """Set `out` to `2 * block @ (words - 128).T`, for at most `BLOCK_ROWS` descriptors."""
    for i in range(len(block)):
        for j in range(block.shape[1]):
            rows[i, j] = block[i, j]
    lanes = rows.view(np.int32)
    for tile in range(len(tiles)):
        for first_row in range(0, len(block), _TILE_ROWS):
            multiply_tile(lanes, tiles, out, first_row, tile)
