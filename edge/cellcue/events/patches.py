"""What the anaphase network is shown of one place, and what it answers."""

from collections.abc import Sequence

import numpy as np

from cellcue.compute.jit import kernel, kernel_with
from cellcue.compute.ordering import within
from cellcue.events.memory import LEAST_GAP_S, TOP_CODE, Snapshot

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
_BLOCK_PX, _STRIP_PX = 8, 64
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


class Cutter:
    """Makes patches of three frames, oldest first."""

    def __init__(self, frames: Sequence[Snapshot]) -> None:
        self.slowness = float(slowness(frames[2].time_s - frames[1].time_s))
        parts = ((each.codes, each.levels, each.shift_px, each.step_px) for each in frames)
        self._frames = tuple(zip(*parts, strict=True))

    def patches(self, centres_px: np.ndarray, steps_px: np.ndarray) -> np.ndarray:
        """Normalised ones, around `(N, 2)` places of the present frame.

        A pixel spans `(N, 2)` `steps_px` of the frame; a negative step mirrors it.
        """
        return _patches(*self._frames, self.slowness, centres_px, steps_px)


@kernel
def _patches(
    codes: tuple[np.ndarray, ...],
    levels: tuple[np.ndarray, ...],
    shifts_px: tuple[np.ndarray, ...],
    own_steps_px: tuple[tuple[float, float], ...],
    slowness: float,
    centres_px: np.ndarray,
    steps_px: np.ndarray,
) -> np.ndarray:
    patches = np.empty((len(centres_px), PLANE_COUNT, PATCH_PX, PATCH_PX), np.float32)
    for frame in range(FRAME_COUNT):
        view = codes[frame][0], levels[frame][0], shifts_px[frame], own_steps_px[frame]
        cut(*view, centres_px, steps_px, patches, frame)
    for patch in range(len(patches)):
        patches[patch, FRAME_COUNT].reshape(-1)[:] = slowness
    normalise_patches(patches)
    return patches


@kernel
def _taps(centre: float, step: float, size: int, firsts: np.ndarray, shares: np.ndarray) -> None:
    """Each sample's first pixel along one axis, and the share of the next; NaN outside."""
    for sample in range(len(firsts)):
        place = centre + (sample - (len(firsts) - 1) / 2) * step
        inside = -1 < place < size
        place = within(place, 0.0, size - 1.0)
        firsts[sample] = int(place)
        shares[sample] = place - int(place) if inside else np.nan


@kernel
def cut(
    codes: np.ndarray,
    levels: np.ndarray,
    shift_px: np.ndarray,
    own_step_px: tuple[float, float],
    centres_px: np.ndarray,
    steps_px: np.ndarray,
    out: np.ndarray,
    plane: int,
) -> None:
    """Bilinear samples of one channel of a `Snapshot`, in a `plane` of `out` (N, planes, H, W).

    What lies beyond the frame is NaN.
    """
    (height, width), low = codes.shape, levels[0]
    gain = (levels[TOP_CODE] - low) / np.float32(TOP_CODE**2)
    rows, row_shares = np.empty(out.shape[2], np.uint32), np.empty(out.shape[2], np.float32)
    columns, shares = np.empty(out.shape[3], np.uint32), np.empty(out.shape[3], np.float32)
    lines = np.zeros((len(rows), _STRIP_PX + 1), np.float32)
    for patch in range(len(out)):
        x = (centres_px[patch, 0] - shift_px[0] + 0.5) / own_step_px[0] - 0.5
        y = (centres_px[patch, 1] - shift_px[1] + 0.5) / own_step_px[1] - 0.5
        _taps(x, steps_px[patch, 0] / own_step_px[0], width, columns, shares)
        _taps(y, steps_px[patch, 1] / own_step_px[1], height, rows, row_shares)
        first, stop = np.uint64(columns.min()), np.uint64(min(columns.max() + 2, width))
        if stop - first >= lines.shape[1]:
            lines = np.zeros((len(rows), np.int64(stop - first) + 1), np.float32)
        for row in range(len(rows)):
            upper, lower = np.uint64(rows[row]), np.uint64(min(rows[row] + 1, height - 1))
            down = row_shares[row]
            for at in range(stop - first):
                above = np.float32(codes[upper, first + at])
                below = np.float32(codes[lower, first + at])
                blend = above * above + down * (below * below - above * above)
                lines[row, at] = low + gain * blend
        # Column by column, so that its taps stay in registers.
        for sample in range(len(columns)):
            at, share = np.uint64(columns[sample]) - first, shares[sample]
            for row in range(len(rows)):
                left, right = lines[row, at], lines[row, at + np.uint64(1)]
                out[patch, plane, row, sample] = left + share * (right - left)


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
