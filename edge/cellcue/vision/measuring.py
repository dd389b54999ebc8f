"""From clumps of foreground to measured nuclei, in working pixels."""

import numpy as np

from cellcue.jit import kernel
from cellcue.vision.splitting import fill_holes, split_clump

# Columns of the table of measurements. The place and the variances are weighted by intensity.
AREA, MASS, X, Y, VAR_X, COV_XY, VAR_Y, ON_EDGE, CLUMP, PART, SURROUND, RIM = range(12)
COLUMN_COUNT = 12

_LEAST_AREA_SHARE = 0.15  # Of a typical nucleus; an anaphase mass has about a third.
_LEAST_CONTRAST_SIGMAS = 2.5
_MOST_SURROUND_SHARE = 0.65
_SURROUND_STEP_PX = 2


@kernel
def cut_clump(
    runs: np.ndarray, weight: np.ndarray, diameter_px: float
) -> tuple[np.ndarray, int, int, int]:
    """Split one clump. Return its numbered nuclei in a box, their count, and the box's corner."""
    top, left, right = runs[0, 0] - 1, runs[0, 1] - 1, runs[0, 2] + 1
    for run in range(len(runs)):
        left, right = min(left, runs[run, 1] - 1), max(right, runs[run, 2] + 1)
    box = np.zeros((runs[-1, 0] + 2 - top, right - left), np.uint8)
    for run in range(len(runs)):
        source = weight[runs[run, 0], runs[run, 1] : runs[run, 2]]
        target = box[runs[run, 0] - top, runs[run, 1] - left :]
        for x in range(len(source)):
            target[x] = source[x]
    if len(runs) > len(box) - 2:  # With one run a row, nothing is enclosed.
        fill_holes(box.reshape(-1), box.shape[1])
    parts, count = split_clump(box.reshape(-1), box.shape[1], diameter_px)
    return parts.reshape(box.shape), count, top, left


@kernel
def _sum_parts(
    parts: np.ndarray, top: int, left: int, signal: np.ndarray, sums: np.ndarray
) -> None:
    """Add up each part's raw moments about the box's corner, and what lies just outside it."""
    height, width = signal.shape
    for y in range(1, len(parts) - 1):
        numbers, values = parts[y], signal[top + y]
        x = 1
        while x < len(numbers) - 1:
            part, first = numbers[x], x
            if part == 0:
                x += 1
                continue
            mass = moment = second_moment = 0.0
            row = sums[part - 1]
            while numbers[x] == part:
                value = max(np.float64(values[np.uint64(left + x)]), 0.0)
                mass += value
                moment += value * x
                second_moment += value * x * x
                for side in (-1, 1):
                    beyond = top + y + side * (1 + _SURROUND_STEP_PX)
                    if parts[np.uint64(y + side), np.uint64(x)] == 0 and 0 <= beyond < height:
                        row[SURROUND] += min(signal[beyond, left + x], 2 * value)
                        row[RIM] += 1
                x += 1
            for end, side in ((first, -1), (x - 1, 1)):
                beyond = left + end + side * (1 + _SURROUND_STEP_PX)
                if numbers[end + side] == 0 and 0 <= beyond < width:
                    row[SURROUND] += min(values[beyond], 2 * values[left + end])
                    row[RIM] += 1
            row[AREA] += x - first
            row[MASS] += mass
            row[X] += moment
            row[Y] += mass * y
            row[VAR_X] += second_moment
            row[COV_XY] += moment * y
            row[VAR_Y] += mass * y * y
            if top + y in (0, height - 1) or left + first == 0 or left + x == width:
                row[ON_EDGE] = 1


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
    """One row for each nucleus in clumps `first:stop`. Specks and haze are left out."""
    typical_area = np.pi / 4 * diameter_px**2
    least_area = _LEAST_AREA_SHARE * typical_area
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
        _sum_parts(parts, top, left, signal, sums)
        for part in range(part_count):
            row = sums[part]
            mass, brightness = row[MASS], row[MASS] / row[AREA]
            surround = row[SURROUND] / max(row[RIM], 1)
            stands_out = (brightness - surround) * min(
                row[AREA] / typical_area, 1.0
            ) > _LEAST_CONTRAST_SIGMAS * noise and surround < _MOST_SURROUND_SHARE * brightness
            if row[AREA] < least_area or not stands_out or count == capacity:
                continue
            x, y = row[X] / mass, row[Y] / mass
            row[VAR_X], row[VAR_Y] = row[VAR_X] / mass - x * x, row[VAR_Y] / mass - y * y
            row[COV_XY] = row[COV_XY] / mass - x * y
            row[X], row[Y], row[CLUMP], row[PART] = left + x, top + y, clump, part + 1
            row[SURROUND] = surround
            for column in range(COLUMN_COUNT):
                table[count, column] = row[column]
            count += 1
    return table[:count]
