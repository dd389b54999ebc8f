"""A picture strip around each trigger, cut while the frames go by."""

import json
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cellcue.core.frame import Frame
from cellcue.core.results import FrameResult, Trigger
from cellcue.pages import pictures

MAX_STRIPS = 2000

_FRAMES_BEFORE = 3
_TILES_AFTER = 2
# In a fast movie the very next frames would not yet show whether the trigger was right.
_LEAST_STEP_AFTER_S = 30.0
_SIDE_DIAMETERS = 3.2
_TILE_PX = 88
_GAMMA = 0.8


@dataclass(frozen=True)
class Strip:
    """Tile `k` of the picture is `offsets_s[k]` seconds after the trigger's frame."""

    trigger: Trigger
    offsets_s: list[float]
    picture_uri: str

    @property
    def layout(self) -> tuple[float, float]:
        """Its left margin and width as shares of a whole strip, so that triggers line up."""
        whole = _FRAMES_BEFORE + 1 + _TILES_AFTER
        tiles_before = sum(offset_s < 0 for offset_s in self.offsets_s)
        return (_FRAMES_BEFORE - tiles_before) / whole, len(self.offsets_s) / whole


@dataclass(frozen=True)
class _OpenStrip:
    trigger: Trigger
    side_px: int
    tiles: list[tuple[float, np.ndarray]]
    tile_count: int

    def extend(self, time_s: float, plane: np.ndarray) -> None:
        tile = pictures.crop(plane, self.trigger.x_px, self.trigger.y_px, self.side_px)
        self.tiles.append((time_s - self.trigger.time_s, tile))

    def wants(self, time_s: float) -> bool:
        if not self.tiles or time_s == self.trigger.time_s:
            return True
        step_s = time_s - self.trigger.time_s - self.tiles[-1][0]
        return len(self.tiles) < self.tile_count and step_s >= _LEAST_STEP_AFTER_S

    def spool_line(self) -> str:
        offsets_s, tiles = zip(*self.tiles, strict=True)
        # The middle sets the contrast, or a bright neighbour would hide a dim cell.
        middle = slice(self.side_px // 4, -(self.side_px // 4))
        grey_range = pictures.display_range(np.hstack([tile[middle, middle] for tile in tiles]))
        row = pictures.stretch(np.hstack(tiles), grey_range, _GAMMA)
        uri = pictures.data_uri(pictures.resize(row, _TILE_PX * len(tiles)), "jpeg")
        return json.dumps([offsets_s, uri]) + "\n"


class StripCutter:
    """Keeps the last few frames of one position, as far as `memory_bytes` allows.

    Finished strips wait in the file `spool`, so that memory does not grow with the movie.
    """

    def __init__(self, spool: Path, memory_bytes: int) -> None:
        self.triggers: list[Trigger] = []
        self._spool = spool
        self._memory_bytes = memory_bytes
        self._recent: deque[tuple[float, np.ndarray]] = deque()
        self._open: deque[_OpenStrip] = deque()

    def add(self, frame: Frame, result: FrameResult) -> None:
        plane = frame.planes[0]
        for trigger in result.triggers[: MAX_STRIPS - len(self.triggers)]:
            self.triggers.append(trigger)
            side_px = round(_SIDE_DIAMETERS * (result.diameter_px or _TILE_PX))
            strip = _OpenStrip(trigger, side_px, [], len(self._recent) + 1 + _TILES_AFTER)
            for earlier in self._recent:
                strip.extend(*earlier)
            self._open.append(strip)
        for strip in self._open:
            if strip.wants(frame.time_s):
                strip.extend(frame.time_s, plane)
        self._store(sum(len(strip.tiles) == strip.tile_count for strip in self._open))
        self._recent.append((frame.time_s, plane))
        while len(self._recent) > min(_FRAMES_BEFORE, self._memory_bytes // frame.pixels.nbytes):
            self._recent.popleft()

    def strips(self) -> Iterator[Strip]:
        """The strip of each of `triggers`, once the last frame has been added."""
        self._store(len(self._open))
        if self.triggers:
            with self._spool.open(encoding="ascii") as lines:
                for trigger, line in zip(self.triggers, lines, strict=True):
                    yield Strip(trigger, *json.loads(line))

    def _store(self, count: int) -> None:
        if count:
            with self._spool.open("a", encoding="ascii") as lines:
                lines.writelines(self._open.popleft().spool_line() for _ in range(count))
