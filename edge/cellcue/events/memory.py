"""The earlier frames that a detector compares with the present one, at a byte a working pixel."""

from dataclasses import dataclass, field

import numpy as np

from cellcue.compute.jit import kernel_with

# Frames are compared at least this far apart, so that fast imaging still shows a change.
LEAST_GAP_S = 25.0
# Faster frames are not all kept, which bounds the memory at any rate.
_LEAST_KEPT_SHARE = 0.36
TOP_CODE = 255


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
        codes, levels = _encode(image, ranges.astype(float, order="C"))
        return cls(time_s, codes, levels, step_px)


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
def _encode(image: np.ndarray, ranges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    codes = np.empty(image.shape, np.uint8)
    levels = np.empty((len(image), TOP_CODE + 1), np.float32)
    for channel in range(len(image)):
        span = max(ranges[channel, 1] - ranges[channel, 0], 1e-20)
        for code in range(TOP_CODE + 1):
            levels[channel, code] = ranges[channel, 0] + span * (code / TOP_CODE) ** 2
        low, gain = np.float32(ranges[channel, 0]), np.float32(1 / span)
        values, out = image[channel].reshape(-1), codes[channel].reshape(-1)
        for pixel in range(len(values)):
            share = min(max((values[pixel] - low) * gain, np.float32(0)), np.float32(1))
            out[pixel] = np.int32(np.sqrt(share) * np.float32(TOP_CODE) + np.float32(0.5))
    return codes, levels
