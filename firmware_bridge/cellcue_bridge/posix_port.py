"""A serial port on Linux and macOS, where it can be waited on."""

import contextlib
import math
import os
import select
import termios

import serial

from cellcue_bridge.port import Port

READ_BYTES = 4096


class PosixPort(Port):
    poll_s = math.inf
    _errors = (OSError, ValueError, termios.error)

    def open(self) -> bool:
        if super().open() and self._serial:
            # FTDI adapters otherwise hold replies for 16 ms. Other ports have no such mode.
            with contextlib.suppress(ValueError, NotImplementedError):
                self._serial.set_low_latency_mode(True)
        return self.problem is None

    @property
    def descriptors(self) -> list[int]:
        return [self._serial.fileno()] if self._serial else []

    def _is_clear(self, port: serial.Serial) -> bool:
        return bool(select.select([], self.descriptors, [], 0)[1]) and not port.out_waiting

    def _read(self, port: serial.Serial) -> bytes:
        if not select.select(self.descriptors, [], [], 0)[0]:
            return b""
        if data := os.read(port.fileno(), READ_BYTES):
            return data
        raise OSError("a port that is ready and has no bytes is gone")

    def _write(self, port: serial.Serial, data: bytes) -> int:
        # pyserial's own write waits for room in the buffer, whatever its timeout.
        return os.write(port.fileno(), data)
