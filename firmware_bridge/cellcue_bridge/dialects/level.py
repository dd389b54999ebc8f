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

    def __init__(
        self, write: Callable[[bytes], bool], report: Callable[[int, Outcome, str], None]
    ) -> None:
        super().__init__(write, report)
        self._heard = b""
        self._awaited: deque[bytes] = deque()
        self._identified = False
        self._lowering: Command | None = None
        self._rest_s = 0.0
        self._lower_s = self._reply_s = self._rested_s = math.inf
        self._greet_s = -math.inf

    @abstractmethod
    def set_level(self, pin: int, high: bool) -> Command:
        """The command that sets `pin` and leaves the other outputs low."""

    @property
    def idle(self) -> bool:
        return self.cue is None and self._lowering is None and self._rested_s == math.inf

    def opened(self, now_s: float) -> None:
        self._start_over("the controller has not answered yet", now_s)

    def start(self, cue: Cue, now_s: float) -> None:
        self.cue, pin = cue, cue.pin or self.default_pin
        self._lowering, self._lower_s = self.set_level(pin, False), now_s + cue.pulse_ms / 1000
        self._rest_s = rest_ms(cue.pulse_ms) / 1000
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
        self._heard = self._heard[-KEPT_BYTES:]

    def advance(self, now_s: float) -> float:
        if self._lowering and now_s >= self._lower_s:
            self._ask(self._lowering, now_s)
            self._lowering, self._lower_s = None, math.inf
            self._rested_s = now_s + self._rest_s
        if now_s >= self._rested_s and not self._awaited:
            self._rested_s = math.inf
        if now_s >= self._reply_s:
            self._start_over("the controller has stopped answering", now_s)
        if now_s >= self._greet_s:
            self._greet(now_s)
        rested_s = math.inf if self._awaited else self._rested_s
        return min(self._lower_s, rested_s, self._reply_s, self._greet_s)

    def stop(self) -> None:
        super().stop()
        if self._identified:
            self._write(b"".join(command.request for command in self.all_low))

    def _ask(self, command: Command, now_s: float) -> None:
        if not self._awaited:
            self._heard, self._reply_s = b"", now_s + REPLY_S
        self._awaited.append(command.reply)
        self._write(command.request)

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
        if self._identified:
            self.problem = None
            self._finish("acknowledged")
        else:
            self._identified = True
            for command in self.all_low:
                self._ask(command, now_s)

    def _start_over(self, problem: str, greet_s: float) -> None:
        self._finish("unknown", problem)
        if self._identified and not self.idle:
            self._write(b"".join(command.request for command in self.all_low))
        self.problem, self._identified, self._lowering, self._heard = problem, False, None, b""
        self._awaited.clear()
        self._lower_s = self._reply_s = self._rested_s = math.inf
        self._greet_s, self._greeting_gap_s = greet_s, FIRST_GREETING_GAP_S
