"""Where and when things happened, and the one test of whether a new one is the same."""

from typing import NamedTuple

import numpy as np

from cellcue.compute.jit import brief_kernel, kernel

# Sightings of one division drift by half a diameter; crowded neighbours are a whole one apart.
SAME_PLACE_DIAMETERS = 0.7
# An anaphase can be sighted for four minutes; an embryo divides again after ten.
SAME_EVENT_S = 300.0

X, Y, RADIUS, FIRST_S, LAST_S, TRACK, OBSERVER, SETTLED = range(8)
_COLUMN_COUNT = 8
NOT_FOUND = -1


class Window(NamedTuple):
    """An entry counts if it was made near `now_s`, or was last seen at or after `since_s`."""

    now_s: float
    since_s: float


class Places:
    """The latest `capacity` entries, in pixels or in microns. `SETTLED` ones cannot fire again."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._table = np.empty((0, _COLUMN_COUNT))
        self.added = 0

    @property
    def rows(self) -> np.ndarray:
        return self._table[: self.added]

    def add(
        self,
        place: tuple[float, float],
        radius: float,
        time_s: float,
        track: int = 0,
        observer: int = 0,
        settled: bool = True,
    ) -> int:
        """Return the entry's serial number."""
        if self.added == len(self._table) < self._capacity:
            room = min(max(self.added, 4), self._capacity - self.added)
            self._table = np.concatenate([self._table, np.empty((room, _COLUMN_COUNT))])
        row = self.added % self._capacity
        self._table[row] = *place, radius, time_s, time_s, track, observer, settled
        self.added += 1
        return self.added - 1

    def find(
        self,
        place: tuple[float, float],
        radius: float,
        window: Window,
        track: int = 0,
        observer: int = -1,
    ) -> int:
        """The row of the same track or place, a settled one if there is any; or `NOT_FOUND`.

        Entries made by `observer` are passed over.
        """
        if not self.added:
            return NOT_FOUND
        numbers = (*place, radius, *window, track, observer)
        return _nearest_same(self.rows, *map(float, numbers))

    def move(self, serials: np.ndarray, x: np.ndarray, y: np.ndarray, time_s: float) -> None:
        """These entries' cells have been seen again, there."""
        kept = serials >= self.added - self._capacity
        rows = serials[kept] % self._capacity
        self._table[rows, X], self._table[rows, Y] = x[kept], y[kept]
        self._table[rows, FIRST_S] = self._table[rows, LAST_S] = time_s

    def advance(self, shift: tuple[float, float], window: Window) -> None:
        """Follow the field's shift, and forget what no longer counts. Serial numbers change."""
        if self.added:
            self.added = _shift_and_prune(self.rows, *map(float, (*shift, *window)))

    def after_restart(self, clock_step_s: float) -> "Places":
        """A copy for new tracks, on a clock that is `clock_step_s` behind."""
        copy = Places(self._capacity)
        copy._table, copy.added = self.rows.copy(), len(self.rows)
        copy._table[:, FIRST_S] -= clock_step_s
        copy._table[:, LAST_S], copy._table[:, TRACK] = -np.inf, 0
        return copy


def warm_up() -> None:
    """Compile the kernels, which a movie without events never reaches."""
    places, window = Places(1), Window(0.0, 0.0)
    places.add((0.0, 0.0), 1.0, 0.0)
    places.find((0.0, 0.0), 1.0, window)
    places.advance((0.0, 0.0), window)


@kernel
def _counts(entry: np.ndarray, now_s: float, since_s: float) -> bool:
    return abs(now_s - entry[FIRST_S]) <= SAME_EVENT_S or since_s <= entry[LAST_S] <= now_s


@brief_kernel
def _nearest_same(
    rows: np.ndarray,
    x: float,
    y: float,
    radius: float,
    now_s: float,
    since_s: float,
    track: float,
    observer: float,
) -> int:
    best, best_rank = NOT_FOUND, (-1.0, 0.0)
    for row in range(len(rows)):
        squared = (rows[row, X] - x) ** 2 + (rows[row, Y] - y) ** 2
        is_same = squared < max(radius, rows[row, RADIUS]) ** 2 or rows[row, TRACK] == track != 0
        if is_same and rows[row, OBSERVER] != observer and _counts(rows[row], now_s, since_s):
            rank = (rows[row, SETTLED], -squared)
            if rank > best_rank:
                best, best_rank = row, rank
    return best


@brief_kernel
def _shift_and_prune(rows: np.ndarray, dx: float, dy: float, now_s: float, since_s: float) -> int:
    """Move the entries that still count to the front, and return their number."""
    kept = 0
    for row in range(len(rows)):
        if _counts(rows[row], now_s, since_s):
            for column in range(_COLUMN_COUNT):
                rows[kept, column] = rows[row, column]
            rows[kept, X] += dx
            rows[kept, Y] += dy
            kept += 1
    return kept
