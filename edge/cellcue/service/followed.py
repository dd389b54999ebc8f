"""The cells that senders are following, for the status and the live page."""

import time
from typing import Any

from cellcue.core.frame import Frame
from cellcue.core.limits import MAX_FOLLOWED_CELLS
from cellcue.core.results import FrameResult

# No frame comes to say that the last follow of an experiment is over.
_SILENCE_S = 120.0


class FollowedCells:
    """One thread notes frames, and any may ask."""

    def __init__(self) -> None:
        self._cells: dict[tuple[str | None, str], tuple[float, dict[str, Any]]] = {}

    def note(self, frame: Frame, result: FrameResult) -> None:
        cells, now_s = self._cells, time.monotonic()
        if frame.following is not None:
            cells = {
                (run, name): (now_s if run == frame.run else heard_s, cell)
                for (run, name), (heard_s, cell) in cells.items()
                if (name in frame.following if run == frame.run else now_s - heard_s < _SILENCE_S)
            }
        if frame.follow:
            cell = {
                "position": frame.position,
                "origin": frame.follow.position,
                "track": frame.follow.track,
                "frames": frame.seq + 1,
                "seen": result.followed is not None,
                **(result.followed.fields() if result.followed else {}),
            }
            entries = (cells | {(frame.run, frame.position): (now_s, cell)}).items()
            cells = dict(list(entries)[-MAX_FOLLOWED_CELLS:])
        self._cells = cells

    def describe(self) -> list[dict[str, Any]]:
        since_s = time.monotonic() - _SILENCE_S
        return [cell for heard_s, cell in self._cells.values() if heard_s > since_s]
