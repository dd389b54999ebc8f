"""What the daemon keeps for whoever watches, as raw pixels. The viewer's process draws them."""

import itertools
import threading
import time
import uuid
from collections import OrderedDict, deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cellcue.core import limits
from cellcue.core.frame import Frame
from cellcue.core.results import FrameResult, Trigger
from cellcue.pages.strips import TILES_A_SIDE, Still, Strip
from cellcue.service.dispatcher import Verdict
from cellcue.service.stills import StillStore

# Of the triggers that fired, and as many of those held back.
TRIGGERS_SHOWN = 24
_FIRED_BYTES, _HELD_BYTES = 8 * 2**20, 2 * 2**20
_LEAST_TRIGGER_BYTES = 2**14


@dataclass(eq=False)
class _Shown:
    """A trigger and its strip. `changed` is the number of the last change to that."""

    id: int
    trigger: Trigger
    strip: Strip
    size_bytes: int
    decided_s: float
    changed: int


class _Shelf:
    """The latest triggers that fit into `room_bytes`."""

    def __init__(self, room_bytes: int) -> None:
        self.triggers: deque[_Shown] = deque()
        self._free_bytes = room_bytes

    def add(self, shown: _Shown) -> list[_Shown]:
        """Returns those that had to go."""
        self.triggers.append(shown)
        self._free_bytes -= shown.size_bytes
        gone = []
        while self._free_bytes < 0:
            gone.append(self.triggers.popleft())
            self._free_bytes += gone[-1].size_bytes
        return gone


@dataclass(eq=False)
class _Position:
    """Its counts since the daemon started. `seen_s` is when its last processed frame arrived."""

    frames: int = 0
    flawed: int = 0
    lost: int = 0
    fired: int = 0
    held_back: int = 0
    run: str | None = None
    shape: tuple[int, ...] = ()
    time_s: float = 0.0
    seen_s: float | None = None
    interval_s: float | None = None
    changed: int = 0
    frame_number: int = 0
    growing: list[_Shown] = field(default_factory=list)

    def row(self, now_s: float) -> dict[str, Any]:
        counts = ("frames", "flawed", "lost", "fired", "held_back", "interval_s")
        age_s = None if self.seen_s is None else now_s - self.seen_s
        return {name: getattr(self, name) for name in counts} | {"age_s": age_s}


class Viewing:
    """Told of each frame after its result has left. Any thread may use it.

    Changes are numbered, so that a viewer is sent only what is new to it.
    """

    def __init__(self) -> None:
        self._identity = uuid.uuid4().hex
        self._lock = threading.Lock()
        self._number = 0
        self._positions: OrderedDict[str, _Position] = OrderedDict()
        self._latest = ""
        self._store = StillStore()
        self._shelves = _Shelf(_FIRED_BYTES), _Shelf(_HELD_BYTES)

    def keep(self, frame: Frame, arrival_s: float, verdict: Verdict, message: bytes) -> None:
        result, now = verdict.result, Still(frame.time_s, frame.planes[0])
        with self._lock:
            position = self._touch(frame.position)
            goes_on = (frame.run, now.pixels.shape) == (position.run, position.shape)
            if not (goes_on and frame.time_s >= position.time_s):
                self._store.forget(frame.position)
                position.growing = []
            for shown in position.growing:
                shown.strip.extend(now)
                shown.changed = self._number
            position.growing = [shown for shown in position.growing if not shown.strip.is_whole]
            self._start_strips(position, now, verdict)
            self._store.add(frame, now, message)
            self._note_frame(position, frame, result, arrival_s)

    def note_loss(self, name: str) -> None:
        """A frame of this position was dropped or rejected."""
        with self._lock:
            self._touch(name).lost += 1

    def look(self, request: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
        """The reply to a viewer, and the pixels and result that go with it.

        `position` chooses the triggers, and `field` the frame; without them, any will do.
        `daemon`, `number` and `frame_number` are from the last reply that the viewer had.
        """
        seen = request if request.get("daemon") == self._identity else {}
        number, now_s = seen.get("number", 0), time.monotonic()
        with self._lock:
            news = itertools.takewhile(
                lambda item: item[1].changed > number, reversed(self._positions.items())
            )
            reply: dict[str, Any] = {
                "daemon": self._identity,
                "number": self._number,
                "positions": [position.row(now_s) | {"name": name} for name, position in news],
                "triggers": self._triggers(request.get("position"), number, now_s),
                "frame": None,
            }
            name = request.get("field", self._latest)
            position, kept = self._positions.get(name), self._store.get(name)
            if not (position and kept):
                return reply, []
            still = kept.stills[-1]
            reply["frame"] = {"position": name, "number": position.frame_number}
            if position.frame_number == seen.get("frame_number"):
                return reply, []
            reply["frame"] |= {"shape": position.shape}
            reply["frame"]["layout"] = still.pixels.dtype.str, still.pixels.shape
            return reply, [np.ascontiguousarray(still.pixels), kept.result]

    def _touch(self, name: str) -> _Position:
        self._number += 1
        if (position := self._positions.get(name)) is None:
            position = self._positions[name] = _Position()
        position.changed = self._number
        self._positions.move_to_end(name)
        if len(self._positions) > limits.MAX_POSITIONS:
            self._store.forget(self._positions.popitem(last=False)[0])
        return position

    def _note_frame(
        self, position: _Position, frame: Frame, result: FrameResult, arrival_s: float
    ) -> None:
        position.frames += 1
        position.flawed += result.flaw is not None
        position.fired += len(result.triggers)
        position.held_back += len(result.held_back)
        position.interval_s = position.seen_s and arrival_s - position.seen_s
        position.run, position.shape = frame.run, frame.pixels.shape[-2:]
        position.time_s, position.seen_s = frame.time_s, arrival_s
        position.frame_number, self._latest = self._number, frame.position

    def _start_strips(self, position: _Position, now: Still, verdict: Verdict) -> None:
        result = verdict.result
        kept = self._store.get(result.position)
        both = (verdict.fired_ids, result.triggers), (verdict.held_ids, result.held_back)
        for shelf, (ids, triggers) in zip(self._shelves, both, strict=True):
            for number, trigger in list(zip(ids, triggers, strict=True))[-TRIGGERS_SHOWN:]:
                place_px = trigger.x_px, trigger.y_px
                strip = Strip(place_px, result.diameter_px, kept.stills if kept else (), now)
                whole_bytes = (2 * TILES_A_SIDE + 1) * strip.tiles[-1].pixels.nbytes
                size_bytes = max(whole_bytes, _LEAST_TRIGGER_BYTES)
                shown = _Shown(number, trigger, strip, size_bytes, time.monotonic(), self._number)
                position.growing.append(shown)
                for gone in shelf.add(shown):
                    home = self._positions.get(gone.trigger.position)
                    if home and gone in home.growing:
                        home.growing.remove(gone)

    def _triggers(self, position: str | None, number: int, now_s: float) -> list[dict[str, Any]]:
        rows = []
        for shelf in self._shelves:
            wanted = (s for s in reversed(shelf.triggers) if position in (None, s.trigger.position))
            for shown in itertools.islice(wanted, TRIGGERS_SHOWN):
                row = shown.trigger.fields(shown.id) | {"age_s": now_s - shown.decided_s}
                row["held_back"] = shown.trigger.held_back
                if shown.changed > number:
                    row["before_count"] = shown.strip.before_count
                    row["tiles"] = [
                        (offset_s, pixels.dtype.str, pixels.shape, pixels.tobytes())
                        for offset_s, pixels in shown.strip.tiles
                    ]
                rows.append(row)
        return sorted(rows, key=lambda row: -row["id"])
