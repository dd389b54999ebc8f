"""The figures of a score."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from cellcue.scoring.counts import share
from cellcue.scoring.events import Event, EventScore, Tolerance, match_events
from cellcue_trainer.assess.score.limits import triggers_by_limit, why_not_predicted
from cellcue_trainer.assess.score.replayed import Replayed, ReplayedTrigger

Matches = EventScore[Event, ReplayedTrigger]


@dataclass(frozen=True)
class Outcome:
    """What became of all `triggers` and `events`. The unmatched near the edge are left out."""

    events: list[Event]
    triggers: list[ReplayedTrigger]
    matches: Matches

    def triggers_at_edge(self) -> list[ReplayedTrigger]:
        counted = {*(trigger for _, trigger in self.matches.hits), *self.matches.false_alarms}
        return [trigger for trigger in self.triggers if trigger not in counted]

    def events_at_edge(self) -> list[Event]:
        counted = {*(event for event, _ in self.matches.hits), *self.matches.misses}
        return [event for event in self.events if event not in counted]


@dataclass(frozen=True)
class Score:
    """`delays_s` has one entry a hit. `by_limit` has the outcome of each `min_confidence`."""

    outcome: Outcome
    delays_s: list[float]
    cell_hours: float
    by_limit: dict[float, Outcome]

    @property
    def matches(self) -> Matches:
        return self.outcome.matches

    @property
    def median_delay_s(self) -> float:
        return float(np.median(self.delays_s)) if self.delays_s else math.nan

    def rates(self, outcome: Outcome) -> dict[str, float]:
        counts = outcome.matches.counts
        return {
            "hits": counts.hits,
            "misses": counts.misses,
            "false_alarms": counts.false_alarms,
            "precision": counts.precision,
            "recall": counts.recall,
            "f1": counts.f1,
            "false_per_cell_hour": share(counts.false_alarms, self.cell_hours),
            "triggers": len(outcome.triggers),
            "triggers_at_edge": len(outcome.triggers_at_edge()),
            "events_at_edge": len(outcome.events_at_edge()),
        }

    def headline(self) -> dict[str, float]:
        return self.rates(self.outcome) | {
            "cell_hours": self.cell_hours,
            "median_delay_s": self.median_delay_s,
            "exact_frame_share": self.matches.exact_share,
        }


def score_replay(replayed: Replayed, events: list[Event], tolerance: Tolerance) -> Score:
    positions = replayed.positions
    fired = [trigger for position in positions.values() for trigger in position.triggers]
    outcome, rule = _match(replayed, events, fired, tolerance), replayed.rule_in_use
    if why_not_predicted(replayed):
        by_limit = {rule.min_confidence: outcome} if rule else {}
    else:
        by_limit = {
            limit: _match(replayed, events, triggers, tolerance)
            for limit, triggers in triggers_by_limit(replayed).items()
        }
    delays_s = [
        positions[event.position].time_s(trigger.seq) - positions[event.position].time_s(event.seq)
        for event, trigger in outcome.matches.hits
    ]
    cell_hours = sum(position.cell_hours() for position in positions.values())
    return Score(outcome, delays_s, cell_hours, by_limit)


def _match(
    replayed: Replayed, events: list[Event], triggers: list[ReplayedTrigger], tolerance: Tolerance
) -> Outcome:
    """Positions of one size are matched together, as the size sets the edge strip."""
    by_shape: dict[tuple[int, int], tuple[list[Event], list[ReplayedTrigger]]]
    by_shape = defaultdict(lambda: ([], []))
    for event in events:
        by_shape[replayed.positions[event.position].origin.shape][0].append(event)
    for trigger in triggers:
        by_shape[replayed.positions[trigger.position].origin.shape][1].append(trigger)
    parts = [match_events(*both, shape, tolerance) for shape, both in by_shape.items()]
    matches = EventScore(
        [hit for part in parts for hit in part.hits],
        [miss for part in parts for miss in part.misses],
        [false_alarm for part in parts for false_alarm in part.false_alarms],
    )
    return Outcome(events, triggers, matches)
