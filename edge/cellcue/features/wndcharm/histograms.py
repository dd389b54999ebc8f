"""Multiscale Histograms and Chebyshev Coefficients: histograms of a precursor's own values."""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.features.wndcharm.statistics import (
    divide_by_largest,
    histogram,
    short_histogram,
    value_range,
)

BIN_COUNTS = (3, 5, 7, 9)
MULTISCALE_SIZE = sum(BIN_COUNTS)
CHEBYSHEV_SIZE = 32
CHEBYSHEV_ORDER = 20


@kernel
def multiscale_histograms(pixels: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """Histograms of 3, 5, 7 and 9 bins, end to end, divided by the largest count of all."""
    features = np.empty((len(pixels), MULTISCALE_SIZE))
    for n in range(len(pixels)):
        start = 0
        for bin_count in BIN_COUNTS:
            counts = features[n, start : start + bin_count]
            short_histogram(pixels[n].ravel(), ranges[n, 0], ranges[n, 1], counts)
            start += bin_count
        divide_by_largest(features[n])
    return features


@kernel
def chebyshev_coefficients(transforms: np.ndarray, _ranges: np.ndarray) -> np.ndarray:
    """The histogram of the lowest 20 x 20 coefficients of each Chebyshev transform."""
    features = np.empty((len(transforms), CHEBYSHEV_SIZE))
    corner = np.empty(CHEBYSHEV_ORDER**2)
    for n in range(len(transforms)):
        for row in range(CHEBYSHEV_ORDER):
            for column in range(CHEBYSHEV_ORDER):
                corner[row * CHEBYSHEV_ORDER + column] = transforms[n, row, column]
        low, high = value_range(corner)
        histogram(corner, low, high, features[n])
    return features
