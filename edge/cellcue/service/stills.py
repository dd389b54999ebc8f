"""The last few frames of every position, within a fixed amount of memory."""

from collections import OrderedDict, defaultdict
from dataclasses import dataclass, field

import cv2

from cellcue.core.frame import Frame
from cellcue.pages.strips import Still, keep_for_strips

KEPT_BYTES = 128 * 2**20
_SMALLEST_TO_HALVE_BYTES = 2**17
_OVERHEAD_BYTES = 1024


@dataclass(eq=False)
class Kept:
    """A position's frames, the newest last, and the packed result of that one."""

    stills: list[Still] = field(default_factory=list)
    result: bytes = b""


class StillStore:
    """Holds frames as they came, at no cost, until memory is short.

    Then it halves the largest, and only when all are small forgets the longest-unseen position.
    """

    def __init__(self, room_bytes: int = KEPT_BYTES) -> None:
        self._room_bytes = room_bytes
        self._positions: OrderedDict[str, Kept] = OrderedDict()
        self._size_bytes: dict[Still, int] = {}
        self._by_power_of_two: dict[int, dict[Still, None]] = defaultdict(dict)
        self.held_bytes = 0

    def get(self, position: str) -> Kept | None:
        return self._positions.get(position)

    def add(self, frame: Frame, still: Still, result: bytes) -> None:
        kept = self._positions.setdefault(frame.position, Kept())
        self._positions.move_to_end(frame.position)
        self.held_bytes += len(result) - len(kept.result)
        kept.result = result
        # A view of one channel keeps all of the frame's buffer alive.
        self._count(still, frame.pixels.nbytes)
        for spent in keep_for_strips(kept.stills, still):
            self._uncount(spent)
        while self.held_bytes > self._room_bytes:
            self._make_room()

    def forget(self, position: str) -> None:
        if kept := self._positions.pop(position, None):
            self.held_bytes -= len(kept.result)
            for still in kept.stills:
                self._uncount(still)

    def _make_room(self) -> None:
        power = max(power for power, stills in self._by_power_of_two.items() if stills)
        largest = next(iter(self._by_power_of_two[power]))
        size_bytes, pixels = self._size_bytes[largest] - _OVERHEAD_BYTES, largest.pixels
        if size_bytes > pixels.nbytes:
            largest.pixels = pixels.copy()
        elif size_bytes >= _SMALLEST_TO_HALVE_BYTES and min(pixels.shape) > 1:
            height, width = (side // 2 for side in pixels.shape)
            even = pixels[: 2 * height, : 2 * width]
            largest.pixels = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)
            largest.step_px *= 2
        else:
            self.forget(next(iter(self._positions)))
            return
        self._uncount(largest)
        self._count(largest, largest.pixels.nbytes)

    def _count(self, still: Still, pixel_bytes: int) -> None:
        self._size_bytes[still] = size_bytes = pixel_bytes + _OVERHEAD_BYTES
        self._by_power_of_two[size_bytes.bit_length()][still] = None
        self.held_bytes += size_bytes

    def _uncount(self, still: Still) -> None:
        size_bytes = self._size_bytes.pop(still)
        del self._by_power_of_two[size_bytes.bit_length()][still]
        self.held_bytes -= size_bytes
