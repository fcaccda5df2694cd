"""A short vector type for Numba kernels.

A kernel that holds a tile of results in registers runs several times faster than what the loop
vectoriser makes of plain loops, and adds up each result in one fixed order, so equal inputs tie
exactly. LLVM lowers these vectors to whatever the processor has.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import alloca_once, get_or_insert_function
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

from torch_nary.ops.cpu.launch import kernel

# By the processor that Numba compiles for, which is in the cache's keys and need not be this one.
LANES = 16 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2].split(",") else 8
AHEAD = 8  # How many rows ahead memory is asked for.
_BFLOAT16 = types.int16  # How kernels see it. It is loaded and stored as float32.
_INTS, _FLOATS = (ir.VectorType(lane, LANES) for lane in (ir.IntType(32), ir.FloatType()))


class Vector(types.Type):
    """``LANES`` floats. Vectors support ``+``, ``-`` and ``*``."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


def _call(builder: Any, name: str, vector: Any, result: Any, *args: Any) -> Any:
    """Calls the LLVM intrinsic ``name``, where ``{}`` stands for the vector's type."""
    name = name.format(f"v{LANES}{vector.element.intrinsic_name}")
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(get_or_insert_function(builder.module, signature, name), args)


def _broadcast(builder: Any, scalar: Any) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, _INTS(None))


def _window(context: Any, builder: Any, array: Any, args: Any) -> tuple[Any, Any, Any]:
    """The address, alignment and lane mask of ``array[start : start + count]``."""
    value, start, count = args[:3]
    data = context.make_array(array)(context, builder, value).data
    int32 = ir.IntType(32)
    full = builder.icmp_signed(">", count, count.type(LANES))
    count = builder.trunc(builder.select(full, count.type(LANES), count), int32)
    mask = builder.icmp_signed("<", _INTS(list(range(LANES))), _broadcast(builder, count))
    pointer = context.get_value_type(Vector(array.dtype)).as_pointer()
    return builder.bitcast(builder.gep(data, [start]), pointer), int32(2), mask


def _whole_or_part(builder: Any, count: Any) -> Any:
    """Without AVX-512 a mask costs more than a branch, and a masked store twenty plain ones."""
    whole = builder.icmp_signed(">=", count, count.type(LANES))
    return builder.if_else(whole if LANES == 8 else whole.type(0), likely=True)


@intrinsic
def load(_: Any, array: Any, start: Any, count: Any) -> Any:
    """Up to ``count`` elements from ``start`` on; the other lanes are zero."""
    short = array.dtype == _BFLOAT16

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(Vector(array.dtype))
        window = _window(context, builder, array, args)
        slot = alloca_once(builder, vector)
        with _whole_or_part(builder, args[2]) as (whole, part):
            with whole:
                builder.store(builder.load(window[0], align=2), slot)
            with part:
                name = "llvm.masked.load.{}.p0"
                builder.store(_call(builder, name, vector, vector, *window, vector(None)), slot)
        value = builder.load(slot)
        if short:
            value = builder.bitcast(builder.shl(builder.zext(value, _INTS), _INTS(16)), _FLOATS)
        return value

    return Vector(types.float32 if short else array.dtype)(array, types.int64, types.int64), emit


@intrinsic
def store(_: Any, array: Any, start: Any, count: Any, value: Any) -> Any:
    """Writes up to ``count`` lanes of ``value`` from ``start`` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        window, lanes = _window(context, builder, array, args), args[3]
        if array.dtype == _BFLOAT16:
            rounded = builder.add(builder.bitcast(lanes, _INTS), _INTS(1 << 15))
            lanes = builder.trunc(builder.lshr(rounded, _INTS(16)), window[0].type.pointee)
        with _whole_or_part(builder, args[2]) as (whole, part):
            with whole:
                builder.store(lanes, window[0], align=2)
            with part:
                _call(builder, "llvm.masked.store.{}.p0", lanes.type, ir.VoidType(), lanes, *window)
        return context.get_dummy_value()

    return types.none(array, types.int64, types.int64, value), emit


@numba.njit(inline="always")
def accumulate(array: np.ndarray, start: int, count: int, value: Any) -> None:
    """Adds up to ``count`` lanes of ``value`` to the elements from ``start`` on."""
    store(array, start, count, load(array, start, count) + value)


@numba.njit(inline="always")
def load_four(array: np.ndarray, start: int) -> Any:
    """Four whole vectors in a row."""
    return (
        load(array, start, LANES),
        load(array, start + LANES, LANES),
        load(array, start + 2 * LANES, LANES),
        load(array, start + 3 * LANES, LANES),
    )


@intrinsic
def splat(_: Any, array: Any, index: Any) -> Any:
    """``array[index]`` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return _broadcast(builder, builder.load(builder.gep(data, [args[1]])))

    return Vector(array.dtype)(array, types.int64), emit


@intrinsic
def zero(_: Any, array: Any) -> Any:
    """Zeros of the array's type."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return Vector(array.dtype)(array), emit


@intrinsic
def fill(_: Any, array: Any, value: Any) -> Any:
    """``value`` in every lane, as the array's type."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(builder, args[1])

    return Vector(array.dtype)(array, array.dtype), emit


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", b, a), b, a)


def _fold(builder: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    half = LANES // 2
    while half:
        lanes = _INTS([lane ^ half for lane in range(LANES)])
        value, half = combine(value, builder.shuffle_vector(value, value, lanes)), half // 2
    return builder.extract_element(value, _INTS.element(0))


@intrinsic
def total(_: Any, x: Any) -> Any:
    """The sum of the lanes, by halves."""
    return x.dtype(x), lambda _, builder, __, args: _fold(builder, args[0], builder.fadd)


@intrinsic
def largest(_: Any, x: Any) -> Any:
    """The largest lane."""
    return x.dtype(x), lambda _, builder, __, args: _fold(
        builder, args[0], partial(_larger, builder)
    )


@intrinsic
def maximum(_: Any, x: Any, y: Any) -> Any:
    """The larger in each lane."""
    return x(x, y), lambda _, builder, __, args: _larger(builder, *args)


@intrinsic
def exp(_: Any, x: Any) -> Any:
    """``eˣ`` in float32, for ``|x|`` up to 87: a power of two times a Taylor series."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def fma(*terms: Any) -> Any:
            return _call(builder, "llvm.fmuladd.{}", _FLOATS, _FLOATS, *terms)

        scaled = builder.fmul(args[0], _FLOATS(1 / math.log(2)))
        power = _call(builder, "llvm.rint.{}", _FLOATS, _FLOATS, scaled)
        rest, series = fma(power, _FLOATS(-math.log(2)), args[0]), _FLOATS(1 / 720)
        for n in reversed(range(6)):
            series = fma(series, rest, _FLOATS(1 / math.factorial(n)))
        exponent = builder.shl(builder.fptosi(power, _INTS), _INTS(23))
        return builder.bitcast(builder.add(builder.bitcast(series, _INTS), exponent), _FLOATS)

    return x(x), emit


@intrinsic
def absolute(_: Any, x: Any) -> Any:
    """``|x|``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "llvm.fabs.{}", args[0].type, args[0].type, args[0])

    return x(x), emit


@intrinsic
def times_sign(_: Any, x: Any, sign: Any) -> Any:
    """``x * sign(sign)``, where the sign of zero is zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, by = args
        bits = ir.VectorType(ir.IntType(x.dtype.bitwidth), LANES)
        top = builder.and_(builder.bitcast(by, bits), bits(1 << x.dtype.bitwidth - 1))
        signed = builder.bitcast(builder.xor(builder.bitcast(value, bits), top), value.type)
        zeros = value.type(None)
        return builder.select(builder.fcmp_ordered("!=", by, zeros), signed, zeros)

    return x(x, sign), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Starts to bring ``array[index]`` into the cache. The index may lie outside the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), ir.IntType(8).as_pointer())
        read, keep, as_data = map(ir.IntType(32), (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[ir.IntType(32)] * 3])
        function = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, read, keep, as_data])
        return context.get_dummy_value()

    return types.none(array, types.int64), emit


@kernel()
def aligned(size: int, like: np.ndarray) -> np.ndarray:
    """Scratch space that starts on a cache line: a vector that straddles two costs double."""
    space = np.empty(size + 16, like.dtype)
    return space[-np.int64(space.ctypes.data) % 64 // space.itemsize :][:size]


@numba.njit(inline="always")
def prefetch_row(x: np.ndarray, start: int, width: int) -> None:
    for at in range(start, start + width, 16):
        prefetch(x, at)


@numba.njit(inline="always")
def add_row(out: np.ndarray, at: int, x: np.ndarray, start: int, width: int, scale: float) -> None:
    """Adds a scaled row. Whole vectors go apart from the rest, because they need no mask."""
    rest = width % LANES
    for j in range(0, width - rest, LANES):
        store(out, at + j, LANES, load(out, at + j, LANES) + scale * load(x, start + j, LANES))
    if rest:
        j = width - rest
        store(out, at + j, rest, load(out, at + j, rest) + scale * load(x, start + j, rest))


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args, flags=["contract"])  # Allows an FMA.

        return a(a, b), emit

    @overload(symbol, strict=False)
    def choose(a: Any, b: Any) -> Any:
        return (lambda a, b: apply(a, b)) if isinstance(a, Vector) and a == b else None


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
