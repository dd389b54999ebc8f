"""Where a dense frame's time goes on one thread, and how much of it more cores cannot share."""

import contextlib
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from unittest import mock

import numpy as np

from benchmarks.figures import Figure
from benchmarks.movies import dense_frames
from cellcue import parallel
from cellcue.bundle import Bundle, load_bundle
from cellcue.pipeline import Pipeline
from cellcue.rules.firing import PositionRules
from cellcue.tracking.tracker import Tracker
from cellcue.vision import segment

STAGES = {
    "smoothing": (segment, "smooth_plane"),
    "background": (segment, "estimate_background"),
    "foreground": (segment, "find_foreground"),
    "splitting and measuring": (segment, "measure_clumps"),
    "vignettes, features and classifier": (Bundle, "classify_at"),
    "tracking and events": (Tracker, "advance"),
    "rules": (PositionRules, "fire"),
    "whole pipeline": (Pipeline, "process"),
}


def measure() -> Iterator[Figure]:
    yield from _stages()
    pipelines = [Pipeline(load_bundle(None), threads=threads) for threads in (1, 2)]
    times_s = []
    for frame, is_dense in dense_frames(20):
        marks_s = [time.perf_counter()]
        for pipeline in pipelines:
            pipeline.process(frame)
            marks_s.append(time.perf_counter())
        times_s += [np.diff(marks_s)] * is_dense
    one_s, two_s = np.median(times_s, axis=0)
    yield Figure("gain from a second thread, without the sockets", one_s / two_s, "x")


def _stages() -> Iterator[Figure]:
    spent_ms: Counter[str] = Counter()
    inside: set[str] = set()

    def timed(name: str, function: Callable) -> Callable:
        def call(*arguments: object, **options: object) -> object:
            if name in inside:
                return function(*arguments, **options)
            inside.add(name)
            start_s = time.perf_counter()
            result = function(*arguments, **options)
            spent_ms[name] += 1000 * (time.perf_counter() - start_s)
            inside.remove(name)
            return result

        return call

    pipeline, frames = Pipeline(load_bundle(None), threads=1), []
    pipeline.warm_up()
    threaded = [
        ("threaded", (module, "run_in_chunks"))
        for module in list(sys.modules.values())
        if vars(module).get("run_in_chunks") is parallel.run_in_chunks
    ]
    with contextlib.ExitStack() as patches:
        for name, (owner, member) in [*STAGES.items(), *threaded]:
            patches.enter_context(
                mock.patch.object(owner, member, timed(name, getattr(owner, member)))
            )
        for frame, is_dense in dense_frames(10):
            spent_ms.clear()
            pipeline.process(frame)
            frames += [dict(spent_ms)] * is_dense
    for name in STAGES:
        yield Figure(name, np.median([frame[name] for frame in frames]), "ms")
    serial = np.median([1 - frame["threaded"] / frame["whole pipeline"] for frame in frames])
    yield Figure("share outside the thread pool", 100 * serial, "%", at_most=15)
