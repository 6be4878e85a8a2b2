"""Sums in vector registers, in an order that is the same on every processor.

They are plain LLVM, which lowers them to whatever the processor has. Arrays are flat, contiguous
and float32, and nothing checks their bounds.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from bowlab.kernels.compiled import address, kernel, splat

_FLOAT = ir.FloatType()


@kernel
def aligned_zeros(n: int) -> NDArray[np.float32]:
    """They start on a cache line, since a vector that straddles two takes twice as long to load."""
    room = np.zeros(n + 16, np.float32)
    return room[-np.intp(room.ctypes.data) % 64 // 4 :][:n]


def _part(builder: Any, vector: Any, start: int, lanes: int) -> Any:
    indices = ir.VectorType(ir.IntType(32), lanes)(list(range(start, start + lanes)))
    return builder.shuffle_vector(vector, vector, indices)


def weighted_sum(lanes: int, piece: int, spacing: int) -> Any:
    """Make `f(out, at, source, start, offsets, weights, n)`, which finds

        sum(weights[t] * source[start + offsets[t]:][:lanes] for t in range(n))

    and stores each `piece` of that many lanes `spacing` after the last, from `out[at]` on.
    """
    vector = ir.VectorType(_FLOAT, lanes)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        out, _, source, _, offsets, weights, _ = zip(signature.args, values, strict=True)
        _, at, _, start, _, _, n = values
        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, n) as tap:
            offset = builder.load(address(context, builder, offsets, [tap.index], n.type))
            weight = builder.load(address(context, builder, weights, [tap.index], _FLOAT))
            term = address(context, builder, source, [builder.add(start, offset)], vector)
            term = builder.fmul(builder.load(term, align=4), splat(builder, weight, lanes))
            builder.store(builder.fadd(builder.load(total), term), total)
        for index in range(lanes // piece):
            part = _part(builder, builder.load(total), index * piece, piece)
            place = builder.add(at, at.type(index * spacing))
            builder.store(part, address(context, builder, out, [place], part.type), align=4)

    @intrinsic
    def typed(
        _: Any, out: Any, at: Any, source: Any, start: Any, offsets: Any, weights: Any, n: Any
    ) -> Any:
        index = types.intp
        return types.void(out, index, source, index, offsets, weights, index), generate

    return typed


def clamped_energy(lanes: int) -> Any:
    """Make `f(source, start, limit)`: `sum(minimum(source[start:][:lanes], limit) ** 2)`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source, vector = (signature.args[0], values[0]), ir.VectorType(_FLOAT, lanes)
        terms = builder.load(address(context, builder, source, [values[1]], vector), align=4)
        limit = splat(builder, values[2], lanes)
        terms = builder.select(builder.fcmp_ordered("<", terms, limit), terms, limit)
        terms = builder.fmul(terms, terms)
        while half := terms.type.count // 2:  # `lanes` is a power of 2
            terms = builder.fadd(_part(builder, terms, 0, half), _part(builder, terms, half, half))
        return builder.extract_element(terms, ir.IntType(32)(0))

    @intrinsic
    def typed(_: Any, source: Any, start: Any, limit: Any) -> Any:
        return types.float32(source, types.intp, types.float32), generate

    return typed


def adjacent_pair(lanes: int) -> Any:
    """Make `f(out, at, slot, lower, upper)`, which fills `out[at:][:lanes]` with zeros, but for
    `lower` in the lane `slot` and `upper` in the next, round a circle.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        slot, lower, upper = (splat(builder, value, lanes) for value in values[2:])
        vector = lower.type(None)
        for shift, value in enumerate([lower, upper]):
            slots = slot.type([(lane - shift) % lanes for lane in range(lanes)])
            vector = builder.select(builder.icmp_signed("==", slot, slots), value, vector)
        out = signature.args[0], values[0]
        builder.store(vector, address(context, builder, out, [values[1]], vector.type), align=4)

    @intrinsic
    def typed(_: Any, out: Any, at: Any, slot: Any, lower: Any, upper: Any) -> Any:
        return types.void(out, types.intp, types.int32, types.float32, types.float32), generate

    return typed
