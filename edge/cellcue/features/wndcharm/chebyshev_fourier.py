"""Chebyshev-Fourier Coefficients: radial polynomials times angular waves, on the inscribed disc."""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.features.wndcharm.statistics import histogram, value_range
from cellcue.features.wndcharm.transforms import cached_table

SIZE = 32
RADIAL_ORDERS = 23
HARMONICS = 12


def chebyshev_fourier_coefficients(pixels: np.ndarray, _ranges: np.ndarray) -> np.ndarray:
    """The histogram of the 529 magnitudes, or zeros if they are all equal."""
    return _histograms(pixels, *_quadrant_tables(*pixels.shape[1:]))


@cached_table
def _quadrant_tables(height: int, width: int) -> tuple[np.ndarray, ...]:
    """For the Q pixels of one quadrant of the disc: where their mirror images are, and the basis.

    Returns `(4, Q)` flat indices, `(4, Q)` flags for those that count, `(Q, RADIAL_ORDERS)`
    polynomials and `(2 * HARMONICS, Q)` cosines and sines.
    """
    u = -1 + np.arange(width) * (2 / (width - 1))
    v = -1 + np.arange(height) * (2 / (height - 1))
    radii = np.sqrt(u**2 + v[:, None] ** 2).ravel()
    y, x = np.mgrid[height // 2 : height, width // 2 : width].reshape(2, -1)
    x_mirror, y_mirror = width - 1 - x, height - 1 - y
    mirrors = np.stack([row * width + column for row in (y, y_mirror) for column in (x, x_mirror)])
    # On the rim, rounding decides for each mirror image; on an axis, two of them are one pixel.
    counted = radii[mirrors] < 1
    counted[1::2] &= x != x_mirror
    counted[2:] &= y != y_mirror
    keep = counted.any(axis=0)
    radial_angles = np.arccos(np.minimum(2 * radii[mirrors[0, keep]] - 1, 1))
    polynomials = np.cos(np.outer(radial_angles, np.arange(RADIAL_ORDERS)))
    polynomials[:, 0] /= 2
    phases = np.outer(np.arange(HARMONICS), np.arctan2(v[y[keep]], u[x[keep]]))
    waves = np.vstack([np.cos(phases), np.sin(phases)])
    waves[0] /= 2
    indices, flags = mirrors[:, keep].astype(np.uint32, "C"), counted[:, keep].astype(float, "C")
    return indices, flags, polynomials, waves


@kernel
def _histograms(
    pixels: np.ndarray,
    mirrors: np.ndarray,
    counted: np.ndarray,
    polynomials: np.ndarray,
    waves: np.ndarray,
) -> np.ndarray:
    features = np.zeros((len(pixels), SIZE))
    folded, modulated = np.empty(counted.shape), np.empty(waves.shape)
    sums = np.empty((2 * HARMONICS, RADIAL_ORDERS))
    magnitudes = np.empty((2 * HARMONICS - 1, RADIAL_ORDERS))
    for n in range(len(pixels)):
        image = pixels[n].ravel()
        for i in range(len(polynomials)):
            a, b = image[mirrors[0, i]] * counted[0, i], image[mirrors[1, i]] * counted[1, i]
            c, d = image[mirrors[2, i]] * counted[2, i], image[mirrors[3, i]] * counted[3, i]
            # With the symmetry of an even cosine, an odd cosine, an even sine and an odd sine.
            folded[0, i], folded[1, i] = a + b + c + d, a - b + c - d
            folded[2, i], folded[3, i] = a - b - c + d, a + b - c - d
        for wave in range(2 * HARMONICS):
            symmetry = 2 * (wave // HARMONICS) + wave % 2
            for i in range(len(polynomials)):
                modulated[wave, i] = folded[symmetry, i] * waves[wave, i]
        np.dot(modulated, polynomials, sums)
        for m in range(HARMONICS):
            for k in range(RADIAL_ORDERS):
                magnitudes[m, k] = np.sqrt(sums[m, k] ** 2 + sums[HARMONICS + m, k] ** 2)
                magnitudes[-m, k] = magnitudes[m, k]
        low, high = value_range(magnitudes.ravel())
        if high > low:
            histogram(magnitudes.ravel(), low, high, features[n])
    return features
