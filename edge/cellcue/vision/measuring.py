"""From clumps of foreground to measured nuclei, in working pixels."""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.vision.clumps import LEAST_AREA_SHARE, cut_clump

# Columns of the table of measurements. The place and the variances are weighted by intensity.
AREA, MASS, X, Y, VAR_X, COV_XY, VAR_Y, ON_EDGE, CLARITY, SHARPNESS, CLUMP, PART = range(12)
COLUMN_COUNT = 12

_LEAST_CLARITY = 2.0
_MOST_OUTSIDE_SHARE = 0.65  # Haze and halos fade out; a nucleus has an edge.
_OUTSIDE_PX, _INSIDE_PX = 3, 2


@kernel
def _sum_moments(
    parts: np.ndarray, signal: np.ndarray, top: int, left: int, sums: np.ndarray
) -> None:
    """Add up each part's raw moments about the corner of its box."""
    height, width = signal.shape
    for y in range(1, len(parts) - 1):
        numbers, values = parts[y], signal[top + y]
        x = 1
        while x < len(numbers) - 1:
            part, first = numbers[np.uint64(x)], x
            if part == 0:
                x += 1
                continue
            mass = moment = second_moment = 0.0
            while numbers[np.uint64(x)] == part:
                value = max(np.float64(values[np.uint64(left + x)]), 0.0)
                mass += value
                moment += value * x
                second_moment += value * x * x
                x += 1
            row = part - 1
            sums[row, AREA] += x - first
            sums[row, MASS] += mass
            sums[row, X] += moment
            sums[row, Y] += mass * y
            sums[row, VAR_X] += second_moment
            sums[row, COV_XY] += moment * y
            sums[row, VAR_Y] += mass * y * y
            if top + y == 0 or top + y == height - 1 or left + first == 0 or left + x == width:
                sums[row, ON_EDGE] = 1


@kernel
def _edge_levels(
    parts: np.ndarray, count: int, signal: np.ndarray, top: int, left: int
) -> np.ndarray:
    """`(count, 3)`: the signal summed just inside and just outside each part's free edge, and
    the number of places. Every other row is enough."""
    height, width = signal.shape
    levels = np.zeros((count, 3))
    flat, stride = parts.reshape(-1), parts.shape[1]
    for y in range(1, len(parts) - 1, 2):
        for x in range(1, stride - 1):
            pixel = y * stride + x
            part = flat[np.uint64(pixel)]
            dx = (flat[np.uint64(pixel + 1)] == 0) - (flat[np.uint64(pixel - 1)] == 0)
            dy = (flat[np.uint64(pixel + stride)] == 0) - (flat[np.uint64(pixel - stride)] == 0)
            if part == 0 or (dx | dy) == 0:
                continue
            out_y, out_x = top + y + dy * _OUTSIDE_PX, left + x + dx * _OUTSIDE_PX
            in_y, in_x = top + y - dy * _INSIDE_PX, left + x - dx * _INSIDE_PX
            in_rows = min(out_y, in_y) >= 0 and max(out_y, in_y) < height
            if in_rows and min(out_x, in_x) >= 0 and max(out_x, in_x) < width:
                levels[part - 1, 0] += signal[in_y, in_x]
                # Capped, so that a bright neighbour does not hide a dim nucleus.
                levels[part - 1, 1] += min(signal[out_y, out_x], 2 * signal[top + y, left + x])
                levels[part - 1, 2] += 1
    return levels


@kernel
def measure_clumps(
    signal: np.ndarray,
    weight: np.ndarray,
    runs: np.ndarray,
    starts: np.ndarray,
    first: int,
    stop: int,
    noise: float,
    diameter_px: float,
) -> np.ndarray:
    """One row for each nucleus in clumps `first:stop`. Specks and haze are left out.

    `CLARITY` is the step at a nucleus's edge in units of the noise, times its share of a typical
    area if it is small: condensed chromatin is bright, and a small, faint thing is not chromatin.
    """
    typical_area = np.pi / 4 * diameter_px**2
    least_area = LEAST_AREA_SHARE * typical_area
    areas = np.zeros(stop - first, np.int64)
    capacity = 0
    for clump in range(first, stop):
        for run in range(starts[clump], starts[clump + 1]):
            areas[clump - first] += runs[run, 2] - runs[run, 1]
        capacity += int(areas[clump - first] / least_area)
    table = np.empty((capacity, COLUMN_COUNT))
    count = 0
    for clump in range(first, stop):
        if areas[clump - first] < least_area:
            continue
        own_runs = runs[starts[clump] : starts[clump + 1]]
        parts, part_count, top, left = cut_clump(own_runs, weight, diameter_px)
        sums = np.zeros((part_count, COLUMN_COUNT))
        _sum_moments(parts, signal, top, left, sums)
        levels = _edge_levels(parts, part_count, signal, top, left)
        for part in range(part_count):
            row, inside, outside = sums[part], levels[part, 0], levels[part, 1]
            step = (inside - outside) / max(levels[part, 2], 1)
            row[CLARITY] = step / noise * min(row[AREA] / typical_area, 1.0)
            stands_out = row[CLARITY] > _LEAST_CLARITY and outside < _MOST_OUTSIDE_SHARE * inside
            if row[AREA] < least_area or not stands_out or count == capacity:
                continue
            mass = row[MASS]
            row[SHARPNESS] = step / (mass / row[AREA])
            x, y = row[X] / mass, row[Y] / mass
            row[VAR_X], row[VAR_Y] = row[VAR_X] / mass - x * x, row[VAR_Y] / mass - y * y
            row[COV_XY] = row[COV_XY] / mass - x * y
            row[X], row[Y], row[CLUMP], row[PART] = left + x, top + y, clump, part + 1
            for column in range(COLUMN_COUNT):
                table[count, column] = row[column]
            count += 1
    return table[:count]
