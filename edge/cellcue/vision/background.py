"""A frame's own background and noise, under uneven light and at any confluence."""

import functools

import cv2
import numpy as np

from cellcue.compute.jit import kernel
from cellcue.vision.smoothing import BLOCK_PX

_WINDOW_DIAMETERS = 3.5  # Wider than any clump of nuclei without a gap.
_SHADING_DEGREE = 4
_SHADING_ROUNDS = 2
_NOISE_SAMPLES = 3000
_CLIP_SIGMAS = 2.5
_CLIP_ROUNDS = 12
# An image without noise still has rounding errors and the far tails of its nuclei.
_LEAST_NOISE_OF_PEAK = 2e-4
_LEAST_NOISE_OF_LEVEL = 1e-6


def estimate_background(
    smooth: np.ndarray, blocks: np.ndarray, diameter_px: float
) -> tuple[np.ndarray, float]:
    """Return the background at the centre of each block, and the noise of `smooth` around it."""
    side = 2 * round(_WINDOW_DIAMETERS * diameter_px / BLOCK_PX / 2) + 1
    window = np.ones((side, side), np.uint8)
    down, across = _polynomials(blocks.shape[0]), _polynomials(blocks.shape[1])

    def floor_under(heights: np.ndarray) -> np.ndarray:
        # Padded, or light that rises towards an edge would be taken for an object.
        pad = side // 2
        padded = cv2.copyMakeBorder(heights.astype(np.float32), *(pad,) * 4, cv2.BORDER_REPLICATE)
        return cv2.morphologyEx(padded, cv2.MORPH_OPEN, window)[pad:-pad, pad:-pad]

    def smooth_part(heights: np.ndarray) -> np.ndarray:
        return down @ (down.T @ heights @ across) @ across.T

    # An opening cuts steps into a slope, so the shading is taken out first.
    shading = np.full_like(blocks, blocks.min())
    for _ in range(_SHADING_ROUNDS):
        shading += smooth_part(floor_under(blocks - shading))
    floor = shading + cv2.blur(floor_under(blocks - shading), (side // 2 | 1, side // 2 | 1))
    offset, noise = _clipped_mean_and_spread(np.sort(_sample_residuals(smooth, floor)))
    least = _LEAST_NOISE_OF_PEAK * (blocks - floor).max() + _LEAST_NOISE_OF_LEVEL * abs(floor).max()
    return (floor + offset).astype(np.float32), max(noise, least)


@functools.lru_cache(maxsize=64)
def _polynomials(length: int) -> np.ndarray:
    """Orthonormal polynomials on `length` points, one a column; fewer on a short axis."""
    degree = min(_SHADING_DEGREE, length // (2 * _SHADING_DEGREE))
    return np.linalg.qr(np.vander(np.linspace(-1, 1, length), degree + 1))[0]


@kernel
def _sample_residuals(smooth: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """`smooth` minus `floor` at the centres of evenly spread blocks."""
    step = max(1, floor.size // _NOISE_SAMPLES)
    residuals = np.empty(floor.size // step, np.float32)
    for sample in range(len(residuals)):
        block_y, block_x = divmod(sample * step, floor.shape[1])
        y, x = block_y * BLOCK_PX + BLOCK_PX // 2, block_x * BLOCK_PX + BLOCK_PX // 2
        # Both pixels beside the true centre, or a slope would read as an offset.
        residuals[sample] = (smooth[y, x] + smooth[y - 1, x - 1]) / 2 - floor[block_y, block_x]
    return residuals


@kernel
def _clipped_mean_and_spread(ascending: np.ndarray) -> tuple[float, float]:
    """The mean and deviation of the lowest mode, grown upwards from the darkest quarter."""
    kept = max(1, len(ascending) // 4)
    count, total, squares, mean, spread = 0, 0.0, 0.0, 0.0, 0.0
    for _ in range(_CLIP_ROUNDS):
        for value in ascending[count:kept]:
            total += value
            squares += np.float64(value) ** 2
        count = kept
        mean = total / count
        spread = np.sqrt(max(squares / count - mean**2, 0.0))
        while kept < len(ascending) and ascending[kept] <= mean + _CLIP_SIGMAS * spread:
            kept += 1
    return mean, spread
