"""Replay from Python: arrays or files in, the pipeline's results out."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cellcue.bundle import Bundle, load_bundle
from cellcue.config import PipelineSettings
from cellcue.core.results import FrameResult
from cellcue.io.readers.options import ReadOptions
from cellcue.io.toml import check
from cellcue.pipeline import Pipeline
from cellcue.replay.read_ahead import read_ahead
from cellcue.replay.recording import Recording, open_recording


def replay(
    source: str | os.PathLike[str] | Any,
    *,
    bundle: Bundle | Path | str | None = None,
    settings: PipelineSettings | None = None,
    diameter: float | None = None,
    masks: bool = False,
    threads: int | None = None,
    **read_options: Any,
) -> Iterator[FrameResult]:
    """Yield the result of each frame of `source`, as `cellcue replay` computes it.

    `source` is a recording's path, an array such as `(T, H, W)`, or a list of frames. Anything
    that slices like an array (dask, zarr, a memory map) is read one frame at a time.
    `read_options` are the fields of `ReadOptions`: `interval_s=60`, `axes="TCYX"`, `channels=2`.
    Bad input raises `CellcueError` at once; a frame that cannot be read gives a warning.
    """
    overrides = {} if diameter is None else {"diameter": diameter}
    settings = check(PipelineSettings, dict(settings or {}) | overrides, "replay")
    loaded = bundle if isinstance(bundle, Bundle) else load_bundle(bundle)
    pipeline = Pipeline(loaded, settings, threads)
    frames = np.stack(source) if isinstance(source, list | tuple) else source
    return _results(open_recording(frames, ReadOptions(**read_options)), pipeline, masks, threads)


def _results(
    recording: Recording, pipeline: Pipeline, masks: bool, threads: int | None
) -> Iterator[FrameResult]:
    with recording, contextlib.closing(read_ahead(recording.frames(), threads)) as frames:
        for frame in frames:
            yield pipeline.process(frame, masks=masks)
    for text in recording.warnings():
        warnings.warn(text, stacklevel=2)
