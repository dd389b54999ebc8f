"""The arithmetic of a network, which no processor's vector width flatters."""

import functools
import math

import onnx


@functools.cache
def multiply_adds(model: bytes, input_shape: tuple[int, ...] = (1,)) -> int:
    """Of an ONNX graph's convolutions and matrix products, given its input's first sides."""
    parsed = onnx.load_from_string(model)
    for side, length in zip(
        parsed.graph.input[0].type.tensor_type.shape.dim, input_shape, strict=False
    ):
        side.dim_value = length
    graph = onnx.shape_inference.infer_shapes(parsed, data_prop=True).graph
    shapes = {
        value.name: [side.dim_value for side in value.type.tensor_type.shape.dim]
        for value in (*graph.value_info, *graph.output)
    }
    sizes = {constant.name: math.prod(constant.dims) for constant in graph.initializer}
    total = 0
    for node in graph.node:
        if node.op_type in ("Conv", "Gemm"):
            rows, _, *sides = shapes[node.output[0]]
            total += rows * math.prod(sides) * sizes[node.input[1]]
    return total
