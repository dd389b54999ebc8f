"""What each rule has fired in a run and in a position, which outlasts the tracks."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from cellcue.core.frame import Frame
from cellcue.core.sequence import order
from cellcue.rules.places import Places

REMEMBERED_PLACES = 2**16


class Fired(NamedTuple):
    """A trigger of an earlier daemon. `x_um` and `y_um` are None without a calibration."""

    rule: str
    seq: int
    time_s: float
    x_px: float
    y_px: float
    x_um: float | None
    y_um: float | None


class Inheritance(NamedTuple):
    """What earlier daemons fired in a frame's run, and which of it in the frame's position."""

    in_run: list[Fired]
    in_position: list[Fired]


@dataclass
class RunTally:
    """One rule in one run. `places_um` are the cells that it has fired for, on the stage."""

    count: int = 0
    places_um: Places = field(default_factory=lambda: Places(REMEMBERED_PLACES))


@dataclass
class PositionTally:
    """One rule in one position."""

    count: int = 0
    last_s: float = -math.inf
    inherited_s: list[float] = field(default_factory=list)
    inherited_px: Places = field(default_factory=lambda: Places(REMEMBERED_PLACES))

    def has_fired_within(self, span_s: float, time_s: float) -> bool:
        times_s = (self.last_s, *self.inherited_s) if span_s else ()
        return any(abs(time_s - then_s) < span_s for then_s in times_s)


class RunHistory(defaultdict[str, RunTally]):
    """By the rule's name."""

    def __init__(self) -> None:
        super().__init__(RunTally)

    def inherit(self, triggers: Iterable[Fired], frame: Frame) -> None:
        for fired in triggers:
            tally = self[fired.rule]
            # Without a run's name, the earlier triggers may be those of another experiment.
            tally.count += frame.run is not None
            if fired.x_um is not None and fired.y_um is not None:
                tally.places_um.add((fired.x_um, fired.y_um), 0.0, fired.time_s)


class PositionHistory(defaultdict[str, PositionTally]):
    """By the rule's name. All the positions of a run share `run`."""

    def __init__(self, run: RunHistory) -> None:
        super().__init__(PositionTally)
        self.run = run

    def inherit(self, triggers: Iterable[Fired], frame: Frame) -> None:
        for fired in triggers:
            tally = self[fired.rule]
            tally.inherited_px.add((fired.x_px, fired.y_px), 0.0, fired.time_s)
            if order(frame, fired) != "restart":
                tally.count += frame.run is not None
                tally.inherited_s.append(fired.time_s)
