"""Whether a position shows fluorescence, as the shipped detector needs, or transmitted light.

Fluorescence only adds light, so the darkest places are plain background, however crowded or hazy
the field. In phase contrast, bright field or a negative, they are the edges of things.
"""

from collections import deque
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from cellcue.compute.pool import Begin
from cellcue.vision.working import WorkingImage, flattened, resample

_TILE_PX = 48
_RIM_PX = 3
_LEAST_SIDE_PX = 24
_MOST_DIAMETER_PX = 20  # Larger nuclei are binned, so that no tile lies within one.
_MOST_TILES = 16
_TAIL_SHARE = 1 / 30
_PLAIN_SHARE = 1 / 8
_ROUGH_DARK_RATIO = 1.35
_PLAIN_DARK_RATIO = 0.7
_LEAST_DEPTH = 0.08
_FLOOR_DEPTH = 0.05
_NEGATIVE_DEPTH = 0.7
_VOTES = 3
_VOTE_EVERY_FRAMES = 32


class Modality:
    """Takes a vote on each frame until the last two agree, and then only now and then."""

    def __init__(self) -> None:
        self._votes: deque[bool] = deque(maxlen=_VOTES)
        self._frames = 0

    def begin_vote(self, plane: np.ndarray, diameter_px: float, begin: Begin) -> Callable[[], bool]:
        """Call what is returned, once, for whether the position is in transmitted light."""
        self._frames += 1
        is_settled = len(self._votes) > 1 and self._votes[-1] == self._votes[-2]
        if is_settled and self._frames % _VOTE_EVERY_FRAMES:
            return self._majority
        cast = begin(partial(looks_transmitted, plane, diameter_px))

        def count() -> bool:
            # A culture that has grown over its background is still in the same light.
            self._votes.append(self._majority() if (vote := cast()) is None else vote)
            return self._majority()

        return count

    def _majority(self) -> bool:
        return 2 * sum(self._votes) > len(self._votes)


def looks_transmitted(plane: np.ndarray, diameter_px: float) -> bool | None:
    """Whether `plane` plainly shows things darker than their background; None if it is unclear."""
    least_binning = max(1, round(diameter_px / _MOST_DIAMETER_PX))
    for binning in (least_binning, 2 * least_binning):  # Wide halos show only when binned.
        tiles = _busy_tiles(flattened(resample(plane, float(binning))))
        if not len(tiles):
            break
        dark_ratio, depth = _measure(tiles)
        is_rough = dark_ratio > _ROUGH_DARK_RATIO + 1 / len(tiles)
        if depth > _NEGATIVE_DEPTH or (is_rough and depth > _LEAST_DEPTH):
            return True
        if depth < _FLOOR_DEPTH or dark_ratio < _PLAIN_DARK_RATIO:
            return False
        if len(tiles) < _MOST_TILES:
            break
    return None


def _measure(tiles: np.ndarray) -> tuple[float, float]:
    """How much rougher the darkest pixels are than middling ones, and how deep they lie.

    The depth is below the plainest pixels, as a share of the whole range.
    """
    smooth = cv2.GaussianBlur(cv2.medianBlur(np.concatenate(tiles), 3), (5, 5), 1.0)
    slope = cv2.blur(cv2.magnitude(*(cv2.Sobel(smooth, -1, k, 1 - k) for k in (0, 1))), (5, 5))
    inner = slice(_RIM_PX, -_RIM_PX, 2)
    levels, slopes = (
        each.reshape(tiles.shape)[:, inner, inner].reshape(len(tiles), -1)
        for each in (smooth, slope)
    )
    order, count = levels.argsort(), levels.shape[1]
    levels, slopes = np.take_along_axis(levels, order, 1), np.take_along_axis(slopes, order, 1)
    tail, plain_count = int(_TAIL_SHARE * count), int(_PLAIN_SHARE * count)
    dark, middling = slopes[:, :tail].mean(), slopes[:, count // 4 : count * 3 // 5].mean()
    plainest = np.take_along_axis(levels, slopes.argpartition(plain_count)[:, :plain_count], 1)
    lowest, highest = levels[:, tail // 3], levels[:, -1 - tail // 3]
    depth = (np.median(plainest, axis=1) - lowest).sum() / max((highest - lowest).sum(), 1e-30)
    return float(dark) / max(float(middling), 1e-30), float(depth)


def _busy_tiles(image: WorkingImage) -> np.ndarray:
    """`(N, h, w)` tiles from the half of `image` that has the most detail."""
    top, left, bottom, right = image.box
    inside = image.pixels[top:bottom, left:right]
    if min(inside.shape) < _LEAST_SIDE_PX:
        return np.empty((0, 0, 0), np.float32)
    height, width = (min(side, _TILE_PX) for side in inside.shape)
    grid = inside.shape[0] // height, inside.shape[1] // width
    detail = np.abs(cv2.Laplacian(image.block_means, -1))
    ranks = np.argsort(-cv2.resize(detail, grid[::-1], interpolation=cv2.INTER_AREA), axis=None)
    chosen = ranks[:: max(1, len(ranks) // (2 * _MOST_TILES))][:_MOST_TILES]
    corners = np.column_stack(np.divmod(chosen, grid[1])) * inside.shape // grid
    return np.array([inside[y : y + height, x : x + width] for y, x in corners])
