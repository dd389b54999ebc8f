"""Running one ONNX graph on the calling thread."""

import numpy as np
import onnxruntime

from cellcue.errors import CellcueError

# onnxruntime sums in another order for a lone row, which would make a result depend on its batch.
_MIN_ROWS = 2
_LOG_FATAL_ONLY = 4


class Graph:
    """Maps one array, such as float32 `(N, C, H, W)`, to one of any shape.

    Any number of threads may call it at once. `input_shape` has None for a side of any length.
    """

    def __init__(self, model: bytes) -> None:
        self.model = model
        options = onnxruntime.SessionOptions()
        # With one thread there is no pool to spin, or to pin to a core that is offline.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = _LOG_FATAL_ONLY
        try:
            self._session = onnxruntime.InferenceSession(
                model, options, providers=["CPUExecutionProvider"], enable_fallback=False
            )
            (entry,) = self._session.get_inputs()
            self._input, self._outputs = entry.name, [self._session.get_outputs()[0].name]
            self.input_shape = tuple(n if isinstance(n, int) else None for n in entry.shape)
        except Exception as error:  # onnxruntime's errors share no other base class.
            raise CellcueError(f"onnxruntime cannot load one of its graphs ({error})") from error

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        try:
            outputs = self._session.run(self._outputs, {self._input: inputs})[0]
        except Exception as error:
            raise CellcueError(f"onnxruntime cannot run one of its graphs ({error})") from error
        if not isinstance(outputs, np.ndarray):
            raise CellcueError("one of its graphs does not give an array")
        return outputs


class RowGraph(Graph):
    """Maps float32 `(N, ...)` to `(N, size)`, each row whatever the others are."""

    def __init__(self, model: bytes, size: int) -> None:
        super().__init__(model)
        self._size = size

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        count = len(inputs)
        rows = inputs if count >= _MIN_ROWS else np.repeat(inputs, _MIN_ROWS, axis=0)
        outputs = super().__call__(rows)
        if outputs.shape != (len(rows), self._size):
            raise CellcueError(f"one of its graphs does not give {self._size} values a cell")
        return outputs[:count]
