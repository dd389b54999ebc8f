"""What the link asks of a dialect."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

from cellcue_bridge.cue import MAX_PULSE_MS, Cue, Outcome

FIRST_GREETING_GAP_S = 0.125
LAST_GREETING_GAP_S = 2.0


class Dialect(ABC):
    """One side of a conversation with a controller. It does no I/O and reads no clock.

    `write` tells whether all its bytes went to the port. `report` takes a cue's outcome.
    `cue` is the one cue that has been started and has no outcome yet.
    """

    baud: ClassVar[int]
    pins: ClassVar[range]
    default_pin: ClassVar[int]

    def __init__(
        self, write: Callable[[bytes], bool], report: Callable[[int, Outcome, str], None]
    ) -> None:
        self._write = write
        self._report = report
        self.cue: Cue | None = None
        self.problem: str | None = "the controller has not answered yet"
        self.busy = False
        self._greeting_gap_s = FIRST_GREETING_GAP_S

    @classmethod
    def check_pulse(cls, pin: int | None, pulse_ms: float) -> None:
        """Raise ValueError unless the controller can make this pulse."""
        if pin is not None and pin not in cls.pins:
            raise ValueError(
                f"pin {pin} is not an output of this controller: "
                f"choose from {cls.pins[0]} to {cls.pins[-1]}"
            )
        if not 0 < pulse_ms <= MAX_PULSE_MS:
            raise ValueError(f"pulse_ms must be above 0 and at most {MAX_PULSE_MS}")

    @property
    def idle(self) -> bool:
        """Whether the last cue is over, so that the next may start or the port close."""
        return self.cue is None

    @property
    def ready(self) -> bool:
        """Whether a cue started now would be written at once."""
        return self.idle and not self.busy

    @abstractmethod
    def opened(self, now_s: float) -> None:
        """The port has opened, which may have reset the controller."""

    @abstractmethod
    def receive(self, data: bytes, now_s: float) -> None:
        """Bytes have come from the controller."""

    @abstractmethod
    def start(self, cue: Cue, now_s: float) -> None:
        """Write `cue`. Called only when ready and without a problem."""

    @abstractmethod
    def advance(self, now_s: float) -> float:
        """Do what is due, and return the time at which more will be."""

    def withdraw(self, reason: str, now_s: float) -> None:  # noqa: B027
        """Keep `cue` from firing. A dialect that writes a cue only once has nothing to do."""

    def stop(self) -> None:
        """The link is closing for good. It goes on for a moment, until the dialect is idle."""
        self._finish("unknown", "the link closed before the controller answered")

    def _finish(self, outcome: Outcome, detail: str = "") -> None:
        if self.cue is not None:
            self._report(self.cue.id, outcome, detail)
            self.cue = None

    def _next_greeting_gap_s(self) -> float:
        """The gaps grow because a bootloader may wait for silence before it starts the sketch."""
        gap_s = self._greeting_gap_s
        self._greeting_gap_s = min(2 * gap_s, LAST_GREETING_GAP_S)
        return gap_s
