"""When the survey's visits are due, and which of them are missed for good."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

from cellcue.client.micromanager.plan import Visit

POLL_S = 0.05


class Clock:
    """Real time. A simulation puts its own in its place."""

    def now_s(self) -> float:
        return time.monotonic()

    def idle(self, duration_s: float) -> None:
        """Let up to `duration_s` pass, in which nothing is due or awaited."""
        time.sleep(min(duration_s, POLL_S))


class _Past(NamedTuple):
    due_s: float
    taken_s: float
    was_held_up: bool


class SurveySchedule:
    """`visit` is the next one, or None at the end.

    Only time lost to responses makes it drop a visit: a survey that is slower than its own
    interval takes every round, as on the bare engine.
    """

    def __init__(self, visits: Iterator[Visit], now_s: float) -> None:
        self._visits = visits
        self._timer_s = now_s
        self._past: dict[str, _Past] = {}
        self._lost_s = 0.0
        self._held_up = self._drops_round = False
        self._round_due_s = -math.inf
        self.advance(now_s)

    def advance(self, now_s: float) -> None:
        self.visit = next(self._visits, None)
        self._free_s, self.due_s = now_s, math.inf
        if self.visit:
            first = self.visit.events[0]
            self._timer_s = now_s if first.reset_event_timer else self._timer_s
            self.due_s = self._timer_s + (first.min_start_time or 0.0)

    def hold_up(self) -> None:
        """A response has had the microscope."""
        self._held_up = True

    def is_missed(self, now_s: float) -> bool:
        """Whether to drop `visit`, whose turn has come. Ask once for each."""
        assert self.visit
        if self._held_up:
            self._lost_s += max(now_s - max(self.due_s, self._free_s), 0.0)
        past = self._past.get(self.visit.position, _Past(self.due_s, -math.inf, False))
        interval_s = self.due_s - past.due_s
        if self.due_s != self._round_due_s:
            self._round_due_s = self.due_s
            self._lost_s = min(self._lost_s, now_s - self.due_s)
            self._drops_round = 0 < interval_s <= self._lost_s
            self._lost_s -= interval_s if self._drops_round else 0.0
        too_soon = past.was_held_up and now_s - past.taken_s < interval_s / 2
        missed = self._drops_round or too_soon
        taken = past[1:] if missed else (now_s, self._lost_s > 0)
        self._past[self.visit.position], self._held_up = _Past(self.due_s, *taken), False
        return missed
