"""The headline: a dense frame from `send` to its result, beside the paper's method."""

import contextlib
import itertools
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.figures import Figure, data_folder
from benchmarks.movies import dense_frames
from benchmarks.paper_method import PaperMethod
from cellcue.core.frame import Frame
from cellcue.demo.daemon_process import DaemonProcess
from cellcue_bridge.virtual import VirtualController
from cellcue_trainer.export import save_bundle
from cellcue_trainer.label_sources import load_cells
from cellcue_trainer.settings import TrainingSettings
from cellcue_trainer.training import train

Side = Callable[[list[Frame]], list[float]]

PASSES = 30
_SLOW_SIDES_EVERY_PASSES = 6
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


@contextlib.contextmanager
def sender(*options: object, cores: int = 2, **env: str) -> Iterator[Side]:
    """Round trips over loopback TCP to a new daemon, whose triggers go to a controller."""
    with contextlib.ExitStack() as stack:
        with on_cores(cores):
            controller = stack.enter_context(VirtualController())
            daemon = DaemonProcess("--serial", controller.port, *options, env=os.environ | env)
            client = stack.enter_context(stack.enter_context(daemon).client())

        def play(frames: list[Frame]) -> list[float]:
            times, pulse_count = [], len(controller.pulses)
            with on_cores(cores):
                for frame in frames:
                    time_ms, result = timed(client.process, frame)
                    assert len(result["cells"]["label"]) > 300
                    times.append(time_ms)
                    pulse_count += len(result["triggers"])
            # Pulses take longer than frames, and must not run on into another side's turn.
            assert controller.wait_for_pulses(pulse_count, 60)
            return times

        yield play


def timed(work: Callable, argument: object) -> tuple[float, Any]:
    start_s = time.perf_counter()
    result = work(argument)
    return 1000 * (time.perf_counter() - start_s), result


def times_ms(forest: Path, cache: str) -> dict[str, list[float]]:
    """All sides take turns, so that a slow spell of the machine falls on them alike."""
    paper, frames = PaperMethod.trained_on_mitocheck(data_folder()), list(dense_frames(PASSES))
    times: dict[str, list[float]] = defaultdict(list)
    with (
        sender() as shipped,
        sender(cores=1) as one_core,
        sender(NUMBA_CACHE_DIR=cache, **NARROW_VECTORS) as narrow,
        sender("--bundle", forest) as with_forest,
        sender("--bundle", forest, cores=1) as like_for_like,
    ):
        sides = {"shipped": shipped, "one core": one_core, "narrow": narrow}
        slow_sides = {"forest": with_forest, "like for like": like_for_like}
        for turn, (_, one_pass) in enumerate(itertools.groupby(frames, lambda pair: pair[0].run)):
            movie, are_dense = zip(*one_pass, strict=True)
            playing = sides if turn % _SLOW_SIDES_EVERY_PASSES else sides | slow_sides
            for name, play in playing.items():
                times[name] += itertools.compress(play(list(movie)), are_dense)
            dense = list(itertools.compress(movie, are_dense))
            times["paper"].append(timed(paper.process, dense[turn % len(dense)].pixels)[0])
    return times


def measure() -> Iterator[Figure]:
    cells = load_cells([data_folder() / "vignettes/mitocheck/labels.csv"], diameter_px=25)
    bundle = train(cells, TrainingSettings(groups=("paper",), model="forest", cascade=False)).bundle
    with tempfile.TemporaryDirectory() as folder:
        save_bundle(bundle, Path(folder) / "forest.cue")
        times = times_ms(Path(folder) / "forest.cue", folder)
    ms = {name: float(np.median(values)) for name, values in times.items()}
    faster = "  times faster than the paper's method"
    yield Figure("the paper's method, one core", ms["paper"], "ms")
    yield Figure("shipped bundle, two cores", ms["shipped"], "ms")
    yield Figure(faster, ms["paper"] / ms["shipped"], "x", at_least=300)
    p99_ms = np.percentile(times["shipped"], 99)
    yield Figure("  p99 over the median", p99_ms / ms["shipped"], "x", at_most=1.5)
    yield Figure("shipped bundle, one core", ms["one core"], "ms")
    yield Figure("  gain from a second core", ms["one core"] / ms["shipped"], "x", at_least=1.7)
    yield Figure("two cores, 128-bit vectors outside onnxruntime", ms["narrow"], "ms")
    yield Figure("forest on the paper's 12 groups, two cores", ms["forest"], "ms")
    yield Figure(faster, ms["paper"] / ms["forest"], "x", at_least=25)
    yield Figure("the same on one core", ms["like for like"], "ms")
    yield Figure(faster, ms["paper"] / ms["like for like"], "x")
