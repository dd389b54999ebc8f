"""Radon Coefficients: histograms of the image's projections at 0, 135, 45 and 90 degrees."""

import math

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.features.wndcharm.statistics import short_histogram, unsigned, value_range

ANGLES = 4
BIN_COUNT = 3
SIZE = ANGLES * BIN_COUNT
_DIAGONAL = math.sqrt(0.5)
_SPACINGS = (1.0, _DIAGONAL, _DIAGONAL, 1.0)
# Each pixel is four point masses. Along the projection they lie this many lines from its centre.
_STRAIGHT_MASSES, _DIAGONAL_MASSES = (-0.25, -0.25, 0.25, 0.25), (-0.5, 0.0, 0.0, 0.5)


@kernel
def radon_coefficients(pixels: np.ndarray, _ranges: np.ndarray) -> np.ndarray:
    """At these angles a projection is the sums along lines of pixels, resampled."""
    count, height, width = pixels.shape
    x_origin, y_origin = (width - 1) // 2, (height - 1) // 2
    reach = math.ceil(np.sqrt((width - 1 - x_origin) ** 2 + (height - 1 - y_origin) ** 2)) + 1
    # The 135 degree projection is built back to front, which its histogram cannot tell.
    origins = (x_origin, x_origin + height - 1 - y_origin, x_origin + y_origin, y_origin)
    line_counts = (width, height + width - 1, height + width - 1, height)
    features = np.empty((count, SIZE))
    line_sums, projection = np.empty((ANGLES, height + width)), np.empty(2 * reach + 1)
    for n in range(count):
        _sum_lines(pixels[n], line_sums)
        for angle in range(ANGLES):
            masses = _STRAIGHT_MASSES if _SPACINGS[angle] == 1 else _DIAGONAL_MASSES
            projection[:] = 0.0
            for line in range(line_counts[angle]):
                quarter = line_sums[angle, line] / 4
                for offset in masses:
                    position = reach + (line - origins[angle] + offset) * _SPACINGS[angle]
                    cell = int(position)
                    projection[cell] += quarter * (1 - (position - cell))
                    projection[cell + 1] += quarter * (position - cell)
            low, high = value_range(projection)
            first = angle * BIN_COUNT
            short_histogram(projection, low, high, features[n, first : first + BIN_COUNT])
    return features


@kernel
def _sum_lines(image: np.ndarray, line_sums: np.ndarray) -> None:
    """Sums along columns, both diagonals and rows."""
    height, width = image.shape
    line_sums[:] = 0.0
    for y in range(height):
        up, down = unsigned(height - 1 - y), unsigned(y)
        for x in range(unsigned(width)):
            line_sums[0, x] += image[y, x]
        for x in range(unsigned(width)):
            line_sums[1, down + x] += image[y, x]
        for x in range(unsigned(width)):
            line_sums[2, up + x] += image[y, x]
        total = 0.0
        for x in range(width):
            total += image[y, x]
        line_sums[3, up] = total
