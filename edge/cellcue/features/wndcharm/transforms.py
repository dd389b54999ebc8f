"""The transforms that the families are applied to.

Fourier and Chebyshev are products with fixed matrices: sides such as 71 are prime, which suits an
FFT badly. Every basis function is even or odd about the same point, so the image is first folded
about it along both axes, which halves the work.
"""

import functools
from typing import NamedTuple

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.features.wndcharm.statistics import unsigned, value_range
from cellcue.features.wndcharm.wavelet import wavelet_blocks

# Tables depend on a side or a shape; a process sees few, except while reading assorted crops.
cached_table = functools.lru_cache(maxsize=8)


class Images(NamedTuple):
    """`(N, H, W)` float64 pixels, and the `(N, 2)` minimum and maximum of each image."""

    pixels: np.ndarray
    ranges: np.ndarray


def with_ranges(pixels: np.ndarray) -> Images:
    return Images(pixels, _ranges(pixels))


def fourier(images: Images) -> Images:
    """Magnitudes of the 2-D DFT, unshifted."""
    _, height, width = images.pixels.shape
    return with_ranges(_spectra(images.pixels, _waves(height), _waves(width)))


def chebyshev(images: Images) -> Images:
    """Coefficients up to the shorter side; the row is the order along x."""
    _, height, width = images.pixels.shape
    order = min(height, width)
    down, across = _polynomials(height, order), _polynomials(width, order)
    return with_ranges(_chebyshev_coefficients(images.pixels, down, across))


def wavelet(images: Images) -> Images:
    return with_ranges(wavelet_blocks(images.pixels))


def _distances_from_fold(side: int) -> np.ndarray:
    """From the last pixel inwards. The fold is at `side / 2 - 1`, so that one has no mirror."""
    return side / 2 - np.arange(side // 2 + 1)


def _folded_basis(even: np.ndarray, odd: np.ndarray, side: int) -> np.ndarray:
    basis = np.stack([even, odd])
    basis[..., _distances_from_fold(side) == 0] /= 2  # A pixel on the fold is added to itself.
    return basis


@cached_table
def _waves(side: int) -> np.ndarray:
    """Cosines and sines of the frequencies up to half the side."""
    phases = np.outer(np.arange(side // 2 + 1), _distances_from_fold(side)) % side
    phases *= 2 * np.pi / side
    return _folded_basis(np.cos(phases), np.sin(phases), side)


@cached_table
def _polynomials(side: int, order: int) -> np.ndarray:
    """Chebyshev polynomials of even and of odd degree."""
    angles = np.arccos(2 * _distances_from_fold(side) / side)
    basis = np.cos(np.outer(np.arange(order + order % 2), angles)) / side
    basis[0] /= 2
    return _folded_basis(basis[0::2], basis[1::2], side)


@kernel
def _ranges(pixels: np.ndarray) -> np.ndarray:
    ranges = np.empty((len(pixels), 2))
    for n in range(len(pixels)):
        ranges[n, 0], ranges[n, 1] = value_range(pixels[n].ravel())
    return ranges


@kernel
def _folded_products(image: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """`down[i] @ fold @ across[j].T` at `[2 * i + j]`, for the parities `i` of y and `j` of x."""
    height, width = image.shape
    rows, columns = down.shape[2], across.shape[2]
    folds = np.empty((4, rows, columns))
    last, one = unsigned(width - 1), unsigned(1)
    for row in range(rows):
        y, mirror, has_mirror = unsigned(height - 1 - row), unsigned(max(row - 1, 0)), min(row, 1.0)
        a, c = image[y, last], image[mirror, last] * has_mirror
        folds[0, row, 0] = folds[1, row, 0] = a + c
        folds[2, row, 0] = folds[3, row, 0] = a - c
        for x in range(one, unsigned(columns)):
            a, b = image[y, last - x], image[y, x - one]
            c, d = image[mirror, last - x] * has_mirror, image[mirror, x - one] * has_mirror
            folds[0, row, x], folds[1, row, x] = (a + b) + (c + d), (a - b) + (c - d)
            folds[2, row, x], folds[3, row, x] = (a + b) - (c + d), (a - b) - (c - d)
    partial = np.empty((down.shape[1], columns))
    products = np.empty((4, down.shape[1], across.shape[1]))
    for parities in range(4):
        np.dot(down[parities // 2], folds[parities], partial)
        np.dot(partial, across[parities % 2].T, products[parities])
    return products


@kernel
def _spectra(pixels: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    count, height, width = pixels.shape
    rows, columns = down.shape[1], across.shape[1]
    spectra = np.empty(pixels.shape)
    positive, negative = np.empty(rows * columns), np.empty(rows * columns)
    for n in range(count):
        sums = _folded_products(pixels[n], down, across)
        cos_cos, cos_sin = sums[0].ravel(), sums[1].ravel()
        sin_cos, sin_sin = sums[2].ravel(), sums[3].ravel()
        for i in range(rows * columns):
            positive[i] = np.sqrt((cos_cos[i] - sin_sin[i]) ** 2 + (cos_sin[i] + sin_cos[i]) ** 2)
            negative[i] = np.sqrt((cos_cos[i] + sin_sin[i]) ** 2 + (cos_sin[i] - sin_cos[i]) ** 2)
        for v in range(height):  # A real image's spectrum is the same at (v, u) and (-v, -u).
            left, right = (positive, negative) if v < rows else (negative, positive)
            start = unsigned(min(v, height - v) * columns)
            for u in range(unsigned(columns)):
                spectra[n, v, u] = left[start + u]
            for u in range(unsigned(columns), unsigned(width)):
                spectra[n, v, u] = right[start + unsigned(width) - u]
    return spectra


@kernel
def _chebyshev_coefficients(pixels: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    order = min(pixels.shape[1], pixels.shape[2])
    coefficients = np.empty((len(pixels), order, order))
    for n in range(len(pixels)):
        sums = _folded_products(pixels[n], down, across)
        for row in range(order):
            even, odd, j = unsigned(row % 2), unsigned(2 + row % 2), unsigned(row // 2)
            for k in range(unsigned(order // 2)):
                coefficients[n, row, k + k] = sums[even, k, j]
                coefficients[n, row, k + k + unsigned(1)] = sums[odd, k, j]
            if order % 2:
                coefficients[n, row, order - 1] = sums[even, order // 2, j]
    return coefficients
