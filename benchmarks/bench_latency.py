"""The headline: a dense frame from `send` to its result, beside the paper's method."""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.figures import Figure, data_folder
from benchmarks.movies import dense_frames
from benchmarks.paper_method import PaperMethod
from cellcue.demo.daemon_process import DaemonProcess
from cellcue_bridge.virtual import VirtualController
from cellcue_trainer.export import save_bundle
from cellcue_trainer.label_sources import load_cells
from cellcue_trainer.settings import TrainingSettings
from cellcue_trainer.training import train

PASSES = 50
# numba, OpenCV, numpy and OpenBLAS obey these. onnxruntime has no such switch.
NARROW_VECTORS = {
    "NUMBA_CPU_NAME": "nehalem",
    "NUMBA_CPU_FEATURES": "",
    "OPENCV_CPU_DISABLE": "AVX,AVX2,AVX512-SKX",
    "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Nehalem",
}


@contextlib.contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Keep this process, and those that it starts, to `count` cores."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def latencies_ms(*options: object, cores: int = 2, passes: int = PASSES, **env: str) -> np.ndarray:
    """Over loopback TCP, with triggers going to a controller. Each pass is the movie going on."""
    times_ms = []
    with (
        on_cores(cores),
        VirtualController() as controller,
        DaemonProcess("--serial", controller.port, *options, env=os.environ | env) as daemon,
        daemon.client() as client,
    ):
        for frame, is_dense in dense_frames(passes):
            start_s = time.perf_counter()
            result = client.process(frame)
            if is_dense:
                times_ms.append(1000 * (time.perf_counter() - start_s))
                assert len(result["cells"]["label"]) > 300, result
    return np.array(times_ms)


def paper_ms() -> float:
    method, times_ms = PaperMethod.trained_on_mitocheck(data_folder()), []
    for frame, is_dense in dense_frames(1):
        if is_dense:
            start_s = time.perf_counter()
            method.process(frame.pixels)
            times_ms.append(1000 * (time.perf_counter() - start_s))
    return float(np.median(times_ms))


def measure() -> Iterator[Figure]:
    baseline_ms = paper_ms()
    yield Figure("the paper's method, one core", baseline_ms, "ms")
    median_ms, p99_ms = np.percentile(latencies_ms(), [50, 99])
    yield Figure("shipped bundle, two cores: median", median_ms, "ms")
    yield Figure(
        "  times faster than the paper's method", baseline_ms / median_ms, "x", at_least=100
    )
    yield Figure("  p99 over the median", p99_ms / median_ms, "x", at_most=1.5)
    one_core_ms = float(np.median(latencies_ms(cores=1, passes=10)))
    yield Figure("shipped bundle, one core: median", one_core_ms, "ms")
    yield Figure("  gain from a second core", one_core_ms / median_ms, "x", at_least=1.7)

    with tempfile.TemporaryDirectory() as folder:
        narrow_ms = latencies_ms(passes=10, NUMBA_CACHE_DIR=folder, **NARROW_VECTORS)
        yield Figure("two cores, 128-bit vectors outside onnxruntime", np.median(narrow_ms), "ms")
        cells = load_cells([data_folder() / "vignettes/mitocheck/labels.csv"], diameter_px=25)
        bundle = train(cells, TrainingSettings(groups=("paper",), model="forest")).bundle
        save_bundle(bundle, Path(folder) / "forest.cue")
        forest_ms = float(
            np.median(latencies_ms("--bundle", Path(folder) / "forest.cue", passes=5))
        )
    yield Figure("forest on the paper's 12 groups, two cores: median", forest_ms, "ms")
    yield Figure(
        "  times faster than the paper's method", baseline_ms / forest_ms, "x", at_least=25
    )
