"""`native`: acknowledged triggers, which are safe to repeat.

The controller remembers the last id for as long as a session lasts, and obeys no other session.
So a cue is repeated only within the session in which it was first written: after a reset, nobody
knows whether it fired. It carries its deadline on the controller's clock, so that a copy held up
on the way cannot fire late.
"""

import dataclasses
import math
import secrets
from collections.abc import Callable

from cellcue_bridge import protocol
from cellcue_bridge.cue import Cue, Outcome
from cellcue_bridge.dialects.base import FIRST_GREETING_GAP_S, Dialect
from cellcue_bridge.protocol import CLOCK_WRAP_MS, NO_SESSION, LineReader, encode

HEARTBEAT_S = 0.25
SILENCE_S = 2.0
# A message and its reply take 8 ms at this baud rate, and an FTDI adapter may add 16 ms.
RETRY_S = 0.04
WAIT_RETRY_S = 0.01
# How long after its deadline we keep asking whether a cue fired.
INQUIRY_S = 3.0
# A ceramic resonator may run 0.5% slow.
SLOWEST_CLOCK = 0.99
LONGEST_DEADLINE_S = 86_400.0


class NativeDialect(Dialect):
    baud = protocol.BAUD
    pins = protocol.OUTPUT_PINS
    default_pin = 8

    def __init__(
        self, write: Callable[[bytes], bool], report: Callable[[int, Outcome, str], None]
    ) -> None:
        super().__init__(write, report)
        self._reader = LineReader()
        self._session = NO_SESSION
        self._nonce = _new_nonce()
        self._clock_ms = 0
        self._heard_s = self._greet_s = self._retry_s = -math.inf
        self._fire = b""
        self._delay_cause = ""

    def opened(self, now_s: float) -> None:
        self._reader = LineReader()
        self.problem = "the controller has not answered yet"
        self._greet_s, self._greeting_gap_s = now_s, FIRST_GREETING_GAP_S

    def start(self, cue: Cue, now_s: float) -> None:
        self.cue, self._delay_cause = cue, "the controller did not get it in time"
        # The clock was read before we heard of it, so this errs on the early side.
        left_s = min(cue.deadline_s - self._heard_s, LONGEST_DEADLINE_S)
        expiry_ms = (self._clock_ms + int(1000 * left_s * SLOWEST_CLOCK)) % CLOCK_WRAP_MS
        pin, width_us = cue.pin or self.default_pin, max(1, round(1000 * cue.pulse_ms))
        self._fire = encode("FIRE", self._session, cue.id, pin, width_us, expiry_ms)
        self._retry_s = now_s + RETRY_S
        self._write(self._fire)

    def receive(self, data: bytes, now_s: float) -> None:
        cue_id, deadline_s = (self.cue.id, self.cue.deadline_s) if self.cue else (None, now_s)
        for message in self._reader.feed(data):
            match message:
                case ["CELLCUE", int(version), *_] if version != protocol.VERSION:
                    self.problem = (
                        f"the firmware speaks protocol {version}, not {protocol.VERSION}: "
                        "upload the sketch that came with this cellcue"
                    )
                case ["CELLCUE", _, int(nonce), int(session), int(clock_ms), "READY" | "BUSY"]:
                    self._take_status(nonce, session, clock_ms, message[-1] == "BUSY", now_s)
                case ["ACK", int(number)] if number == cue_id:
                    self._finish("acknowledged")
                case ["WAIT", int(number)] if number == cue_id and now_s < deadline_s:
                    self._delay_cause = "the controller was busy"
                    self._retry_s = now_s + WAIT_RETRY_S
                case ["NAK", int(number), "LATE"] if number == cue_id:
                    self._finish("expired", self._delay_cause)
                case ["NAK", int(number), "PIN" | "WIDTH" as fault] if number == cue_id:
                    self._finish("refused", f"the controller refused its {str(fault).lower()}")

    def advance(self, now_s: float) -> float:
        if self.problem is None and now_s > self._heard_s + SILENCE_S:
            self.problem = "the controller has stopped answering"
        if now_s >= self._greet_s:
            self._greet(now_s)
        if self.cue is not None and now_s >= self._retry_s:
            self._retry(self.cue, now_s)
        return min(self._greet_s, self._retry_s if self.cue else math.inf)

    def withdraw(self, reason: str, now_s: float) -> None:
        if self.cue is not None and now_s < self.cue.deadline_s:
            self.cue, self._delay_cause = dataclasses.replace(self.cue, deadline_s=now_s), reason
            self._retry(self.cue, now_s)

    def _greet(self, now_s: float) -> None:
        # The newline ends any noise that the controller has collected.
        if self._session == NO_SESSION:
            self._write(b"\n" + encode("HELLO", protocol.VERSION, self._nonce))
        else:
            self._write(b"\n" + encode("PING", self._session))
        self._greet_s = now_s + (self._next_greeting_gap_s() if self.problem else HEARTBEAT_S)

    def _retry(self, cue: Cue, now_s: float) -> None:
        self._retry_s = now_s + RETRY_S
        if now_s > cue.deadline_s + INQUIRY_S:
            self._finish("unknown", "the controller never answered")
        elif self.problem is None:
            late = now_s >= cue.deadline_s
            self._write(b"\n" + (encode("CANCEL", self._session, cue.id) if late else self._fire))

    def _take_status(
        self, nonce: int, session: int, clock_ms: int, busy: bool, now_s: float
    ) -> None:
        self._greeting_gap_s = FIRST_GREETING_GAP_S
        if self._session == NO_SESSION and nonce == self._nonce:
            self._session = session
        elif self._session == NO_SESSION:
            self._greet_s = min(self._greet_s, now_s + RETRY_S)
            return
        elif session != self._session:
            self._finish("unknown", "the controller restarted before it answered")
            self._session, self._nonce, self._greet_s = NO_SESSION, _new_nonce(), now_s
            self.problem, self.busy = "the controller has restarted", False
            return
        elif self.problem is None and protocol.is_after(self._clock_ms, clock_ms):
            return  # overtaken by a later status
        self._clock_ms, self._heard_s = clock_ms, now_s
        self._greet_s = min(self._greet_s, now_s + HEARTBEAT_S)
        self.problem, self.busy = None, busy


def _new_nonce() -> int:
    return 1 + secrets.randbelow(2**32 - 1)
