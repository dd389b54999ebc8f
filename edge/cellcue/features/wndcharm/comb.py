"""Comb Moments: how four moments vary over 20 parallel lines, in each of four directions."""

import math

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.features.wndcharm.statistics import central_sums, short_histogram, value_range
from cellcue.features.wndcharm.transforms import cached_table

DIRECTIONS = 4
MOMENTS = 4
BIN_COUNT = 3
SIZE = DIRECTIONS * MOMENTS * BIN_COUNT
TEETH = 20


def comb_moments(pixels: np.ndarray, _ranges: np.ndarray) -> np.ndarray:
    """For each direction, histograms of the lines' kurtosis, mean, skewness and deviation."""
    return _histograms(pixels, _lines(*pixels.shape[1:]))


@cached_table
def _lines(height: int, width: int) -> np.ndarray:
    """`(DIRECTIONS, TEETH, 3)`: the flat start, step and length of each line, 0 if it misses."""
    lines = np.zeros((DIRECTIONS, TEETH, 3), np.int64)
    position = 1.0 - height
    for tooth in range(TEETH):
        offset = int(math.copysign(math.floor(abs(position) + 0.5), position))
        position += height / 10  # Added up, because its rounding decides the halves.
        y, x = height // 2 - 1 - offset, width // 2 - 1 - offset
        lines[0, tooth] = y * width, 1, width * (0 <= y < height)
        lines[1, tooth] = x, width, height * (0 <= x < width)
        top = max(-offset, 0)
        length = max(min(height, width - offset) - top, 0)
        lines[2, tooth] = top * width + top + offset, width + 1, length
        lines[3, tooth] = top * width + width - 1 - top - offset, width - 1, length
    return lines


@kernel
def _histograms(pixels: np.ndarray, lines: np.ndarray) -> np.ndarray:
    features = np.empty((len(pixels), SIZE))
    line, moments = np.empty(max(pixels.shape)), np.empty((MOMENTS, TEETH))
    for n in range(len(pixels)):
        image = pixels[n].ravel()
        for direction in range(DIRECTIONS):
            for tooth in range(TEETH):
                start, step = lines[direction, tooth, 0], lines[direction, tooth, 1]
                length = lines[direction, tooth, 2]
                for i in range(length):
                    line[i] = image[start + i * step]
                mean, second, third, fourth = central_sums(line[:length])
                moments[0, tooth] = length * fourth / second**2 if length > 4 else 0.0
                moments[1, tooth] = mean if length else 0.0
                moments[2, tooth] = np.sqrt(length / second) * third / second if length > 3 else 0.0
                moments[3, tooth] = np.sqrt(second / (length - 1)) if length > 2 else 0.0
            for moment in range(MOMENTS):
                first = (direction * MOMENTS + moment) * BIN_COUNT
                _count(moments[moment], features[n, first : first + BIN_COUNT])
    return features


@kernel
def _count(values: np.ndarray, counts: np.ndarray) -> None:
    """A flat line has no skewness or kurtosis. It goes in the last bin, as WND-CHARM's on x86."""
    defined = 0
    for value in values:
        values[defined] = value
        defined += np.isfinite(value)
    low, high = value_range(values[:defined])
    short_histogram(values[:defined], low, high, counts)
    counts[BIN_COUNT - 1] += values.size - defined
