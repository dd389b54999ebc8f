"""The earlier frames that a detector compares with the present one, at a byte a working pixel."""

from dataclasses import dataclass, field

import numpy as np

from cellcue.compute.jit import kernel, kernel_with

# Frames are compared at least this far apart, so that fast imaging still shows a change.
LEAST_GAP_S = 25.0
# Faster frames are not all kept, which bounds the memory at any rate.
_LEAST_KEPT_SHARE = 0.36
_TOP_CODE = 255


@dataclass(eq=False)
class Snapshot:
    """`codes` is `(C, h, w)` uint8. Code `k` of channel `c` stands for `levels[c, k]`.

    A working pixel spans `step_px` (x, y) pixels of the frame. `shift_px` is how far the field
    has moved since.
    """

    time_s: float
    codes: np.ndarray
    levels: np.ndarray
    step_px: tuple[float, float]
    shift_px: np.ndarray = field(default_factory=lambda: np.zeros(2))

    @classmethod
    def of(
        cls, time_s: float, image: np.ndarray, ranges: np.ndarray, step_px: tuple[float, float]
    ) -> "Snapshot":
        """From a `(C, h, w)` float32 image, clipped to each channel's `(C, 2)` lowest and highest.

        Codes follow the square root, as shot noise does, so dim nuclei keep their detail.
        """
        lows, spans = ranges[:, :1], np.maximum(ranges[:, 1:] - ranges[:, :1], 1e-20)
        codes = np.empty(image.shape, np.uint8)
        for plane, low, span, out in zip(image, lows[:, 0], spans[:, 0], codes, strict=True):
            _encode(plane.reshape(-1), np.float32(low), np.float32(1 / span), out.reshape(-1))
        levels = lows + spans * (np.arange(_TOP_CODE + 1) / _TOP_CODE) ** 2
        return cls(time_s, codes, levels.astype(np.float32), step_px)

    def cut(
        self, centres_px: np.ndarray, steps_px: np.ndarray, out: np.ndarray, plane: int
    ) -> None:
        """Fill a `plane` of `(N, planes, H, W)` around `(N, 2)` places of the present frame.

        A pixel of `out` spans `(N, 2)` `steps_px` of the frame; a negative step mirrors it.
        It shows the first channel, and NaN beyond this frame.
        """
        view = self.codes[0], self.levels[0], self.shift_px, self.step_px
        _cut(*view, centres_px, steps_px, out, plane)


class FrameMemory:
    """One position's recent frames, to give `count` of them that are at least `gap_s` apart.

    It keeps one fewer than that at slow rates, and at most four for each gap at any.
    """

    def __init__(self, count: int = 3, gap_s: float = LEAST_GAP_S) -> None:
        self._count, self._gap_s = count, gap_s
        self._kept: list[Snapshot] = []

    def advance(
        self, now: Snapshot, shift_px: tuple[float, float], gain: float = 1.0
    ) -> tuple[Snapshot, ...] | None:
        """Take in a frame, and return (..., earlier, previous, `now`); None for the first frame.

        Since the last frame, the field has moved by `shift_px` and brightened by `gain`.
        Early in a movie, the oldest frame stands in for those that do not exist yet.
        """
        for snapshot in self._kept:
            snapshot.shift_px += shift_px
            snapshot.levels *= gain
        frames = (*self._leading_to(now.time_s), now) if self._kept else None
        least_s = _LEAST_KEPT_SHARE * self._gap_s
        if not self._kept or abs(now.time_s - self._kept[-1].time_s) >= least_s:
            self._kept.append(now)
            # What the next frame will need, if it comes as soon as this one did.
            next_s = 2 * now.time_s - self._kept[max(len(self._kept) - 2, 0)].time_s
            oldest = self._leading_to(min(next_s, now.time_s + self._gap_s))[0]
            del self._kept[: self._kept.index(oldest)]
        return frames

    def _leading_to(self, time_s: float) -> list[Snapshot]:
        frames = [self._before(time_s)]
        while len(frames) < self._count - 1:
            frames.insert(0, self._before(frames[0].time_s))
        return frames

    def _before(self, time_s: float) -> Snapshot:
        older = (kept for kept in reversed(self._kept) if time_s - kept.time_s >= self._gap_s)
        return next(older, self._kept[0])


@kernel_with(fastmath={"nnan", "nsz"})
def _encode(values: np.ndarray, low: np.float32, gain: np.float32, codes: np.ndarray) -> None:
    for pixel in range(len(values)):
        share = min(max((values[pixel] - low) * gain, np.float32(0)), np.float32(1))
        codes[pixel] = np.int32(np.sqrt(share) * np.float32(_TOP_CODE) + np.float32(0.5))


@kernel
def _taps(centre: float, step: float, size: int, firsts: np.ndarray, shares: np.ndarray) -> None:
    """Each sample's first pixel along one axis, and the share of the next; NaN outside."""
    for sample in range(len(firsts)):
        place = centre + (sample - (len(firsts) - 1) / 2) * step
        inside = -1 < place < size
        place = min(place, size - 1.0) if place > 0 else 0.0  # Also for NaN, from a bad graph.
        firsts[sample] = int(place)
        shares[sample] = place - int(place) if inside else np.nan


@kernel
def _cut(
    codes: np.ndarray,
    levels: np.ndarray,
    shift_px: np.ndarray,
    own_step_px: tuple[float, float],
    centres_px: np.ndarray,
    steps_px: np.ndarray,
    out: np.ndarray,
    plane: int,
) -> None:
    """Bilinear samples: `codes` (h, w) -> `out` (N, planes, H, W)."""
    (height, width), low = codes.shape, levels[0]
    gain = (levels[_TOP_CODE] - low) / np.float32(_TOP_CODE**2)
    rows, row_shares = np.empty(out.shape[2], np.uint32), np.empty(out.shape[2], np.float32)
    columns, shares = np.empty(out.shape[3], np.uint32), np.empty(out.shape[3], np.float32)
    line = np.zeros(width + 1, np.float32)
    for patch in range(len(out)):
        x, y = (
            (centres_px[patch, 0] - shift_px[0] + 0.5) / own_step_px[0] - 0.5,
            (centres_px[patch, 1] - shift_px[1] + 0.5) / own_step_px[1] - 0.5,
        )
        _taps(x, steps_px[patch, 0] / own_step_px[0], width, columns, shares)
        _taps(y, steps_px[patch, 1] / own_step_px[1], height, rows, row_shares)
        first, stop = np.uint64(columns.min()), np.uint64(min(columns.max() + 2, width))
        for row in range(len(rows)):
            upper, lower = np.uint64(rows[row]), np.uint64(min(rows[row] + 1, height - 1))
            down = row_shares[row]
            for at in range(first, stop):
                above, below = np.float32(codes[upper, at]), np.float32(codes[lower, at])
                line[at] = low + gain * (above * above + down * (below * below - above * above))
            for sample in range(len(columns)):
                column = np.uint64(columns[sample])
                left, right = line[column], line[column + np.uint64(1)]
                out[patch, plane, row, sample] = left + shares[sample] * (right - left)
