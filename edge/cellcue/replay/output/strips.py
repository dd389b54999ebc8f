"""A picture strip around each trigger, cut while the frames go by."""

import json
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from cellcue.core.frame import Frame
from cellcue.core.results import FrameResult, Trigger
from cellcue.pages.strips import Still, Strip, StripPicture, keep_for_strips

MAX_STRIPS = 2000


class StripCutter:
    """Keeps the last few frames of one position, as far as `memory_bytes` allows.

    Finished strips wait in the file `spool`, so that memory does not grow with the movie.
    """

    def __init__(self, spool: Path, memory_bytes: int) -> None:
        self.triggers: list[Trigger] = []
        self._spool = spool
        self._memory_bytes = memory_bytes
        self._recent: list[Still] = []
        self._open: deque[Strip] = deque()

    def add(self, frame: Frame, result: FrameResult) -> None:
        now = Still(frame.time_s, frame.planes[0])
        for strip in self._open:
            strip.extend(now)
        self._store(sum(strip.is_whole for strip in self._open))
        for trigger in result.triggers[: MAX_STRIPS - len(self.triggers)]:
            self.triggers.append(trigger)
            place_px = trigger.x_px, trigger.y_px
            self._open.append(Strip(place_px, result.diameter_px, self._recent, now))
        keep_for_strips(self._recent, now)
        while len(self._recent) * frame.pixels.nbytes > self._memory_bytes:
            del self._recent[0]

    def strips(self) -> Iterator[tuple[Trigger, StripPicture]]:
        """Each of `triggers` with its strip, once the last frame has been added."""
        self._store(len(self._open))
        if self.triggers:
            with self._spool.open(encoding="ascii") as lines:
                for trigger, line in zip(self.triggers, lines, strict=True):
                    yield trigger, StripPicture(*json.loads(line))

    def _store(self, count: int) -> None:
        if count:
            with self._spool.open("a", encoding="ascii") as lines:
                lines.writelines(
                    json.dumps(self._open.popleft().draw()) + "\n" for _ in range(count)
                )
