"""The place, size, shape and brightness of each object in a label image."""

import numpy as np

from cellcue.compute.jit import kernel, kernel_with
from cellcue.compute.ordering import larger
from cellcue.vision.working import BLOCK_PX, WorkingImage

# Columns of the table, in the plane's pixels. The place and the variances are weighted by light.
AREA, INTENSITY, X, Y, VAR_X, COV_XY, VAR_Y, ON_EDGE, TEXTURE, PEAK_RATIO = range(10)
COLUMN_COUNT = 10

_BACKGROUND_REACH_BLOCKS = 3
_BACKGROUND_ROUNDS = 3
_LEAST_LIGHT_OF_SCALE = 1e-3  # So that an object with no light at all still has a centre.
_PIXEL_VARIANCE = 1 / 12
# Free to add in any order, so that its loops vectorise.
_summing_kernel = kernel_with(fastmath={"reassoc", "nsz"})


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
    floors = _local_backgrounds(image.block_means, boxes, 1 / (zoom * BLOCK_PX))
    least = _LEAST_LIGHT_OF_SCALE * image.log_scale
    return _measure(pixels, labels, boxes, floors, least, field, step_px)


@_summing_kernel
def _local_backgrounds(blocks: np.ndarray, boxes: np.ndarray, blocks_per_px: float) -> np.ndarray:
    """The mean of the darker blocks around each box: each round drops those above the mean."""
    floors, reach = np.empty(len(boxes)), _BACKGROUND_REACH_BLOCKS
    near = np.empty(blocks.size, np.float32)
    for index, box in enumerate(boxes):
        top = max(min(int(box[0] * blocks_per_px), blocks.shape[0]) - reach, 0)
        left = max(min(int(box[1] * blocks_per_px), blocks.shape[1]) - reach, 0)
        bottom = min(int(box[2] * blocks_per_px) + reach + 1, blocks.shape[0])
        right = min(int(box[3] * blocks_per_px) + reach + 1, blocks.shape[1])
        count = 0
        for y in range(top, bottom):
            for x in range(left, right):
                near[np.uint64(count)] = blocks[np.uint64(y), np.uint64(x)]
                count += 1
        level = np.inf
        for _ in range(_BACKGROUND_ROUNDS):
            total, darker = 0.0, 0
            for at in range(count):
                total += near[at] if near[at] <= level else 0.0
                darker += near[at] <= level
            level = total / darker if darker else level
        floors[index] = level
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
    table = np.empty((COLUMN_COUNT, len(boxes)))
    for index in range(len(boxes)):
        top, left, bottom, right = boxes[index]
        floor, area = floors[index], 0
        mass = sum_x = sum_y = sum_xx = sum_xy = sum_yy = squares = peak = 0.0
        for y in range(bottom - top):
            row_mass = row_x = 0.0
            for x in range(right - left):
                at = np.uint64(top + y), np.uint64(left + x)
                inside = labels[at] == index + 1
                light = larger(pixels[at] - floor, least_light) * inside
                area += inside
                row_mass += light
                row_x += light * x
                sum_xx += light * (x * x)
                squares += light * light
                peak = larger(peak, light)
            mass, sum_x, sum_y = mass + row_mass, sum_x + row_x, sum_y + row_mass * y
            sum_xy, sum_yy = sum_xy + row_x * y, sum_yy + row_mass * y * y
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
