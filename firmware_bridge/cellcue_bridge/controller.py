"""The controller's side of the `native` dialect, as the firmware implements it."""

import math
import secrets
from collections.abc import Callable
from dataclasses import dataclass

from cellcue_bridge import protocol
from cellcue_bridge.cue import MAX_PULSE_MS, rest_ms
from cellcue_bridge.protocol import CLOCK_WRAP_MS, NO_SESSION, LineReader, encode


@dataclass
class Pulse:
    """Times are on the clock of `time.monotonic`. `end_s` is None while the pin is high."""

    id: int
    pin: int
    width_ms: float
    start_s: float
    end_s: float | None = None


class NativeController:
    """One controller, from power-on to reset. It does no I/O and reads no clock."""

    def __init__(
        self, write: Callable[[bytes], object], on_pulse: Callable[[Pulse], object], now_s: float
    ) -> None:
        self._write, self._on_pulse = write, on_pulse
        self._reader = LineReader()
        self._boot_s = self._heard_s = now_s
        self._nonce, self._session = 0, NO_SESSION
        self._last_id, self._last_fired = -1, False
        self._busy = False
        self._pulses: dict[int, Pulse] = {}
        self._send_status(now_s)

    def set_busy(self, busy: bool, now_s: float) -> None:
        if busy != self._busy:
            self._busy = busy
            self._send_status(now_s)

    def receive(self, data: bytes, now_s: float) -> None:
        self.advance(now_s)
        for message in self._reader.feed(data):
            match message:
                case ["HELLO", int(version), int(nonce)]:
                    if version == protocol.VERSION and nonce != self._nonce:
                        self._nonce, self._session = nonce, 1 + secrets.randbelow(2**32 - 1)
                        self._last_id, self._last_fired = -1, False
                    self._send_status(now_s)
                case ["PING" | "FIRE" | "CANCEL", int(session), *_] if (
                    session == NO_SESSION or session != self._session
                ):
                    self._send_status(now_s)
                case ["PING", int()]:
                    self._heard_s = now_s
                    self._send_status(now_s)
                case ["FIRE", int(), int(cue_id), int(pin), int(width_us), int(expiry_ms)]:
                    self._heard_s = now_s
                    self._fire(Pulse(cue_id, pin, width_us / 1000, now_s), expiry_ms)
                case ["CANCEL", int(), int(cue_id)]:
                    self._heard_s = now_s
                    self._close(cue_id, fired=False)

    def advance(self, now_s: float) -> float:
        """End the pulses that are due, and return the time at which the next one is."""
        wake_s = math.inf
        for pulse in self._pulses.values():
            if pulse.end_s is None:
                silence_s = self._heard_s + protocol.HOST_SILENCE_S
                end_s = min(pulse.start_s + pulse.width_ms / 1000, silence_s)
                if now_s >= end_s:
                    pulse.end_s = end_s
                else:
                    wake_s = min(wake_s, end_s)
        return wake_s

    def power_off(self, now_s: float) -> None:
        self.advance(now_s)
        for pulse in self._pulses.values():
            pulse.end_s = pulse.end_s or now_s

    def _fire(self, pulse: Pulse, expiry_ms: int) -> None:
        if pulse.id <= self._last_id or protocol.is_after(self._clock_ms(pulse.start_s), expiry_ms):
            self._close(pulse.id, fired=False)
        elif pulse.pin not in protocol.OUTPUT_PINS:
            self._write(encode("NAK", pulse.id, "PIN"))
        elif not 0 < pulse.width_ms <= MAX_PULSE_MS:
            self._write(encode("NAK", pulse.id, "WIDTH"))
        elif self._busy or not self._rested(pulse.pin, pulse.start_s):
            self._write(encode("WAIT", pulse.id))
        else:
            self._pulses[pulse.pin] = pulse
            self._on_pulse(pulse)
            self._close(pulse.id, fired=True)

    def _close(self, cue_id: int, fired: bool) -> None:
        """Settle a new id for good, and say what became of the id."""
        if cue_id > self._last_id:
            self._last_id, self._last_fired = cue_id, fired
        if cue_id < self._last_id:
            self._write(encode("NAK", cue_id, "OLD"))
        else:
            self._write(
                encode("ACK", cue_id) if self._last_fired else encode("NAK", cue_id, "LATE")
            )

    def _rested(self, pin: int, now_s: float) -> bool:
        last = self._pulses.get(pin)
        if last is None:
            return True
        return last.end_s is not None and now_s >= last.end_s + rest_ms(last.width_ms) / 1000

    def _clock_ms(self, now_s: float) -> int:
        return int(1000 * (now_s - self._boot_s)) % CLOCK_WRAP_MS

    def _send_status(self, now_s: float) -> None:
        state = "BUSY" if self._busy else "READY"
        clock_ms = self._clock_ms(now_s)
        self._write(
            encode("CELLCUE", protocol.VERSION, self._nonce, self._session, clock_ms, state)
        )
