"""Vector operations for kernels whose loops are too short for the compiler to vectorise.

They are portable LLVM vectors. Each reads all of its lanes, so the caller sees to the bounds.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from cellcue.compute.jit import Kernel

SIGN_LANES, SUM_LANES = 16, 32
_INT32, _FLOAT = ir.IntType(32), ir.FloatType()
# Callers leave out the first parameter, the typing context, which numba's annotations keep.
intrinsic: Callable[[Kernel], Kernel] = extending.intrinsic


@intrinsic
def positive_lanes(_: Any, values: Any, first: Any, second: Any, share: Any) -> Any:
    """Bit `k` says whether `a + share * (b - a) > 0`, where `a` is `values[first + k]` and `b` is
    `values[second + k]`, for `SIGN_LANES` contiguous float32."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = (
            _load(context, builder, values, arguments[0], start, SIGN_LANES)
            for start in arguments[1:3]
        )
        weighted = builder.fmul(_splat(builder, arguments[3], SIGN_LANES), builder.fsub(b, a))
        signs = builder.fcmp_ordered(">", builder.fadd(a, weighted), a.type(None))
        return builder.zext(builder.bitcast(signs, ir.IntType(SIGN_LANES)), ir.IntType(64))

    return types.uint64(values, types.uint64, types.uint64, types.float32), build


@intrinsic
def sum_lanes(_: Any, values: Any, first: Any, count: Any) -> Any:
    """The sum of `values[first:][:min(count, SUM_LANES)]`, which are contiguous float32 or
    integers of up to 16 bits. For integers it is exact."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = _load(context, builder, values, arguments[0], arguments[1], SUM_LANES)
        numbers = ir.VectorType(_INT32, SUM_LANES)(list(range(SUM_LANES)))
        wanted = builder.icmp_signed("<", numbers, _splat(builder, arguments[2], SUM_LANES))
        if isinstance(values.dtype, types.Integer):
            widen = builder.sext if values.dtype in types.signed_domain else builder.zext
            lanes = builder.sitofp(widen(lanes, numbers.type), ir.VectorType(_FLOAT, SUM_LANES))
        lanes = builder.select(wanted, lanes, lanes.type(None))
        add_up = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(_FLOAT, [_FLOAT, lanes.type]),
            f"llvm.vector.reduce.fadd.v{SUM_LANES}f32",
        )
        return builder.call(add_up, [_FLOAT(-0.0), lanes], fastmath=("reassoc",))

    return types.float32(values, types.int64, types.int32), build


def _load(context: Any, builder: Any, kind: Any, array: Any, start: Any, lanes: int) -> Any:
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    vector = ir.VectorType(context.get_data_type(kind.dtype), lanes)
    return builder.load(builder.bitcast(first, vector.as_pointer()), align=1)


def _splat(builder: Any, value: Any, lanes: int) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _INT32(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_INT32, lanes)(None))
