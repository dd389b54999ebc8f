"""Speed, memory and accuracy figures, each beside its target and its peer."""

import cellcue  # noqa: F401  (sets the environment before numpy or onnxruntime loads)
