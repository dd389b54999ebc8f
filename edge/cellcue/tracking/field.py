"""What changed in the whole field between two frames: place, brightness and usual step."""

import numpy as np

from cellcue.compute.jit import kernel, kernel_with
from cellcue.compute.ordering import larger, ranked, smaller, within
from cellcue.tracking.records import distance

NEIGHBOURS = 6
_REACH = 2.0  # In diameters: the longest step, and the largest stage shift, that is followed.
_SHIFT_SAMPLE = 32
_SHIFT_AGREEMENT = 0.2
_LEAST_SHIFT_VOTES = 3


@kernel
def _line(place: float, start: float, side: float, count: int) -> int:
    """Which of `count` columns, or rows, of a grid holds `place`; else the closest."""
    return int(within((place - start) / side, 0.0, count - 1.0))


@kernel
def nearest(x: np.ndarray, y: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`(N, NEIGHBOURS)` rows of `others` within reach of each place, nearest first, then -1."""
    found, count = np.full((len(x), NEIGHBOURS), -1), len(others)
    if not (count and len(x)):
        return found
    left, top, right, bottom = np.inf, np.inf, -np.inf, -np.inf
    for other in others:
        left, right = smaller(left, other["x"]), larger(right, other["x"])
        top, bottom = smaller(top, other["y"]), larger(bottom, other["y"])
    # The squares of the grid are about as many as the nuclei, however these are spread.
    side = max(_REACH, max(right - left, bottom - top) / np.sqrt(count))
    columns, rows = _line(right, left, side, count) + 1, _line(bottom, top, side, count) + 1
    squares, starts = np.empty(count, np.int64), np.zeros(columns * rows + 2, np.int64)
    for index, other in enumerate(others):
        row = _line(other["y"], top, side, rows)
        squares[index] = row * columns + _line(other["x"], left, side, columns)
        starts[squares[index] + 2] += 1
    for square in range(2, len(starts)):
        starts[square] += starts[square - 1]
    order, places = np.empty(count, np.int64), np.empty((count, 2))
    for index, other in enumerate(others):
        at = starts[squares[index] + 1]
        order[at], places[at, 0], places[at, 1] = index, other["x"], other["y"]
        starts[squares[index] + 1] += 1
    close, gaps = np.empty(count + 1, np.int64), np.empty(count + 1)
    for point in range(len(x)):
        first = _line(x[point] - _REACH, left, side, columns)
        stop = _line(x[point] + _REACH, left, side, columns) + 1
        last_row, close_count = _line(y[point] + _REACH, top, side, rows), 0
        for row in range(_line(y[point] - _REACH, top, side, rows), last_row + 1):
            for at in range(starts[row * columns + first], starts[row * columns + stop]):
                gap = (places[at, 0] - x[point]) ** 2 + (places[at, 1] - y[point]) ** 2
                close[close_count], gaps[close_count] = order[at], gap
                close_count += gap < _REACH**2
        for slot in range(min(close_count, NEIGHBOURS)):
            best = slot
            for rival in range(slot + 1, close_count):
                best = rival if gaps[rival] < gaps[best] else best
            found[point, slot] = close[best]
            close[best], gaps[best] = close[slot], gaps[slot]
    return found


@kernel_with(fastmath={"reassoc", "nsz"})
def field_shift(tracks: np.ndarray, seen: np.ndarray) -> tuple[float, float]:
    """The (x, y) step that most tracks share, or none if too few agree."""
    stride = max(1, len(tracks) // _SHIFT_SAMPLE)
    x, y = tracks["x"][::stride], tracks["y"][::stride]
    near = nearest(x, y, seen)
    steps_x, steps_y, count = np.empty(near.size), np.empty(near.size), 0
    for track in range(len(x)):
        for row in near[track]:
            if row >= 0:
                steps_x[count] = seen[row]["x"] - x[track]
                steps_y[count] = seen[row]["y"] - y[track]
                count += 1
    best_x, best_y, best_support = 0.0, 0.0, 0.0
    for candidate in range(count):
        votes, sum_x, sum_y = 0.0, 0.0, 0.0
        for step in range(count):
            dx, dy = steps_x[step] - steps_x[candidate], steps_y[step] - steps_y[candidate]
            vote = 1.0 if dx * dx + dy * dy < _SHIFT_AGREEMENT**2 else 0.0
            votes += vote
            sum_x, sum_y = sum_x + vote * steps_x[step], sum_y + vote * steps_y[step]
        # Among equal votes, as in a regular pattern, the shortest shift wins.
        support = votes - (sum_x**2 + sum_y**2) / (votes * _REACH) ** 2
        if votes >= max(_LEAST_SHIFT_VOTES, len(x) / 3) and support > best_support:
            best_x, best_y, best_support = sum_x / votes, sum_y / votes, support
    return best_x, best_y


@kernel
def step_and_gain(tracks: np.ndarray, seen: np.ndarray, near: np.ndarray) -> tuple[float, float]:
    """The median step of the tracks, and the factor by which the whole field has brightened."""
    steps, gains, count = np.empty(len(tracks)), np.empty(len(tracks)), 0
    mass_before = mass_now = 0.0
    for index, track in enumerate(tracks):
        mass_before += track["mass"] * (track["missed_frames"] == 0)
        if near[index, 0] >= 0 and track["missed_frames"] == 0:
            nucleus = seen[near[index, 0]]
            steps[count], gains[count] = distance(track, nucleus), nucleus["mass"] / track["mass"]
            count += 1
    if not count:
        return 0.0, 1.0
    for nucleus in seen:
        mass_now += nucleus["mass"]
    each, overall = ranked(gains[:count], count // 2), mass_now / mass_before
    # Divisions in step fool the first estimate, and arrivals the second: believe the milder.
    gain = min(max(1.0, min(each, overall)), max(each, overall))
    return ranked(steps[:count], count // 2), gain
