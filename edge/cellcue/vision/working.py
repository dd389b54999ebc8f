"""The working image: a plane resampled until a typical nucleus has one standard size."""

import functools
import math
from dataclasses import dataclass

import cv2
import numpy as np

from cellcue.compute.bands import MARGIN, Bands, apply_bands, make_bands
from cellcue.compute.jit import kernel
from cellcue.compute.ordering import larger, ranked, smaller
from cellcue.compute.pool import even_chunk, run_in_chunks
from cellcue.vision.padding import without_padding
from cellcue.vision.shading import fit_shading, remove_shading
from cellcue.vision.vignettes import cuttable

WORKING_DIAMETER_PX = 12.0
BLOCK_PX = 4
# Plain binning is quicker and sharper, and the networks allow for this much error of scale.
_WHOLE_STEP_TOLERANCE = 0.12
_LEAST_PIXELS_A_THREAD = 2**18
# A hot or dead pixel differs from its neighbours this many times more than they do from theirs.
_SPIKE_RATIO = np.float32(6)
_LINE_MARGIN_PX = 2

_SAMPLES = 1000
_BACKGROUND_QUANTILE, _BRIGHT_QUANTILE = 0.05, 0.996
_LEAST_CONTRAST_OF_PEAK = 1 / 8  # In a sparse field, no sample falls on a nucleus.
# The lower quartile of |a - 2b + c| for normal noise is sqrt(6) * 0.319 deviations.
_NOISE_OF_QUARTILE = 1.28
_KNEE_OF_CONTRAST, _KNEE_OF_NOISE = 1 / 50, 2.0
_LEAST_KNEE_OF_CONTRAST, _MOST_KNEE_OF_NOISE = 1 / 300, 12.0
_LEAST_KNEE_OF_LEVEL = 1e-4  # Far above float32's rounding errors.
_DARKEST_BEFORE_LOG = np.float32(0.5)


@dataclass(frozen=True, eq=False)
class WorkingImage:
    """Linear float32 `pixels`, each spanning `step_px` pixels of the plane.

    `block_means` are over squares of `BLOCK_PX`. `contrast` is how far bright nuclei rise above
    the `background`, and `noise` is a pixel's standard deviation. `box` is the (top, left, bottom,
    right) of the image proper: a margin of zeros around it has been filled with the background.
    """

    pixels: np.ndarray
    block_means: np.ndarray
    step_px: float
    background: float
    contrast: float
    noise: float
    box: tuple[int, int, int, int]

    @property
    def log_scale(self) -> float:
        """The brightness above the background at which `compressed` turns from linear to log."""
        least = max(_LEAST_KNEE_OF_LEVEL * abs(self.background), 1e-20)
        knee = _KNEE_OF_CONTRAST * self.contrast
        if self.noise:  # One glaring object must not hide nuclei that are clear of the noise.
            knee = min(
                knee, max(_MOST_KNEE_OF_NOISE * self.noise, _LEAST_KNEE_OF_CONTRAST * self.contrast)
            )
        return max(knee, _KNEE_OF_NOISE * self.noise, least)

    def compressed(
        self, top: int = 0, left: int = 0, shape: tuple[int, ...] | None = None
    ) -> np.ndarray:
        """A window of `log(1 + (pixels - background) / log_scale)`, with 0 past the far edges.

        Gain and offset make no difference to it, and dim nuclei look much like bright ones.
        """
        window = np.empty(shape or self.pixels.shape, np.float32)
        gain = np.float32(1 / self.log_scale)
        _before_log(self.pixels, top, left, np.float32(self.background), gain, window)
        return cv2.log(window, window)


def working_step_px(diameter_px: float) -> float:
    step_px = diameter_px / WORKING_DIAMETER_PX
    whole = round(step_px)
    return float(whole) if abs(whole / step_px - 1) <= _WHOLE_STEP_TOLERANCE else step_px


def working_image(plane: np.ndarray, diameter_px: float) -> WorkingImage:
    """Resample `(H, W)` finite pixels, whose typical nucleus is `diameter_px` wide."""
    return flattened(resample(plane, working_step_px(diameter_px)))


def flattened(image: WorkingImage) -> WorkingImage:
    """`image`, which is changed in place, without a strong and smooth unevenness of its light."""
    pixels, blocks, box = image.pixels, image.block_means, image.box
    top, left, bottom, right = _whole_blocks(*box)
    inside = blocks[top:bottom, left:right]
    if (shading := fit_shading(inside, image.contrast)) is None:
        return image
    remove_shading(blocks[top:, left:], shading, 1)
    remove_shading(pixels[BLOCK_PX * top :, BLOCK_PX * left :], shading, BLOCK_PX)
    return _levelled(pixels, blocks, image.step_px, box)


def resample(plane: np.ndarray, step_px: float) -> WorkingImage:
    """Average `plane` over squares of `step_px`, leaving out hot and dead pixels and columns."""
    source = cuttable(plane)
    rows, columns = (_taps(side_px, step_px) for side_px in plane.shape)
    across = *_bands(plane.shape[1], step_px), step_px == 2
    height, width = rows[0].shape[1], columns[0].shape[1]
    pixels = np.empty((height, width), np.float32)
    blocks = np.empty((-(-height // BLOCK_PX), -(-width // BLOCK_PX)), np.float32)

    def resample_strip(first: int, stop: int) -> None:
        _resample_rows(source, *rows, *across, first, stop, pixels, blocks)

    is_small = max(plane.size, pixels.size) < 2 * _LEAST_PIXELS_A_THREAD
    chunk = len(blocks) if is_small else even_chunk(len(blocks), len(blocks))
    run_in_chunks(resample_strip, len(blocks), chunk)
    return _levelled(pixels, blocks, step_px, _image_box(plane, step_px, height, width))


def _levelled(
    pixels: np.ndarray, blocks: np.ndarray, step_px: float, box: tuple[int, int, int, int]
) -> WorkingImage:
    levels = _levels(pixels, blocks, *box)
    if box != (0, 0, *pixels.shape):
        _fill_around(pixels, box, levels[0])
        _fill_around(blocks, _whole_blocks(*box), levels[0])
    return WorkingImage(pixels, blocks, step_px, *levels, box)  # type: ignore[call-arg]


@functools.lru_cache(maxsize=128)
def _taps(side_px: int, step_px: float) -> tuple[np.ndarray, np.ndarray]:
    """The `(taps, working pixels)` indices and weights along one axis."""
    span_px = max(step_px, 1.0)  # A span of one pixel interpolates linearly.
    starts = (np.arange(max(1, round(side_px / step_px))) + 0.5) * step_px - span_px / 2
    tap_count = min(math.ceil(span_px) + (step_px % 1 > 0), side_px + 1)
    indices = np.floor(starts) + np.arange(tap_count)[:, None]
    weights = np.maximum(np.minimum(indices + 1, starts + span_px) - np.maximum(indices, starts), 0)
    weights /= weights.sum(axis=0)
    return np.clip(indices, 0, side_px - 1).astype(np.uint32), weights.astype(np.float32)


@functools.lru_cache(maxsize=128)
def _bands(side_px: int, step_px: float) -> Bands:
    return make_bands(*_taps(side_px, step_px), 0)


def _image_box(
    plane: np.ndarray, step_px: float, height: int, width: int
) -> tuple[int, int, int, int]:
    """The working pixels that take nothing from a margin of zeros."""
    image, (left_px, top_px) = without_padding(plane)
    if image.shape == plane.shape:
        return 0, 0, height, width
    spill_px = max(0.0, (1 - step_px) / 2)

    def inside(first_px: int, axis: int, count: int) -> tuple[int, int]:
        stop_px = first_px + image.shape[axis]
        first = math.ceil((first_px + spill_px) / step_px) if first_px else 0
        return first, int((stop_px - spill_px) / step_px) if stop_px < plane.shape[axis] else count

    (top, bottom), (left, right) = inside(top_px, 0, height), inside(left_px, 1, width)
    return (top, left, bottom, right) if top < bottom and left < right else (0, 0, height, width)


def _whole_blocks(top: int, left: int, bottom: int, right: int) -> tuple[int, int, int, int]:
    return -(-top // BLOCK_PX), -(-left // BLOCK_PX), bottom // BLOCK_PX, right // BLOCK_PX


def _fill_around(image: np.ndarray, box: tuple[int, int, int, int], level: float) -> None:
    top, left, bottom, right = box
    image[:top] = image[bottom:] = image[:, :left] = image[:, right:] = level


@kernel
def _remove_spikes(padded: np.ndarray, line: np.ndarray) -> None:
    """Copy the middle of `padded` to `line`, with a neighbour in the place of each spike."""
    last = len(line) + _LINE_MARGIN_PX - 1
    for step in range(1, _LINE_MARGIN_PX + 1):
        padded[_LINE_MARGIN_PX - step] = padded[min(_LINE_MARGIN_PX + step, last)]
        padded[last + step] = padded[max(last - step, _LINE_MARGIN_PX)]
    lefts, middles, rights, far_rights = padded[1:], padded[2:], padded[3:], padded[4:]
    for x in range(len(line)):
        left, value, right = lefts[x], middles[x], rights[x]
        median = larger(smaller(left, right), smaller(larger(left, right), value))
        usual = abs(left - right) + smaller(abs(padded[x] - left), abs(far_rights[x] - right))
        line[x] = median if abs(value - median) > _SPIKE_RATIO * usual else value


@kernel
def _resample_rows(
    source: np.ndarray,
    rows: np.ndarray,
    row_weights: np.ndarray,
    strips: np.ndarray,
    bands: np.ndarray,
    halves: bool,
    first_block: int,
    stop_block: int,
    pixels: np.ndarray,
    blocks: np.ndarray,
) -> None:
    """Fill rows `first_block:stop_block` of `blocks`, and the `pixels` that they cover."""
    height, width = pixels.shape
    padded = np.empty(source.shape[1] + 2 * _LINE_MARGIN_PX, np.float32)
    lines = np.empty((1, source.shape[1] + 2 * MARGIN), np.float32)
    summed, line = padded[_LINE_MARGIN_PX:], lines[0, MARGIN:-MARGIN]
    column_sums = np.empty(blocks.shape[1] * BLOCK_PX, np.float32)
    for block in range(first_block, stop_block):
        column_sums[:] = 0
        top, bottom = block * BLOCK_PX, min((block + 1) * BLOCK_PX, height)
        for y in range(top, bottom):
            values, weight = source[rows[0, y]], row_weights[0, y]
            for x in range(len(line)):
                summed[x] = weight * np.float32(values[x])
            for tap in range(1, len(rows)):
                values, weight = source[rows[tap, y]], row_weights[tap, y]
                for x in range(len(line)):
                    summed[x] += weight * np.float32(values[x])
            _remove_spikes(padded, line)
            row = pixels[y]
            if halves:  # The commonest step, and quicker without bands.
                for x in range(len(line) // 2):
                    row[x] = np.float32(0.5) * (line[2 * x] + line[2 * x + 1])
                row[len(line) // 2 :] = line[-1]
            else:
                apply_bands(lines, strips, bands, pixels[y : y + 1])
            for x in range(width):
                column_sums[x] += row[x]
        column_sums[width:] = column_sums[width - 1]
        means, share = blocks[block], np.float32(1 / (BLOCK_PX * (bottom - top)))
        for x in range(len(means)):
            total = np.float32(0)
            for step in range(BLOCK_PX):
                total += column_sums[BLOCK_PX * x + step]
            means[x] = share * total


@kernel
def _levels(
    pixels: np.ndarray, blocks: np.ndarray, top: int, left: int, bottom: int, right: int
) -> tuple[float, float, float]:
    """The background, contrast and noise, from evenly spread blocks inside the box."""
    first_y, first_x = -(-top // BLOCK_PX), -(-left // BLOCK_PX)
    count_y, count_x = bottom // BLOCK_PX - first_y, right // BLOCK_PX - first_x
    if count_y < 1 or count_x < 1:
        return np.float64(pixels.min()), np.float64(pixels.max() - pixels.min()), 0.0
    stride = max(1, int(np.sqrt(count_y * count_x / _SAMPLES) + 0.5))
    means = np.empty((count_y // stride + 1) * (count_x // stride + 1), np.float32)
    bends, count = np.empty((len(means), 2), np.float32), 0
    for block_y in range(first_y, first_y + count_y, stride):
        for block_x in range(first_x, first_x + count_x, stride):
            y, x = block_y * BLOCK_PX, block_x * BLOCK_PX
            means[count] = blocks[block_y, block_x]
            for side in range(2):
                outer = pixels[y, x + 3 * side] + pixels[y + 2, x + 3 * side]
                bends[count, side] = abs(outer - 2 * pixels[y + 1, x + 3 * side])
            count += means[count] != 0  # Zeros are padding, or a background that was clipped.
    peak = blocks[first_y, first_x]
    for block_y in range(first_y, first_y + count_y):
        row = blocks[block_y, first_x : first_x + count_x]
        for x in range(len(row)):
            peak = larger(peak, row[x])
    if 4 * count * stride**2 < count_y * count_x:  # So few that they are nuclei on a black ground.
        return 0.0, max(np.float64(peak), 0.0), 0.0
    background = ranked(means[:count], int(_BACKGROUND_QUANTILE * count))
    bright = ranked(means[:count], int(_BRIGHT_QUANTILE * count))
    contrast = max(bright - background, _LEAST_CONTRAST_OF_PEAK * (peak - background))
    return background, contrast, _NOISE_OF_QUARTILE * ranked(bends.ravel()[: 2 * count], count // 2)


@kernel
def _before_log(
    pixels: np.ndarray, top: int, left: int, background: float, gain: float, window: np.ndarray
) -> None:
    for y in range(len(window)):
        row, count = window[y], 0
        if top + y < len(pixels):
            values = pixels[top + y, left:]
            count = min(len(row), len(values))
            for x in range(count):
                value = np.float32(1) + (values[x] - background) * gain
                row[x] = larger(value, _DARKEST_BEFORE_LOG)
        row[count:] = 1
