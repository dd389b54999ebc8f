"""Gabor Textures: how much of the image answers to vertical waves of seven frequencies."""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.features.wndcharm.statistics import count_above, otsu_level, value_range
from cellcue.features.wndcharm.transforms import cached_table

# Radians a pixel. The first, a low pass, finds the area that the others are measured against.
FREQUENCIES = (0.1, 1, 2, 3, 4, 5, 6, 7)
SIZE = len(FREQUENCIES) - 1
BASELINE_LEVEL = 0.4
SIGMA_IN_WAVELENGTHS = 0.56
FIRST_TAP, LAST_TAP = -19, 18
# Smaller taps change nothing, and their products are subnormal numbers, which are slow.
SMALLEST_TAP = 1e-30


def gabor_textures(pixels: np.ndarray, _ranges: np.ndarray) -> np.ndarray:
    """The area above Otsu's level of each response, over the low pass's. Zeros without signal."""
    return _area_ratios(pixels, *_filters(*pixels.shape[1:]))


@cached_table
def _filters(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The separable filters as matrices: `(8, 2H, H)`, real then imaginary, and `(8, W, W)`."""
    frequencies = np.array(FREQUENCIES)[:, None, None]
    sigmas = SIGMA_IN_WAVELENGTHS * 2 * np.pi / frequencies

    def envelope(taps: np.ndarray, stretch: int) -> np.ndarray:
        bell = np.exp(-((taps / (stretch * sigmas)) ** 2) / 2)
        return bell * ((taps >= FIRST_TAP) & (taps <= LAST_TAP) & (bell > SMALLEST_TAP))

    down = np.arange(height)[:, None] - np.arange(height)
    across = np.arange(width) - np.arange(width)[:, None]
    waves = envelope(down, 1) * np.exp(1j * frequencies * down)
    return np.concatenate([waves.real, waves.imag], axis=1), envelope(across, 2)


@kernel
def _area_ratios(pixels: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    count, height, width = pixels.shape
    areas = np.zeros((count, SIZE + 1))
    smoothed, response = np.empty((height, width)), np.empty((2 * height, width))
    real, imaginary = response[:height].ravel(), response[height:].ravel()
    energy = np.empty(height * width)
    for band in range(SIZE + 1):
        for n in range(count):
            np.dot(pixels[n], across[band], smoothed)
            np.dot(down[band], smoothed, response)
            for i in range(energy.size):
                energy[i] = np.sqrt(real[i] ** 2 + imaginary[i] ** 2)
            low, high = value_range(energy)
            level = otsu_level(energy, low, high) if band else BASELINE_LEVEL * high
            areas[n, band] = count_above(energy, level)
            if band:
                areas[n, band] /= max(areas[n, 0], 1.0)
    return areas[:, 1:]
