"""How a frame follows an earlier one of the same run and position."""

from typing import Literal, Protocol

Order = Literal["next", "restart", "repeat"]


class Numbered(Protocol):
    @property
    def seq(self) -> int: ...

    @property
    def time_s(self) -> float: ...


def order(frame: Numbered, earlier: Numbered) -> Order:
    """A lower number at a later time means that the sender has started afresh."""
    if frame.seq > earlier.seq:
        return "next"
    return "restart" if frame.seq < earlier.seq and frame.time_s > earlier.time_s else "repeat"


def repeat_reason(frame: Numbered, earlier: Numbered) -> str:
    return f"repeated or out of order: seq {frame.seq} after {earlier.seq}"
