"""A picture strip around each trigger, cut while the frames go by."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from cellcue.frame import Frame
from cellcue.pages import pictures
from cellcue.results import FrameResult, Trigger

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

    def finished(self) -> Strip:
        offsets_s, tiles = zip(*self.tiles, strict=True)
        row = pictures.stretch(np.hstack(tiles), gamma=_GAMMA)
        uri = pictures.data_uri(pictures.resize(row, _TILE_PX * len(tiles)), "jpeg")
        return Strip(self.trigger, list(offsets_s), uri)


class StripCutter:
    """Keeps the last few frames of one position, as far as `memory_bytes` allows."""

    def __init__(self, memory_bytes: int) -> None:
        self._memory_bytes = memory_bytes
        self._recent: deque[tuple[float, np.ndarray]] = deque()
        self._open: deque[_OpenStrip] = deque()
        self._strips: list[Strip] = []

    def add(self, frame: Frame, result: FrameResult) -> None:
        plane = frame.planes[0]
        room = MAX_STRIPS - len(self._strips) - len(self._open)
        for trigger in result.triggers[:room]:
            side_px = round(_SIDE_DIAMETERS * (result.diameter_px or _TILE_PX))
            strip = _OpenStrip(trigger, side_px, [], len(self._recent) + 1 + _TILES_AFTER)
            for earlier in self._recent:
                strip.extend(*earlier)
            self._open.append(strip)
        for strip in self._open:
            if strip.wants(frame.time_s):
                strip.extend(frame.time_s, plane)
        while self._open and len(self._open[0].tiles) == self._open[0].tile_count:
            self._strips.append(self._open.popleft().finished())
        self._recent.append((frame.time_s, plane))
        while len(self._recent) > min(_FRAMES_BEFORE, self._memory_bytes // frame.pixels.nbytes):
            self._recent.popleft()

    def finish(self) -> list[Strip]:
        return [*self._strips, *(strip.finished() for strip in self._open)]
