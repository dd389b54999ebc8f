"""Which pixels are chromatin, and which of them touch."""

from typing import NamedTuple

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.compute.ordering import larger, smaller
from cellcue.compute.pool import run_in_chunks
from cellcue.features.central.smoothing import BLOCK_PX, STRIP_ROWS

FULL_WEIGHT = 255
_NOISE_SIGMAS = 2.5
_PEAK_REACH_DIAMETERS = 0.14
# A nucleus ends where it falls to this share of the brightness nearby, be it dim or bright.
_EDGE_SHARE = 0.38
# Above this share, less the noise, a dip is texture and not a valley between two nuclei.
_RIDGE_SHARE = 0.9


class Foreground(NamedTuple):
    """`signal` is the working image minus its background.

    `weight` is 0 off chromatin, and rises to `FULL_WEIGHT` from an edge or a valley to a ridge.
    `runs` holds (y, first x, last x + 1) of each row of chromatin pixels. Those of connected
    clump `k` are `runs[starts[k]:starts[k + 1]]`, in reading order.
    """

    signal: np.ndarray
    weight: np.ndarray
    runs: np.ndarray
    starts: np.ndarray


def find_foreground(
    smooth: np.ndarray, background: np.ndarray, noise: float, diameter_px: float
) -> Foreground:
    signal = np.empty_like(smooth)
    weight = np.empty(smooth.shape, np.uint8)
    reach_px = max(2, round(_PEAK_REACH_DIAMETERS * diameter_px))
    threshold = np.float32(_NOISE_SIGMAS * noise)
    runs_by_top: dict[int, np.ndarray] = {}

    def threshold_strip(top: int, bottom: int) -> None:
        runs_by_top[top] = _threshold_rows(
            smooth, background, threshold, reach_px, top, bottom, signal, weight
        )

    run_in_chunks(threshold_strip, len(smooth), STRIP_ROWS)
    runs = np.concatenate([runs_by_top[top] for top in sorted(runs_by_top)])
    return Foreground(signal, weight, *_group_runs(runs))


@kernel
def _between_blocks(pixel: int, block_count: int) -> tuple[int, int, np.float32]:
    """The two blocks that `pixel` is interpolated from, and the share of the second."""
    place = (pixel + 0.5) / BLOCK_PX - 0.5
    first = max(0, min(int(place), block_count - 2))
    return first, min(first + 1, block_count - 1), np.float32(place - first)


@kernel
def _subtract_background(
    smooth: np.ndarray, background: np.ndarray, top: int, bottom: int
) -> np.ndarray:
    """Rows `top:bottom` of `smooth`, minus the interpolated background."""
    width = smooth.shape[1]
    first_block = _between_blocks(top, len(background))[0]
    last_block = _between_blocks(bottom - 1, len(background))[1]
    widened = np.empty((last_block - first_block + 1, width), np.float32)
    for x in range(width):
        left, right, share = _between_blocks(x, background.shape[1])
        for block in range(len(widened)):
            levels = background[first_block + block]
            widened[block, x] = levels[left] + share * (levels[right] - levels[left])
    rows = np.empty((bottom - top, width), np.float32)
    for y in range(top, bottom):
        upper, lower, share = _between_blocks(y, len(background))
        above, below = widened[upper - first_block], widened[lower - first_block]
        source, row = smooth[y], rows[y - top]
        for x in range(width):
            row[x] = source[x] - (above[x] + share * (below[x] - above[x]))
    return rows


@kernel
def _raise_to(peaks: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    for x in range(len(peaks)):
        peaks[x] = larger(peaks[x], larger(a[x], b[x]))


@kernel
def _append_runs(row: np.ndarray, y: int, flips: np.ndarray, runs: np.ndarray, count: int) -> int:
    """Add the runs of non-zero pixels in `row` to the first `count` of `runs`; return the total."""
    width, later, inner_flips = len(row), row[1:], flips[1:]
    flips[0], flips[width] = row[0] > 0, row[width - 1] > 0
    for x in range(width - 1):
        inner_flips[x] = (row[x] > 0) != (later[x] > 0)
    words, end = flips.view(np.uint64), 1
    for word in range(len(words)):
        if words[word]:  # Eight pixels at a time: most hold no edge.
            for x in range(8 * word, 8 * word + 8):
                if flips[np.uint64(x)]:
                    runs[count, 0], runs[count, end] = y, x
                    count, end = count + end - 1, 3 - end
    return count


@kernel
def _threshold_rows(
    smooth: np.ndarray,
    background: np.ndarray,
    threshold: np.float32,
    reach_px: int,
    top: int,
    bottom: int,
    signal: np.ndarray,
    weight: np.ndarray,
) -> np.ndarray:
    """Fill rows `top:bottom` of `signal` and `weight`, and return their runs."""
    height, width = smooth.shape
    first = max(0, top - reach_px)
    rows = _subtract_background(smooth, background, first, min(height, bottom + reach_px))
    padded = np.zeros(width + 2 * reach_px, np.float32)
    column_peaks, peaks = padded[reach_px : reach_px + width], np.empty(width, np.float32)
    flips = np.zeros((width // 8 + 1) * 8, np.uint8)
    runs = np.empty(((bottom - top) * (width // 2 + 1), 3), np.int32)
    run_count = 0
    for y in range(top, bottom):
        row, signals, weights = rows[y - first], signal[y], weight[y]
        for x in range(width):
            signals[x] = row[x]
        for x in range(width):
            column_peaks[x] = row[x]
        for step in range(1, reach_px + 1):
            above, below = max(y - first - step, 0), min(y - first + step, len(rows) - 1)
            _raise_to(column_peaks, rows[above], rows[below])
        for x in range(width):
            peaks[x] = column_peaks[x]
        for step in range(1, reach_px + 1):
            _raise_to(peaks, padded[reach_px - step :], padded[reach_px + step :])
        for x in range(width):
            edge = larger(threshold, np.float32(_EDGE_SHARE) * peaks[x])
            ridge = np.float32(_RIDGE_SHARE) * peaks[x] - threshold
            rise = (row[x] - edge) / (larger(ridge, edge) - edge)
            rise = smaller(rise, np.float32(1))
            level = np.float32(1) + np.float32(FULL_WEIGHT - 1) * rise * rise
            weights[x] = np.int32(level if row[x] > edge else np.float32(0))
        run_count = _append_runs(weights, y, flips, runs, run_count)
    return runs[:run_count].copy()


@kernel
def find_root(parents: np.ndarray, item: int) -> int:
    """The representative of `item` in a union-find forest."""
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


@kernel
def _group_runs(runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort `runs` by 4-connected clump; return them and where each clump starts."""
    parents = np.arange(len(runs))
    above = 0
    for run in range(len(runs)):
        y, left, right = runs[run, 0], runs[run, 1], runs[run, 2]
        while runs[above, 0] < y - 1 or (runs[above, 0] < y and runs[above, 2] <= left):
            above += 1
        other = above
        while runs[other, 0] < y and runs[other, 1] < right:
            a, b = find_root(parents, run), find_root(parents, other)
            parents[max(a, b)] = min(a, b)
            other += 1
    clump_of = np.empty(len(runs), np.int64)
    starts = np.zeros(len(runs) + 2, np.int64)
    clump_count = 0
    for run in range(len(runs)):
        root = find_root(parents, run)
        clump_of[run] = clump_count if root == run else clump_of[root]
        clump_count += root == run
        starts[clump_of[run] + 2] += 1
    for clump in range(clump_count):
        starts[clump + 2] += starts[clump + 1]
    grouped = np.empty_like(runs)
    for run in range(len(runs)):
        for column in range(3):
            grouped[starts[clump_of[run] + 1], column] = runs[run, column]
        starts[clump_of[run] + 1] += 1
    return grouped, starts[: clump_count + 1]
