"""How kernels are compiled and kept, and the small parts that several of them share."""

import hashlib
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event
from numba.core.registry import cpu_target
from numba.extending import intrinsic

_PROCESSOR = cpu_target.target_context.codegen().magic_tuple()  # system, model and features
ON_X86 = _PROCESSOR[0].startswith("x86_64")
FEATURES = frozenset(_PROCESSOR[2].split(","))  # such as "+avx2"

# Machine code is filed under this. Left to itself, numba misses a change to a kernel inlined from
# another file, and unlike processors that compile at once on a shared disk can take one file name.
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_BUILD = hashlib.sha256(repr([_PROCESSOR, *map(Path.read_bytes, _SOURCES)]).encode()).hexdigest()


def kernel(function: Callable[..., Any], fastmath: bool = True) -> Any:
    """Compile a serial kernel that releases the GIL. Its inputs must be finite."""
    compile_with: dict[str, Any] = {"nogil": True, "fastmath": fastmath, "error_model": "numpy"}
    # A kernel that is called, not inlined, rounds one way when fresh and another when read back.
    compile_with["inline"] = "always"
    function.__qualname__ += f"_{_BUILD[:12]}"
    try:
        return numba.njit(cache=True, **compile_with)(function)
    except RuntimeError:  # no writable folder to keep machine code in
        return numba.njit(**compile_with)(function)


def strict_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that rounds each operation as it is written, and so alike on every processor."""
    return kernel(function, fastmath=False)


class _CompilerClock(event.Listener, threading.local):
    """The processor time that each thread has spent on compiling or loading kernels."""

    depth, seconds = 0, 0.0

    def on_start(self, _: Any) -> None:
        self.seconds -= 0 if self.depth else time.thread_time()
        self.depth += 1

    def on_end(self, _: Any) -> None:
        self.depth -= 1
        self.seconds += 0 if self.depth else time.thread_time()


event.register("numba:compiler_lock", _compiler := _CompilerClock())


def working_time() -> float:
    """This thread's processor time, less the compiling that only a kernel's first call pays."""
    return time.thread_time() - _compiler.seconds


def _larger(_: Any, a: Any, b: Any) -> Any:
    """`max(a, b)` of floats or signed integers, in a form that lets a loop be vectorised."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = values[0].type
        if isinstance(kind, ir.IntType):
            return builder.select(builder.icmp_signed(">", *values), *values)
        maximum = builder.module.declare_intrinsic(
            "llvm.maxnum", [kind], ir.FunctionType(kind, [kind, kind])
        )
        return builder.call(maximum, values, fastmath=("fast",))

    return a(a, a), generate


larger: Any = intrinsic(_larger)


@kernel
def first_at(values: Any, value: Any) -> int:
    """The first index at which `values` holds `value`."""
    first = np.int32(len(values) - 1)
    for j in range(len(values)):  # no early exit, so that it is vectorised
        first = np.int32(min(first, np.int32(j) if values[j] == value else np.int32(2**31 - 1)))
    return int(first)


def address(context: Any, builder: Any, array: Any, indices: list[Any], kind: Any) -> Any:
    """A pointer to a `kind` that starts at `array[indices]`; `array` is (numba type, value)."""
    contents = context.make_array(array[0])(context, builder, array[1])
    item = cgutils.get_item_pointer(context, builder, array[0], contents, indices)
    return builder.bitcast(item, kind.as_pointer())


def splat(builder: Any, value: Any, lanes: int) -> Any:
    """A vector with `value` in every lane."""
    index = ir.IntType(32)
    vector = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, index(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(index, lanes)(None))
