"""cellcue: a cell gives the microscope its cue."""

import os

# onnxruntime reads this once, at import, and otherwise reports usage over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# cellcue has its own thread pool; a second one inside BLAS would only fight it for the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
