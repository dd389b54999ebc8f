"""A strip: one place before, at and after an event. Every page's strips are cut and drawn here.

The macro `strip` of `parts.html` shows a `StripPicture`, with its times and the cell marked.
"""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from cellcue.pages import pictures
from cellcue.pages.environment import duration

# Each side shows the next frame, and the first ones this far away: in a fast movie, an event of
# minutes has barely begun three frames later. Just under round numbers, for intervals that jitter.
_REACHES_S = (0.0, 55.0, 170.0)
TILES_A_SIDE = len(_REACHES_S)

_SIDE_DIAMETERS = 3.2
_USUAL_DIAMETER_PX = 28.0
_TILE_PX = 96
_GAMMA = 0.75
_BLACK_QUANTILE, _GROUND_QUANTILE, _CELL_QUANTILE = 0.02, 0.4, 0.98
_HEADROOM = 1.1


@dataclass(eq=False)
class Still:
    """A frame's nuclear plane. One of its pixels spans `step_px` of the camera's."""

    time_s: float
    pixels: np.ndarray
    step_px: int = 1


class Tile(NamedTuple):
    """A square of raw pixels, `offset_s` after the event's frame."""

    offset_s: float
    pixels: np.ndarray


class StripPicture(NamedTuple):
    """`times` has a caption a tile. The event's tile follows the first `before_count`."""

    uri: str
    times: list[str]
    before_count: int


def keep_for_strips(stills: list[Still], newest: Still) -> list[Still]:
    """Add to a position's `stills`. Remove and return those that no later strip will show."""
    spent = []
    if len(stills) >= TILES_A_SIDE and stills[-1].time_s - stills[-2].time_s < _REACHES_S[1]:
        spent.append(stills.pop())
    stills.append(newest)
    while len(stills) > TILES_A_SIDE and newest.time_s - stills[1].time_s >= _REACHES_S[-1]:
        spent.append(stills.pop(0))
    return spent


class Strip:
    """Starts at the frame `now`, after the `earlier` ones, and grows through `extend`."""

    def __init__(
        self,
        place_px: tuple[float, float],
        diameter_px: float | None,
        earlier: Sequence[Still],
        now: Still,
    ) -> None:
        self._place_px, self._time_s = place_px, now.time_s
        self._side_px = _SIDE_DIAMETERS * (diameter_px or _USUAL_DIAMETER_PX)
        shown = _spread([now.time_s - still.time_s for still in reversed(earlier)])
        self.before_count = len(shown)
        self.tiles = [self._cut(earlier[-1 - k]) for k in reversed(shown)] + [self._cut(now)]
        self._settled_count = len(self.tiles)

    @property
    def is_whole(self) -> bool:
        return self._settled_count > self.before_count + TILES_A_SIDE

    def extend(self, later: Still) -> None:
        """Until a frame is late enough for the next tile, the latest stands in."""
        if not self.is_whole:
            self.tiles = [*self.tiles[: self._settled_count], self._cut(later)]
            reach_s = _REACHES_S[self._settled_count - self.before_count - 1]
            self._settled_count += self.tiles[-1].offset_s >= reach_s

    def draw(self) -> StripPicture:
        return draw_tiles(self.tiles, self.before_count)

    def _cut(self, still: Still) -> Tile:
        x_px, y_px = ((at_px + 0.5) / still.step_px - 0.5 for at_px in self._place_px)
        side_px = max(round(self._side_px / still.step_px), 3)
        square = pictures.crop(still.pixels, x_px, y_px, side_px)
        if side_px > _TILE_PX:
            square = pictures.resize(square.astype(np.float32), _TILE_PX).astype(square.dtype)
        return Tile(still.time_s - self._time_s, square)


def strip_in_movie(
    place_px: tuple[float, float],
    diameter_px: float | None,
    times_s: Sequence[float],
    index: int,
    read_plane: Callable[[int], np.ndarray],
) -> StripPicture:
    """The strip around frame `index` of a movie at hand. Only the frames shown are read."""

    def still(at: int) -> Still:
        return Still(times_s[at], read_plane(at))

    offsets_s = np.asarray(times_s) - times_s[index]
    earlier = [still(index - 1 - k) for k in reversed(_spread(-offsets_s[:index][::-1]))]
    strip = Strip(place_px, diameter_px, earlier, still(index))
    for k in _spread(offsets_s[index + 1 :]):
        strip.extend(still(index + 1 + k))
    return strip.draw()


def draw_tiles(tiles: Sequence[Tile], before_count: int) -> StripPicture:
    # Linear, because a cubic would dig a moat around a bright neighbour, and so lower black.
    squares = np.stack([cv2.resize(t.pixels.astype(np.float32), (_TILE_PX,) * 2) for t in tiles])
    row = pictures.stretch(np.hstack(list(squares)), _grey_range(squares), _GAMMA)
    times = [f"{'+' if t.offset_s > 0 else ''}{duration(t.offset_s, digits=2)}" for t in tiles]
    return StripPicture(pictures.data_uri(row, "jpeg"), times, before_count)


def _spread(gaps_s: Sequence[float] | np.ndarray) -> list[int]:
    """Which to show of the frames on one side, which are these growing gaps away."""
    shown = [-1]
    for reach_s in _REACHES_S:
        if shown[-1] + 1 < len(gaps_s):
            shown.append(min(bisect.bisect_left(gaps_s, reach_s, shown[-1] + 1), len(gaps_s) - 1))
    return shown[1:]


def _grey_range(squares: np.ndarray) -> tuple[float, float]:
    """White comes from the cell in the middle, or a bright neighbour would turn it black."""
    squares = np.nan_to_num(squares, posinf=0, neginf=0)
    black, ground = np.quantile(squares[:, ::4, ::4], (_BLACK_QUANTILE, _GROUND_QUANTILE))
    margin_px = round(_TILE_PX * (1 - 0.8 / _SIDE_DIAMETERS) / 2)
    middles = squares[:, margin_px:-margin_px, margin_px:-margin_px].reshape(len(squares), -1)
    heights = np.quantile(middles, _CELL_QUANTILE, axis=1) - black
    # A neighbour may cross the middle in a tile or two. In phase contrast, cells are darker
    # than their ground.
    height = max(_HEADROOM * min(heights.max(), 2 * np.median(heights)), 2 * (ground - black))
    return float(black), float(black + (height if height > 0 else 1))
