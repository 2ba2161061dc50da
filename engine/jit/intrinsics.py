"""Instructions that numba has no word for. Each has a Python twin, which stands in when nothing is compiled."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from orderwood.jit.options import COMPILING


def intrinsic(twin: Callable[..., Any]) -> Callable[[Any], Any]:
    """numba's decorator, with what the instruction does in Python."""
    return extending.intrinsic if COMPILING else lambda definition: twin


@intrinsic(lambda word: np.int64(np.bitwise_count(np.uint64(word))))
def count_bits(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


class _Span(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Span", types.int64)


@register_model(_Span)
class _SpanModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Span) -> None:
        super().__init__(manager, kind, [("at", types.EphemeralPointer(types.int64)), ("stop", types.int64)])


@intrinsic(lambda start, stop: np.arange(int(start), int(stop)))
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


@intrinsic(lambda array, index: None)
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring an element into the cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        reading, keeping, data = map(cgutils.int32_t, (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), reading, keeping, data])

    return types.void(array, types.int64), emit
