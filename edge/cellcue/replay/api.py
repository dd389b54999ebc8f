"""Replay from Python: arrays or files in, the pipeline's results out."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cellcue.bundle import Bundle, load_bundle
from cellcue.config import PipelineSettings
from cellcue.core.results import FrameResult
from cellcue.errors import CellcueError
from cellcue.io.toml import check
from cellcue.pipeline import Pipeline
from cellcue.replay.segmentation import Segmentation
from cellcue.replay.sources import Frames, frames_of
from cellcue.service.config import load_config

FilePath = str | os.PathLike[str]


def replay(
    source: FilePath | Any,
    *,
    bundle: Bundle | FilePath | None = None,
    config: FilePath | None = None,
    settings: PipelineSettings | FilePath | None = None,
    diameter: float | None = None,
    segmentation: FilePath | Any = None,
    masks: bool = False,
    threads: int | None = None,
    **read_options: Any,
) -> Iterator[FrameResult]:
    """Yield the result of each frame of `source`, as `cellcue replay` computes it.

    Parameters
    ----------
    source
        A recording's path; an array such as `(T, H, W)`, or anything that slices like one (Dask,
        Zarr); or a list or generator of arrays or of `Frame`s. One frame is read at a time.
    bundle
        A loaded bundle, a path or a shipped name. By default the config's, or the shipped one.
    config
        The daemon's TOML file, for its bundle, diameter, rules and calibration.
    settings
        The diameter, rules and calibration, in place of a file. A path is taken as `config`.
    diameter
        Of a typical nucleus, in pixels. By default it is estimated.
    segmentation
        Your own label images, one a frame: a folder, a stack or an array.
    masks
        Fill each result's `masks`.
    threads
        By default, all cores.
    **read_options
        The fields of `ReadOptions`, such as `interval_s=60`, `axes="TCYX"` or `channels=2`.

    Raises
    ------
    CellcueError
        For bad input. A frame of a recording that cannot be read gives a warning instead.

    Examples
    --------
    >>> from cellcue.sim import Specimen
    >>> pictures = (frame.pixels for frame in Specimen(shape=(200, 200), nuclei=8).frames(3))
    >>> [result.time_s for result in replay(pictures, interval_s=60)]
    [0.0, 60.0, 120.0]
    """
    pipeline = build_pipeline(bundle, config, settings, diameter, threads)
    given = None if segmentation is None else Segmentation(segmentation, {})
    return _results(frames_of(source, read_options, threads), pipeline, given, masks)


def build_pipeline(
    bundle: Bundle | FilePath | None,
    config: FilePath | None,
    settings: PipelineSettings | FilePath | None,
    diameter: float | None,
    threads: int | None,
) -> Pipeline:
    if config is not None and settings is not None:
        raise CellcueError("replay was given both config and settings: give one.")
    given = settings if config is None else config
    if isinstance(given, str | os.PathLike):
        daemon = load_config(Path(given))
        values = {name: getattr(daemon, name) for name in PipelineSettings.model_fields}
        bundle = daemon.bundle if bundle is None else bundle
    else:
        values = dict(given or {})
    overrides = {} if diameter is None else {"diameter": diameter}
    checked = check(PipelineSettings, values | overrides, "replay")
    if not isinstance(bundle, Bundle):
        bundle = load_bundle(None if bundle is None else os.fspath(bundle))
    return Pipeline(bundle, checked, threads)


def _results(
    frames: Frames, pipeline: Pipeline, given: Segmentation | None, masks: bool
) -> Iterator[FrameResult]:
    with (
        contextlib.closing(frames),
        contextlib.closing(given) if given else contextlib.nullcontext(),
    ):
        for frame in given.add_to(frames) if given else frames:
            yield pipeline.process(frame, masks=masks)
