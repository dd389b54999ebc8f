"""The real frames that several benchmarks share."""

import functools
from collections.abc import Iterable, Iterator

import numpy as np
import tifffile

from benchmarks.figures import data_folder
from cellcue.bundle import load_bundle
from cellcue.config import PipelineSettings
from cellcue.core.frame import Frame
from cellcue.core.results import FrameResult, Trigger
from cellcue.pipeline import Pipeline

HELA_INTERVAL_S = 1800.0
DENSE = range(80, 92)
_LEAD_IN = 2
_shipped_bundle = functools.cache(load_bundle)


def planes_of(folder: str) -> list[np.ndarray]:
    return [tifffile.imread(file) for file in sorted((data_folder() / folder).glob("*.tif"))]


def dense_frames(passes: int) -> Iterator[tuple[Frame, bool]]:
    """The end of hela/02, once a run, and whether each frame is a dense one.

    The frames just before lead in, so that every dense frame has tracks to follow.
    """
    planes = planes_of("movies/hela/02")
    for run in range(passes):
        for seq in range(DENSE.start - _LEAD_IN, DENSE.stop):
            yield Frame("hela", seq, seq * HELA_INTERVAL_S, planes[seq], str(run)), seq in DENSE


def results_of(
    planes: Iterable[np.ndarray], interval_s: float, settings: PipelineSettings | None = None
) -> list[FrameResult]:
    pipeline = Pipeline(_shipped_bundle(), settings)
    frames = (Frame("", seq, float(seq * interval_s), plane) for seq, plane in enumerate(planes))
    return [pipeline.process(frame) for frame in frames]


def triggers_of(
    planes: Iterable[np.ndarray], interval_s: float, settings: PipelineSettings | None = None
) -> list[Trigger]:
    return [t for result in results_of(planes, interval_s, settings) for t in result.triggers]
