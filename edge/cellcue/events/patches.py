"""What the anaphase network is shown of one place, and what it answers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cellcue.compute.bands import MARGIN, apply_bands, make_bands
from cellcue.compute.jit import kernel, kernel_with
from cellcue.compute.lanes import LANES, load, store, widened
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


def view_of(frame: Snapshot) -> tuple[Any, ...]:
    """Its first channel, as `cut` takes it."""
    codes = frame.codes[0]
    return widened(codes), codes.shape[1], frame.levels[0], frame.shift_px, frame.step_px


class Cutter:
    """Makes patches of three frames, oldest first."""

    def __init__(self, frames: Sequence[Snapshot]) -> None:
        self.slowness = float(slowness(frames[2].time_s - frames[1].time_s))
        self._frames = tuple(zip(*map(view_of, frames), strict=True))

    def patches(self, centres_px: np.ndarray, steps_px: np.ndarray) -> np.ndarray:
        """Normalised ones, around `(N, 2)` places of the present frame.

        A pixel spans `(N, 2)` `steps_px` of the frame; a negative step mirrors it.
        """
        return _patches(*self._frames, self.slowness, centres_px, steps_px)


@kernel
def _patches(
    codes: tuple[np.ndarray, ...],
    widths: tuple[int, ...],
    levels: tuple[np.ndarray, ...],
    shifts_px: tuple[np.ndarray, ...],
    own_steps_px: tuple[tuple[float, float], ...],
    slowness: float,
    centres_px: np.ndarray,
    steps_px: np.ndarray,
) -> np.ndarray:
    patches = np.empty((len(centres_px), PLANE_COUNT, PATCH_PX, PATCH_PX), np.float32)
    for frame in range(FRAME_COUNT):
        view = codes[frame], widths[frame], levels[frame], shifts_px[frame], own_steps_px[frame]
        cut(*view, centres_px, steps_px, patches, frame)
    for patch in range(len(patches)):
        patches[patch, FRAME_COUNT].reshape(-1)[:] = slowness
    normalise_patches(patches)
    return patches


@kernel
def _taps(centre: float, step: float, size: int, pixels: np.ndarray, shares: np.ndarray) -> None:
    """Each sample's `(2, samples)` pixels along one axis, and their shares: NaN outside."""
    count = pixels.shape[1]
    for sample in range(count):
        place = centre + (sample - (count - 1) / 2) * step
        inside = -1 < place < size
        place = within(place, 0.0, size - 1.0)
        pixels[0, sample], pixels[1, sample] = int(place), min(int(place) + 1, size - 1)
        shares[1, sample] = place - int(place) if inside else np.nan
        shares[0, sample] = 1 - shares[1, sample]


@kernel
def cut(
    codes: np.ndarray,
    width: int,
    levels: np.ndarray,
    shift_px: np.ndarray,
    own_step_px: tuple[float, float],
    centres_px: np.ndarray,
    steps_px: np.ndarray,
    out: np.ndarray,
    plane: int,
) -> None:
    """Bilinear samples of the `view_of` a frame, in a `plane` of `out` (N, planes, S, S).

    What lies beyond the frame is NaN.
    """
    (height, stride), side, low = codes.shape, out.shape[2], levels[0]
    gain = (levels[TOP_CODE] - low) / np.float32(TOP_CODE**2)
    rows, row_shares = np.empty((2, side), np.uint32), np.empty((2, side), np.float32)
    columns, shares = np.empty((2, side), np.uint32), np.empty((2, side), np.float32)
    for patch in range(len(out)):
        x = (centres_px[patch, 0] - shift_px[0] + 0.5) / own_step_px[0] - 0.5
        y = (centres_px[patch, 1] - shift_px[1] + 0.5) / own_step_px[1] - 0.5
        _taps(x, steps_px[patch, 0] / own_step_px[0], width, columns, shares)
        _taps(y, steps_px[patch, 1] / own_step_px[1], height, rows, row_shares)
        first = np.int64(min(columns[0, 0], columns[0, -1]))
        stop = np.int64(max(columns[1, 0], columns[1, -1])) + 1
        lines = np.empty((side, stop - first + 2 * MARGIN), np.float32)
        for row in range(side):
            for wanted in range(first, stop, LANES):
                at = min(wanted, stride - LANES)
                above = load(codes, rows[0, row] * stride + at)
                below = load(codes, rows[1, row] * stride + at)
                blend = above * above + row_shares[1, row] * (below * below - above * above)
                store(lines, row * lines.shape[1] + MARGIN + at - first, low + gain * blend)
        apply_bands(lines, *make_bands(columns, shares, first), out[patch, plane])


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
