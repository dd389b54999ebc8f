"""What the anaphase network is shown of one place, and what it answers."""

import numpy as np

from cellcue.compute.jit import kernel_with
from cellcue.events.memory import LEAST_GAP_S

PATCH_PX = 40
PATCH_DIAMETER_PX = 11.0
FRAME_COUNT = 3
# The three frames, oldest first, then a flat plane that gives the time between the last two.
PLANE_COUNT = FRAME_COUNT + 1

# Logits that sisters parted just before the last frame, and just before the middle one. Then, in
# diameters, the way to their midpoint and their separation, as a vector of twice its angle.
ONSET, LATE, DX, DY, AXIS_COS, AXIS_SIN = range(6)
OUTPUT_COUNT = 6

_SLOW_GAP_S = 900.0
_BLOCK_PX = 8
_CENTRE_SIGMA_PX = 0.55 * PATCH_DIAMETER_PX
_CENTRE_WEIGHTS = np.exp(
    -0.5 * ((np.arange(PATCH_PX) - (PATCH_PX - 1) / 2) / _CENTRE_SIGMA_PX) ** 2
).astype(np.float32)
# A bright neighbour saturates softly at the inverse of this.
_COMPRESSION = 0.25


def slowness(gap_s: float | np.ndarray) -> np.ndarray:
    """0 for frames half a minute apart, and 1 from a quarter of an hour."""
    ratio = np.maximum(np.divide(gap_s, LEAST_GAP_S), 1)
    return np.minimum(np.log(ratio) / np.log(_SLOW_GAP_S / LEAST_GAP_S), 1)


@kernel_with(fastmath={"reassoc", "nsz"})
def normalise_patches(patches: np.ndarray) -> None:
    """Give the frames of `(N, PLANE_COUNT, PATCH_PX, PATCH_PX)` background 0 and one scale.

    NaN, which stands for what lies beyond a frame, becomes background.
    """
    sums = np.empty(PATCH_PX, np.float32)
    for index in range(len(patches)):
        patch = patches[index]
        light, squares = np.float32(0), np.float32(0)
        for frame in range(FRAME_COUNT):
            darkest = np.float32(np.inf)
            for top in range(0, PATCH_PX, _BLOCK_PX):
                sums[:] = 0
                for y in range(top, top + _BLOCK_PX):
                    for x in range(PATCH_PX):
                        sums[x] += patch[frame, y, x]
                for left in range(0, PATCH_PX, _BLOCK_PX):
                    block = np.float32(0)
                    for x in range(left, left + _BLOCK_PX):
                        block += sums[x]
                    darkest = block if block < darkest else darkest
            background = darkest / np.float32(_BLOCK_PX**2)
            for y in range(PATCH_PX):
                for x in range(PATCH_PX):
                    value = patch[frame, y, x] - background
                    value = value if abs(value) < np.float32(np.inf) else np.float32(0)
                    patch[frame, y, x] = value
                    weighted = _CENTRE_WEIGHTS[y] * _CENTRE_WEIGHTS[x] * max(value, np.float32(0))
                    light += weighted
                    squares += weighted * value
        gain = light / squares if squares > 0 else np.float32(0)
        values = patch[:FRAME_COUNT].reshape(-1)
        for pixel in range(len(values)):
            value = gain * values[pixel]
            values[pixel] = value / (np.float32(1) + np.float32(_COMPRESSION) * abs(value))
