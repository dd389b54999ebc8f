"""Cutting the square around each nucleus, and putting its brightness on a common scale."""

import functools

import numpy as np

from cellcue.compute.bands import MARGIN, apply_bands, make_bands
from cellcue.compute.jit import kernel
from cellcue.compute.lanes import LANES, load, store, widened
from cellcue.errors import CellcueError

# A diameter is known no better than this, and a plain copy keeps the finest texture.
SAME_SCALE_TOLERANCE = 0.06
# The range of a normalised vignette, whose background is 0 and whose central object is about 1.
DARKEST, BRIGHTEST = -0.5, 3.0

_BLOCKS_A_SIDE = 8
_CENTRE_SIGMA_SHARE = 1 / 6
_OUTLIER_LEVEL = 2.0
_LEVEL_PASSES = 3
CAMERA_DTYPES = tuple(map(np.dtype, ("uint8", "uint16", "int16", "float32")))


def cuttable(planes: np.ndarray) -> np.ndarray:
    """`planes` in a layout that the kernels read without a copy."""
    dtype = planes.dtype if planes.dtype in CAMERA_DTYPES else np.float32
    view = np.ascontiguousarray(planes, dtype)
    view = view.view() if view.flags.aligned else view.copy()
    # One compiled kernel then serves both a received frame and one read from a file.
    view.flags.writeable = False
    return view


def cut_vignettes(
    planes: np.ndarray, x_px: np.ndarray, y_px: np.ndarray, crop_px: int, step_px: float = 1.0
) -> np.ndarray:
    """Cut `(N, C, crop_px, crop_px)` float32 vignettes from `(C, H, W)` planes.

    One vignette pixel spans `step_px` pixels of the frame. What lies outside the frame is filled
    with the vignette's background: a mirror image there would look like a sister nucleus.
    """
    centres = np.array([x_px, y_px], dtype=np.float64)
    if not (np.isfinite(centres).all() and 0 < step_px < np.inf and planes.size):
        raise CellcueError("Vignettes need an image, finite coordinates and a positive scale.")
    if abs(step_px - 1) <= SAME_SCALE_TOLERANCE:
        step_px = 1.0
    vignettes = np.empty((centres.shape[1], len(planes), crop_px, crop_px), np.float32)
    _cut(widened(cuttable(planes)), planes.shape[-1], centres, float(step_px), vignettes)
    return vignettes


def normalise_vignettes(vignettes: np.ndarray, *, in_place: bool = False) -> np.ndarray:
    """Map each plane of `(..., H, W)` to float32, with background 0 and the central object near 1.

    Only the plane's own pixels are used, so gain, offset and dtype make no difference, and a
    bright neighbour or a hot pixel makes little. Only those of `cut_vignettes` can be `in_place`.
    """
    height, width = vignettes.shape[-2:]
    planes = (vignettes if in_place else np.array(vignettes, np.float32, order="C")).reshape(
        -1, height, width
    )
    if not _normalise(planes, _centre_weights(height), _centre_weights(width)):
        raise CellcueError("A vignette holds NaN or infinite pixels, so it cannot be classified.")
    return planes.reshape(vignettes.shape)


@functools.cache
def _centre_weights(side_px: int) -> np.ndarray:
    offsets = (np.arange(side_px) - (side_px - 1) / 2) / (side_px * _CENTRE_SIGMA_SHARE)
    weights = np.exp(-0.5 * offsets**2)
    return (weights / weights.sum()).astype(np.float32)


@kernel
def _cut(
    planes: np.ndarray, width: int, centres: np.ndarray, step_px: float, out: np.ndarray
) -> None:
    """`planes` (C, H, `width` or more), `centres` (2, N) -> `out` (N, C, crop, crop)."""
    channels, height, crop = len(planes), planes.shape[1], out.shape[2]
    taps = 1 if step_px == 1.0 else int(np.ceil(2 * max(step_px, 1.0)))
    rows, row_weights = np.empty((taps, crop), np.uint32), np.empty((taps, crop), np.float32)
    columns, column_weights = np.empty_like(rows), np.empty_like(row_weights)
    lines = np.empty((crop, int(min(width, crop * step_px + taps + 2)) + 2 * MARGIN), np.float32)
    for cell in range(len(out)):
        left, right = _filter_taps(centres[0, cell], step_px, width, columns, column_weights)
        top, bottom = _filter_taps(centres[1, cell], step_px, height, rows, row_weights)
        first, last = np.int64(columns[0, 0]), np.int64(columns[taps - 1, crop - 1])
        strips, bands = make_bands(columns, column_weights, first)
        for channel in range(channels):
            vignette = out[cell, channel]
            _filter_down(planes[channel], rows, row_weights, first, last + 1, lines)
            apply_bands(lines, strips, bands, vignette)
            if right - left < crop or bottom - top < crop:
                background = _background(vignette)
                vignette[:top] = background
                vignette[bottom:] = background
                vignette[:, :left] = background
                vignette[:, right:] = background


@kernel
def _filter_down(
    plane: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    first: int,
    stop: int,
    lines: np.ndarray,
) -> None:
    """Blend the `(taps, crop)` `rows` of columns `first` to `stop`, into `lines` with a margin."""
    width = plane.shape[1]
    for y in range(rows.shape[1]):
        for wanted in range(first, stop, LANES):
            x = min(wanted, width - LANES)
            sums = load(plane, rows[0, y] * width + x) * weights[0, y]
            for tap in range(1, len(rows)):
                sums = sums + load(plane, rows[tap, y] * width + x) * weights[tap, y]
            store(lines, y * lines.shape[1] + MARGIN + x - first, sums)


@kernel
def _filter_taps(
    centre: float, step_px: float, size: int, indices: np.ndarray, weights: np.ndarray
) -> tuple[int, int]:
    """Fill `(taps, crop)` with a tent filter along one axis; return the run inside the frame."""
    taps, crop = indices.shape
    reach = max(step_px, 1.0)
    origin = centre - step_px * (crop - 1) / 2
    if taps == 1:
        origin = np.floor(origin + 0.5)
    start, stop = 0, 0
    for sample in range(crop):
        place = origin + sample * step_px
        start += place < -0.5
        stop += place <= size - 0.5
        place = min(max(place, 0.0), size - 1.0)
        first = int(np.floor(place - reach)) + 1
        total = 0.0
        for tap in range(taps):
            weight = max(0.0, 1 - abs(first + tap - place) / reach)
            indices[tap, sample] = min(max(first + tap, 0), size - 1)
            weights[tap, sample] = weight
            total += weight
        for tap in range(taps):
            weights[tap, sample] /= total
    return start, stop


@kernel
def _background(plane: np.ndarray) -> np.float32:
    """The mean of the darkest block of `(H, W)`, or NaN if any pixel is not finite."""
    height, width = plane.shape
    bands, blocks = min(_BLOCKS_A_SIDE, height), min(_BLOCKS_A_SIDE, width)
    column_sums = np.empty(width, np.float32)
    darkest, everything = np.inf, 0.0
    for band in range(bands):
        top, bottom = band * height // bands, (band + 1) * height // bands
        column_sums[:] = 0
        for y in range(top, bottom):
            row = plane[y]
            for x in range(width):
                column_sums[x] += row[x]
        for block in range(blocks):
            sums = column_sums[block * width // blocks : (block + 1) * width // blocks]
            total = 0.0
            for x in range(len(sums)):
                total += sums[x]
            everything += total
            darkest = min(darkest, total / ((bottom - top) * len(sums)))
    return np.float32(darkest if np.isfinite(everything) else np.nan)


@kernel
def _central_level(
    plane: np.ndarray, background: np.float32, row_weights: np.ndarray, column_weights: np.ndarray
) -> float:
    """The brightness above `background` of the typical photon near the centre of `(H, W)`.

    Each pass caps the pixels at twice the last estimate, which starts from the plain mean.
    """
    height, width = plane.shape
    # Sums by column keep the arithmetic strict and still vectorise.
    sums, squares = np.empty(width, np.float32), np.empty(width, np.float32)
    level, cap = 1.0, np.float32(np.inf)
    for index in range(_LEVEL_PASSES + 1):
        gain = np.float32(1 / level)
        sums[:] = 0
        squares[:] = 0
        for y in range(height):
            row, weight = plane[y], row_weights[y]
            for x in range(width):
                value = min(max((row[x] - background) * gain, np.float32(0)), cap)
                sums[x] += weight * value
                squares[x] += weight * value * value
        mean, mean_square = 0.0, 0.0
        for x in range(width):
            mean += column_weights[x] * sums[x]
            mean_square += column_weights[x] * squares[x]
        if not mean * level > 1e-30:
            return np.inf
        level *= mean_square / mean if index else _OUTLIER_LEVEL * mean
        cap = np.float32(_OUTLIER_LEVEL)
    return level


@kernel
def _normalise(planes: np.ndarray, row_weights: np.ndarray, column_weights: np.ndarray) -> bool:
    """In place, for `planes` (N, H, W); False if a pixel is not finite."""
    for index in range(len(planes)):
        background = _background(planes[index])
        if np.isnan(background):
            return False
        level = _central_level(planes[index], background, row_weights, column_weights)
        gain = np.float32(1 / level)
        values = planes[index].reshape(-1)
        for pixel in range(len(values)):
            value = (values[pixel] - background) * gain
            values[pixel] = min(max(value, np.float32(DARKEST)), np.float32(BRIGHTEST))
    return True
