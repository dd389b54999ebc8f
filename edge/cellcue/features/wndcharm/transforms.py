"""The Fourier, Chebyshev and wavelet transforms, each as two products with fixed matrices."""

import functools
from typing import NamedTuple

import numpy as np

from cellcue.features.wndcharm.statistics import unsigned, value_range
from cellcue.jit import kernel

# Tables depend on a side or a shape; a process sees few, except while reading assorted crops.
cached_table = functools.lru_cache(maxsize=8)

SYMLET_5_LOW_PASS = (
    0.027333068345077982,
    0.029519490925774643,
    -0.039134249302383094,
    0.1993975339773936,
    0.72340769040242059,
    0.63397896345821192,
    0.016602105764522319,
    -0.17532808990845047,
    -0.021101834024758855,
    0.019538882735286728,
)


class Images(NamedTuple):
    """`(N, H, W)` float64 pixels, and the `(N, 2)` minimum and maximum of each image."""

    pixels: np.ndarray
    ranges: np.ndarray


def with_ranges(pixels: np.ndarray) -> Images:
    return Images(pixels, _ranges(pixels))


def fourier(images: Images) -> Images:
    """Magnitudes of the 2-D DFT, unshifted. Sides such as 71 are prime: products beat an FFT."""
    _, height, width = images.pixels.shape
    return with_ranges(_spectra(images.pixels, _waves(height)[0], _waves(width)[1]))


def chebyshev(images: Images) -> Images:
    """Coefficients up to the shorter side; the row is the order along x."""
    _, height, width = images.pixels.shape
    order = min(height, width)
    left, right = _chebyshev_basis(height, order)[0], _chebyshev_basis(width, order)[1]
    return with_ranges(_transposed_products(images.pixels, left, right))


def wavelet(images: Images) -> Images:
    """One level of Symlet 5: diagonal detail top left, approximation bottom right."""
    _, height, width = images.pixels.shape
    return with_ranges(_wavelet_blocks(images.pixels, _filters(height)[0], _filters(width)[1]))


def _and_transpose(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.ascontiguousarray(matrix), np.ascontiguousarray(matrix.T)


@cached_table
def _waves(side: int) -> tuple[np.ndarray, np.ndarray]:
    """Cosines, then sines, of the frequencies up to half the side."""
    phases = np.outer(np.arange(side // 2 + 1), np.arange(side)) % side * (2 * np.pi / side)
    return _and_transpose(np.vstack([np.cos(phases), np.sin(phases)]))


@cached_table
def _chebyshev_basis(side: int, order: int) -> tuple[np.ndarray, np.ndarray]:
    angles = np.arccos(2 * np.arange(1, side + 1) / side - 1)
    basis = np.cos(np.outer(np.arange(order), angles)) / side
    basis[0] /= 2
    return _and_transpose(basis)


@cached_table
def _filters(side: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the high-pass filter at a stride of two, then those of the low-pass one."""
    low_pass = np.array(SYMLET_5_LOW_PASS)
    high_pass = low_pass[::-1] * (-1.0) ** np.arange(1, low_pass.size + 1)
    tap = 2 * np.arange((side + low_pass.size - 1) // 2)[:, None] + 1 - np.arange(side)
    inside = (tap >= 0) & (tap < low_pass.size)
    banded = [np.where(inside, taps[tap % taps.size], 0) for taps in (high_pass, low_pass)]
    return _and_transpose(np.vstack(banded))


@kernel
def _ranges(pixels: np.ndarray) -> np.ndarray:
    ranges = np.empty((len(pixels), 2))
    for n in range(len(pixels)):
        ranges[n, 0], ranges[n, 1] = value_range(pixels[n].ravel())
    return ranges


@kernel
def _spectra(pixels: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    count, height, width = pixels.shape
    rows, columns = len(left) // 2, right.shape[1] // 2
    spectra = np.empty(pixels.shape)
    partial, sums = np.empty((2 * rows, width)), np.empty((2 * rows, 2 * columns))
    positive, negative = np.empty(columns), np.empty(columns)
    for n in range(count):
        np.dot(left, pixels[n], partial)
        np.dot(partial, right, sums)
        for v in range(rows):
            for u in range(unsigned(columns)):
                sine = u + unsigned(columns)
                cos_cos, cos_sin = sums[v, u], sums[v, sine]
                sin_cos, sin_sin = sums[rows + v, u], sums[rows + v, sine]
                positive[u] = np.sqrt((cos_cos - sin_sin) ** 2 + (cos_sin + sin_cos) ** 2)
                negative[u] = np.sqrt((cos_cos + sin_sin) ** 2 + (cos_sin - sin_cos) ** 2)
            # A real image's spectrum is the same at (v, u) and (-v, -u).
            opposite = unsigned((height - v) % height)
            spectra[n, v, 0] = spectra[n, opposite, 0] = positive[0]
            for u in range(unsigned(1), unsigned(columns)):
                spectra[n, opposite, u] = spectra[n, v, unsigned(width) - u] = negative[u]
                spectra[n, v, u] = spectra[n, opposite, unsigned(width) - u] = positive[u]
    return spectra


@kernel
def _transposed_products(pixels: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`(left @ image @ right).T` for each image."""
    products = np.empty((len(pixels), right.shape[1], len(left)))
    partial = np.empty((len(left), len(right)))
    for n in range(len(pixels)):
        np.dot(left, pixels[n], partial)
        np.dot(right.T, partial.T, products[n])
    return products


@kernel
def _wavelet_blocks(pixels: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ image @ right` for each image, with the two mixed blocks swapped."""
    rows, columns = len(left) // 2, unsigned(right.shape[1] // 2)
    blocks = np.empty((len(pixels), len(left), right.shape[1]))
    partial = np.empty((len(left), len(right)))
    for n in range(len(pixels)):
        np.dot(left, pixels[n], partial)
        block = blocks[n]
        np.dot(partial, right, block)
        for y in range(rows):
            for x in range(columns):
                block[y, x + columns], block[y + rows, x] = (
                    block[y + rows, x],
                    block[y, x + columns],
                )
    return blocks
