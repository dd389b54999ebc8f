"""The first stage of a cascade: a glance at each nucleus, which settles the plainly common ones.

It sees a small upright patch of the working image, which the segmenter has already made.
"""

import numpy as np

from cellcue.compute.bilinear import bilinear_scratch, sample_bilinear
from cellcue.compute.jit import kernel, kernel_with
from cellcue.compute.lanes import greatest, larger_lanes, load, store
from cellcue.compute.ordering import larger, smaller
from cellcue.vision.working import WORKING_DIAMETER_PX

# A patch is TILES_A_SIDE**2 tiles of TILE_PX**2 samples, stored tile by tile, so that the filters
# which all tiles share are one matrix product.
TILE_PX = TILES_A_SIDE = 4
_SIDE = TILE_PX * TILES_A_SIDE
PATCH_SIZE = _SIDE**2
# Working pixels from one sample to the next, along and across the nucleus's long axis.
_SPACING_PX = (1.35, 1.1)
_CENTRE_SIGMA_PX = 4.0
_OUTLIER_LEVEL, _BRIGHTEST, _AXIS_FLOOR, _AXIS_CEILING = map(np.float32, (2.0, 3.0, 0.3, 1.3))

_OFFSETS = (np.arange(_SIDE) - (_SIDE - 1) / 2).astype(np.float32)
_X, _Y = (axis.ravel() for axis in np.meshgrid(_OFFSETS, _OFFSETS))
_WEIGHTS = np.exp(-0.5 * (_X**2 + _Y**2) / _CENTRE_SIGMA_PX**2)
_WEIGHTS /= _WEIGHTS.sum()
_ALONG, _ACROSS = (
    spacing * axis.reshape(TILES_A_SIDE, TILE_PX, TILES_A_SIDE, TILE_PX).swapaxes(1, 2).ravel()
    for spacing, axis in zip(_SPACING_PX, (_X, _Y), strict=True)
)
_TABLE = np.array([_WEIGHTS, _X, _Y, _ALONG, _ACROSS], np.float32)
# Sums in any order vectorise. Each cell's order is still the same in every call.
_summing_kernel = kernel_with(fastmath={"reassoc", "nnan", "nsz", "contract"})


def glance_patches(
    pixels: np.ndarray, x_px: np.ndarray, y_px: np.ndarray, diameter_px: float
) -> np.ndarray:
    """Float32 `(N, PATCH_SIZE)` patches of a working image, with background 0 and nucleus near 1.

    The places, and the `diameter_px` of a typical nucleus, are in the image's own `pixels`.
    """
    if min(pixels.shape) < 2:
        pixels = np.pad(pixels, (0, 1), "edge")
    patches = np.empty((len(x_px), PATCH_SIZE), np.float32)
    _fill_patches(pixels, x_px, y_px, diameter_px / WORKING_DIAMETER_PX, _TABLE, patches)
    return patches


@kernel
def _fill_patches(
    pixels: np.ndarray,
    x_px: np.ndarray,
    y_px: np.ndarray,
    zoom: float,
    table: np.ndarray,
    patches: np.ndarray,
) -> None:
    window, flat, scratch = np.empty(PATCH_SIZE, np.float32), pixels.reshape(-1), bilinear_scratch()
    corners, shares = np.empty(PATCH_SIZE, np.uint32), np.empty((3, PATCH_SIZE), np.float32)
    for cell in range(len(patches)):
        x, y = x_px[cell], y_px[cell]
        _copy_window(pixels, int(np.floor(x + 1)), int(np.floor(y + 1)), window)
        background, gain = _levels(window, table[0])
        angle = _long_axis(window, background, gain, table)
        cos, sin = np.float32(zoom * np.cos(angle)), np.float32(zoom * np.sin(angle))
        _place_samples(pixels.shape, np.float32(x), np.float32(y), cos, sin, table, corners, shares)
        patch, inside = patches[cell], shares[2]
        sample_bilinear(flat, pixels.shape[1], corners, shares[0], shares[1], scratch, patch)
        for point in range(PATCH_SIZE):
            patch[point] = inside[point] * smaller((patch[point] - background) * gain, _BRIGHTEST)


@kernel
def _copy_window(pixels: np.ndarray, x: int, y: int, window: np.ndarray) -> None:
    """The flat square whose centre is the top left corner of pixel (x, y); edges are repeated."""
    height, width = pixels.shape
    left = x - _SIDE // 2
    for row in range(_SIDE):
        source = min(max(y - _SIDE // 2 + row, 0), height - 1)
        if 0 <= left <= width - _SIDE:  # A row of the square is one vector.
            store(window, row * _SIDE, load(pixels, source * width + left))
        else:
            for column in range(_SIDE):
                window[row * _SIDE + column] = pixels[source, min(max(left + column, 0), width - 1)]


@_summing_kernel
def _levels(window: np.ndarray, weights: np.ndarray) -> tuple[np.float32, np.float32]:
    """The background, and the gain that brings the typical photon near the centre to 1."""
    darkness = 0 - load(window, 0)
    for row in range(1, _SIDE):
        darkness = larger_lanes(darkness, 0 - load(window, row * _SIDE))
    background, mean = -greatest(darkness), np.float32(0)
    for point in range(PATCH_SIZE):
        mean += weights[point] * (window[point] - background)
    if not mean > 1e-30:
        return background, np.float32(0)
    gain = 1 / (_OUTLIER_LEVEL * mean)
    for _ in range(2):
        total, squares = np.float32(0), np.float32(0)
        for point in range(PATCH_SIZE):
            value = smaller((window[point] - background) * np.float32(gain), _OUTLIER_LEVEL)
            total += weights[point] * value
            squares += weights[point] * value * value
        gain *= total / squares
    return background, np.float32(gain)


@_summing_kernel
def _long_axis(window: np.ndarray, background: float, gain: float, table: np.ndarray) -> float:
    weights, xs, ys = table[0], table[1], table[2]
    level, slanted = np.float32(0), np.float32(0)
    for point in range(PATCH_SIZE):
        value = smaller(larger((window[point] - background) * gain, _AXIS_FLOOR), _AXIS_CEILING)
        mass = weights[point] * (value - _AXIS_FLOOR)
        level += mass * (xs[point] * xs[point] - ys[point] * ys[point])
        slanted += mass * xs[point] * ys[point]
    return np.arctan2(2 * slanted, level) / 2


@kernel
def _place_samples(
    shape: tuple[int, int],
    x: float,
    y: float,
    cos: float,
    sin: float,
    table: np.ndarray,
    corners: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Each sample's top left pixel, its shares across and down, and 1 if it is in the image."""
    along, across, width = table[3], table[4], np.int32(shape[1])
    zero, one = np.float32(0), np.float32(1)
    last_x, last_y = np.float32(shape[1] - 1), np.float32(shape[0] - 1)
    rightward, downward, inside = shares[0], shares[1], shares[2]
    for point in range(PATCH_SIZE):
        free_x = x + cos * along[point] - sin * across[point]
        free_y = y + sin * along[point] + cos * across[point]
        at_x, at_y = smaller(larger(free_x, zero), last_x), smaller(larger(free_y, zero), last_y)
        column, row = smaller(np.floor(at_x), last_x - one), smaller(np.floor(at_y), last_y - one)
        corners[point] = np.int32(row) * width + np.int32(column)
        rightward[point], downward[point] = at_x - column, at_y - row
        inside[point] = larger(one - abs(free_x - at_x) - abs(free_y - at_y), zero)
