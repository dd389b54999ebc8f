"""What the pipeline remembers of each field of view, and which frames it lets in."""

import itertools
from collections import OrderedDict
from dataclasses import dataclass, field

import numpy as np

from cellcue.core import limits
from cellcue.core.frame import Frame
from cellcue.core.results import Status
from cellcue.core.sequence import order, repeat_reason
from cellcue.events.roster import Roster
from cellcue.pipeline.exposures import Exposures
from cellcue.pipeline.following import Follower
from cellcue.rules.firing import PositionRules
from cellcue.rules.history import Inheritance, PositionHistory, RunHistory
from cellcue.tracking.tracker import Tracker
from cellcue.vision.quality.judge import Judge, Verdict
from cellcue.vision.quality.modality import Modality
from cellcue.vision.scale import AutoDiameter

# No message says that a run has ended. Its tracks are released in a position once other runs
# have sent this many frames there, and everywhere once this many runs have followed it.
_FRAMES_TO_TAKE_OVER = 10
_RUNS_TO_END_ONE = 3
# Beyond this, the runs that were heard of longest ago are forgotten, with their counts.
_POSITIONS_OF_ALL_RUNS = 2 * limits.MAX_POSITIONS


class Refusal(Exception):
    """A frame that must not be processed. It changes no track."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass
class Position:
    """All that follows from a position's frames since it last started afresh."""

    rules: PositionRules
    tracker: Tracker = field(default_factory=Tracker)
    follower: Follower = field(default_factory=Follower)
    detectors: Roster = field(default_factory=Roster)
    diameter: AutoDiameter = field(default_factory=AutoDiameter)
    judge: Judge = field(default_factory=Judge)
    modality: Modality = field(default_factory=Modality)
    exposures: Exposures = field(default_factory=Exposures)

    def forget_what_changed(self, verdict: Verdict) -> None:
        """Drop the memories that a sound frame with this verdict cannot be compared with."""
        if verdict.new_look:
            self.detectors.forget()
            self.modality = Modality()
        if verdict.new_place:
            self.tracker.forget()
        if verdict.bad_start:
            self.diameter = AutoDiameter()


@dataclass(eq=False)
class _Series:
    """The frames of one position in one run. `position` is None once it has been released."""

    name: str
    seq: int
    time_s: float
    history: PositionHistory
    position: Position | None = None
    passed_over: int = 0


@dataclass
class _Run:
    """`began` and `heard` are the turns of its first and its latest frame."""

    began: int
    heard: int
    frame_count: int = 0
    successors: int = 0
    history: RunHistory = field(default_factory=RunHistory)
    series: dict[str, _Series] = field(default_factory=dict)
    followed: set[str] = field(default_factory=set)


class Positions:
    """Each run has positions of its own, so a frame of one never disturbs another."""

    def __init__(self) -> None:
        self._runs: OrderedDict[str | None, _Run] = OrderedDict()
        self._tracked: dict[str, list[_Series]] = {}
        self._series_count = 0
        self._turns = itertools.count()
        self._inherited: dict[tuple[str | None, str], Inheritance] = {}

    def inherit(self, frame: Frame, inheritance: Inheritance) -> None:
        self._run_of(frame).history.inherit(inheritance.in_run, frame)
        waiting = self._inherited.setdefault((frame.run, frame.position), Inheritance([], []))
        waiting.in_position.extend(inheritance.in_position)

    def admit(self, frame: Frame, channel_count: int) -> Position:
        """Return the position that `frame` continues or starts, or raise `Refusal`."""
        _check_pixels(frame, channel_count)
        run = self._run_of(frame)
        known = run.series.get(frame.position)
        if known and order(frame, known) == "repeat":
            raise Refusal("dropped", repeat_reason(frame, known))
        series = known if known and order(frame, known) == "next" else self._start(frame, run)
        series.seq, series.time_s = frame.seq, frame.time_s
        if inheritance := self._inherited.pop((frame.run, frame.position), None):
            series.history.inherit(inheritance.in_position, frame)
        position = self._position_of(series)
        if known and known is not series:
            self._release(known)
        self._note_heard(frame.run, run)
        self._note_followed(frame, run)
        return position

    def _run_of(self, frame: Frame) -> _Run:
        if frame.run not in self._runs:
            turn = next(self._turns)
            self._runs[frame.run] = _Run(turn, turn)
        return self._runs[frame.run]

    def _start(self, frame: Frame, run: _Run) -> _Series:
        if known := run.series.get(frame.position):
            # A sender that names no run begins another by starting afresh.
            if frame.run is None and known.history.run is run.history:
                run.history = RunHistory()
        else:
            self._make_room(run)
            self._series_count += 1
        series = _Series(frame.position, frame.seq, frame.time_s, PositionHistory(run.history))
        run.series[frame.position] = series
        return series

    def _make_room(self, run: _Run) -> None:
        if len(run.series) >= limits.MAX_POSITIONS:
            self._forget(run, [s for s in run.series.values() if s.history.run is not run.history])
        if len(run.series) >= limits.MAX_POSITIONS:
            raise Refusal("rejected", f"more than {limits.MAX_POSITIONS} positions in one run")
        while self._series_count >= _POSITIONS_OF_ALL_RUNS:
            oldest = self._runs.pop(next(name for name, r in self._runs.items() if r is not run))
            self._forget(oldest, list(oldest.series.values()))

    def _position_of(self, series: _Series) -> Position:
        others = [other for other in self._tracked.get(series.name, ()) if other is not series]
        if (position := series.position) is None:
            latest = others[-1].position if others else None
            rules = PositionRules(series.history, latest.rules if latest else None)
            position = series.position = Position(rules)
        self._tracked[series.name], series.passed_over = [*others, series], 0
        for other in others:
            other.passed_over += 1
            if other.passed_over >= _FRAMES_TO_TAKE_OVER:
                self._release(other)
        return position

    def _note_heard(self, name: str | None, run: _Run) -> None:
        run.heard, run.successors = next(self._turns), 0
        run.frame_count += 1
        self._runs.move_to_end(name)
        if run.frame_count != 2:  # One frame alone may be a stray.
            return
        for earlier in itertools.takewhile(lambda r: r.heard < run.began, self._runs.values()):
            earlier.successors += 1
            if earlier.successors == _RUNS_TO_END_ONE:
                for series in earlier.series.values():
                    self._release(series)

    def _note_followed(self, frame: Frame, run: _Run) -> None:
        """Forget the follows that are over: a long run has thousands."""
        if frame.follow:
            run.followed.add(frame.position)
        if frame.following is not None:
            over = run.followed - {frame.position, *frame.following}
            run.followed -= over
            self._forget(run, [run.series[name] for name in over if name in run.series])

    def _release(self, series: _Series) -> None:
        """Free the tracks. The numbers and counts stay, so a repeat or a cap is still known."""
        if series.position is not None:
            series.position = None
            self._tracked[series.name].remove(series)
            if not self._tracked[series.name]:
                del self._tracked[series.name]

    def _forget(self, run: _Run, ended: list[_Series]) -> None:
        for series in ended:
            self._release(run.series.pop(series.name))
        self._series_count -= len(ended)


def _check_pixels(frame: Frame, channel_count: int) -> None:
    pixels = frame.pixels
    if pixels.ndim not in (2, 3, 4) or not pixels.size or pixels.dtype.kind not in "uif":
        raise Refusal("rejected", f"{pixels.dtype} pixels of shape {pixels.shape} are no image")
    if fault := frame.axes_fault:
        raise Refusal("rejected", fault)
    if max(pixels.shape) > limits.MAX_FRAME_SIDE_PX:
        raise Refusal("rejected", f"a side is longer than {limits.MAX_FRAME_SIDE_PX} px")
    if len(frame.planes) < channel_count:
        raise Refusal(
            "rejected",
            f"the bundle needs {channel_count} channels; the frame has {len(frame.planes)}",
        )
    if fault := frame.labels_fault:
        raise Refusal("rejected", fault)
    if not np.isfinite(frame.time_s):
        raise Refusal("rejected", "time_s is not a finite number")
    if pixels.dtype.kind == "f":
        used, most = frame.planes[:channel_count], limits.MAX_PIXEL_VALUE
        if not -most <= float(used.min()) <= float(used.max()) <= most:
            raise Refusal("rejected", f"pixels are NaN, infinite or beyond {most:g}")
