"""The figures of a score."""

import bisect
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from cellcue.scoring.counts import Counts, share
from cellcue.scoring.events import Event, EventScore, Tolerance, match_events
from cellcue_trainer.assess.score.replayed import Replayed, ReplayedTrigger

_CONFIDENCES = (*(step / 20 for step in range(20)), 0.98, 0.99)

Matches = EventScore[Event, ReplayedTrigger]


@dataclass(frozen=True)
class Score:
    """`delays_s` has one entry a hit. `by_confidence` has the counts for each `min_confidence`."""

    matches: Matches
    delays_s: list[float]
    cell_hours: float
    by_confidence: dict[float, Counts]

    @property
    def median_delay_s(self) -> float:
        return float(np.median(self.delays_s)) if self.delays_s else math.nan

    def rates(self, counts: Counts) -> dict[str, float]:
        return {
            "hits": counts.hits,
            "misses": counts.misses,
            "false_alarms": counts.false_alarms,
            "precision": counts.precision,
            "recall": counts.recall,
            "f1": counts.f1,
            "false_per_cell_hour": share(counts.false_alarms, self.cell_hours),
        }

    def headline(self) -> dict[str, float]:
        return self.rates(self.matches.counts) | {
            "cell_hours": self.cell_hours,
            "median_delay_s": self.median_delay_s,
            "exact_frame_share": self.matches.exact_share,
        }


def score_replay(replayed: Replayed, events: list[Event], tolerance: Tolerance) -> Score:
    positions = replayed.positions
    triggers = [trigger for position in positions.values() for trigger in position.triggers]
    fired = [trigger for trigger in triggers if trigger.id is not None]
    matches = _match(replayed, events, fired, tolerance)
    lowest = min((trigger.confidence for trigger in triggers), default=1.0)
    by_confidence = {}
    for least in _CONFIDENCES[max(bisect.bisect_right(_CONFIDENCES, lowest) - 1, 0) :]:
        confident = [trigger for trigger in triggers if trigger.confidence >= least]
        by_confidence[least] = _match(replayed, events, confident, tolerance).counts
    delays_s = [
        positions[event.position].time_s(trigger.seq) - positions[event.position].time_s(event.seq)
        for event, trigger in matches.hits
    ]
    cell_hours = sum(position.cell_hours() for position in positions.values())
    return Score(matches, delays_s, cell_hours, by_confidence)


def _match(
    replayed: Replayed, events: list[Event], triggers: list[ReplayedTrigger], tolerance: Tolerance
) -> Matches:
    """Positions of one size are matched together, as the size sets the edge strip."""
    by_shape: dict[tuple[int, int], tuple[list[Event], list[ReplayedTrigger]]]
    by_shape = defaultdict(lambda: ([], []))
    for event in events:
        by_shape[replayed.positions[event.position].origin.shape][0].append(event)
    for trigger in triggers:
        by_shape[replayed.positions[trigger.position].origin.shape][1].append(trigger)
    parts = [match_events(*both, shape, tolerance) for shape, both in by_shape.items()]
    return EventScore(
        [hit for part in parts for hit in part.hits],
        [miss for part in parts for miss in part.misses],
        [false_alarm for part in parts for false_alarm in part.false_alarms],
    )
