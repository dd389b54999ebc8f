"""The latest frames, kept as they came for whoever watches. The viewer's process draws them."""

import itertools
import threading
import time
from collections import OrderedDict
from typing import NamedTuple

from cellcue.core.frame import Frame

_KEPT_BYTES = 48 * 2**20
_KEPT_POSITIONS = 96
_WATCHED_FOR_S = 60.0


class Sight(NamedTuple):
    """A processed frame and its packed result. `number` grows with each."""

    number: int
    frame: Frame
    result: bytes


class LatestFrames:
    """Keeps one frame, or, while someone is watching, the last of each recent position."""

    def __init__(self) -> None:
        self._sights: OrderedDict[str, Sight] = OrderedDict()
        self._held_bytes = 0
        self._numbers = itertools.count(1)
        self._watched_until_s = 0.0
        self._lock = threading.Lock()

    def keep(self, frame: Frame, result: bytes) -> None:
        room_bytes = _KEPT_BYTES if time.monotonic() < self._watched_until_s else 0
        with self._lock:
            if older := self._sights.pop(frame.position, None):
                self._held_bytes -= older.frame.pixels.nbytes
            self._sights[frame.position] = Sight(next(self._numbers), frame, result)
            self._held_bytes += frame.pixels.nbytes
            while len(self._sights) > (1 if self._held_bytes > room_bytes else _KEPT_POSITIONS):
                self._held_bytes -= self._sights.popitem(last=False)[1].frame.pixels.nbytes

    def look(self, position: str | None) -> tuple[list[str], Sight | None]:
        """The positions on offer, and the latest frame of `position`, or of any if it is None."""
        self._watched_until_s = time.monotonic() + _WATCHED_FOR_S
        with self._lock:
            names = list(self._sights)
            return names, self._sights.get(position or (names[-1] if names else ""))
