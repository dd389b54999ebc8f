"""A user's own label images, read beside the frames that they belong to."""

import contextlib
import dataclasses
import os
from collections.abc import Generator, Iterable, Mapping
from typing import Any

import cv2
import numpy as np

from cellcue.core.frame import Frame
from cellcue.core.wording import counted
from cellcue.errors import CellcueError
from cellcue.io.readers.options import ReadOptions
from cellcue.replay.recording import Recording, open_recording, readable

_MOST_PIECES_OF_A_CELL = 3


class Segmentation:
    """A folder, stack or array with one label image a frame. Close it after use.

    `lengths` has the number of frames of each position that it must cover, if they are known.
    Positions are paired by name, or else in order.
    """

    def __init__(self, source: str | os.PathLike[str] | Any, lengths: Mapping[str, int]) -> None:
        is_path = isinstance(source, str | os.PathLike)
        self._name = f"The segmentation {readable(str(source))}" if is_path else "The segmentation"
        self._labels = _open_as_time_series(source)
        own = self._labels.positions
        self._position_of = {name: name for name in own}
        if not set(lengths) <= set(own) and len(lengths) == len(own):
            self._position_of = dict(zip(lengths, own, strict=True))
        with contextlib.ExitStack() as on_error:
            on_error.callback(self.close)
            self._check_lengths(lengths)
            on_error.pop_all()

    def close(self) -> None:
        self._labels.close()

    def add_to(self, frames: Iterable[Frame]) -> Generator[Frame, None, None]:
        for frame in frames:
            yield dataclasses.replace(frame, labels=self.labels_of(frame))

    def labels_of(self, frame: Frame) -> np.ndarray:
        own = self._labels.positions
        position = self._position_of.get(
            frame.position, own[0] if len(own) == 1 else frame.position
        )
        labels, shape = self._labels.frame(position, frame.seq).planes[0], frame.pixels.shape[-2:]
        if labels.shape != shape:
            raise CellcueError(
                f"{self._name} is {labels.shape[1]} x {labels.shape[0]} px, but frame {frame.seq} "
                f"is {shape[1]} x {shape[0]} px: save the labels at the size of the frames."
            )
        if labels.dtype.kind == "f" and not (
            np.isfinite(labels).all() and (labels == np.rint(labels)).all()
        ):
            raise CellcueError(
                f"{self._name} has values that are not whole numbers in frame {frame.seq}: give "
                "label images, not probabilities."
            )
        return labels if labels.dtype.kind in "ui" else labels.astype(np.int64)

    def warnings(self, frame: Frame) -> list[str]:
        """What looks amiss in the labels of `frame`."""
        labels = self.labels_of(frame)
        pieces = cv2.connectedComponents((labels > 0).astype(np.uint8))[0] - 1
        if pieces <= _MOST_PIECES_OF_A_CELL or labels[labels > 0].min() < labels.max():
            return []
        return [f"{self._name} has one label in {pieces} pieces, which is one cell: number them."]

    def _check_lengths(self, lengths: Mapping[str, int]) -> None:
        for name, length in lengths.items():
            if name not in self._position_of:
                raise CellcueError(
                    f"{self._name} has {counted(len(self._position_of), 'position')}, and none is "
                    f"{name!r}: name them as the recording does, or choose one with --position."
                )
            own = self._position_of[name]
            if (self._labels.length(own), self._labels.planes_a_frame(own)) != (length, 1):
                count = self._labels.length(own) * self._labels.planes_a_frame(own)
                raise CellcueError(
                    f"{self._name} has {counted(count, 'label image')} for the "
                    f"{counted(length, 'frame')} of {name}: give one a frame."
                )


def open_segmentation(source: Any, recording: Recording) -> Segmentation:
    return Segmentation(source, {name: recording.length(name) for name in recording.positions})


def _open_as_time_series(source: Any) -> Recording:
    """Programs often save a stack of label images as z slices or channels."""
    labels = open_recording(source, ReadOptions(interval_s=1))
    first = labels.positions[0]
    if labels.length(first) > 1 or labels.planes_a_frame(first) == 1:
        return labels
    labels.close()
    return open_recording(source, ReadOptions(interval_s=1, axes="TYX"))
