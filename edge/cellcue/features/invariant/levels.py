"""The precursors of the invariant groups: the crop at five scales, and its central cell."""

import functools
from typing import NamedTuple

import numpy as np

from cellcue.features.group import IMAGE_32, Precursor
from cellcue.features.invariant.grids import (
    CROP_SIDE,
    DETAIL,
    DETAIL_SIDE,
    HALF,
    HALF_AREA,
    HALF_SIDE,
    QUARTER,
    QUARTER_SIDE,
    Grid,
    blur,
    f32,
    fade,
    vector_kernel,
)

# A neighbour may be far brighter than the cell, whose peak is 1.
BRIGHTEST = f32(2)
# A smaller contrast, as a share of the background, is float32 rounding.
FLAT_CONTRAST = 2e-6
COARSE_BLURS = 3
# Below this elongation a cell has no long axis, and whatever is measured along it fades out.
ROUND_ELONGATION = 0.05
_PEAK_WEIGHT = fade(HALF.radius, 8, 16)
_SEED_WEIGHT = fade(HALF.radius, 5, 9)
_AXIS_WEIGHT = np.exp(-0.5 * (HALF.radius / 14) ** 2).astype(f32)
_EVERYWHERE = np.ones(HALF_AREA, f32)
_DETAIL_MARGIN = (CROP_SIDE - DETAIL_SIDE) // 2


class Scaled(NamedTuple):
    """`(N, 64, 64)` crops, their background and gain, and their flat half-size images."""

    crops: np.ndarray
    background: np.ndarray
    gain: np.ndarray
    half: np.ndarray


class Cell(NamedTuple):
    """The half-size images without the neighbours, and cos, sin of twice the long axis's angle."""

    alone: np.ndarray
    axis: np.ndarray


@functools.lru_cache(maxsize=16)
def _resampler(length: int, span: int) -> np.ndarray:
    """The `(64, length)` tent filter that samples the central `span` pixels of an axis."""
    step = span / CROP_SIDE
    centres = (np.arange(CROP_SIDE) - (CROP_SIDE - 1) / 2) * step + (length - 1) / 2
    tents = np.maximum(1 - np.abs(centres[:, None] - np.arange(length)) / max(step, 1), 0)
    return (tents / tents.sum(axis=1, keepdims=True)).astype(f32)


@vector_kernel
def _halve(crop: np.ndarray, rows: np.ndarray, half: np.ndarray) -> None:
    """Filter by 1-3-3-1 and keep every other sample. The outermost samples are not valid."""
    for y in range(HALF_SIDE - 2):
        for x in range(CROP_SIDE):
            outer = crop[2 * y + 1, x] + crop[2 * y + 4, x]
            inner = crop[2 * y + 2, x] + crop[2 * y + 3, x]
            rows[(y + 1) * CROP_SIDE + x] = outer + f32(3) * inner
    for i in range(HALF_AREA - 2):
        outer, inner = rows[2 * i + 1] + rows[2 * i + 4], rows[2 * i + 2] + rows[2 * i + 3]
        half[i + 1] = (outer + f32(3) * inner) * f32(1 / 64)


@vector_kernel
def _scale(crops: np.ndarray) -> tuple:
    """Bring the darkest spot within the disc to 0, and the peak near the centre to 1."""
    count = len(crops)
    backgrounds, gains = np.zeros(count, f32), np.zeros(count, f32)
    halves = np.zeros((count, HALF_AREA), f32)
    rows, smooth = np.zeros(HALF_SIDE * CROP_SIDE, f32), np.zeros(HALF_AREA, f32)
    for n in range(count):
        half = halves[n]
        _halve(crops[n], rows, half)
        blur(half, HALF_SIDE, _EVERYWHERE, smooth)
        background, peak = f32(1e30), f32(0)
        for i in range(HALF_AREA):
            background = np.fmin(background, smooth[i] + _BEYOND_DISC[i])
        for i in range(HALF_AREA):
            peak = np.fmax(peak, (half[i] - background) * _PEAK_WEIGHT[i])
        gain = f32(1 / peak if peak > FLAT_CONTRAST * abs(background) + 1e-20 else 0)
        for i in range(HALF_AREA):
            half[i] = min(max((half[i] - background) * gain, f32(0)), BRIGHTEST) * _DISC[i]
        backgrounds[n], gains[n] = background, gain
    return backgrounds, gains, halves


def _scaled(images: np.ndarray) -> Scaled:
    _, height, width = images.shape
    if (height, width) != (CROP_SIDE, CROP_SIDE):
        span = min(height, width)
        # A large offset would turn the filter's rounding into texture.
        images = images - images.min(axis=(1, 2), keepdims=True)
        images = _resampler(height, span) @ images @ _resampler(width, span).T
    return Scaled(images, *_scale(images))


@vector_kernel
def _spread(source: np.ndarray, ceiling: np.ndarray, out: np.ndarray) -> None:
    """Carry brightness up and down from the two middle rows, never above `ceiling`."""
    one = np.uintp(1)
    for i in range(HALF_AREA):
        out[i] = source[i]
    for step in range(1, HALF_SIDE // 2 - 1):
        for y, inward in ((HALF_SIDE // 2 + step, -1), (HALF_SIDE // 2 - 1 - step, 1)):
            row, inner_row = np.uintp(y * HALF_SIDE), np.uintp((y + inward) * HALF_SIDE)
            for x in range(HALF_SIDE):
                here, inner = row + np.uintp(x), inner_row + np.uintp(x)
                reach = max(max(out[inner - one], out[inner + one]), out[inner])
                out[here] = max(out[here], min(reach, ceiling[here]))


@vector_kernel
def _transpose(image: np.ndarray, out: np.ndarray) -> None:
    for y in range(HALF_SIDE):
        for x in range(HALF_SIDE):
            out[y * HALF_SIDE + x] = image[x * HALF_SIDE + y]


@vector_kernel
def _long_axis(alone: np.ndarray) -> complex:
    mass = sum_x = sum_y = sum_xx = sum_yy = sum_xy = f32(0)
    for i in range(HALF_AREA):
        weight, x, y = alone[i] * alone[i] * _AXIS_WEIGHT[i], _X[i], _Y[i]
        mass += weight
        sum_x += weight * x
        sum_y += weight * y
        sum_xx += weight * x * x
        sum_yy += weight * y * y
        sum_xy += weight * x * y
    share = 1 / (mass + 1e-9)
    centre = complex(sum_x, sum_y) * share
    spread = (sum_xx + sum_yy) * share - abs(centre) ** 2
    elongation = (complex(sum_xx - sum_yy, 2 * sum_xy) * share - centre * centre) / (spread + 0.1)
    return elongation / (abs(elongation) + ROUND_ELONGATION)


@vector_kernel
def _isolate(halves: np.ndarray) -> tuple:
    """Grey-level reconstruction from the centre: what lies beyond a valley is cut down to it.

    Two rounds of outward sweeps follow a cell around one bend, and treat both axes alike.
    """
    cells, axes = np.empty_like(halves), np.empty((len(halves), 2), f32)
    scratch = np.empty((4, HALF_AREA), f32)
    turned_half, vertical, horizontal, turned = scratch[0], scratch[1], scratch[2], scratch[3]
    for n in range(len(halves)):
        half, alone = halves[n], cells[n]
        _transpose(half, turned_half)
        for i in range(HALF_AREA):
            alone[i], turned[i] = half[i] * _SEED_WEIGHT[i], turned_half[i] * _SEED_WEIGHT[i]
        for sweep in range(2):
            if sweep:
                _transpose(alone, turned)
            _spread(alone, half, vertical)
            _spread(turned, turned_half, horizontal)
            _transpose(horizontal, turned)
            for i in range(HALF_AREA):
                alone[i] = max(vertical[i], turned[i])
        axis = _long_axis(alone)
        axes[n, 0], axes[n, 1] = axis.real, axis.imag
    return cells, axes


@vector_kernel
def _detail(crops: np.ndarray, backgrounds: np.ndarray, gains: np.ndarray) -> np.ndarray:
    details = np.empty((len(crops), DETAIL_SIDE * DETAIL_SIDE), f32)
    for n in range(len(crops)):
        background, gain = backgrounds[n], gains[n]
        for y in range(DETAIL_SIDE):
            for x in range(DETAIL_SIDE):
                value = (crops[n, y + _DETAIL_MARGIN, x + _DETAIL_MARGIN] - background) * gain
                details[n, y * DETAIL_SIDE + x] = min(max(value, -BRIGHTEST), BRIGHTEST)
    return details


@vector_kernel
def _enlarge(cells: np.ndarray) -> np.ndarray:
    """The half-size images on the detail grid, each sample repeated."""
    enlarged = np.empty((len(cells), DETAIL_SIDE * DETAIL_SIDE), f32)
    margin = _DETAIL_MARGIN // 2
    for n in range(len(cells)):
        for y in range(DETAIL_SIDE // 2):
            for x in range(DETAIL_SIDE // 2):
                value = cells[n, (y + margin) * HALF_SIDE + x + margin]
                i = 2 * (y * DETAIL_SIDE + x)
                enlarged[n, i] = enlarged[n, i + 1] = value
                enlarged[n, i + DETAIL_SIDE] = enlarged[n, i + DETAIL_SIDE + 1] = value
    return enlarged


@vector_kernel
def _shrink(halves: np.ndarray) -> np.ndarray:
    """The mean of each 2 x 2 block of the half-size images."""
    quarters = np.empty((len(halves), QUARTER_SIDE * QUARTER_SIDE), f32)
    for n in range(len(halves)):
        for y in range(QUARTER_SIDE):
            for x in range(QUARTER_SIDE):
                i = 2 * (y * HALF_SIDE + x)
                upper = halves[n, i] + halves[n, i + 1]
                lower = halves[n, i + HALF_SIDE] + halves[n, i + HALF_SIDE + 1]
                quarters[n, y * QUARTER_SIDE + x] = (upper + lower) * f32(0.25)
    return quarters


@vector_kernel
def _blurred(images: np.ndarray, side: int, disc: np.ndarray, times: int) -> np.ndarray:
    blurred, scratch = np.empty_like(images), np.zeros((2, side * side), f32)
    for n in range(len(images)):
        image = images[n]
        for time in range(times):
            blur(image, side, disc, scratch[time % 2])
            image = scratch[time % 2]
        for i in range(side * side):
            blurred[n, i] = image[i]
    return blurred


# Kernels see arrays that are globals as constants, but not attributes.
_X, _Y, _DISC = HALF.x, HALF.y, HALF.disc
_BEYOND_DISC = np.where(HALF.radius < 28, 0, 1e30).astype(f32)
_DETAIL_INSIDE = (DETAIL.disc > 0).astype(f32)

SCALED = Precursor("scaled crop", (IMAGE_32,), _scaled)
CELL = Precursor("central cell", (SCALED,), lambda scaled: Cell(*_isolate(scaled.half)))
_CELL_HALF = Precursor("central cell, half size", (CELL,), lambda cell: cell.alone)
_CELL_DETAIL = Precursor("central cell, full size", (CELL,), lambda cell: _enlarge(cell.alone))
_CELL_QUARTER = Precursor("central cell, quarter size", (CELL,), lambda cell: _shrink(cell.alone))
_PIXEL = Precursor(
    "pixel scale", (SCALED,), lambda scaled: _detail(scaled.crops, scaled.background, scaled.gain)
)
_FINE = Precursor(
    "fine scale", (_PIXEL,), lambda images: _blurred(images, DETAIL_SIDE, _DETAIL_INSIDE, 1)
)
_MEDIUM = Precursor("medium scale", (SCALED,), lambda scaled: scaled.half)
_COARSE = Precursor(
    "coarse scale", (_MEDIUM,), lambda images: _blurred(images, HALF_SIDE, _DISC, COARSE_BLURS)
)
_BROAD = Precursor(
    "broad scale",
    (_MEDIUM,),
    lambda images: _blurred(_shrink(images), QUARTER_SIDE, QUARTER.disc, 1),
)


class Level(NamedTuple):
    """One scale: its flat images, and the central cell on the same grid."""

    name: str
    grid: Grid
    images: Precursor
    cells: Precursor


LEVELS = (
    Level("pixel", DETAIL, _PIXEL, _CELL_DETAIL),
    Level("fine", DETAIL, _FINE, _CELL_DETAIL),
    Level("medium", HALF, _MEDIUM, _CELL_HALF),
    Level("coarse", HALF, _COARSE, _CELL_HALF),
    Level("broad", QUARTER, _BROAD, _CELL_QUARTER),
)
