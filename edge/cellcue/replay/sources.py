"""The frames of whatever the Python API is given: a path, an array, a list or a generator."""

import contextlib
import dataclasses
import os
import warnings
from collections.abc import Generator, Iterable, Mapping
from typing import Any

import numpy as np

from cellcue.core.frame import Frame
from cellcue.errors import CellcueError, suggest
from cellcue.io.readers.options import ReadOptions
from cellcue.replay.read_ahead import read_ahead
from cellcue.replay.recording import Recording, open_recording

Frames = Generator[Frame, None, None]


def frames_of(source: Any, read_options: Mapping[str, Any], threads: int | None) -> Frames:
    """A path or an array is opened at once, and a generator is asked for one frame at a time."""
    known = [field.name for field in dataclasses.fields(ReadOptions)]
    if unknown := [name for name in read_options if name not in known]:
        raise CellcueError(f"replay has no argument {unknown[0]!r}. {suggest(unknown[0], known)}")
    options = ReadOptions(**read_options)
    listed = source if isinstance(source, list | tuple) else ()
    shapes = {getattr(item, "shape", None) for item in listed}
    if len(shapes) == 1 and None not in shapes:
        source = np.stack(source)
    if isinstance(source, str | os.PathLike) or hasattr(source, "shape"):
        return _recorded(open_recording(source, options), threads)
    if not isinstance(source, Iterable):
        raise CellcueError(
            f"replay was given a {type(source).__name__}, but needs a path, an array or frames."
        )
    return _streamed(source, options)


def _recorded(recording: Recording, threads: int | None) -> Frames:
    with recording, contextlib.closing(read_ahead(recording.frames(), threads)) as frames:
        yield from frames
    for text in recording.warnings():
        warnings.warn(text, stacklevel=3)


def _streamed(items: Iterable[Any], options: ReadOptions) -> Frames:
    """Not read ahead: a generator may fill one buffer again, or wait for the last result."""
    for seq, item in enumerate(items):
        if isinstance(item, Frame):
            if options != ReadOptions():
                raise CellcueError(
                    "A Frame has its own time and channels: give no reading options."
                )
            yield item
        elif hasattr(item, "shape"):
            yield from _array_frames(item, seq, options)
        else:
            raise CellcueError(
                f"Frame {seq} is a {type(item).__name__}, but must be an array or a Frame. "
                "For files, give their folder."
            )


def _array_frames(array: Any, seq: int, options: ReadOptions) -> Frames:
    """One time point, of each position that `array` holds."""
    if options.interval_s is None:
        raise CellcueError("Arrays do not say how far apart they are: give interval_s=SECONDS.")
    axes = options.axes and options.axes.upper().removeprefix("T")
    with open_recording(array, dataclasses.replace(options, axes=axes)) as recording:
        if recording.frame_count > len(recording.positions):
            raise CellcueError(
                f"Frame {seq} has the shape {tuple(array.shape)}: say what its axes are, as in "
                "axes='TCYX' or axes='TZYX'."
            )
        for position in recording.positions:
            frame = recording.frame(position, 0)
            yield dataclasses.replace(frame, seq=seq, time_s=seq * float(options.interval_s))
