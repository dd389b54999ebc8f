"""Bilinear samples of an image, at places that follow no grid."""

import numpy as np

from cellcue.compute.jit import kernel

_SAMPLES_AT_ONCE = 256


@kernel
def bilinear_scratch() -> np.ndarray:
    return np.empty((2, 2 * _SAMPLES_AT_ONCE), np.float32)


@kernel
def sample_bilinear(
    flat: np.ndarray,
    width: int,
    corners: np.ndarray,
    across: np.ndarray,
    down: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """`corners` are the samples' top left pixels in a `flat` image, and never in its last column
    or row. `across` and `down` are their shares of the next pixels."""
    upper, lower, one, stride = scratch[0], scratch[1], np.uint64(1), np.uint64(width)
    for first in range(0, len(out), _SAMPLES_AT_ONCE):
        own, count = corners[first:], min(_SAMPLES_AT_ONCE, len(out) - first)
        # Neighbours are fetched in pairs and blended apart, so that the blending vectorises.
        for point in range(count):
            at = np.uint64(own[point])
            a, b, c, d = flat[at], flat[at + one], flat[at + stride], flat[at + stride + one]
            upper[2 * point], upper[2 * point + 1] = a, b
            lower[2 * point], lower[2 * point + 1] = c, d
        rightward, downward, values = across[first:], down[first:], out[first:]
        for point in range(count):
            top = upper[2 * point] + rightward[point] * (upper[2 * point + 1] - upper[2 * point])
            bottom = lower[2 * point] + rightward[point] * (lower[2 * point + 1] - lower[2 * point])
            values[point] = top + downward[point] * (bottom - top)
