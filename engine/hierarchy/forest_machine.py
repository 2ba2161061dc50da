"""What the forest's kernels need from the compiler: options, random bits and short loops."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model
from numpy.typing import DTypeLike, NDArray

# Kernels allocate nothing, so they can do without reference counts, which are atomic and slow to compile.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
kernel = njit(cache=True, **_OPTIONS)
# Steps can be called from kernels only, and are cached as part of them.
step = njit(no_cpython_wrapper=True, **_OPTIONS)
inlined_step = njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)

Records = NDArray[Any]
Floats = NDArray[np.float64]


def read_only(array: NDArray[Any], dtype: DTypeLike | None = None) -> NDArray[Any]:
    """A contiguous view that cannot be written, so that a kernel has one signature wherever its input lives."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


@inlined_step
def random_bits(key: np.uint64, index: int) -> np.uint64:
    """Number `index` of the SplitMix64 stream that starts at `key`. It can be the key of another stream."""
    bits = key + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@inlined_step
def random_fraction(key: np.uint64, index: int) -> float:
    return float(np.int64(random_bits(key, index) >> np.uint64(11)) * 2.0**-53)


@inlined_step
def random_below(key: np.uint64, index: int, limit: int) -> np.int64:
    """A whole number from 0 up to `limit`, which is below 2**31."""
    return np.int64((random_bits(key, index) >> np.uint64(31)) * np.uint64(limit) >> np.uint64(33))


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


class _Span(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Span", types.int64)


@register_model(_Span)
class _SpanModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Span) -> None:
        super().__init__(manager, kind, [("at", types.EphemeralPointer(types.int64)), ("stop", types.int64)])


@intrinsic
def span(_: Any, start: Any, stop: Any) -> Any:
    """``range(start, stop)`` for a `start` of 0 or more, in a loop that LLVM does not unroll.

    Unrolled, a short loop of changing length mispredicts two exits instead of one, and takes longer to compile.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        state = context.make_helper(builder, _Span())
        state.at, state.stop = cgutils.alloca_once_value(builder, args[0]), args[1]
        return state._getvalue()

    return _Span()(types.int64, types.int64), emit


@lower_builtin("iternext", _Span)
@iternext_impl(RefType.UNTRACKED)
def _next_in_span(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    state = context.make_helper(builder, _Span(), args[0])
    at = builder.load(state.at)
    builder.assume(builder.icmp_signed(">=", at, at.type(0)))
    result.set_valid(builder.icmp_signed("<", at, state.stop))
    result.yield_(at)
    # An empty assembly statement passes the counter through unchanged, but hides the number of turns.
    unchanged = ir.InlineAsm(ir.FunctionType(at.type, [at.type]), "", "=r,0")
    builder.store(builder.call(unchanged, [builder.add(at, at.type(1))], attrs=("readnone", "nounwind")), state.at)


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring an element into the cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        reading, keeping, data = map(cgutils.int32_t, (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), reading, keeping, data])

    return types.void(array, types.int64), emit
