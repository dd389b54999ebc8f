"""Vectors of `LANES` float32, for kernels whose loops are too short for the compiler to vectorise.

They are portable LLVM vectors. They take `+`, `-` and `*` with each other and with numbers, and
`<`, `>` and `==` give 1 or 0 a lane. Only the tests check a `load` or `store` against the bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.datamodel.models import PrimitiveModel

from cellcue.compute.jit import Kernel

LANES = 16
_INT32, _FLOAT = ir.IntType(32), ir.FloatType()
_VECTOR = ir.VectorType(_FLOAT, LANES)
Combine = Callable[[Any, Any, Any], Any]
# Callers leave out the first parameter, the typing context, which numba's annotations keep.
intrinsic: Callable[[Kernel], Kernel] = extending.intrinsic


class _LanesType(types.Type):
    pass


_LANES = _LanesType("lanes")


@extending.register_model(_LanesType)
class _LanesModel(PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def widened(image: np.ndarray) -> np.ndarray:
    """`image`, with zeros after its rows if they are too short for a `load`."""
    if (missing := LANES - image.shape[-1]) <= 0:
        return image
    wider = np.pad(image, [*[(0, 0)] * (image.ndim - 1), (0, missing)])
    wider.flags.writeable = image.flags.writeable  # One array type, for numba.
    return wider


@intrinsic
def lane_at(_: Any, lanes: Any, index: Any) -> Any:
    return types.float32(_LANES, types.int64), lambda _, b, __, both: b.extract_element(*both)


@intrinsic
def lane_numbers(_: Any) -> Any:
    """0, 1, 2 and so on."""
    return _LANES(), lambda *_: _VECTOR(list(map(float, range(LANES))))


@intrinsic
def load(_: Any, values: Any, first: Any) -> Any:
    """From a contiguous array of float32 or of integers, taken as flat."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = builder.load(_address(context, builder, values, *arguments), align=1)
        if values.dtype == types.float32:
            return lanes
        return (builder.sitofp if values.dtype.signed else builder.uitofp)(lanes, _VECTOR)

    return _LANES(values, types.int64), build


@intrinsic
def store(_: Any, values: Any, first: Any, lanes: Any) -> Any:
    """Into a contiguous array of float32, taken as flat."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, values, *arguments[:2]), align=1)

    return types.void(values, types.int64, _LANES), build


@intrinsic
def lane_bits(_: Any, lanes: Any) -> Any:
    """Bit `k` is set if lane `k` is not 0."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = builder.fcmp_unordered("!=", arguments[0], _VECTOR(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))

    return types.uint64(_LANES), build


@intrinsic
def first_bit(_: Any, bits: Any) -> Any:
    """The number of the lowest bit that is set."""
    return types.int64(types.uint64), lambda _, b, __, of: b.cttz(of[0], cgutils.false_bit)


@intrinsic
def last_bit(_: Any, bits: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(arguments[0].type(63), builder.ctlz(arguments[0], cgutils.false_bit))

    return types.int64(types.uint64), build


def _address(context: Any, builder: Any, kind: Any, values: Any, first: Any) -> Any:
    assert kind.layout == "C"
    array = context.make_array(kind)(context, builder, values)
    if context.enable_boundscheck:
        for index in (first, builder.add(first, first.type(LANES - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    vector = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    return builder.bitcast(builder.gep(array.data, [first]), vector.as_pointer())


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float32)
    one = builder.insert_element(_VECTOR(None), number, _INT32(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_INT32, LANES)(None))


def _lowering(combine: Combine) -> Callable[..., Any]:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return combine(builder, *(_as_lanes(context, builder, *pair) for pair in pairs))

    return build


def _of_two(combine: Combine) -> Kernel:
    return intrinsic(lambda _, a, b: (_LANES(a, b), _lowering(combine)))


def _of_all(combine: Combine) -> Kernel:
    """Halves are combined in a fixed order, so that every processor rounds alike."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = arguments[0]
        while half := lanes.type.count // 2:
            picks = (list(range(first, first + half)) for first in (0, half))
            masks = map(ir.VectorType(_INT32, half), picks)
            lanes = combine(builder, *[builder.shuffle_vector(lanes, lanes, m) for m in masks])
        return builder.extract_element(lanes, _INT32(0))

    return intrinsic(lambda _, lanes: (types.float32(_LANES), build))


def _define(symbol: Any, combine: Combine) -> None:
    extending.type_callable(symbol)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)
    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        extending.lower_builtin(symbol, *kinds)(_lowering(combine))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _test(symbol: str) -> Combine:
    return lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(symbol, a, b), _VECTOR)


def _masked(builder: Any, values: Any, mask: Any) -> Any:
    zeros = values.type(None)
    return builder.select(builder.fcmp_ordered("!=", mask, zeros), values, zeros)


larger_lanes, greatest, total = _of_two(_larger), _of_all(_larger), _of_all(ir.IRBuilder.fadd)
# The first, where the second is not 0. Unlike a product, it also drops a NaN.
only_where = _of_two(_masked)
_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.lt, _test("<"))
_define(operator.gt, _test(">"))
_define(operator.eq, _test("=="))
