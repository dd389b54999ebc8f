"""Whether a frame comes soon enough after the last sound one for an event in it to be timed."""

import statistics
from collections import deque

_INTERVALS_KEPT = 15
_MOST_INTERVALS = 2.5  # One lost frame still dates an event to within a frame.
_ALWAYS_TIMELY_S = 150.0
_SCHEDULE_TOLERANCE = 0.15
_SCHEDULE_REPEATS = 2
_LONGEST_STRIDE_S = 3600.0


class Cadence:
    """The rate at which one position is imaged, as opposed to that at which its frames arrive."""

    def __init__(self) -> None:
        self._last: tuple[int, float] | None = None
        self._intervals_s: deque[float] = deque(maxlen=_INTERVALS_KEPT)
        self._stride: int | None = None

    def usual_s(self, seq: int, time_s: float) -> float | None:
        """Note a frame, and return the interval that was meant to come before it, if known."""
        last, self._last = self._last, (seq, time_s)
        if last is None or seq <= last[0] or time_s <= last[1]:
            return None
        frames, elapsed_s = seq - last[0], time_s - last[1]
        # A sender may count in steps, as over all its positions. Only longer steps are drops.
        self._stride = min(self._stride or frames, frames)
        interval_s, earlier_s = elapsed_s / frames, list(self._intervals_s)
        self._intervals_s.append(interval_s)
        repeats = sum(abs(each / interval_s - 1) < _SCHEDULE_TOLERANCE for each in earlier_s)
        if earlier_s and repeats < _SCHEDULE_REPEATS:
            interval_s = statistics.median_high(earlier_s)
        stride_s = interval_s * self._stride
        return stride_s if stride_s <= _LONGEST_STRIDE_S else interval_s


def is_overdue(gap_s: float, usual_s: float | None) -> bool:
    return usual_s is not None and gap_s > max(_MOST_INTERVALS * usual_s, _ALWAYS_TIMELY_S)
