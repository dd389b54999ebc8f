"""What the pipeline remembers of each field of view, and which frames it lets in."""

from collections import Counter, deque
from dataclasses import dataclass, field

import numpy as np

from cellcue.core import limits
from cellcue.core.frame import Frame
from cellcue.core.results import Status
from cellcue.events.anaphase import AnaphaseDetector
from cellcue.events.detector import Detector
from cellcue.rules.firing import PositionRules
from cellcue.tracking.tracker import Tracker
from cellcue.vision.diameter import AutoDiameter

_RUNS_REMEMBERED = 16


class Refusal(Exception):
    """A frame that must not be processed. It changes no track."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass
class Position:
    run: str | None
    seq: int
    time_s: float
    shape: tuple[int, ...]
    rules: PositionRules
    tracker: Tracker = field(default_factory=Tracker)
    detectors: list[Detector] = field(default_factory=lambda: [AnaphaseDetector()])
    diameter: AutoDiameter = field(default_factory=AutoDiameter)
    ended_runs: deque[str] = field(default_factory=lambda: deque(maxlen=_RUNS_REMEMBERED))


class Positions:
    def __init__(self) -> None:
        self._by_name: dict[str, Position] = {}

    def admit(self, frame: Frame, channel_count: int) -> Position:
        """Return the position that `frame` continues or starts, or raise `Refusal`."""
        _check_pixels(frame, channel_count)
        shape = frame.pixels.shape[-2:]
        known = self._by_name.get(frame.position)
        if known is None and len(self._by_name) >= limits.MAX_POSITIONS:
            raise Refusal("rejected", f"more than {limits.MAX_POSITIONS} positions")
        if known is None or _starts_afresh(known, frame):
            return self._start(frame, known)
        if shape != known.shape:  # Another binning or region: old places mean nothing.
            known.shape, known.diameter = shape, AutoDiameter()
            known.tracker.forget()
        known.seq, known.time_s = frame.seq, frame.time_s
        return known

    def _start(self, frame: Frame, ended: Position | None) -> Position:
        counts, shape = self._run_counts(frame, ended), frame.pixels.shape[-2:]
        position = Position(frame.run, frame.seq, frame.time_s, shape, PositionRules(counts))
        if ended is not None:
            position.rules = ended.rules.after_restart(counts, max(ended.time_s - frame.time_s, 0))
            position.ended_runs = ended.ended_runs
            if ended.run is not None and ended.run != frame.run:
                position.ended_runs.append(ended.run)
        self._by_name[frame.position] = position
        return position

    def _run_counts(self, frame: Frame, ended: Position | None) -> Counter[str]:
        """The trigger counts of the run that `frame` belongs to, which its positions share."""
        self._by_name.pop(frame.position, None)  # So that the latest to start comes last.
        for other in reversed(self._by_name.values()):
            if other.run == frame.run:
                has_ended = (
                    ended is not None and other.rules.fired_in_run is ended.rules.fired_in_run
                )
                return Counter() if has_ended else other.rules.fired_in_run
        return Counter()


def _starts_afresh(known: Position, frame: Frame) -> bool:
    if frame.run != known.run:
        if frame.run in known.ended_runs:
            raise Refusal("dropped", f"run {frame.run!r} has ended")
        return True
    if frame.seq > known.seq:
        return False
    if frame.seq < known.seq and frame.time_s > known.time_s:
        return True
    raise Refusal("dropped", f"repeated or out of order: seq {frame.seq} after {known.seq}")


def _check_pixels(frame: Frame, channel_count: int) -> None:
    pixels = frame.pixels
    if pixels.ndim not in (2, 3) or not pixels.size or pixels.dtype.kind not in "uif":
        raise Refusal("rejected", f"{pixels.dtype} pixels of shape {pixels.shape} are no image")
    if max(pixels.shape) > limits.MAX_FRAME_SIDE_PX:
        raise Refusal("rejected", f"a side is longer than {limits.MAX_FRAME_SIDE_PX} px")
    if len(frame.planes) < channel_count:
        raise Refusal(
            "rejected",
            f"the bundle needs {channel_count} channels; the frame has {len(frame.planes)}",
        )
    if not np.isfinite(frame.time_s):
        raise Refusal("rejected", "time_s is not a finite number")
    if pixels.dtype.kind == "f":
        used, most = frame.planes[:channel_count], limits.MAX_PIXEL_VALUE
        if not -most <= float(used.min()) <= float(used.max()) <= most:
            raise Refusal("rejected", f"pixels are NaN, infinite or beyond {most:g}")
