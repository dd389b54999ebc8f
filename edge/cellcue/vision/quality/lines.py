"""Faults of the read-out, which follow rows or columns: lines that never came, and seams."""

from typing import NamedTuple

import numpy as np

from cellcue.compute.jit import kernel

_LEAST_LOST_SHARE = 0.04
_ABRUPT_SHARE = 0.25  # Of the median step.
_SEAM_RATIO = 4.0  # Of squared steps, over those of the lines within reach.
_SEAM_REACH = 17  # Wide enough to see that the blocks of a compressed picture are all alike.
_SEAM_PIXEL_RATIO = 4.0
_LEAST_SEAM_PIXELS = 10
_LEAST_SEAM_SHARE = 0.04
_FAINT_SEAM_RATIO = 1.5


class Lines(NamedTuple):
    """The rows, or the columns, of a frame.

    `steps[k]` is the mean squared step from line `k` to the next. The picture lies from line
    `first` to `stop`, between plain margins. `seams` are the lines after which it breaks.
    """

    steps: np.ndarray
    first: int
    stop: int
    mean_step: float
    seams: np.ndarray


@kernel
def survey_rows(plane: np.ndarray, steps: np.ndarray) -> tuple[int, int, float, np.ndarray]:
    """The rest of `Lines`, given the `steps` of the rows of `plane`."""
    first, last = 0, len(steps) - 1
    while first < last and steps[first] == 0:
        first += 1
    while last > first and steps[last] == 0:
        last -= 1
    first, stop = first + (first > 0), last + 1 + (last == len(steps) - 1)
    mean_step = steps[first : stop - 1].sum() / max(stop - 1 - first, 1)
    is_seam = np.zeros(len(steps), np.bool_)
    for line in range(first + 1, stop - 2):
        bar = steps[line] / _SEAM_RATIO
        if bar > steps[line - 1] and bar > steps[line + 1] and steps[line] > mean_step:
            rivals = 0
            for other in range(max(line - _SEAM_REACH, first), min(line + _SEAM_REACH, stop - 1)):
                rivals += steps[other] > bar
            is_seam[line] = rivals == 1 and _is_long_break(plane, line, mean_step)
    return first, stop, mean_step, np.flatnonzero(is_seam)


@kernel
def _is_long_break(plane: np.ndarray, line: int, mean_step: float) -> bool:
    """Whether the step after row `line` is more than the edge of one sharp thing."""
    breaks, length = 0, plane.shape[1]
    for x in range(length):
        before, after = float(plane[line, x]), float(plane[line + 1, x])
        beside = max((before - plane[line - 1, x]) ** 2, (after - plane[line + 2, x]) ** 2)
        breaks += (after - before) ** 2 > _SEAM_PIXEL_RATIO * max(beside, mean_step)
    return breaks >= max(_LEAST_SEAM_PIXELS, _LEAST_SEAM_SHARE * length)


def stops_short(now: Lines, past: Lines, shift_px: float, slack_px: int) -> bool:
    """Whether the picture has lost lines at one end, by more than its shift explains."""
    allowed = _LEAST_LOST_SHARE * len(now.steps) + slack_px * (shift_px != 0)
    at_start = now.first - past.first - max(shift_px, 0) > allowed
    if not (at_start or past.stop - now.stop + min(shift_px, 0) > allowed):
        return False
    inside = now.steps[now.first : now.stop - 1]
    edge = now.first if at_start else now.stop - 1
    # On a black background, a picture ends where its cells do, but then it fades out.
    return not len(inside) or now.steps[edge - 1 : edge + 1].max() > _ABRUPT_SHARE * np.median(
        inside
    )


def has_new_seam(now: Lines, past: Lines, shift_px: float, slack_px: int) -> bool:
    """Whether `now` has a seam that `past` had no trace of, as a stitched picture would."""
    for line in now.seams.tolist():
        # Where a shifted picture ends, padding may begin.
        if shift_px and not past.first + slack_px < line - shift_px < past.stop - slack_px:
            continue
        before, at, after = past.steps[line - 1 : line + 2]
        has_moved = shift_px and (np.abs(past.seams + shift_px - line) <= slack_px).any()
        if at <= _FAINT_SEAM_RATIO * max(before, after) and not has_moved:
            return True
    return False
