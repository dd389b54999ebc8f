"""The watcher of a measurement: its value, or its change against the recent past."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.core.measurement_names import find_measurement
from cellcue.core.results import Cells, Event
from cellcue.rules.schema import PLAIN_MEASUREMENTS, Measure, Rule
from cellcue.rules.watching import TrackMemory, cell_candidates, class_probability
from cellcue.tracking.tracker import Step

# The past is kept as the means of a few spans of time, so that its size is the same at any frame
# rate, and the noise of fast frames averages out.
_SPANS = 7
_TRACK, _PARENT, _OFFERED, _SINCE_S, _BASELINE, _LAST, _JITTER, _SUMS = range(8)
_COUNTS = _SUMS + _SPANS
_BLANK = (0, 0, False, np.nan, np.nan, np.nan, np.nan, *[0] * (2 * _SPANS))
# Near the background, noise alone changes a value by any factor. A change counts only beyond this
# many times the usual step between two frames.
_LEAST_CHANGE_JITTERS = 5.0
_JITTER_WEIGHT = 0.1
# A leap, as when a cell rounds up, is no noise and must not hide the change that follows it.
_MOST_STEP_JITTERS = 3.0
# Daughters can be tied to their mother some frames after her track has ended.
_MOTHERS_KEPT_FRAMES = 8


class _Bounds(NamedTuple):
    """`direction` is 1 for a rise by `factor`, -1 for a fall, and 0 for neither."""

    above: float
    below: float
    direction: float
    factor: float
    min_change: float
    hysteresis: float
    for_s: float


class Crossings:
    """A cell is offered once, and again only after it has gone back past the hysteresis."""

    def __init__(self) -> None:
        self._memory = TrackMemory(*_BLANK)
        self._ended: deque[np.ndarray] = deque(maxlen=_MOTHERS_KEPT_FRAMES)
        self._span = 0
        self._field_jitter = math.nan

    def candidates(self, rule: Rule, step: Step, events: list[Event], time_s: float) -> list[Event]:
        condition, cells = rule.condition, step.cells
        assert isinstance(condition, Measure)
        bounds, before = _bounds(condition), self._memory.rows
        rows = self._memory.advance(step)
        if bounds.direction and step.matching:  # Two cells' values are no change of either.
            rows[step.matching.unsure_rows(), _SINCE_S:] = _BLANK[_SINCE_S:]
        self._inherit(rows, before, step, bool(bounds.direction or not condition.in_class))
        self._open_span(math.floor(time_s / condition.within_s * (_SPANS - 1)))
        values = np.where(cells.on_edge, np.nan, _values(condition.measure, cells))
        confidence = np.ones(len(cells))
        if condition.in_class:
            confidence = class_probability(rule, condition.in_class, cells)
        in_class = confidence >= rule.min_confidence
        due = _cross(rows, values, in_class, bounds, self._field_jitter, float(time_s))
        if len(steps := _remember(rows, values, self._span % _SPANS)):
            steps.partition(middle := len(steps) // 2)
            self._field_jitter = _blend(self._field_jitter, steps[middle])
        return cell_candidates(cells, due, confidence, _evidence(condition))

    def _inherit(self, rows: np.ndarray, before: np.ndarray, step: Step, as_offered: bool) -> None:
        """Give newly known daughters their mother's past."""
        cells, goes_on = step.cells, np.zeros(len(before) + 1, bool)
        goes_on[np.minimum(step.sources, len(before))] = True
        self._ended.append(before[~goes_on[:-1]])
        self._part_from_hosts(rows, cells.track)
        if len(daughters := np.flatnonzero(cells.parent != rows[:, _PARENT])):
            mothers = np.concatenate([before, *self._ended])
            _take_over(rows, daughters, cells.parent.astype(float), mothers, as_offered)
        rows[:, _TRACK], rows[:, _PARENT] = cells.track, cells.parent

    def _part_from_hosts(self, rows: np.ndarray, tracks: np.ndarray) -> None:
        """A nucleus that comes away from another takes back its own past, or starts without one."""
        for row in np.flatnonzero((rows[:, _TRACK] != tracks) & (rows[:, _TRACK] != 0)):
            ended = np.concatenate(self._ended)
            if len(own := ended[ended[:, _TRACK] == tracks[row]]):
                rows[row] = own[-1]
            else:
                was_offered = rows[row, _OFFERED]
                rows[row] = _BLANK
                rows[row, _OFFERED] = was_offered

    def _open_span(self, span: int) -> None:
        """Empty the spans that have become too old."""
        passed = span - self._span if 0 <= span - self._span < _SPANS else _SPANS
        slots = [(span - k) % _SPANS for k in range(passed)]
        columns = [first + slot for first in (_SUMS, _COUNTS) for slot in slots]
        for rows in (self._memory.rows, *self._ended) if columns else ():
            rows[:, columns] = 0
        self._span = span


def warm_up() -> None:
    """Compile the kernels that only tracks and divisions reach."""
    _blend(0.0, 0.0)
    rows = np.array([_BLANK], float)
    _take_over(rows, np.zeros(0, np.intp), np.zeros(1), rows, True)


def _values(measure: str, cells: Cells) -> np.ndarray:
    if measure.lower() in PLAIN_MEASUREMENTS:
        return np.asarray(getattr(cells, measure.lower()), float)
    name = find_measurement(measure, tuple(cells.measurements))
    # A reporter need not be imaged in every frame.
    return np.asarray(cells.measurements[name], float) if name else np.full(len(cells), np.nan)


def _bounds(condition: Measure) -> _Bounds:
    return _Bounds(
        -math.inf if condition.above is None else condition.above,
        math.inf if condition.below is None else condition.below,
        1.0 if condition.rises_by else -1.0 if condition.falls_by else 0.0,
        condition.rises_by or condition.falls_by or 1.0,
        condition.min_change,
        condition.hysteresis,
        condition.for_s,
    )


def _evidence(condition: Measure) -> str:
    if condition.rises_by or condition.falls_by:
        return "rose" if condition.rises_by else "fell"
    return "below" if condition.above is None else "above"


@kernel
def _take_over(
    rows: np.ndarray,
    daughters: np.ndarray,
    parents: np.ndarray,
    mothers: np.ndarray,
    as_offered: bool,
) -> None:
    for row in daughters:
        for mother in mothers:
            if mother[_TRACK] != parents[row] or parents[row] == 0:
                continue
            daughter = rows[row]
            for column in (_SINCE_S, _BASELINE, _LAST, _JITTER):
                if np.isnan(daughter[column]):
                    daughter[column] = mother[column]
            daughter[_OFFERED] = max(daughter[_OFFERED], mother[_OFFERED]) * as_offered
            for slot in range(_SPANS):
                if daughter[_COUNTS + slot] == 0:
                    daughter[_SUMS + slot] = mother[_SUMS + slot]
                    daughter[_COUNTS + slot] = mother[_COUNTS + slot]
            break


@kernel
def _recent_level(row: np.ndarray, means: np.ndarray) -> float:
    """The median of the spans, or the last value if all are empty. `means` is scratch."""
    count = 0
    for slot in range(_SPANS):
        if row[_COUNTS + slot]:
            mean, place = row[_SUMS + slot] / row[_COUNTS + slot], count
            while place and means[place - 1] > mean:
                means[place], place = means[place - 1], place - 1
            means[place], count = mean, count + 1
    return (means[(count - 1) // 2] + means[count // 2]) / 2 if count else row[_LAST]


@kernel
def _passes(value: float, baseline: float, jitter: float, bounds: _Bounds, slack: float) -> bool:
    """`slack` widens each bound by that share of itself, or of the change that it asks for."""
    if np.isfinite(bounds.above) and value <= bounds.above - slack * abs(bounds.above):
        return False
    if np.isfinite(bounds.below) and value >= bounds.below + slack * abs(bounds.below):
        return False
    if not bounds.direction:
        return True
    if np.isnan(baseline) or np.isnan(jitter) or (bounds.direction < 0 and baseline <= 0):
        return False
    by_factor = abs(baseline * (bounds.factor**bounds.direction - 1))
    least = max(by_factor, bounds.min_change, _LEAST_CHANGE_JITTERS * jitter)
    change = bounds.direction * (value - baseline)
    return change > 0 and change >= (1 - slack) * least


@kernel
def _cross(
    rows: np.ndarray,
    values: np.ndarray,
    in_class: np.ndarray,
    bounds: _Bounds,
    field_jitter: float,
    time_s: float,
) -> np.ndarray:
    """Which cells are due. One whose value is NaN stays as it was."""
    due, scratch = np.zeros(len(rows), np.bool_), np.empty(_SPANS)
    for index in range(len(rows)):
        row, value = rows[index], values[index]
        if np.isnan(value):
            continue
        # While a change waits out `for_s`, it must not become its own baseline.
        is_waiting = not np.isnan(row[_SINCE_S])
        if bounds.direction and not is_waiting:
            row[_BASELINE] = _recent_level(row, scratch)
        jitter = 0.0 if is_waiting or row[_OFFERED] else np.fmax(row[_JITTER], field_jitter)
        if not _passes(value, row[_BASELINE], jitter, bounds, bounds.hysteresis):
            row[_OFFERED], row[_SINCE_S] = False, np.nan
        elif row[_OFFERED] or not in_class[index]:
            row[_SINCE_S] = np.nan
        elif _passes(value, row[_BASELINE], jitter, bounds, 0.0):
            row[_SINCE_S] = np.fmin(row[_SINCE_S], time_s)
            if time_s - row[_SINCE_S] >= bounds.for_s:
                due[index], row[_OFFERED], row[_SINCE_S] = True, True, np.nan
    return due


@kernel
def _remember(rows: np.ndarray, values: np.ndarray, slot: int) -> np.ndarray:
    """Add `values` to the past, and return the sizes of their steps since the last ones."""
    steps, count = np.empty(len(rows)), 0
    for index in range(len(rows)):
        row, value = rows[index], values[index]
        if np.isnan(value):
            continue
        step = abs(value - row[_LAST])
        if not np.isnan(step):
            step = min(step, _MOST_STEP_JITTERS * row[_JITTER] if row[_JITTER] > 0 else np.inf)
            row[_JITTER] = _blend(row[_JITTER], step)
            steps[count], count = step, count + 1
        row[_LAST] = value
        row[_SUMS + slot] += value
        row[_COUNTS + slot] += 1
    return steps[:count]


@kernel
def _blend(mean: float, value: float) -> float:
    return value if np.isnan(mean) else mean + _JITTER_WEIGHT * (value - mean)
