"""Counting what has happened lately, as opposed to since the start."""

import time
from collections import Counter, deque

_SPAN_S = 60


class LastMinute:
    """Counts by name, second by second. Its user holds a lock."""

    def __init__(self) -> None:
        self._seconds: deque[tuple[int, Counter[str]]] = deque(maxlen=_SPAN_S)

    def add(self, name: str) -> None:
        second = int(time.monotonic())
        if not self._seconds or self._seconds[-1][0] != second:
            self._seconds.append((second, Counter()))
        self._seconds[-1][1][name] += 1

    def counts(self) -> dict[str, int]:
        since_s = time.monotonic() - _SPAN_S
        return dict(sum((c for second, c in self._seconds if second > since_s), Counter[str]()))
