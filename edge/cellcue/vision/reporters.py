"""Each channel's mean in the nucleus and in its ring of cytoplasm, less the local background."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from cellcue.compute.jit import brief_kernel, kernel, kernel_with
from cellcue.compute.lanes import LANES, lane_numbers, load, only_where, total
from cellcue.compute.pool import Begin, alongside
from cellcue.core.measurement_names import measurement_names
from cellcue.vision.cytoplasm import find_rings
from cellcue.vision.nuclei import Nuclei
from cellcue.vision.vignettes import cuttable

# The background is measured in squares of half a diameter, on up to this many of their rows.
_SQUARE_WORKING_PX = 6
_ROWS_A_SQUARE = 12
# It is the darkest within three diameters: beyond a cell's cytoplasm, and most small colonies.
_REACH_SQUARES = 6
_WINDOW = np.ones((2 * _REACH_SQUARES + 1,) * 2, np.uint8)

Measured = Callable[[], dict[str, np.ndarray]]


def measure_channels(
    planes: np.ndarray, channels: tuple[str, ...] | None, nuclei: Nuclei
) -> dict[str, np.ndarray]:
    """The columns `mean_NAME`, `ring_NAME` and `ratio_NAME` for each of the `(C, H, W)` planes.

    A value is NaN if it has no pixels, and a ratio also if its ring is no brighter than the
    background.
    """
    return begin_measuring(planes, channels, nuclei, alongside)()


def begin_measuring(
    planes: np.ndarray, channels: tuple[str, ...] | None, nuclei: Nuclei, begin: Begin
) -> Measured:
    """`measure_channels` in small jobs, which fill gaps in other work. Call it for the result."""
    names = measurement_names(channels, len(planes))
    if not len(nuclei):
        return lambda: dict.fromkeys(names, np.empty(0))
    runs = begin(nuclei.runs)
    rings = begin(partial(find_rings, nuclei.labels, nuclei.boxes, nuclei.image.box))

    def measure(plane: np.ndarray) -> np.ndarray:
        pixels = cuttable(plane)
        backgrounds = _backgrounds(pixels, nuclei)
        return _measure(pixels, *runs(), *rings(), nuclei.image.step_px, backgrounds)

    tables = [begin(partial(measure, plane)) for plane in planes]
    return lambda: dict(zip(names, (row for table in tables for row in table()), strict=True))


def _backgrounds(plane: np.ndarray, nuclei: Nuclei) -> np.ndarray:
    """A grey opening of the squares' means, which follows uneven light and passes under cells."""
    step_px = nuclei.image.step_px
    top, left, bottom, right = (round(side * step_px) for side in nuclei.image.box)
    bottom, right = min(bottom, nuclei.shape[0]), min(right, nuclei.shape[1])
    top, left = min(top, bottom - 1), min(left, right - 1)
    side_px = min(max(round(_SQUARE_WORKING_PX * step_px), 1), bottom - top, right - left)
    first_row, row_count, rows = _squares_near(nuclei.y_px, top, bottom, side_px)
    first_column, column_count, columns = _squares_near(nuclei.x_px, left, right, side_px)
    means = _square_means(plane, first_row, first_column, row_count, column_count, side_px)
    return cv2.morphologyEx(means, cv2.MORPH_OPEN, _WINDOW)[rows, columns]


@brief_kernel
def _squares_near(
    places_px: np.ndarray, start_px: int, stop_px: int, side_px: int
) -> tuple[int, int, np.ndarray]:
    """Along one axis: where the squares that matter begin, their number, and each place's."""
    count, squares = (stop_px - start_px) // side_px, np.empty(len(places_px), np.int64)
    low, high = count, 0
    for index, place_px in enumerate(places_px):
        squares[index] = square = min(max(int((place_px - start_px) / side_px), 0), count - 1)
        low, high = min(low, square), max(high, square)
    first, stop = max(low - 2 * _REACH_SQUARES, 0), min(high + 2 * _REACH_SQUARES + 1, count)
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
            light = 0.0
            for x in range(np.uint64(column * side_px), np.uint64((column + 1) * side_px)):
                light += sums[x]
            # A reporter's pixels are not checked on arrival, and a NaN must not spread.
            means[row, column] = light / (lines * side_px) if np.isfinite(light) else np.inf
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
    """In flat `pixels`. Each run is read in windows of two vectors, as far as the pixels go."""
    light, area_px = 0.0, 0
    for run in range(np.uint64(first_run), np.uint64(stop_run)):
        first = np.int64(spans[run, 0]) * width_px + np.int64(spans[run, 1])
        length = np.int64(spans[run, 2]) - np.int64(spans[run, 1])
        area_px += int(length)
        while length > 0 and first + 2 * LANES <= len(pixels):
            near = only_where(load(pixels, first), lane_numbers() < length)
            far = only_where(load(pixels, first + LANES), lane_numbers() < length - LANES)
            light += total(near + far)  # Exact, for a camera's integers.
            first, length = first + 2 * LANES, length - 2 * LANES
        for pixel in range(first, first + length):
            light += pixels[np.uint64(pixel)]
    return light / area_px


@kernel
def _measure(
    plane: np.ndarray,
    spans: np.ndarray,
    span_starts: np.ndarray,
    ring_places: np.ndarray,
    ring_starts: np.ndarray,
    step_px: float,
    backgrounds: np.ndarray,
) -> np.ndarray:
    """The `(3, N)` table. A ring is read at two points of each of its working pixels."""
    table = np.empty((3, len(backgrounds)))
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
    return table
