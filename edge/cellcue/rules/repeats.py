"""Telling a new event or cell from one that a rule has dealt with, here or anywhere else."""

import itertools
from collections import deque

import numpy as np

from cellcue.calibration.stage import StageCalibration
from cellcue.core.frame import Frame
from cellcue.core.results import Event, Trigger
from cellcue.events.detector import ANAPHASE_ONSET
from cellcue.rules import places
from cellcue.rules.history import REMEMBERED_PLACES, PositionHistory
from cellcue.rules.places import NOT_FOUND, SAME_PLACE_DIAMETERS, Places, Window
from cellcue.rules.schema import Count, OnEvent, Rule
from cellcue.tracking.tracker import Step

FIRED_BEFORE_RESTART = "fired_before_restart"
FIRED_ELSEWHERE = "fired_elsewhere"

# However slow the frames, two sightings this few frames apart are one event.
_SAME_DIVISION_FRAMES = 2
_SAME_OTHER_EVENT_FRAMES = 6
_UNKNOWN_INTERVAL_S = 1800.0
# A cell is in a class for longer than an event lasts, and no track follows it through a restart.
_INHERITED_CELL_S = 600.0

_observers = itertools.count(1)


class FrameTimes:
    """The times of a position's latest frames."""

    def __init__(self) -> None:
        self._times_s: deque[float] = deque(maxlen=_SAME_OTHER_EVENT_FRAMES + 2)

    def add(self, time_s: float) -> None:
        self._times_s.append(time_s)

    @property
    def latest_s(self) -> float:
        return self._times_s[-1] if self._times_s else -np.inf

    def window(self, frames: int) -> Window:
        """Back to `frames` frames ago. Before the first, they are taken to have kept its pace."""
        times_s = self._times_s
        if frames < len(times_s):
            return Window(times_s[-1], times_s[-1 - frames])
        interval_s = times_s[1] - times_s[0] if len(times_s) > 1 else _UNKNOWN_INTERVAL_S
        return Window(times_s[-1], times_s[0] - (frames + 1 - len(times_s)) * interval_s)


class Repeats:
    """One rule's memory of one position's events, and of the cells that it has fired for."""

    def __init__(self, rule: Rule, history: PositionHistory, times: FrameTimes) -> None:
        condition = rule.condition
        self._is_event = isinstance(condition, OnEvent)
        self._is_field = isinstance(condition, Count)
        is_brief = not isinstance(condition, OnEvent) or condition.event == ANAPHASE_ONSET
        self._frames = _SAME_DIVISION_FRAMES if is_brief else _SAME_OTHER_EVENT_FRAMES
        self._inherited_px = history[rule.name].inherited_px
        self._fired_um = history.run[rule.name].places_um
        self._times = times
        self._sighted_px = Places(REMEMBERED_PLACES)
        self._observer = next(_observers)
        self._serial_by_track: dict[int, int] = {}
        self._radius_px = self._radius_um = 0.0

    def take_over(self, ended: "Repeats", clock_step_s: float) -> None:
        """New tracks know nothing of an event under way, which must still not fire again."""
        self._sighted_px = ended._sighted_px.after_restart(clock_step_s)

    def advance(self, step: Step, frame: Frame, calibration: StageCalibration | None) -> None:
        self._radius_px = SAME_PLACE_DIAMETERS * step.diameter_px
        self._sighted_px.advance(step.shift_px, self._times.window(self._frames))
        if calibration and (axes_um := _axes_um(calibration, frame)) is not None:
            self._radius_um = self._radius_px * float(np.hypot(*axes_um[1]))
            if self._serial_by_track:
                self._follow_cells(step, axes_um, frame.time_s)

    def is_news(self, candidate: Event, min_confidence: float) -> bool:
        """An event is news when it is first sighted, and again if it was faint and is now clear."""
        if not self._is_event:
            return True
        sighted, window = self._sighted_px, self._times.window(self._frames)
        place, is_clear = (candidate.x_px, candidate.y_px), candidate.confidence >= min_confidence
        row = sighted.find(place, self._radius_px, window, candidate.track)
        if row == NOT_FOUND or is_clear > sighted.rows[row, places.SETTLED]:
            sighted.add(place, self._radius_px, window.now_s, candidate.track, settled=is_clear)
            return True
        # Faint sightings do not prolong a clear one: they could reach into the next division.
        if is_clear == sighted.rows[row, places.SETTLED]:
            sighted.rows[row, places.LAST_S] = window.now_s
        return False

    def objection(self, trigger: Trigger) -> str | None:
        """Why it is a repeat of what an earlier daemon, or another position, has fired."""
        now_s, since_s = self._times.window(self._frames)
        window = Window(
            now_s, since_s if self._is_event else min(since_s, now_s - _INHERITED_CELL_S)
        )
        place_px = trigger.x_px, trigger.y_px
        if self._inherited_px.find(place_px, self._radius_px, window) != NOT_FOUND:
            return FIRED_BEFORE_RESTART
        if self._is_field or trigger.x_um is None or trigger.y_um is None:
            return None
        # Another position has its turn between two of this one's frames.
        window, place_um = self._times.window(self._frames + 1), (trigger.x_um, trigger.y_um)
        row = self._fired_um.find(place_um, self._radius_um, window, observer=self._observer)
        return None if row == NOT_FOUND else FIRED_ELSEWHERE

    def note(self, trigger: Trigger) -> None:
        """Tell the other positions of a trigger that fired, or of a cell that had fired before."""
        is_known_cell = not self._is_event and trigger.held_back in (
            FIRED_ELSEWHERE,
            FIRED_BEFORE_RESTART,
        )
        if trigger.x_um is None or trigger.y_um is None or self._is_field:
            return
        if is_known_cell or not trigger.held_back:
            serial = self._fired_um.add(
                (trigger.x_um, trigger.y_um), self._radius_um, trigger.time_s, 0, self._observer
            )
            if not self._is_event:
                self._serial_by_track[trigger.track] = serial

    def _follow_cells(self, step: Step, axes_um: np.ndarray, time_s: float) -> None:
        """A cell may walk into another position's view long after it has fired."""
        cells, known = step.cells, self._serial_by_track
        tracks, serials = np.fromiter(known, int), np.fromiter(known.values(), int)
        _, own, rows = np.intersect1d(tracks, cells.track, True, return_indices=True)
        x_um, y_um = axes_um.T @ [np.ones(len(rows)), cells.x_px[rows], cells.y_px[rows]]
        self._fired_um.move(serials[own], x_um, y_um, time_s)
        if len(known) > 2 * len(step.sources):  # Most of the tracks have ended.
            self._serial_by_track = {track: known[track] for track in tracks[own].tolist()}


def _axes_um(calibration: StageCalibration, frame: Frame) -> np.ndarray | None:
    """`(3, 2)`: where pixel (0, 0) is on the stage, and the steps of a pixel in x and in y."""
    corners = [calibration.to_stage_um(x, y, frame) for x, y in ((0, 0), (1, 0), (0, 1))]
    if corners[0] is None:
        return None
    axes_um = np.array(corners)
    axes_um[1:] -= axes_um[0]
    return axes_um
