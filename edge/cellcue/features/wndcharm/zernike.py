"""Zernike Coefficients, as WND-CHARM has them: one turn too many, on a disc twice too wide.

With z = u + iv, each basis function is a polynomial in u and v divided by |z|. So plain moments of
the image over |z|, which are two small matrix products, give every coefficient.
"""

import functools
from math import comb, factorial, pi

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.features.wndcharm.statistics import summing_kernel

MAX_ORDER = 15
ORDERS = tuple((n, m) for n in range(MAX_ORDER + 1) for m in range(n % 2, n + 1, 2))
SIZE = len(ORDERS)
POWERS = MAX_ORDER + 2
SMALLEST_RADIUS = 2.22e-16
SMALLEST_MASS = 1e-100


def zernike_coefficients(pixels: np.ndarray, _ranges: np.ndarray) -> np.ndarray:
    """Magnitudes up to order 15 about the centre of mass. Zeros for an image that sums to zero."""
    return _coefficients(pixels, *_moment_terms())


@functools.cache
def _moment_terms() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sparse rows that turn the moments of v^b u^a into real, imaginary, real... parts."""
    weights = np.zeros((SIZE, POWERS, POWERS), complex)
    for row, (n, m) in enumerate(ORDERS):
        half = (n - m) // 2
        for s in range(half + 1):
            radial = (-1) ** s * comb(n - s, s) * factorial(n - 2 * s)
            radial //= factorial(half + m - s) * factorial(half - s)
            # (u^2 + v^2)^(half - s) * (u - iv)^(m + 1), expanded.
            for j in range(half - s + 1):
                for k in range(m + 2):
                    term = radial * comb(half - s, j) * comb(m + 1, k) * (1, -1j, -1, 1j)[k % 4]
                    weights[row, 2 * j + k, n - 2 * s + 1 - 2 * j - k] += term
        weights[row] *= (n + 1) / pi
    parts = np.stack([weights.real, weights.imag], axis=1).reshape(2 * SIZE, -1)
    rows, moments = np.nonzero(parts)
    starts = np.searchsorted(rows, np.arange(2 * SIZE + 1))
    return starts.astype(np.uint32), moments.astype(np.uint32), parts[rows, moments]


@kernel
def _coefficients(
    pixels: np.ndarray, starts: np.ndarray, moment_numbers: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    count, height, width = pixels.shape
    radius = float(min(height, width))
    features = np.zeros((count, SIZE))
    xs, ys = np.empty(height * width), np.empty(height * width)
    for y in range(height):
        for x in range(width):
            xs[y * width + x], ys[y * width + x] = x, y
    weighted = np.empty((height, width))
    partial, moments = np.empty((POWERS, width)), np.empty((POWERS, POWERS))
    flat_moments = moments.ravel()
    for n in range(count):
        image = pixels[n].ravel()
        mass, x_centre, y_centre = _centre_of_mass(image, xs, ys)
        if abs(mass) < SMALLEST_MASS:
            continue
        _divide_by_radius(image, xs, ys, x_centre, y_centre, radius, weighted.ravel())
        np.dot(_powers(height, y_centre, radius), weighted, partial)
        np.dot(partial, _powers(width, x_centre, radius).T, moments)
        for part in range(2 * SIZE):
            total = 0.0
            for term in range(starts[part], starts[part + 1]):
                total += weights[term] * flat_moments[moment_numbers[term]]
            features[n, part // 2] += (total / mass) ** 2
        for order in range(SIZE):
            features[n, order] = np.sqrt(features[n, order])
    return features


@summing_kernel
def _centre_of_mass(image: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> tuple[float, ...]:
    mass = x_sum = y_sum = 0.0
    for i in range(image.size):
        mass += image[i]
        x_sum += image[i] * xs[i]
        y_sum += image[i] * ys[i]
    return mass, x_sum / mass, y_sum / mass


@kernel
def _divide_by_radius(
    image: np.ndarray,
    xs: np.ndarray,
    ys: np.ndarray,
    x_centre: float,
    y_centre: float,
    radius: float,
    weighted: np.ndarray,
) -> None:
    for i in range(image.size):
        distance = np.sqrt((xs[i] - x_centre) ** 2 + (ys[i] - y_centre) ** 2)
        value = image[i] * radius / distance
        inside = (distance >= SMALLEST_RADIUS * radius) & (distance <= radius)
        weighted[i] = value if inside else 0.0


@kernel
def _powers(side: int, centre: float, radius: float) -> np.ndarray:
    """`(POWERS, side)` powers of the coordinate, clipped outside the disc lest they overflow."""
    powers = np.empty((POWERS, side))
    for i in range(side):
        powers[0, i], powers[1, i] = 1.0, min(max((i - centre) / radius, -1.0), 1.0)
    for power in range(2, POWERS):
        for i in range(side):
            powers[power, i] = powers[power - 1, i] * powers[1, i]
    return powers
