"""Where a dense frame's time goes on one thread, and how much arithmetic its networks do."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterator
from unittest import mock

import numpy as np

from benchmarks.figures import Figure
from benchmarks.movies import dense_frames
from benchmarks.multiply_adds import multiply_adds
from cellcue.bundle import load_bundle
from cellcue.bundle.classifier import Classifier
from cellcue.compute.graph import Graph
from cellcue.events.anaphase import AnaphaseDetector
from cellcue.pipeline import Pipeline
from cellcue.tracking.tracker import Tracker
from cellcue.vision import reporters, segment
from cellcue.vision.quality.judge import Judge
from cellcue.vision.scale import AutoDiameter
from cellcue.vision.segment import Scored, Segmenter

# The functions whose times add up to each stage's.
STAGES = {
    "judging the frame": [(Judge, "judge")],
    "segmenting": [(Segmenter, "score"), (Scored, "nuclei"), (AutoDiameter, "find_nuclei")],
    "classifying": [(Classifier, "classify_nuclei")],
    "measuring the channel": [
        (segment, "trace_runs"),
        *((reporters, name) for name in ("find_rings", "_backgrounds", "_measure")),
    ],
    "tracking": [(Tracker, name) for name in ("advance", "divide", "conclude")],
    "anaphase onset": [(AnaphaseDetector, "detect")],
    "whole pipeline": [(Pipeline, "process")],
}


def measure() -> Iterator[Figure]:
    yield from _stages()
    yield from _arithmetic()
    times_s: dict[int, list[float]] = {1: [], 2: []}
    frames = list(dense_frames(1))
    for threads in (1, 2) * 15:
        pipeline = Pipeline(load_bundle(None), threads=threads)
        for frame, is_dense in frames:
            start_s = time.perf_counter()
            pipeline.process(frame)
            times_s[threads] += [time.perf_counter() - start_s] * is_dense
    one_s, two_s = map(np.median, times_s.values())
    yield Figure("whole pipeline, two threads", 1000 * two_s, "ms")
    yield Figure("gain from a second thread, without the sockets", one_s / two_s, "x")


def _stages() -> Iterator[Figure]:
    spent_ms: Counter[str] = Counter()

    def timed(name: str, function: Callable) -> Callable:
        def call(*arguments: object, **options: object) -> object:
            start_s = time.perf_counter()
            result = function(*arguments, **options)
            spent_ms[name] += 1000 * (time.perf_counter() - start_s)
            return result

        return call

    pipeline, frames = Pipeline(load_bundle(None), threads=1), []
    pipeline.warm_up()
    with contextlib.ExitStack() as patches:
        for name, members in STAGES.items():
            for owner, member in members:
                stand_in = timed(name, getattr(owner, member))
                patches.enter_context(mock.patch.object(owner, member, stand_in))
        for frame, is_dense in dense_frames(10):
            spent_ms.clear()
            pipeline.process(frame)
            frames += [dict(spent_ms)] * is_dense
    for name in STAGES:
        yield Figure(name, np.median([frame[name] for frame in frames]), "ms")


def _arithmetic() -> Iterator[Figure]:
    bundle, counts, run = load_bundle(None), Counter[str](), Graph.__call__
    parts = {id(bundle.segmenter.graph): "segmenter", id(bundle.detectors[0].graph): "detector"}

    def counted(graph: Graph, inputs: np.ndarray) -> np.ndarray:
        work = multiply_adds(graph.model, inputs.shape) * is_dense
        counts.update({parts.get(id(graph), "classifier"): work, "all networks": work})
        return run(graph, inputs)

    pipeline, dense_count = Pipeline(bundle, threads=1), 0
    with mock.patch.object(Graph, "__call__", counted):
        for frame, is_dense in dense_frames(1):
            pipeline.process(frame)
            dense_count += is_dense
    for name in ("segmenter", "classifier", "detector", "all networks"):
        yield Figure(f"multiply-adds a frame: {name}", counts[name] / dense_count / 1e6, "million")
