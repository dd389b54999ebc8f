"""Writing an ONNX graph node by node."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cellcue.errors import import_extra

onnx = import_extra("onnx", "trainer")

# Pinned, so that a device with an older onnxruntime than the workstation's loads the file.
OPSETS = {"": 15, "ai.onnx.ml": 3}
_IR_VERSION = 8


class GraphWriter:
    """A graph from one float32 input, `(N, *row_shape)`, to one output. A name is any length."""

    input = "input"

    def __init__(self, row_shape: Sequence[int | str]) -> None:
        self._row_shape = row_shape
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Append a node and return its output's name. An array becomes a constant."""
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def add_model(self, model: Any, source: str, output: str) -> str:
        """Append another model's nodes, fed by `source`; return the new name of its `output`."""
        prefix = f"part{len(self._nodes)}_"
        graph = onnx.compose.add_prefix_graph(model.graph, prefix)
        self._nodes.append(onnx.helper.make_node("Identity", [source], [graph.input[0].name]))
        self._nodes.extend(graph.node)
        self._constants.extend(graph.initializer)
        return prefix + output

    def finish(self, output: str, *output_shape: int | str) -> bytes:
        def tensor(name: str, row_shape: Sequence[int | str]) -> Any:
            shape = ["cells", *row_shape]
            return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

        ends = [tensor(self.input, self._row_shape)], [tensor(output, output_shape)]
        model = onnx.helper.make_model(
            onnx.helper.make_graph(self._nodes, "cellcue", *ends, self._constants),
            ir_version=_IR_VERSION,
            opset_imports=[onnx.helper.make_opsetid(*opset) for opset in OPSETS.items()],
        )
        return bytes(model.SerializeToString())

    def _constant(self, values: np.ndarray) -> str:
        name = f"constant{len(self._constants)}"
        stored = values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
        self._constants.append(onnx.numpy_helper.from_array(stored, name))
        return name
