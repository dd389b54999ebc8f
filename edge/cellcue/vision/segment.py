"""Finding the nuclei of one plane."""

from dataclasses import dataclass

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.compute.pool import run_in_chunks, thread_limit
from cellcue.vision import measuring as column
from cellcue.vision.background import estimate_background
from cellcue.vision.clumps import cut_clump
from cellcue.vision.foreground import Foreground, find_foreground
from cellcue.vision.measuring import measure_clumps
from cellcue.vision.padding import without_padding
from cellcue.vision.smoothing import BLOCK_PX, smooth_plane

# Planes are binned until a nucleus is between this wide and twice this wide.
_LEAST_WORKING_DIAMETER_PX = 16
_CLUMPS_PER_CHUNK = 16


@dataclass(frozen=True, eq=False)
class Nuclei:
    """The nuclei of a plane of `shape`. All properties have one row a nucleus, in its pixels."""

    shape: tuple[int, ...]
    diameter_px: float
    _binning: int
    _table: np.ndarray
    _foreground: Foreground | None
    _corner_px: tuple[int, int] = (0, 0)

    @classmethod
    def none(cls, shape: tuple[int, ...], diameter_px: float) -> "Nuclei":
        return cls(shape, diameter_px, 1, np.empty((0, column.COLUMN_COUNT)), None)

    def __len__(self) -> int:
        return len(self._table)

    @property
    def x_px(self) -> np.ndarray:
        return (self._table[:, column.X] + 0.5) * self._binning - 0.5 + self._corner_px[0]

    @property
    def y_px(self) -> np.ndarray:
        return (self._table[:, column.Y] + 0.5) * self._binning - 0.5 + self._corner_px[1]

    @property
    def area_px(self) -> np.ndarray:
        return self._table[:, column.AREA] * self._binning**2

    @property
    def intensity(self) -> np.ndarray:
        """The mean above the background."""
        return self._table[:, column.MASS] / self._table[:, column.AREA]

    @property
    def spread_px2(self) -> np.ndarray:
        """`(N, 3)`: the chromatin's variance along x, its covariance, and its variance along y."""
        return self._table[:, column.VAR_X : column.VAR_Y + 1] * self._binning**2

    @property
    def on_edge(self) -> np.ndarray:
        return self._table[:, column.ON_EDGE] > 0

    @property
    def in_clump(self) -> np.ndarray:
        """Whether each was cut from others that touch it."""
        clumps = self._table[:, column.CLUMP].astype(int)
        return np.bincount(clumps)[clumps] > 1

    @property
    def clarity(self) -> np.ndarray:
        """How far each stands out from the noise and the clutter; 2 is barely."""
        return self._table[:, column.CLARITY]

    @property
    def sharpness(self) -> np.ndarray:
        """The step at each one's edge, over its intensity. It falls with a loss of focus."""
        return self._table[:, column.SHARPNESS]

    def masks(self) -> np.ndarray:
        """An int32 image with `k + 1` on the pixels of nucleus `k`."""
        masks = np.zeros(self.shape, np.int32)
        if self._foreground is not None:
            _, weight, runs, starts = self._foreground
            working_px = self.diameter_px / self._binning
            image = masks[self._corner_px[1] :, self._corner_px[0] :]
            _paint(self._table, weight, runs, starts, working_px, self._binning, image)
        return masks


def find_nuclei(plane: np.ndarray, diameter_px: float, threads: int | None = None) -> Nuclei:
    """Segment `(H, W)` finite pixels, whose typical nucleus is `diameter_px` wide."""
    binning = max(1, int(diameter_px / _LEAST_WORKING_DIAMETER_PX))
    working_px = diameter_px / binning
    tables = {-1: np.empty((0, column.COLUMN_COUNT))}
    image, corner_px = without_padding(plane)
    if min(image.shape) // binning < 2 * BLOCK_PX:
        return Nuclei.none(plane.shape, diameter_px)
    with thread_limit(threads):
        smooth, blocks = smooth_plane(image, binning)
        background, noise = estimate_background(smooth, blocks, working_px)
        foreground = find_foreground(smooth, background, noise, working_px)

        def measure(first: int, stop: int) -> None:
            tables[first] = measure_clumps(*foreground, first, stop, noise, working_px)

        run_in_chunks(measure, len(foreground.starts) - 1, _CLUMPS_PER_CHUNK)
    table = np.concatenate([tables[first] for first in sorted(tables)])
    return Nuclei(plane.shape, diameter_px, binning, table, foreground, corner_px)


@kernel
def _paint(
    table: np.ndarray,
    weight: np.ndarray,
    runs: np.ndarray,
    starts: np.ndarray,
    working_px: float,
    binning: int,
    masks: np.ndarray,
) -> None:
    """Cut the clumps of `table` again, and draw their nuclei in `masks`."""
    row, stop = 0, len(table)
    while row < stop:
        clump = int(table[row, column.CLUMP])
        own_runs = runs[starts[clump] : starts[clump + 1]]
        parts, count, top, left = cut_clump(own_runs, weight, working_px)
        labels = np.zeros(count + 1, np.int32)
        while row < stop and table[row, column.CLUMP] == clump:
            labels[int(table[row, column.PART])] = row + 1
            row += 1
        for y in range(binning, (len(parts) - 1) * binning):
            for x in range(binning, (parts.shape[1] - 1) * binning):
                label = labels[parts[y // binning, x // binning]]
                if label:
                    masks[top * binning + y, left * binning + x] = label
