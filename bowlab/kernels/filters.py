"""Sums in vector registers, in an order that is the same on every processor.

They are plain LLVM, which lowers them to whatever the processor has. Arrays are flat, contiguous
and float32, and nothing checks their bounds.
"""

from collections.abc import Callable
from typing import cast

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.types import Type
from numba.core.typing import Context, Signature
from numba.extending import intrinsic
from numpy.typing import NDArray

from bowlab.kernels.compiled import Intrinsic, Values, address, as_intrinsic, kernel, splat

_FLOAT = ir.FloatType()


@kernel
def aligned_zeros(n: int) -> NDArray[np.float32]:
    """`n` zeros that start on a cache line. A vector that straddles two lines loads slowly."""
    room = np.zeros(n + 16, np.float32)
    bytes_to_next_line = -np.intp(room.ctypes.data) % 64
    return room[bytes_to_next_line // 4 :][:n]


def _slice(builder: ir.IRBuilder, vector: ir.Value, start: int, lanes: int) -> ir.Value:
    """`vector[start:][:lanes]`."""
    indices = ir.VectorType(ir.IntType(32), lanes)(list(range(start, start + lanes)))
    return builder.shuffle_vector(vector, vector, indices)


def weighted_sum(lanes: int, piece: int, spacing: int) -> Callable[..., None]:
    """Make the filter `f(out, at, source, start, offsets, weights, n)`, which computes

        sum(weights[t] * source[start + offsets[t]:][:lanes] for t in range(n))

    It cuts that vector into pieces of `piece` lanes, and stores them `spacing` apart, from
    `out[at]` on.
    """
    vector = ir.VectorType(_FLOAT, lanes)

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> None:
        """Write the LLVM loop that sums the weighted vectors, and store the sum in pieces."""
        out, _, source, _, offsets, weights, _ = zip(signature.args, values, strict=True)
        _, at, _, start, _, _, n = values
        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, n) as tap:
            offset = builder.load(address(context, builder, offsets, [tap.index], n.type))
            weight = builder.load(address(context, builder, weights, [tap.index], _FLOAT))
            pointer = address(context, builder, source, [builder.add(start, offset)], vector)
            term = builder.fmul(builder.load(pointer, align=4), splat(builder, weight, lanes))
            builder.store(builder.fadd(builder.load(total), term), total)
        for index in range(lanes // piece):
            part = _slice(builder, builder.load(total), index * piece, piece)
            place = builder.add(at, at.type(index * spacing))
            builder.store(part, address(context, builder, out, [place], part.type), align=4)

    def typed(
        _: Context,
        out: Type,
        at: Type,
        source: Type,
        start: Type,
        offsets: Type,
        weights: Type,
        n: Type,
    ) -> Intrinsic:
        """Give numba the filter's signature, and the function that writes its code."""
        index = types.intp
        return types.void(out, index, source, index, offsets, weights, index), generate

    return as_intrinsic(typed)


def clamped_energy(lanes: int) -> Callable[..., np.float32]:
    """Make `f(source, start, limit)`, which is `sum(minimum(source[start:][:lanes], limit) ** 2)`.

    `lanes` must be a power of 2.
    """
    vector = ir.VectorType(_FLOAT, lanes)

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> ir.Value:
        """Write the LLVM instructions that clamp a vector, square it and sum its lanes."""
        source, _, _ = zip(signature.args, values, strict=True)
        _, start, limit = values
        terms = builder.load(address(context, builder, source, [start], vector), align=4)
        limits = splat(builder, limit, lanes)
        terms = builder.select(builder.fcmp_ordered("<", terms, limits), terms, limits)
        terms = builder.fmul(terms, terms)
        while terms.type.count > 1:  # add the second half to the first
            half = terms.type.count // 2
            first, second = _slice(builder, terms, 0, half), _slice(builder, terms, half, half)
            terms = builder.fadd(first, second)
        return builder.extract_element(terms, ir.IntType(32)(0))

    def typed(_: Context, source: Type, start: Type, limit: Type) -> Intrinsic:
        return types.float32(source, types.intp, types.float32), generate

    return cast(Callable[..., np.float32], intrinsic(typed))


def adjacent_pair(lanes: int) -> Callable[..., None]:
    """Make `f(out, at, slot, lower, upper)`, which writes the vector `out[at:][:lanes]`.

    The lane `slot` gets `lower`, the next lane (round a circle) gets `upper`, and the others 0.
    """

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> None:
        """Write the LLVM instructions that store `lower` and `upper` in a vector of zeros."""
        out, at = (signature.args[0], values[0]), values[1]
        slot, lower, upper = (splat(builder, value, lanes) for value in values[2:])
        vector = lower.type(None)
        for shift, value in enumerate([lower, upper]):
            slots = slot.type([(lane - shift) % lanes for lane in range(lanes)])
            vector = builder.select(builder.icmp_signed("==", slot, slots), value, vector)
        builder.store(vector, address(context, builder, out, [at], vector.type), align=4)

    def typed(_: Context, out: Type, at: Type, slot: Type, lower: Type, upper: Type) -> Intrinsic:
        return types.void(out, types.intp, types.int32, types.float32, types.float32), generate

    return as_intrinsic(typed)
