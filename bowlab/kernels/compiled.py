"""How kernels are compiled and kept, and the small parts that several of them share.

An *intrinsic* is a function that writes LLVM instructions itself. numba calls it with the types of
the arguments, and it returns an `Intrinsic`: the signature, and a function that writes the code.
"""

import hashlib
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event, types
from numba.core.base import BaseContext
from numba.core.registry import cpu_target
from numba.core.typing import Context, Signature
from numba.extending import intrinsic
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., object])
Number = TypeVar("Number")
Values = Sequence[ir.Value]
Intrinsic = tuple[Signature, Callable[..., ir.Value | None]]
TypedArray = tuple[types.Type, ir.Value]  # an intrinsic's array: numba's type, and LLVM's value

_SYSTEM, _MODEL, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
ON_X86 = _SYSTEM.startswith("x86_64")
FEATURES = frozenset(_FEATURES.split(","))  # such as "+avx2"


def _build_name() -> str:
    """The name that machine code is filed under: a hash of the processor and of all the kernels.

    Left to itself, numba misses a change to a kernel that is inlined from another file. Unlike
    processors that compile at once on a shared disk could also take the same file name.
    """
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    description = repr([_SYSTEM, _MODEL, _FEATURES, *sources])
    return hashlib.sha256(description.encode()).hexdigest()[:12]


_BUILD = _build_name()


def kernel(function: Function, fastmath: bool = True) -> Function:
    """Compile a serial kernel that releases the GIL. Its inputs must be finite."""
    compile_with = partial(
        numba.njit,
        nogil=True,
        fastmath=fastmath,
        error_model="numpy",
        # Unless it is inlined, a kernel rounds one way when fresh and another when read back.
        inline="always",
    )
    function.__qualname__ += f"_{_BUILD}"
    try:
        compiled = compile_with(cache=True)(function)
    except RuntimeError:  # there is no writable folder to keep machine code in
        compiled = compile_with()(function)
    return cast(Function, compiled)


def strict_kernel(function: Function) -> Function:
    """A kernel that rounds each operation as it is written, and so alike on every processor."""
    return kernel(function, fastmath=False)


def as_intrinsic(definition: Callable[..., Intrinsic]) -> Callable[..., None]:
    """Make an intrinsic that returns nothing, for kernels to call."""
    return cast(Callable[..., None], intrinsic(definition))


class _CompilerClock(event.Listener, threading.local):
    """The processor time that each thread has spent on compiling or loading kernels."""

    depth = 0  # compiling one kernel can start the compiling of another
    seconds = 0.0

    def on_start(self, _: event.Event) -> None:
        """Start the clock when numba takes its compiler lock, unless the clock is running."""
        if self.depth == 0:
            self.seconds -= time.thread_time()
        self.depth += 1

    def on_end(self, _: event.Event) -> None:
        """Stop the clock when numba releases its outermost hold on the compiler lock."""
        self.depth -= 1
        if self.depth == 0:
            self.seconds += time.thread_time()


_compiler_clock = _CompilerClock()
event.register("numba:compiler_lock", _compiler_clock)


def working_time() -> float:
    """This thread's processor time, less the compiling that only a kernel's first call pays."""
    return time.thread_time() - _compiler_clock.seconds


def _larger(_: Context, a: types.Type, b: types.Type) -> Intrinsic:
    """`max(a, b)` of floats or signed integers, in a form that lets a loop be vectorised."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> ir.Value:
        """Write the LLVM instructions that give the larger of two values."""
        kind = values[0].type
        if isinstance(kind, ir.IntType):
            return builder.select(builder.icmp_signed(">", *values), *values)
        takes_two = ir.FunctionType(kind, [kind, kind])
        maximum = builder.module.declare_intrinsic("llvm.maxnum", [kind], takes_two)
        return builder.call(maximum, values, fastmath=("fast",))

    return a(a, a), generate


larger = cast(Callable[[Number, Number], Number], intrinsic(_larger))


@kernel
def first_at(values: NDArray[np.number], value: np.number) -> int:
    """The first index at which `values` holds `value`."""
    first = np.int32(len(values) - 1)
    for j in range(len(values)):  # it has no early exit, so that it is vectorised
        candidate = np.int32(j) if values[j] == value else np.int32(2**31 - 1)
        first = np.int32(min(first, candidate))
    return int(first)


def address(
    context: BaseContext, builder: ir.IRBuilder, array: TypedArray, indices: Values, kind: ir.Type
) -> ir.Value:
    """A pointer to a value of the type `kind` that starts at `array[indices]`."""
    array_type, array_value = array
    contents = context.make_array(array_type)(context, builder, array_value)
    item = cgutils.get_item_pointer(context, builder, array_type, contents, indices)
    return builder.bitcast(item, kind.as_pointer())


def splat(builder: ir.IRBuilder, value: ir.Value, lanes: int) -> ir.Value:
    """A vector with `value` in every lane."""
    index = ir.IntType(32)
    zeros = ir.VectorType(value.type, lanes)(None)
    in_first_lane = builder.insert_element(zeros, value, index(0))
    all_from_first_lane = ir.VectorType(index, lanes)(None)
    return builder.shuffle_vector(in_first_lane, in_first_lane, all_from_first_lane)
