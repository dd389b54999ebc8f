"""How well two sketches match, in place and at every shift."""

from functools import cached_property

import cv2
import numpy as np

from cellcue.compute.jit import brief_kernel


@brief_kernel
def likeness(before: np.ndarray, after: np.ndarray) -> float:
    """The correlation of two int8 sketches of one shape. It is 0 if either is empty."""
    both = first = second = np.int64(0)
    for y in range(len(before)):
        one, other = before[y], after[y]
        for x in range(len(one)):
            a, b = np.int64(one[x]), np.int64(other[x])
            both, first, second = both + a * b, first + a * a, second + b * b
    return both / np.sqrt(max(float(first) * second, 1.0))


class Correlations:
    """Of two `(H, W)` sketches. Each map is `(2H - 1, 2W - 1)`, with no shift in the middle.

    Nothing is computed until it is asked for.
    """

    def __init__(self, before: np.ndarray, after: np.ndarray) -> None:
        self._sketches = before, after
        self.middle = before.shape[0] - 1, before.shape[1] - 1

    @cached_property
    def _spectra(self) -> list[np.ndarray]:
        height, width = self._sketches[0].shape
        padded = np.zeros([cv2.getOptimalDFTSize(2 * side) for side in (height, width)], np.float32)
        spectra = []
        for sketch in self._sketches:
            padded[:height, :width] = sketch / np.float32(max(cv2.norm(sketch), 1.0))
            spectra.append(cv2.dft(padded, nonzeroRows=height))
        return spectra

    @cached_property
    def across(self) -> np.ndarray:
        """The correlation of the whole sketches, with the earlier one shifted."""
        return self._correlate(0, 1)

    @cached_property
    def within_before(self) -> np.ndarray:
        return self._correlate(0, 0)

    @cached_property
    def within_after(self) -> np.ndarray:
        return self._correlate(1, 1)

    @cached_property
    def shares(self) -> tuple[np.ndarray, np.ndarray]:
        """The share of each sketch's energy that lies in the overlap."""
        before, after = self._sketches
        return _overlap_shares(before)[::-1, ::-1], _overlap_shares(after)

    def _correlate(self, first: int, second: int) -> np.ndarray:
        spectrum = cv2.mulSpectrums(self._spectra[second], self._spectra[first], 0, conjB=True)
        sums = cv2.idft(spectrum, flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE)
        rows, columns = self.middle
        return np.roll(sums, self.middle, (0, 1))[: 2 * rows + 1, : 2 * columns + 1]


def _overlap_shares(sketch: np.ndarray) -> np.ndarray:
    """The share of its energy that `sketch` has under a window of its own size, at each shift."""
    sums = np.square(sketch, dtype=np.float32)
    sums /= max(sums.sum(), 1.0)
    for _ in range(2):
        running = sums.cumsum(axis=0)
        sums = np.concatenate([running, running[-1] - running[:-1]]).T
    return sums
