"""The objects of one plane, whether a segmenter found them or a label image gave them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cellcue.vision import measuring as column
from cellcue.vision.outlines import Runs
from cellcue.vision.working import WorkingImage


def nearest_pixels(
    shape: tuple[int, ...], source_shape: tuple[int, ...], step_px: float
) -> tuple[np.ndarray, np.ndarray]:
    """The source's row and column under the centre of each row and column of `shape`."""
    rows, columns = (
        np.minimum(((np.arange(side) + 0.5) * step_px).astype(int), source_side - 1)
        for side, source_side in zip(shape, source_shape, strict=True)
    )
    return rows, columns


@dataclass(frozen=True, eq=False)
class Nuclei:
    """The nuclei of a plane of `shape`. All properties have one row a nucleus, in its pixels.

    `labels` is an int32 image like the working `image`, with `k + 1` on nucleus `k`, and
    `boxes` has each one's (top, left, bottom, right) in it. `runs()` and `masks()` give the nuclei
    at the plane's own resolution.
    """

    shape: tuple[int, ...]
    diameter_px: float
    image: WorkingImage
    labels: np.ndarray
    boxes: np.ndarray
    runs: Callable[[], Runs]
    _table: np.ndarray
    _beliefs: np.ndarray

    @classmethod
    def none(cls, shape: tuple[int, ...], diameter_px: float, image: WorkingImage) -> "Nuclei":
        labels, table = np.zeros(image.pixels.shape, np.int32), np.empty((column.COLUMN_COUNT, 0))
        boxes, beliefs = np.empty((0, 4), np.int64), np.empty((0, 2))
        return cls(shape, diameter_px, image, labels, boxes, Runs.none, table, beliefs)

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def x_px(self) -> np.ndarray:
        return self._table[column.X]

    @property
    def y_px(self) -> np.ndarray:
        return self._table[column.Y]

    @property
    def area_px(self) -> np.ndarray:
        return self._table[column.AREA]

    @property
    def intensity(self) -> np.ndarray:
        """The mean above the local background. It is always positive."""
        return self._table[column.INTENSITY]

    @property
    def spread_px2(self) -> np.ndarray:
        """`(N, 3)`: the chromatin's variance along x, its covariance, and its variance along y."""
        return self._table[column.VAR_X : column.VAR_Y + 1].T.copy()

    @property
    def on_edge(self) -> np.ndarray:
        return self._table[column.ON_EDGE] > 0

    @property
    def texture(self) -> np.ndarray:
        """The standard deviation of its pixels, over `intensity`."""
        return self._table[column.TEXTURE]

    @property
    def peak_ratio(self) -> np.ndarray:
        """Its brightest pixel, over `intensity`."""
        return self._table[column.PEAK_RATIO]

    @property
    def confidence(self) -> np.ndarray:
        """How clear a centre the segmenter saw, from 0 to 1. It is 1 for given masks."""
        return self._beliefs[:, 0]

    @property
    def right_size(self) -> np.ndarray:
        """The segmenter's belief that it is a nucleus and that `diameter_px` fits, from 0 to 1."""
        return self._beliefs[:, 1]

    def masks(self) -> np.ndarray:
        """An int32 image of the plane's shape, with `k + 1` on the pixels of nucleus `k`."""
        return self.runs().paint(self.shape)
