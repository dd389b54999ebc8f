"""Edge Features: statistics of the Prewitt gradient's strength and direction."""

import math

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.features.wndcharm.neighbours import column_numbers, quadrant_angle
from cellcue.features.wndcharm.statistics import (
    central_sums,
    count_above,
    mean_of_ranks,
    short_histogram,
    unsigned,
    value_range,
)

SIZE = 28
# WND-CHARM's direction for a gradient that points exactly left. It sets the histogram's range.
TRUNCATED_PI = 3.1415926


@kernel
def edge_features(pixels: np.ndarray, _ranges: np.ndarray) -> np.ndarray:
    """Edge area, then the directions' balance, histogram and summary, then the strengths'."""
    count, height, width = pixels.shape
    area = height * width
    features = np.empty((count, SIZE))
    columns = column_numbers(height, width)
    padded = np.zeros(area + 2 * (width + 1))
    interior = padded[width + 1 :]
    strengths, directions = np.empty(area), np.empty(area)
    for n in range(count):
        image, out = pixels[n].ravel(), features[n]
        for i in range(area):
            interior[i] = image[i]
        _gradients(padded, columns, width, strengths, directions)
        out[0] = count_above(strengths, central_sums(strengths)[0])
        _describe(directions, out[5:13], out[14:17])
        _describe(strengths, out[17:25], out[25:28])
        for i in range(4):
            forward, backward = out[5 + i], out[9 + i]
            out[1 + i] = abs(forward - backward) / max(forward + backward, 1.0)
        out[13] = (out[5] + out[6]) / area
    return features


@kernel
def _gradients(
    padded: np.ndarray,
    columns: np.ndarray,
    width: int,
    strengths: np.ndarray,
    directions: np.ndarray,
) -> None:
    """`padded` is the flat image between `width + 1` zeros at each end."""
    row, one, two = unsigned(width), unsigned(1), unsigned(2)
    for top in range(unsigned(columns.size)):
        middle, bottom = top + row, top + row + row
        has_left, has_right = np.float64(columns[top] > 0), np.float64(columns[top] < width - 1)
        left = (padded[top] + padded[middle] + padded[bottom]) * has_left
        right = (padded[top + two] + padded[middle + two] + padded[bottom + two]) * has_right
        above = padded[top] * has_left + padded[top + one] + padded[top + two] * has_right
        below = padded[bottom] * has_left + padded[bottom + one] + padded[bottom + two] * has_right
        across, down = left - right, above - below
        strengths[top] = np.sqrt(across * across + down * down)
        angle = quadrant_angle(abs(down), abs(across))
        angle = math.copysign(math.pi - angle if across < 0 else angle, down)
        directions[top] = angle if down != 0 else (TRUNCATED_PI if across < 0 else 0.0)


@kernel
def _describe(values: np.ndarray, counts: np.ndarray, summary: np.ndarray) -> None:
    """Fill in the histogram and the mean, median and variance. Overwrites `values`."""
    low, high = value_range(values)
    short_histogram(values, low, high, counts)
    mean, squares, _, _ = central_sums(values)
    summary[0], summary[2] = mean, squares / (values.size - 1)
    summary[1] = mean_of_ranks(values, (values.size - 1) // 2, values.size // 2)
