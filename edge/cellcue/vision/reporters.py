"""Each channel's mean in the nucleus and in its ring of cytoplasm, less the local background."""

import cv2
import numpy as np

from cellcue.compute.jit import brief_kernel, kernel, kernel_with
from cellcue.compute.lanes import SUM_LANES, sum_lanes
from cellcue.compute.pool import run_in_chunks
from cellcue.core.measurement_names import STATISTICS, measurement_names
from cellcue.vision.cytoplasm import find_rings
from cellcue.vision.nuclei import Nuclei
from cellcue.vision.vignettes import cuttable

# The background is measured in squares of half a diameter, on up to this many of their rows.
_SQUARE_WORKING_PX = 6
_ROWS_A_SQUARE = 12
# It is the darkest within three diameters: beyond a cell's cytoplasm, and most small colonies.
_REACH_SQUARES = 6
_WINDOW = np.ones((2 * _REACH_SQUARES + 1,) * 2, np.uint8)


def measure_channels(
    planes: np.ndarray, channels: tuple[str, ...] | None, nuclei: Nuclei
) -> dict[str, np.ndarray]:
    """The columns `mean_NAME`, `ring_NAME` and `ratio_NAME` for each of the `(C, H, W)` planes.

    A value is NaN if it has no pixels, and a ratio also if its ring is no brighter than the
    background.
    """
    table = np.empty((len(planes), len(STATISTICS), len(nuclei)))
    if len(nuclei):
        runs, rings = nuclei.runs(), find_rings(nuclei.labels, nuclei.boxes, nuclei.image.box)
        backgrounds = _Backgrounds(nuclei)

        def measure(channel: int, _: int) -> None:
            plane = cuttable(planes[channel])
            levels = backgrounds.at_nuclei(plane)
            _measure(plane, *runs, *rings, nuclei.image.step_px, levels, table[channel])

        run_in_chunks(measure, len(planes), 1)
    names = measurement_names(channels, len(planes))
    return dict(zip(names, table.reshape(len(names), len(nuclei)), strict=True))


class _Backgrounds:
    """A grey opening of the squares' means, which follows uneven light and passes under cells."""

    def __init__(self, nuclei: Nuclei) -> None:
        step_px = nuclei.image.step_px
        top, left, bottom, right = (round(side * step_px) for side in nuclei.image.box)
        bottom, right = min(bottom, nuclei.shape[0]), min(right, nuclei.shape[1])
        top, left = min(top, bottom - 1), min(left, right - 1)
        side_px = min(max(round(_SQUARE_WORKING_PX * step_px), 1), bottom - top, right - left)
        first_row, row_count, self._rows = _squares_near(nuclei.y_px, top, bottom, side_px)
        first_column, column_count, self._columns = _squares_near(nuclei.x_px, left, right, side_px)
        self._grid = first_row, first_column, row_count, column_count, side_px

    def at_nuclei(self, plane: np.ndarray) -> np.ndarray:
        opened = cv2.morphologyEx(_square_means(plane, *self._grid), cv2.MORPH_OPEN, _WINDOW)
        return opened[self._rows, self._columns]


@brief_kernel
def _squares_near(
    places_px: np.ndarray, start_px: int, stop_px: int, side_px: int
) -> tuple[int, int, np.ndarray]:
    """Along one axis: where the squares that matter begin, their number, and each place's."""
    total, squares = (stop_px - start_px) // side_px, np.empty(len(places_px), np.int64)
    low, high = total, 0
    for index, place_px in enumerate(places_px):
        squares[index] = square = min(max(int((place_px - start_px) / side_px), 0), total - 1)
        low, high = min(low, square), max(high, square)
    first, stop = max(low - 2 * _REACH_SQUARES, 0), min(high + 2 * _REACH_SQUARES + 1, total)
    for index in range(len(squares)):
        squares[index] -= first
    return start_px + first * side_px, stop - first, squares


@kernel
def _square_means(
    plane: np.ndarray, top: int, left: int, row_count: int, column_count: int, side_px: int
) -> np.ndarray:
    means = np.empty((row_count, column_count), np.float32)
    sums, lines = np.empty(column_count * side_px, np.float32), min(_ROWS_A_SQUARE, side_px)
    for row in range(row_count):
        sums[:] = 0
        for line in range(lines):
            values = plane[top + row * side_px + (2 * line + 1) * side_px // (2 * lines), left:]
            for x in range(len(sums)):
                sums[x] += np.float32(values[x])
        for column in range(column_count):
            total = 0.0
            for x in range(np.uint64(column * side_px), np.uint64((column + 1) * side_px)):
                total += sums[x]
            # A reporter's pixels are not checked on arrival, and a NaN must not spread.
            means[row, column] = total / (lines * side_px) if np.isfinite(total) else np.inf
    return means


@kernel
def _quarter_pixels(side_px: int, step_px: float, stride: int) -> np.ndarray:
    """`(working pixels, 2)`: offsets of the plane's pixels at a quarter and three quarters."""
    offsets = np.empty((int(side_px / step_px) + 2, 2), np.uint64)
    for index in range(len(offsets)):
        for half in range(2):
            pixel = min(int((index + 0.25 + half / 2) * step_px), side_px - 1)
            offsets[index, half] = stride * pixel
    return offsets


@kernel_with(inline="always")
def _mean_of_runs(
    pixels: np.ndarray, width_px: int, spans: np.ndarray, first_run: int, stop_run: int
) -> float:
    """In flat `pixels`. Each run is read in windows of `SUM_LANES`, as far as the pixels go."""
    total, area_px = 0.0, 0
    for run in range(np.uint64(first_run), np.uint64(stop_run)):
        first = np.int64(spans[run, 0]) * width_px + np.int64(spans[run, 1])
        length = np.int64(spans[run, 2]) - np.int64(spans[run, 1])
        area_px += int(length)
        while length > 0 and first + SUM_LANES <= len(pixels):
            total += sum_lanes(pixels, first, np.int32(length))
            first, length = first + SUM_LANES, length - SUM_LANES
        for pixel in range(first, first + length):
            total += pixels[np.uint64(pixel)]
    return total / area_px


@kernel
def _measure(
    plane: np.ndarray,
    spans: np.ndarray,
    span_starts: np.ndarray,
    ring_places: np.ndarray,
    ring_starts: np.ndarray,
    step_px: float,
    backgrounds: np.ndarray,
    table: np.ndarray,
) -> None:
    """Fill the `(3, N)` table. A ring is read at two points of each of its working pixels."""
    (height_px, width_px), pixels = plane.shape, plane.reshape(-1)
    rows, columns = (
        _quarter_pixels(height_px, step_px, width_px),
        _quarter_pixels(width_px, step_px, 1),
    )
    for index in range(len(backgrounds)):
        inside = _mean_of_runs(pixels, width_px, spans, span_starts[index], span_starts[index + 1])
        around = 0.0
        for place in range(np.uint64(ring_starts[index]), np.uint64(ring_starts[index + 1])):
            y, x = ring_places[place, 0], ring_places[place, 1]
            around += pixels[rows[y, 0] + columns[x, 0]] + pixels[rows[y, 1] + columns[x, 1]]
        around /= 2 * (ring_starts[index + 1] - ring_starts[index])
        # In a field so crowded that no square is empty, the ring is the darker.
        background = np.fmin(np.float64(backgrounds[index]), around)
        mean, ring = inside - background, around - background
        table[0, index], table[1, index] = mean, ring
        table[2, index] = mean / ring if ring > 0 else np.nan
