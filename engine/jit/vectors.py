"""Vectors, which LLVM maps to the registers that the processor has.

A vector takes ``+ - * / & >>`` and comparisons, with another vector or a scalar on its right. Every processor gives
the same result. In Python a vector is a NumPy array.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from orderwood.jit.intrinsics import intrinsic
from orderwood.jit.options import Floats, inlined_step

# A vector in memory is two cache lines: so many 32-bit integers, or so many floats.
LANES, FLOAT_LANES = 32, 16
_LANES_OF = {4: LANES, 8: FLOAT_LANES}


def vectors(count: int, dtype: Any = np.int32) -> Any:
    """Zeroed room for `count` vectors, one to a row, starting on a cache line."""
    room = np.zeros(count * 128 + 64, np.uint8)
    skip = -room.ctypes.data % 64
    return room[skip : skip + count * 128].reshape(count, 128).view(dtype)


def float_rows(rows: int, length: int) -> Floats:
    """Zeroed arrays of at least this length, in whole vectors."""
    return np.reshape(vectors(rows * -(-length // FLOAT_LANES), np.float64), (rows, -1))


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


_INTEGERS, _FLOATS = _Vector(types.int32, LANES), _Vector(types.float64, FLOAT_LANES)


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def _row_of(array: Any) -> _Vector:
    return _FLOATS if array.dtype == types.float64 else _INTEGERS


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: _Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(builder.bitcast(data, context.get_value_type(vector).as_pointer()), [args[1]])


def _spread(context: Any, builder: Any, value: Any, given: Any, vector: _Vector) -> Any:
    """`value` as a vector: a scalar goes into every lane."""
    if given == vector:
        return value
    blank = context.get_value_type(vector)(None)
    first = builder.insert_element(blank, context.cast(builder, value, given, vector.dtype), ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), vector.lanes)(None))


def _lanes_at(array: Any, index: int, count: int | None = None) -> Any:
    count = count or _LANES_OF[array.dtype.itemsize]
    return array.reshape(-1)[int(index) * count :][:count]


def _store_in_python(array: Any, index: int, value: Any) -> None:
    np.copyto(_lanes_at(array, index, len(value) if np.ndim(value) else None), value, casting="unsafe")


def _load_in_python(array: Any, index: int) -> Any:
    single = array.dtype == np.float32
    return _lanes_at(array, index, FLOAT_LANES).astype(np.float64) if single else _lanes_at(array, index).copy()


@intrinsic(_load_in_python)
def load(_: Any, array: Any, index: Any) -> Any:
    """Vector number `index` of an array. Floats in single precision are widened."""
    single = array.dtype == types.float32
    stored = _Vector(types.float32, FLOAT_LANES) if single else _row_of(array)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        found = builder.load(_address(context, builder, signature, args, stored), align=4)
        return builder.fpext(found, context.get_value_type(_FLOATS)) if single else found

    return (_FLOATS if single else stored)(array, types.int64), emit


@intrinsic(_store_in_python)
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Set vector number `index` of an array to a vector or a scalar."""
    vector = value if isinstance(value, _Vector) else _row_of(array)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, vector)
        builder.store(_spread(context, builder, args[2], value, vector), address, align=4)

    return types.void(array, types.int64, value), emit


@intrinsic(lambda: np.zeros(LANES, np.int32))
def zeros(_: Any) -> Any:
    """`LANES` integers."""
    return _INTEGERS(), lambda context, builder, signature, args: context.get_value_type(_INTEGERS)(None)


@intrinsic(lambda value: np.full(FLOAT_LANES, value, np.float64))
def floats(_: Any, value: Any) -> Any:
    """`FLOAT_LANES` copies of a number."""
    return _FLOATS(value), lambda context, builder, signature, args: _spread(context, builder, args[0], value, _FLOATS)


@intrinsic(lambda integers: integers.astype(np.float64))
def as_floats(_: Any, integers: Any) -> Any:
    vector = _Vector(types.float64, integers.lanes)
    return vector(integers), lambda context, builder, _, args: builder.sitofp(args[0], context.get_value_type(vector))


@intrinsic(np.where)
def where(_: Any, truths: Any, chosen: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], args[1], _spread(context, builder, args[2], otherwise, chosen))

    return chosen(truths, chosen, otherwise), emit


@intrinsic(np.any)
def any_lane(_: Any, vector: Any) -> Any:
    """Whether any of some integers or truths is not zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = builder.bitcast(builder.icmp_signed("!=", args[0], args[0].type(None)), ir.IntType(vector.lanes))
        return builder.icmp_signed("!=", lanes, lanes.type(0))

    return types.boolean(vector), emit


@intrinsic(np.argmax)
def _first_lane(_: Any, truths: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = builder.zext(builder.bitcast(args[0], ir.IntType(truths.lanes)), ir.IntType(64))
        return builder.cttz(lanes, cgutils.true_bit)

    return types.int64(truths), emit


def _reduction(name: str) -> Any:
    @intrinsic(getattr(np, name).reduce)
    def reduce(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            kind = ir.FunctionType(ir.DoubleType(), [args[0].type])
            function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.{name}.v16f64")
            return builder.call(function, args, fastmath=("nnan", "nsz"))

        return types.float64(_FLOATS), emit

    return reduce


# Of floats, none of which is NaN.
least_lane, greatest_lane = _reduction("fmin"), _reduction("fmax")


def _define(operation: Callable[..., Any], instruction: Callable[..., Any], result: Callable[..., _Vector]) -> None:
    @type_callable(operation)
    def typed(_: Any) -> Any:
        return lambda vector, other: result(vector) if isinstance(vector, _Vector) else None

    @lower_builtin(operation, _Vector, types.Any)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, other = signature.args
        return instruction(builder, vector, args[0], _spread(context, builder, args[1], other, vector))


def _arithmetic(operation: Callable[..., Any], on_integers: str, on_floats: str = "") -> None:
    def instruction(builder: Any, vector: _Vector, left: Any, right: Any) -> Any:
        return getattr(builder, on_floats if vector.dtype == types.float64 else on_integers)(left, right)

    _define(operation, instruction, lambda vector: vector)


def _comparison(operation: Callable[..., Any], sign: str) -> None:
    """Of floats; false where one is NaN."""
    truths = _Vector(types.boolean, FLOAT_LANES)
    _define(operation, lambda builder, _, left, right: builder.fcmp_ordered(sign, left, right), lambda _: truths)


_arithmetic(operator.add, "add", "fadd")
_arithmetic(operator.sub, "sub", "fsub")
_arithmetic(operator.mul, "mul", "fmul")
_arithmetic(operator.truediv, "sdiv", "fdiv")
_arithmetic(operator.and_, "and_")
_arithmetic(operator.rshift, "lshr")
_comparison(operator.gt, ">")
_comparison(operator.ge, ">=")
_comparison(operator.le, "<=")


@inlined_step
def blocks_of(count: int) -> int:
    """How many vectors hold `count` floats."""
    return (count + FLOAT_LANES - 1) // FLOAT_LANES


@inlined_step
def higher(one: Any, other: Any) -> Any:
    return where(one > other, one, other)


@inlined_step
def first_above(numbers: Floats, floor: float) -> Any:
    """The place of the first number above `floor`. There must be one."""
    block = 0
    while not any_lane(load(numbers, block) > floor):
        block += 1
    return block * FLOAT_LANES + _first_lane(load(numbers, block) > floor)
