"""What the report needs of a position's past: a few numbers a frame, and each change of class."""

from array import array
from dataclasses import dataclass

import numpy as np

from cellcue.core.results import Cells, FrameResult


@dataclass(frozen=True)
class Stays:
    """Each run of frames that a track spent in one class, ordered by track and time.

    `first` and `last` count the frames that were analysed.
    """

    track: np.ndarray
    label: np.ndarray
    first: np.ndarray
    last: np.ndarray


class History:
    """`counts[name]`, `times_s`, `brightness` and `shifts_px` have one entry a frame."""

    def __init__(self) -> None:
        self.counts: dict[str, array[int]] = {}
        self.times_s = array("d")
        self.brightness = array("d")
        self.shifts_px = (array("d"), array("d"))
        self._changes = array("i")
        # Indexed by track.
        self._label = np.empty(0, np.int32)
        self._last = np.empty(0, np.int32)
        self.mothers = np.empty(0, np.int32)

    def add(self, result: FrameResult, cells: Cells) -> np.ndarray:
        """Return each cell's class, numbered in the order of `counts`."""
        number = len(self.times_s)
        for name in cells.classes:  # A recorded run may change its bundle.
            if name not in self.counts:
                self.counts[name] = array("i", [0]) * number
        names = list(self.counts)
        numbers = np.array([names.index(name) for name in cells.classes], int)
        labels = numbers[cells.class_index] if len(cells) else numbers[:0]
        tally = np.bincount(labels, minlength=len(names)).tolist()
        for series, count in zip(self.counts.values(), tally, strict=True):
            series.append(count)
        self.times_s.append(result.time_s)
        # Of the larger half, as condensed chromatin is brighter whatever the light.
        larger = np.argsort(cells.area_px)[len(cells) // 2 :]
        self.brightness.append(float(np.median(cells.intensity[larger])) if len(cells) else np.nan)
        for series_px, shift_px in zip(self.shifts_px, result.shift_px, strict=True):
            series_px.append(shift_px)
        self._follow(cells, labels, number)
        return labels

    def stays(self) -> Stays:
        changes = np.array(self._changes, np.int32).reshape(-1, 3)
        track, label, first = changes[np.argsort(changes[:, 0], kind="stable")].T
        goes_on = track == np.append(track[1:], 0)
        return Stays(
            track, label, first, np.where(goes_on, np.roll(first, -1) - 1, self._last[track])
        )

    def _follow(self, cells: Cells, labels: np.ndarray, number: int) -> None:
        tracks = cells.track
        if (needed := tracks.max(initial=0) + 1) > len(self._label):
            more = (0, 2 * needed - len(self._label))
            self._label = np.pad(self._label, more, constant_values=-1)
            self._last, self.mothers = np.pad(self._last, more), np.pad(self.mothers, more)
        changed = self._label[tracks] != labels
        rows = np.column_stack([tracks, labels, np.full(len(tracks), number)])[changed]
        self._changes.frombytes(rows.astype(np.int32).tobytes())
        self._label[tracks], self._last[tracks], self.mothers[tracks] = labels, number, cells.parent
