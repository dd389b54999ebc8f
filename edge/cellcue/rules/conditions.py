"""What each kind of rule watches for in one position. Every occurrence is offered once."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from cellcue.core.results import Event
from cellcue.errors import CellcueError, suggest
from cellcue.rules.schema import Rule
from cellcue.tracking.tracker import Step

_SAME_PLACE_DIAMETERS = 0.6  # Two dividing cells cannot be this close.
_SAME_DIVISION_S = 600.0
_SAME_DIVISION_FRAMES = 2
_PARTING_TAKES_S = 240.0
_MAJORITY = 0.5
_COUNT_RELEASE_SHARE = 0.8


class Candidate(NamedTuple):
    track: int
    x_px: float
    y_px: float
    confidence: float
    evidence: str


class Condition(Protocol):
    def candidates(
        self, rule: Rule, step: Step, events: list[Event], time_s: float
    ) -> Iterator[Candidate]: ...


def watch(rule: Rule) -> Condition:
    if rule.event:
        return Onsets()
    return _Count() if rule.count else _ClassVisits()


def class_columns(rule: Rule, names: tuple[str, ...], classes: tuple[str, ...]) -> list[int]:
    """Where the classes that `rule` calls `names`, in any letter case, are among `classes`."""
    columns = {name.lower(): column for column, name in enumerate(classes)}
    for name in names:
        if name.lower() not in columns:
            raise CellcueError(
                f"Rule {rule.name!r}: the bundle has no class {name!r}. {suggest(name, classes)}"
            )
    return sorted({columns[name.lower()] for name in names})


def _belief(rule: Rule, names: tuple[str, ...], step: Step) -> np.ndarray:
    columns = class_columns(rule, names, step.cells.classes)
    return step.cells.probabilities[:, columns].sum(axis=1)


class _Offered(NamedTuple):
    onset: Candidate
    time_s: float
    frame: float


class Onsets:
    """Anaphase onsets. One that is too faint is offered too, and again if it becomes clear."""

    def __init__(self) -> None:
        self._recent: list[_Offered] = []
        self._frame = 0

    def after_restart(self, clock_step_s: float) -> "Onsets":
        """The memory for a new run, whose clock is `clock_step_s` behind this one's.

        Its tracks know nothing of a division under way, which must still not fire again.
        """
        fresh, ageing_s = Onsets(), clock_step_s + _SAME_DIVISION_S - _PARTING_TAKES_S
        fresh._recent = [
            _Offered(onset._replace(track=0), time_s - ageing_s, -np.inf)
            for onset, time_s, _ in self._recent
        ]
        return fresh

    def candidates(
        self, rule: Rule, step: Step, events: list[Event], time_s: float
    ) -> Iterator[Candidate]:
        self._frame += 1
        dx, dy = step.shift_px
        self._recent = [
            _Offered(onset._replace(x_px=onset.x_px + dx, y_px=onset.y_px + dy), then_s, frame)
            for onset, then_s, frame in self._recent
            if time_s - then_s <= _SAME_DIVISION_S or self._frame - frame <= _SAME_DIVISION_FRAMES
        ]
        onsets = sorted((e for e in events if e.name == rule.event), key=lambda e: -e.confidence)
        if not onsets:
            return
        earlier = np.empty((len(self._recent) + len(onsets), 4))
        for row, past in enumerate(self._recent):
            earlier[row] = past.onset[:4]
        for _, mother, x_px, y_px, confidence, evidence in onsets:
            tracks, xs_px, ys_px, confidences = earlier[: len(self._recent)].T
            close = np.hypot(xs_px - x_px, ys_px - y_px) < _SAME_PLACE_DIAMETERS * step.diameter_px
            same = confidences[close | (tracks == mother)]
            if len(same) and (
                same.max() >= rule.min_confidence or confidence < rule.min_confidence
            ):
                continue
            onset = Candidate(mother, x_px, y_px, confidence, evidence)
            earlier[len(self._recent)] = onset[:4]
            self._recent.append(_Offered(onset, time_s, self._frame))
            yield onset


class _ClassVisits:
    """Tracks that enter a class, perhaps straight after another, or stay in it. Once a track."""

    _BLANK = np.array([(np.nan, False, False)], [("since_s", float), ("ready", "?"), ("done", "?")])

    def __init__(self) -> None:
        self._memory: np.ndarray | None = None

    def candidates(
        self, rule: Rule, step: Step, events: list[Event], time_s: float
    ) -> Iterator[Candidate]:
        cells = step.cells
        if self._memory is None:
            memory = self._BLANK.repeat(len(step.sources))
        else:
            memory = np.concatenate([self._memory, self._BLANK])[step.sources]
        self._memory, visible = memory, memory[: len(cells)]
        belief = _belief(rule, rule.enter or rule.stay, step)
        inside = belief >= min(_MAJORITY, rule.min_confidence)
        visible["since_s"] = np.where(inside, np.fmin(visible["since_s"], time_s), np.nan)
        due = (belief >= rule.min_confidence) & ~visible["done"]
        if rule.for_s:
            due &= time_s - visible["since_s"] >= rule.for_s
        if rule.after:
            due &= visible["ready"]
            before = _belief(rule, rule.after, step)
            elsewhere = 1 - before - belief >= _MAJORITY
            visible["ready"] = (visible["ready"] & ~elsewhere) | (before >= _MAJORITY)
        visible["done"] |= due
        evidence = "stayed" if rule.stay else "transition" if rule.after else "entered"
        for row in np.flatnonzero(due):
            place = float(cells.x_px[row]), float(cells.y_px[row])
            yield Candidate(int(cells.track[row]), *place, float(belief[row]), evidence)


class _Count:
    """The field holds enough cells of a class. It fires again only after a clear fall."""

    def __init__(self) -> None:
        self._reached = False

    def candidates(
        self, rule: Rule, step: Step, events: list[Event], time_s: float
    ) -> Iterator[Candidate]:
        cells, at_least = step.cells, rule.at_least or 1
        belief = _belief(rule, rule.count, step)
        members = np.flatnonzero(belief >= rule.min_confidence)
        if len(members) >= at_least and not self._reached:
            self._reached = True
            best = members[belief[members].argmax()]
            place = float(cells.x_px[best]), float(cells.y_px[best])
            yield Candidate(int(cells.track[best]), *place, float(belief[best]), "count")
        elif len(cells) and len(members) < _COUNT_RELEASE_SHARE * at_least:
            self._reached = False
