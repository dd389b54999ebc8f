"""The watchers of events and classes, and the choice of a rule's watcher."""

from collections import OrderedDict

import numpy as np

from cellcue.bundle import Bundle
from cellcue.core.measurement_names import find_measurement
from cellcue.core.results import Event
from cellcue.errors import CellcueError, suggest
from cellcue.rules.crossings import Crossings
from cellcue.rules.schema import PLAIN_MEASUREMENTS, Count, Enters, Measure, OnEvent, Rule, Stays
from cellcue.rules.watching import (
    MAJORITY,
    TrackMemory,
    Watcher,
    cell_candidates,
    class_columns,
    class_probability,
)
from cellcue.tracking.tracker import Step

_COUNT_RELEASE_SHARE = 0.8
_REMEMBERED_TRACKS = 1024
# One sister looks like a metaphase plate, for up to this long. The other may lie beyond the edge.
_LONE_SISTER_S = 900.0
_PLAINLY_OUTSIDE = 0.1


def new_watcher(rule: Rule) -> Watcher:
    return _WATCHERS[type(rule.condition)]()


def subject(rule: Rule) -> tuple[object, ...]:
    """What the rule watches, whatever its numbers: a reload that keeps it keeps the watcher."""
    return tuple(item for item in rule.condition if isinstance(item[1], str | tuple))


def check_names(rule: Rule, bundle: Bundle) -> None:
    """Refuse a rule that names a class or an event which the bundle lacks."""
    condition, events = rule.condition, bundle.events
    if not (isinstance(condition, OnEvent) or bundle.needs_nuclei):
        raise CellcueError(
            f"Rule {rule.name!r} is about nuclei, and the bundle {bundle.name} looks for "
            "none: remove the rule, or add a classifier with `cellcue combine`."
        )
    if isinstance(condition, OnEvent) and condition.event not in map(str.lower, events):
        raise CellcueError(
            f"Rule {rule.name!r}: the bundle has no event {condition.event!r}. "
            f"{suggest(condition.event, events)}"
        )
    for _, value in condition:
        if isinstance(value, tuple):
            class_columns(rule, value, bundle.classes)


def missing_measurement(rule: Rule, names: tuple[str, ...]) -> str | None:
    """What is wrong, if the rule needs a channel's measurement that is not among `names`."""
    if not isinstance(rule.condition, Measure):
        return None
    measure = rule.condition.measure
    if measure.lower() in PLAIN_MEASUREMENTS or find_measurement(measure, names):
        return None
    return f"Rule {rule.name!r}: no channel gives {measure!r}. {suggest(measure, names)}"


class _Sightings:
    """Every sighting of the event. The position's history knows which are repeats."""

    def candidates(self, rule: Rule, step: Step, events: list[Event], time_s: float) -> list[Event]:
        assert isinstance(rule.condition, OnEvent)
        return [event for event in events if event.name.lower() == rule.condition.event]


class _Once:
    """Lets each track through once, also if it was merged with another for a while."""

    def __init__(self) -> None:
        self._tracks: OrderedDict[int, None] = OrderedDict()

    def __call__(self, candidates: list[Event]) -> list[Event]:
        new = [candidate for candidate in candidates if candidate.track not in self._tracks]
        self._tracks.update((candidate.track, None) for candidate in new)
        while len(self._tracks) > _REMEMBERED_TRACKS:
            self._tracks.popitem(last=False)
        return new


class _Entries:
    """Tracks that enter a class, perhaps straight after another. Once a track."""

    def __init__(self) -> None:
        self._memory = TrackMemory(False, False, np.nan)
        self._once = _Once()

    def candidates(self, rule: Rule, step: Step, events: list[Event], time_s: float) -> list[Event]:
        condition, cells = rule.condition, step.cells
        assert isinstance(condition, Enters)
        offered, ready, cut_s = self._memory.advance(step).T
        inside = class_probability(rule, condition.enter, cells)
        due = (inside >= rule.min_confidence) & (offered == 0) & ~cells.on_edge
        if condition.after:
            due &= ready > 0
            before = class_probability(rule, condition.after, cells)
            ready[1 - before - inside >= MAJORITY] = False
            ready[before >= MAJORITY] = True
            ready[cells.on_edge] = False
        elif _are_before_anaphase(rule, condition.enter, step):
            cut_s[inside < _PLAINLY_OUTSIDE] = np.nan
            cut_s[cells.on_edge] = time_s
            due &= ~(time_s - cut_s < _LONE_SISTER_S)
        offered[due] = True
        evidence = "transition" if condition.after else "entered"
        return self._once(cell_candidates(cells, due, inside, evidence))


def _are_before_anaphase(rule: Rule, names: tuple[str, ...], step: Step) -> bool:
    columns = class_columns(rule, names, step.cells.classes)
    return step.matching is not None and bool(step.matching.roles.before_anaphase[columns].all())


class _Stays:
    """Tracks that stay in a class. Once a track."""

    def __init__(self) -> None:
        self._memory = TrackMemory(False, np.nan)
        self._once = _Once()

    def candidates(self, rule: Rule, step: Step, events: list[Event], time_s: float) -> list[Event]:
        condition, cells = rule.condition, step.cells
        assert isinstance(condition, Stays)
        offered, since_s = self._memory.advance(step).T
        inside = class_probability(rule, condition.stay, cells)
        is_in = inside >= min(MAJORITY, rule.min_confidence)
        # The class of a cut nucleus says little: it neither starts a stay nor ends one.
        since_s[:] = np.where(
            cells.on_edge, since_s, np.where(is_in, np.fmin(since_s, time_s), np.nan)
        )
        due = (inside >= rule.min_confidence) & (offered == 0) & ~cells.on_edge
        due &= time_s - since_s >= condition.for_s
        offered[due] = True
        return self._once(cell_candidates(cells, due, inside, "stayed"))


class _Counts:
    """The field holds enough cells of a class. It fires again only after a clear fall."""

    def __init__(self) -> None:
        self._reached = False

    def candidates(self, rule: Rule, step: Step, events: list[Event], time_s: float) -> list[Event]:
        condition, cells = rule.condition, step.cells
        assert isinstance(condition, Count)
        inside = class_probability(rule, condition.count, cells)
        members = np.flatnonzero((inside >= rule.min_confidence) & ~cells.on_edge)
        if len(members) >= condition.at_least and not self._reached:
            self._reached = True
            return cell_candidates(cells, members[[inside[members].argmax()]], inside, "count")
        if len(cells) and len(members) < _COUNT_RELEASE_SHARE * condition.at_least:
            self._reached = False
        return []


_WATCHERS: dict[type, type[Watcher]] = {
    OnEvent: _Sightings,
    Enters: _Entries,
    Stays: _Stays,
    Count: _Counts,
    Measure: Crossings,
}
