"""Masks and tracks in the format of the Cell Tracking Challenge."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile

from cellcue.core.results import Cells

TRACKS_FILE = "res_track.txt"
_LEAST_DIGITS = 3


def mask_files(frame_count: int) -> list[str]:
    return [*(_mask_file(number, frame_count) for number in range(frame_count)), TRACKS_FILE]


def _mask_file(number: int, frame_count: int) -> str:
    return f"mask{number:0{max(_LEAST_DIGITS, len(str(frame_count - 1)))}}.tif"


@dataclass(slots=True)
class _Stretch:
    """A track over consecutive frames: the format allows no gap within one label."""

    label: int
    first: int
    last: int
    earlier: "_Stretch | None"
    mother_track: int = 0


class MaskWriter:
    """Writes one file a frame, and an empty one for each frame that is skipped."""

    def __init__(self, folder: Path, frame_count: int) -> None:
        folder.mkdir()
        self._folder = folder
        self._frame_count = frame_count
        self._stretches: list[_Stretch] = []
        self._latest_of_track: dict[int, _Stretch] = {}
        self._written = 0
        self._blank = np.zeros((1, 1), np.uint16)

    def add(self, number: int, cells: Cells, masks: np.ndarray) -> list[int]:
        """Write frame `number`, and return the label that each of `cells` has in it."""
        pairs = zip(cells.track.tolist(), cells.parent.tolist(), strict=True)
        labels = [self._extend(track, mother, number).label for track, mother in pairs]
        dtype = np.promote_types(np.uint16, np.min_scalar_type(len(self._stretches)))
        self._blank = np.broadcast_to(np.uint16(0), masks.shape)
        self._fill_up_to(number)
        self._write(np.array([0, *labels], dtype).take(masks))
        return labels

    def close(self) -> None:
        self._fill_up_to(self._frame_count)
        lines = (f"{s.label} {s.first} {s.last} {self._parent_label(s)}\n" for s in self._stretches)
        (self._folder / TRACKS_FILE).write_text("".join(lines), encoding="ascii", newline="\n")

    def _extend(self, track: int, mother_track: int, number: int) -> _Stretch:
        stretch = self._latest_of_track.get(track)
        if stretch is None or stretch.last < number - 1:
            stretch = _Stretch(len(self._stretches) + 1, number, number, earlier=stretch)
            self._stretches.append(stretch)
            self._latest_of_track[track] = stretch
        stretch.last, stretch.mother_track = number, mother_track
        return stretch

    def _parent_label(self, stretch: _Stretch) -> int:
        """The same cell before a gap, or else its mother, who must have ended before it began."""
        parent = stretch.earlier or self._latest_of_track.get(stretch.mother_track)
        return parent.label if parent and parent.last < stretch.first else 0

    def _fill_up_to(self, number: int) -> None:
        while self._written < number:
            self._write(self._blank)

    def _write(self, labels: np.ndarray) -> None:
        path = self._folder / _mask_file(self._written, self._frame_count)
        fast_zlib = {"compression": "zlib", "compressionargs": {"level": 1}, "maxworkers": 1}
        tifffile.imwrite(path, labels, photometric="minisblack", **fast_zlib)  # type: ignore[arg-type]
        self._written += 1
