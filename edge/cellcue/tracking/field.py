"""What changed in the whole field between two frames: place, brightness and usual step."""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.tracking.records import distance

NEIGHBOURS = 6
_REACH = 2.0  # In diameters: the longest step, and the largest stage shift, that is followed.
_SHIFT_SAMPLE = 32
_SHIFT_AGREEMENT = 0.2
_LEAST_SHIFT_VOTES = 3


@kernel
def nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`(N, NEIGHBOURS)` rows of `others` within reach of each point, nearest first, then -1."""
    order = np.argsort(others["y"].copy(), kind="mergesort")
    xs, ys = others["x"][order], others["y"][order]
    found = np.full((len(points), NEIGHBOURS), -1)
    squares = np.empty(NEIGHBOURS)
    for point in range(len(points)):
        x, y = points[point]["x"], points[point]["y"]
        for slot in range(NEIGHBOURS):
            squares[slot] = _REACH**2
        for index in range(np.searchsorted(ys, y - _REACH), np.searchsorted(ys, y + _REACH)):
            square, slot = (xs[index] - x) ** 2 + (ys[index] - y) ** 2, NEIGHBOURS - 1
            if square >= squares[slot]:
                continue
            while slot > 0 and square < squares[slot - 1]:
                squares[slot], found[point, slot] = squares[slot - 1], found[point, slot - 1]
                slot -= 1
            squares[slot], found[point, slot] = square, order[index]
    return found


@kernel
def field_shift(tracks: np.ndarray, seen: np.ndarray) -> tuple[float, float]:
    """The (x, y) step that most tracks share, or none if too few agree."""
    stride = max(1, len(tracks) // _SHIFT_SAMPLE)
    sample = np.empty(-(-len(tracks) // stride), tracks.dtype)
    for index in range(len(sample)):
        sample[index] = tracks[index * stride]
    return _commonest_step(sample, seen, nearest(sample, seen))


@kernel
def _commonest_step(tracks: np.ndarray, seen: np.ndarray, near: np.ndarray) -> tuple[float, float]:
    steps_x, steps_y, count = np.empty(near.size), np.empty(near.size), 0
    for track in range(len(tracks)):
        for row in near[track]:
            if row >= 0:
                steps_x[count] = seen[row]["x"] - tracks[track]["x"]
                steps_y[count] = seen[row]["y"] - tracks[track]["y"]
                count += 1
    best_x, best_y, best_support = 0.0, 0.0, 0.0
    for candidate in range(count):
        votes, sum_x, sum_y = 0, 0.0, 0.0
        for step in range(count):
            dx, dy = steps_x[step] - steps_x[candidate], steps_y[step] - steps_y[candidate]
            if dx * dx + dy * dy < _SHIFT_AGREEMENT**2:
                votes, sum_x, sum_y = votes + 1, sum_x + steps_x[step], sum_y + steps_y[step]
        # Among equal votes, as in a regular pattern, the shortest shift wins.
        support = votes - (sum_x**2 + sum_y**2) / (votes * _REACH) ** 2
        if votes >= max(_LEAST_SHIFT_VOTES, len(tracks) / 3) and support > best_support:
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
    each, overall = _middle(gains[:count]), mass_now / mass_before
    # Divisions in step fool the first estimate, and arrivals the second: believe the milder.
    return _middle(steps[:count]), min(max(1.0, min(each, overall)), max(each, overall))


@kernel
def _middle(values: np.ndarray) -> float:
    return values[np.argsort(values, kind="mergesort")[len(values) // 2]]
