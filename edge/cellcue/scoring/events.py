"""Matching triggers with true events, one to one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, Self, TypeVar

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from cellcue.scoring.counts import EDGE_PX, Counts, away_from_edge, share

_ONSET_GRACE_S = 60.0
_COST_STEPS = 1000  # The solver is exact for whole numbers.


class Placed(Protocol):
    """Anything that happens at one place in one frame, such as a `Trigger` or an `Event`."""

    @property
    def position(self) -> str: ...
    @property
    def seq(self) -> int: ...
    @property
    def x_px(self) -> float: ...
    @property
    def y_px(self) -> float: ...


@dataclass(frozen=True)
class Event:
    position: str
    seq: int
    x_px: float
    y_px: float


@dataclass(frozen=True)
class Tolerance:
    """How far a trigger may lie from its event, and the strip in which no error counts."""

    frames_early: int = 1
    frames_late: int = 1
    distance_px: float = 30.0
    edge_px: float = EDGE_PX

    @classmethod
    def after_onset(cls, interval_s: float) -> Self:
        """For events timed at their true onset, before anything shows: a frame or a minute late."""
        return cls(frames_late=max(1, round(_ONSET_GRACE_S / interval_s)))


DEFAULT_TOLERANCE = Tolerance()

True_ = TypeVar("True_", bound=Placed)
Fired = TypeVar("Fired", bound=Placed)


@dataclass(frozen=True)
class EventScore(Generic[True_, Fired]):
    """`hits` are (event, trigger) pairs; all three lists hold the objects that were matched."""

    hits: list[tuple[True_, Fired]]
    misses: list[True_]
    false_alarms: list[Fired]

    @property
    def counts(self) -> Counts:
        return Counts(len(self.hits), len(self.misses), len(self.false_alarms))

    @property
    def delays_frames(self) -> np.ndarray:
        """For each hit, the frames from the event to its trigger."""
        return np.array([trigger.seq - event.seq for event, trigger in self.hits], dtype=int)

    @property
    def exact_share(self) -> float:
        """The share of hits that came in their event's own frame."""
        return share(int((self.delays_frames == 0).sum()), len(self.hits))


def match_events(
    events: Iterable[True_],
    triggers: Iterable[Fired],
    shape: tuple[int, ...],
    tolerance: Tolerance = DEFAULT_TOLERANCE,
) -> EventScore[True_, Fired]:
    """Pair as many triggers as possible with events of the same position, the nearest first.

    What stays unpaired near the edge of the `(H, W)` image is neither a miss nor a false alarm.
    """
    true, fired = list(events), list(triggers)
    pairs = _best_pairs(true, fired, tolerance) if true and fired else {}
    used = set(pairs.values())
    true_counts = away_from_edge(_places_px(true), shape, tolerance.edge_px)
    fired_counts = away_from_edge(_places_px(fired), shape, tolerance.edge_px)
    return EventScore(
        hits=[(true[row], fired[column]) for row, column in pairs.items()],
        misses=[true[row] for row in np.flatnonzero(true_counts) if row not in pairs],
        false_alarms=[
            fired[column] for column in np.flatnonzero(fired_counts) if column not in used
        ],
    )


def _places_px(items: Sequence[Placed]) -> np.ndarray:
    return np.array([(item.x_px, item.y_px) for item in items], dtype=float).reshape(-1, 2)


def _best_pairs(
    true: Sequence[Placed], fired: Sequence[Placed], tolerance: Tolerance
) -> dict[int, int]:
    """Map the index of each matched event to that of its trigger."""
    rows, columns, costs = _allowed_pairs(true, fired, tolerance)
    # Each event also has a private way to stay unmatched, dearer than all real pairs together.
    own = np.arange(len(true))
    unmatched_cost = np.full(len(true), costs.sum() + 1)
    graph = csr_matrix(
        (np.r_[costs, unmatched_cost], (np.r_[rows, own], np.r_[columns, len(fired) + own]))
    )
    rows, columns = min_weight_full_bipartite_matching(graph)
    real = columns < len(fired)
    return dict(zip(rows[real].tolist(), columns[real].tolist(), strict=True))


def _allowed_pairs(
    true: Sequence[Placed], fired: Sequence[Placed], tolerance: Tolerance
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Event indices, trigger indices and positive costs of the pairs within the tolerance."""
    both = [*true, *fired]
    xy_px = _places_px(both)
    seq = np.array([item.seq for item in both])
    position = np.unique([item.position for item in both], return_inverse=True)[1]
    frames = max(tolerance.frames_early, tolerance.frames_late, 1)
    reach_px = max(tolerance.distance_px, 1.0)
    points = np.column_stack([xy_px / reach_px, seq / frames, position * 2.0])
    near = KDTree(points[: len(true)]).sparse_distance_matrix(
        KDTree(points[len(true) :]), 1.001, p=np.inf, output_type="ndarray"
    )
    rows, columns = near["i"], near["j"]
    delay = seq[len(true) + columns] - seq[rows]
    distance_px = np.hypot(*(xy_px[len(true) + columns] - xy_px[rows]).T)
    allowed = (
        (distance_px <= tolerance.distance_px)
        & (-tolerance.frames_early <= delay)
        & (delay <= tolerance.frames_late)
    )
    costs = 1 + np.rint(_COST_STEPS * (distance_px / reach_px + np.abs(delay) / frames))
    return rows[allowed], columns[allowed], costs[allowed]
