"""The frames that teaching learns from, in memory and at working size.

A place in them is a row of (tick, x, y). Ticks count the frames that the detector compares, and
jump between unrelated stretches. x and y are working pixels that stay with the specimen when
the field drifts.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from cellcue.bundle.taught_view import TaughtView
from cellcue.compute.graph import Graph
from cellcue.compute.pool import run_in_chunks
from cellcue.events.memory import Snapshot
from cellcue.events.taught.detector import SAME_EVENT_INTERVALS
from cellcue.events.taught.images import FRAME_COUNT, WORKING_DIAMETER_PX, corner_of
from cellcue.events.taught.peaks import find_peaks
from cellcue_trainer.teaching.material import EventMark, Movie

SAME_EVENT_TICKS = SAME_EVENT_INTERVALS
_LEAST_SCORE = -4.0
_MOST_PEAKS = 20_000
_TICKS_A_CHUNK = 16


class Source(NamedTuple):
    """The frame behind a tick, which stands for `stride` frames. `corner` is its first pixel."""

    movie: Movie
    seq: int
    stride: int
    step_px: float
    corner: np.ndarray


@dataclass
class Footage:
    """`searched` are the ticks in which candidates are sought; the others only lead up to them."""

    view: TaughtView
    snapshots: dict[int, Snapshot] = field(default_factory=dict)
    sources: dict[int, Source] = field(default_factory=dict)
    searched: list[int] = field(default_factory=list)
    clip_places: dict[EventMark, np.ndarray | None] = field(default_factory=dict)
    free_tick: int = 0
    _ticks: dict[tuple[str, str, int], list[int]] = field(default_factory=dict)

    def add(self, tick: int, snapshot: Snapshot, source: Source) -> None:
        self.snapshots[tick], self.sources[tick] = snapshot, source
        if tick - 1 in self.snapshots or tick - 2 in self.snapshots:
            self.searched.append(tick)
        # A mark on a frame that was left out goes with a neighbour.
        for seq in range(source.seq - source.stride, source.seq + source.stride + 1):
            self._ticks.setdefault((source.movie.source, source.movie.position, seq), []).append(
                tick
            )

    def place_of(self, mark: EventMark) -> np.ndarray | None:
        """None if the footage does not show it."""
        ticks = self._ticks.get((mark.source, mark.position, mark.seq), [])
        for tick in sorted(ticks, key=lambda tick: abs(self.sources[tick].seq - mark.seq - 0.1)):
            source, snapshot = self.sources[tick], self.snapshots[tick]
            place = (np.array([mark.x_px, mark.y_px]) + 0.5) / source.step_px - 0.5 + source.corner
            within = place - corner_of(snapshot)
            if (within >= -1).all() and (within <= snapshot.codes.shape[:0:-1]).all():
                return np.r_[tick, place]
        return None

    def mark_at(self, place: np.ndarray) -> EventMark:
        movie, seq, _, step_px, corner = self.sources[int(place[0])]
        x_px, y_px = ((place[1:3] - corner + 0.5) * step_px - 0.5).clip(0).round(1).tolist()
        return EventMark(movie.source, movie.position, seq, x_px, y_px)

    def frames_at(self, tick: int) -> list[Snapshot]:
        """What the detector would hold: the nearest later frame stands in for a missing one."""
        frames = [self.snapshots[tick]]
        for earlier in range(tick - 1, tick - FRAME_COUNT, -1):
            frames.append(self.snapshots.get(earlier, frames[-1]))
        return frames[::-1]

    def peaks(self, graph: Graph) -> np.ndarray:
        """`(N, 4)` places and scores of each searched tick's peaks, the highest first."""
        found: dict[int, np.ndarray] = {}

        def search(first: int, stop: int) -> None:
            for tick in self.searched[first:stop]:
                peaks = find_peaks(graph, self.frames_at(tick), _LEAST_SCORE)
                found[tick] = np.insert(peaks, 0, tick, axis=1)

        run_in_chunks(search, len(self.searched), _TICKS_A_CHUNK)
        peaks = np.concatenate([found[tick] for tick in self.searched])
        return peaks[np.argsort(-peaks[:, 3], kind="stable")[:_MOST_PEAKS]]


def near_pairs(
    places: np.ndarray, others: np.ndarray, ticks: float, diameters: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """The row numbers of all pairs that lie within `ticks` and `diameters` of each other."""
    reach_px = diameters * WORKING_DIAMETER_PX
    scale = np.array([ticks + 0.5, reach_px, reach_px])
    pairs = KDTree(places[:, :3] / scale).sparse_distance_matrix(
        KDTree(others[:, :3] / scale), 1.0, p=np.inf, output_type="ndarray"
    )
    rows, columns = pairs["i"], pairs["j"]
    near = np.hypot(*(places[rows, 1:3] - others[columns, 1:3]).T) <= reach_px
    order = np.lexsort((columns[near], rows[near]))
    return rows[near][order], columns[near][order]


def is_near(
    places: np.ndarray, others: np.ndarray, ticks: float, diameters: float = 1.0
) -> np.ndarray:
    return np.isin(np.arange(len(places)), near_pairs(places, others, ticks, diameters)[0])


def one_an_event(peaks: np.ndarray) -> np.ndarray:
    """Of peaks in falling order, those that no higher one of the same event has displaced."""
    kept = np.ones(len(peaks), bool)
    rows, columns = near_pairs(peaks, peaks, SAME_EVENT_TICKS)
    for higher, lower in np.column_stack([rows, columns])[rows < columns].tolist():
        if kept[higher]:
            kept[lower] = False
    return peaks[kept]
