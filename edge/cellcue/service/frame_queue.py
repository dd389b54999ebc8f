"""The frames that wait for the pipeline: the newest of each position, and no more than fit."""

import itertools
import threading
from collections import OrderedDict
from typing import NamedTuple

from cellcue.core import limits
from cellcue.core.frame import Frame
from cellcue.core.sequence import order, repeat_reason

# A small frame keeps a whole receive buffer of ZeroMQ alive.
_OVERHEAD_BYTES = 12 * 1024
_STOPPING = "the daemon is stopping"


class Arrival(NamedTuple):
    """`time_s` is on the clock of `time.monotonic`."""

    frame: Frame
    time_s: float


Drop = tuple[Arrival, str]
# The run and the position: a frame of one run never replaces that of another.
_Key = tuple[str | None, str]


class FrameQueue:
    """Positions take turns: a newer frame replaces the waiting one, and keeps its place in line."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._held_bytes = 0
        self._waiting: OrderedDict[_Key, Arrival] = OrderedDict()
        self._last_turn: OrderedDict[_Key, int] = OrderedDict()
        self._turns = itertools.count(1)
        self._closed = False
        self._changed = threading.Condition(threading.Lock())

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, arrival: Arrival) -> list[Drop]:
        """Add a frame without waiting, and return the frames that must go, with the reasons."""
        frame, drops = arrival.frame, []
        key = frame.run, frame.position
        with self._changed:
            if self._closed:
                return [(arrival, _STOPPING)]
            if older := self._waiting.get(key):
                if order(frame, older.frame) == "repeat":
                    return [(arrival, repeat_reason(frame, older.frame))]
                self._held_bytes -= _size_bytes(older)
                drops.append((older, "overload: a newer frame of this position came first"))
            self._waiting[key] = arrival
            self._held_bytes += _size_bytes(arrival)
            while self._held_bytes > self._max_bytes and len(self._waiting) > 1:
                drops.append((self._evict(), "overload: the waiting frames fill queue_mb"))
            self._changed.notify()
        return drops

    def get(self) -> Arrival | None:
        """Wait for the next frame. None: the queue is closed."""
        with self._changed:
            while not (self._waiting or self._closed):
                self._changed.wait()
            if self._closed:
                return None
            position, arrival = self._waiting.popitem(last=False)
            self._held_bytes -= _size_bytes(arrival)
            self._last_turn[position] = next(self._turns)
            self._last_turn.move_to_end(position)
            if len(self._last_turn) > limits.MAX_POSITIONS:
                self._last_turn.popitem(last=False)
            return arrival

    def close(self) -> list[Drop]:
        """Take no more frames, and return those that were waiting."""
        with self._changed:
            self._closed = True
            drops = [(arrival, _STOPPING) for arrival in self._waiting.values()]
            self._waiting.clear()
            self._changed.notify()
        return drops

    def _evict(self) -> Arrival:
        """The position that was served last gives way, so none can lose every time."""
        position = max(reversed(self._waiting), key=lambda name: self._last_turn.get(name, 0))
        arrival = self._waiting.pop(position)
        self._held_bytes -= _size_bytes(arrival)
        return arrival


def _size_bytes(arrival: Arrival) -> int:
    return arrival.frame.size_bytes + _OVERHEAD_BYTES
