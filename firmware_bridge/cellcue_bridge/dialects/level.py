"""Boxes that only set output levels, so that a pulse is two commands and our own timing.

They have no ids: a command that raises a pin is never repeated. One that lowers it is harmless,
and follows every doubt.
"""

import math
from abc import abstractmethod
from collections import deque
from collections.abc import Callable
from typing import ClassVar, NamedTuple

from cellcue_bridge.cue import Cue, Outcome, rest_ms
from cellcue_bridge.dialects.base import FIRST_GREETING_GAP_S, Dialect

REPLY_S = 1.0
HEARTBEAT_S = 1.0
KEPT_BYTES = 256


class Command(NamedTuple):
    request: bytes
    reply: bytes


class LevelDialect(Dialect):
    identify: ClassVar[Command]
    all_low: ClassVar[tuple[Command, ...]]
    error_reply: ClassVar[bytes | None] = None
    # How long a command waits for the reply to the one before. Not for ever: it may lower a pin.
    patience_s: ClassVar[float] = 0.0

    def __init__(
        self, write: Callable[[bytes], bool], report: Callable[[int, Outcome, str], None]
    ) -> None:
        super().__init__(write, report)
        self._heard = b""
        self._awaited: deque[bytes] = deque()
        self._unsent: deque[Command] = deque()
        self._identified = False
        self._lowering: Command | None = None
        self._last_lowering = self.all_low[0]
        self._rest_s = 0.0
        self._lower_s = self._reply_s = self._rested_s = math.inf
        self._greet_s = self._written_s = -math.inf

    @abstractmethod
    def set_level(self, pin: int, high: bool) -> Command:
        """The command that sets `pin` and leaves the other outputs low."""

    @property
    def idle(self) -> bool:
        return not (self.cue or self._lowering or self._unsent) and self._rested_s == math.inf

    def opened(self, now_s: float) -> None:
        self._start_over("the controller has not answered yet", now_s)

    def start(self, cue: Cue, now_s: float) -> None:
        self.cue, pin = cue, cue.pin or self.default_pin
        self._lowering, self._lower_s = self.set_level(pin, False), now_s + cue.pulse_ms / 1000
        self._last_lowering, self._rest_s = self._lowering, rest_ms(cue.pulse_ms) / 1000
        self._ask(self.set_level(pin, True), now_s)

    def receive(self, data: bytes, now_s: float) -> None:
        self._heard += data
        if self.error_reply and self.error_reply in self._heard and self._identified:
            # An error answers the raising command only if nothing else is awaited.
            if self._lowering and len(self._awaited) == 1:
                self._finish("refused", "the controller answered with an error")
            self._start_over("the controller answered with an error", now_s + REPLY_S)
        while self._awaited and self._awaited[0] in self._heard:
            self._heard = self._heard.partition(self._awaited.popleft())[2]
            if not self._awaited:
                self._all_answered(now_s)
        self._send_next(now_s)
        self._heard = self._heard[-KEPT_BYTES:]

    def advance(self, now_s: float) -> float:
        if self._lowering and now_s >= max(self._lower_s, self._free_s):
            self._ask(self._lowering, now_s)
            self._lowering, self._lower_s = None, math.inf
            self._rested_s = now_s + self._rest_s
        self._send_next(now_s)
        if now_s >= self._rested_s and not self._awaited:
            self._rested_s = math.inf
        if now_s >= self._reply_s:
            self._start_over("the controller has stopped answering", now_s)
        if now_s >= self._greet_s:
            self._greet(now_s)
        rested_s = math.inf if self._awaited else self._rested_s
        send_s = self._free_s if self._unsent else max(self._lower_s, self._free_s)
        return min(send_s, rested_s, self._reply_s, self._greet_s)

    def stop(self) -> None:
        super().stop()
        self._lowering, self._lower_s, self._rested_s = None, math.inf, math.inf
        if self._identified:
            self._unsent = deque(self.all_low)

    @property
    def ready(self) -> bool:
        # A raising command must not be held up behind a heartbeat, and leave past its deadline.
        return super().ready and not (self.patience_s and self._awaited)

    @property
    def _free_s(self) -> float:
        """When the next command may be written."""
        return self._written_s + self.patience_s if self._awaited else -math.inf

    def _ask(self, command: Command, now_s: float) -> None:
        if not self._awaited:
            self._heard, self._reply_s = b"", now_s + REPLY_S
        self._awaited.append(command.reply)
        self._written_s = now_s
        self._write(command.request)

    def _send_next(self, now_s: float) -> None:
        while self._unsent and now_s >= self._free_s:
            self._ask(self._unsent.popleft(), now_s)

    def _greet(self, now_s: float) -> None:
        if self._identified:
            if self.idle and not self._awaited:
                self._ask(self.identify, now_s)
            self._greet_s = now_s + HEARTBEAT_S
        else:
            self._awaited = deque([self.identify.reply])
            self._write(self.identify.request)
            self._greet_s = now_s + self._next_greeting_gap_s()

    def _all_answered(self, now_s: float) -> None:
        self._reply_s, self._greet_s = math.inf, now_s + HEARTBEAT_S
        if not self._identified:
            self._identified, self._unsent = True, deque(self.all_low)
        elif not self._unsent:
            self.problem = None
            self._finish("acknowledged")

    def _start_over(self, problem: str, greet_s: float) -> None:
        self._finish("unknown", problem)
        if self._identified and not self.idle:
            self._write(self._last_lowering.request)
            greet_s += self.patience_s
        self.problem, self._identified, self._lowering, self._heard = problem, False, None, b""
        self._awaited.clear()
        self._unsent.clear()
        self._lower_s = self._reply_s = self._rested_s = math.inf
        self._greet_s, self._greeting_gap_s = greet_s, FIRST_GREETING_GAP_S
