"""The place, size, shape and brightness of each object in a label image."""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.compute.lanes import (
    LANES,
    greatest,
    lane_numbers,
    larger_lanes,
    load,
    only_where,
    total,
    widened,
)
from cellcue.vision.working import BLOCK_PX, WorkingImage

# Columns of the table, in the plane's pixels. The place and the variances are weighted by light.
AREA, INTENSITY, X, Y, VAR_X, COV_XY, VAR_Y, ON_EDGE, TEXTURE, PEAK_RATIO = range(10)
COLUMN_COUNT = 10

_BACKGROUND_REACH_BLOCKS = 3
_BACKGROUND_ROUNDS = 3
_LEAST_LIGHT_OF_SCALE = 1e-3  # So that an object with no light at all still has a centre.
_PIXEL_VARIANCE = 1 / 12


def measure(
    pixels: np.ndarray, labels: np.ndarray, boxes: np.ndarray, step_px: float, image: WorkingImage
) -> np.ndarray:
    """The `(COLUMN_COUNT, labels)` table of an image whose `pixels` span `step_px` of the plane's.

    The working `image` of the same plane gives the local background and the edges of the field.
    """
    zoom = image.step_px / step_px
    top, left, bottom, right = image.box
    height, width = labels.shape
    field = (
        round(top * zoom),
        round(left * zoom),
        height if bottom == image.pixels.shape[0] else min(round(bottom * zoom), height),
        width if right == image.pixels.shape[1] else min(round(right * zoom), width),
    )
    blocks = image.block_means
    floors = _local_backgrounds(widened(blocks), blocks.shape[1], boxes, 1 / (zoom * BLOCK_PX))
    least = _LEAST_LIGHT_OF_SCALE * image.log_scale
    return _measure(widened(pixels), widened(labels), boxes, floors, least, field, step_px)


@kernel
def _local_backgrounds(
    blocks: np.ndarray, width: int, boxes: np.ndarray, blocks_per_px: float
) -> np.ndarray:
    """The mean of the darker blocks around each box: each round drops those above the mean."""
    floors, reach, stride = np.empty(len(boxes)), _BACKGROUND_REACH_BLOCKS, blocks.shape[1]
    for index in range(len(boxes)):
        top = max(min(int(boxes[index, 0] * blocks_per_px), len(blocks)) - reach, 0)
        left = max(min(int(boxes[index, 1] * blocks_per_px), width) - reach, 0)
        bottom = min(int(boxes[index, 2] * blocks_per_px) + reach + 1, len(blocks))
        right = min(int(boxes[index, 3] * blocks_per_px) + reach + 1, width)
        # Sums of differences keep their precision above a large offset.
        offset, level = blocks[top, left], np.inf
        for _ in range(_BACKGROUND_ROUNDS):
            sums = counts = 0 * lane_numbers()
            for start in range(left, right, LANES):
                first = min(start, stride - LANES)
                x = lane_numbers() + first
                inside = (start - 1 < x) * (x < right)
                for y in range(top, bottom):
                    values = load(blocks, y * stride + first) - offset
                    darker = only_where(inside, (level < values) == 0)
                    sums, counts = sums + values * darker, counts + darker
            count = total(counts)
            level = total(sums) / count if count else level
        floors[index] = offset + np.float64(level)
    return floors


@kernel
def _measure(
    pixels: np.ndarray,
    labels: np.ndarray,
    boxes: np.ndarray,
    floors: np.ndarray,
    least_light: float,
    field: tuple[int, int, int, int],
    step_px: float,
) -> np.ndarray:
    table, stride = np.empty((COLUMN_COUNT, len(boxes))), pixels.shape[1]
    for index in range(len(boxes)):
        top, left, bottom, right = boxes[index]
        area = mass = sum_x = sum_y = sum_xx = sum_xy = sum_yy = squares = peak = 0.0
        for start in range(left, right, LANES):
            first = min(start, stride - LANES)
            x = lane_numbers() + (first - left)
            is_new = start - left - 1 < x
            count = plain = by_y = by_yy = squared = peaks = 0 * x
            for y in range(bottom - top):
                at = (top + y) * stride + first
                inside = only_where(is_new, load(labels, at) == index + 1)
                light = larger_lanes(load(pixels, at) - floors[index], least_light)
                light = only_where(light, inside)
                count, plain, squared = count + inside, plain + light, squared + light * light
                by_y, by_yy = by_y + light * y, by_yy + light * (y * y)
                peaks = larger_lanes(peaks, light)
            area, mass, squares = area + total(count), mass + total(plain), squares + total(squared)
            sum_x, sum_xx = sum_x + total(plain * x), sum_xx + total(plain * x * x)
            sum_y, sum_yy = sum_y + total(by_y), sum_yy + total(by_yy)
            sum_xy, peak = sum_xy + total(by_y * x), max(peak, greatest(peaks))
        row, mean, x_px, y_px = table[:, index], mass / area, sum_x / mass, sum_y / mass
        row[AREA], row[INTENSITY] = area * step_px**2, mean
        row[X], row[Y] = (left + x_px + 0.5) * step_px - 0.5, (top + y_px + 0.5) * step_px - 0.5
        row[VAR_X] = max(sum_xx / mass - x_px**2, _PIXEL_VARIANCE) * step_px**2
        row[VAR_Y] = max(sum_yy / mass - y_px**2, _PIXEL_VARIANCE) * step_px**2
        row[COV_XY] = (sum_xy / mass - x_px * y_px) * step_px**2
        row[ON_EDGE] = (
            top <= field[0] or left <= field[1] or bottom >= field[2] or right >= field[3]
        )
        row[TEXTURE], row[PEAK_RATIO] = np.sqrt(max(squares / area / mean**2 - 1, 0)), peak / mean
    return table
