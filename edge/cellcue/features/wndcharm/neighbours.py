"""What the gradient families share, to run over an image as one flat, branch-free loop."""

import math

import numpy as np

from cellcue.compute.jit import kernel, kernel_with

_TAN_EIGHTH_PI = math.tan(math.pi / 8)
# (atan(t) - t) / t^3 in powers of t^2, highest first: a Chebyshev fit up to tan(pi / 8).
_ARCTANGENT_SERIES = (
    0.03296465346175475,
    -0.06027838494434545,
    0.07604945459876888,
    -0.09084122565553575,
    0.11110821338247451,
    -0.14285708179040071,
    0.19999999951261946,
    -0.333333333332763,
)


@kernel_with(inline="always")
def quadrant_angle(rise: float, run: float) -> float:
    """`atan2` of two non-negative numbers, to 1e-13. Unlike the library's, it vectorises."""
    small, large = min(rise, run), max(rise, run)
    near_diagonal = small > _TAN_EIGHTH_PI * large
    t = (small - large if near_diagonal else small) / (small + large if near_diagonal else large)
    z = t * t
    a, b, c, d, e, f, g, h = _ARCTANGENT_SERIES
    series = ((((((a * z + b) * z + c) * z + d) * z + e) * z + f) * z + g) * z + h
    angle = t + t * z * series + (math.pi / 4 if near_diagonal else 0.0)
    return math.pi / 2 - angle if rise > run else angle


@kernel
def column_numbers(height: int, width: int) -> np.ndarray:
    """The x of each pixel of a flattened image, which tells where a neighbour would wrap round."""
    columns = np.empty(height * width, np.uint16)
    for y in range(height):
        for x in range(width):
            columns[y * width + x] = x
    return columns
