"""A serial port that never blocks, and that survives being unplugged."""

import contextlib
import errno
import os
import select
import termios

import serial

READ_BYTES = 4096
_ADVICE = {
    errno.ENOENT: "does not exist: plug the controller in, and look in /dev/serial/by-id",
    errno.EACCES: "may not be opened by this user: add the user to the group dialout",
    errno.EAGAIN: "is in use: stop the other cellcue that has it open",
    errno.EBUSY: "is in use: close the program that has it open",
}


class Port:
    """`problem` is None while the port is open. Any failure closes it and says why."""

    def __init__(self, path: str, baud: int) -> None:
        self._path, self._baud = path, baud
        self._serial: serial.Serial | None = None
        self.problem: str | None = f"{path} is not open"

    def open(self) -> bool:
        try:
            self._serial = serial.Serial(self._path, self._baud, exclusive=True)
        except (OSError, ValueError, termios.error) as error:
            advice = _ADVICE.get(getattr(error, "errno", None) or 0)
            self.problem = f"{self._path} {advice or f'is not a usable serial port ({error})'}"
            return False
        # FTDI adapters otherwise hold replies for 16 ms. Other ports have no such mode.
        with contextlib.suppress(ValueError, NotImplementedError):
            self._serial.set_low_latency_mode(True)
        self.problem = None
        return True

    @property
    def descriptors(self) -> list[int]:
        """What to wait on for bytes."""
        return [self._serial.fileno()] if self._serial else []

    @property
    def clear(self) -> bool:
        """Whether bytes written now go straight out, and not late behind earlier ones."""
        if self._serial is None:
            return False
        try:
            writable = select.select([], self.descriptors, [], 0)[1]
            return bool(writable) and not self._serial.out_waiting
        except OSError:
            self.drop("was unplugged")
            return False

    def read(self) -> bytes:
        if self._serial is None or not select.select(self.descriptors, [], [], 0)[0]:
            return b""
        with contextlib.suppress(OSError):
            if data := os.read(self._serial.fileno(), READ_BYTES):
                return data
        self.drop("was unplugged")
        return b""

    def write(self, data: bytes) -> bool:
        """Whether all of `data` went to the driver."""
        if self._serial is None:
            return False
        # pyserial's own write waits for room in the buffer, whatever its timeout.
        with contextlib.suppress(OSError):
            if os.write(self._serial.fileno(), data) == len(data):
                return True
        self.drop("takes no more bytes")
        return False

    def drop(self, cause: str) -> None:
        """Close the port and discard unsent bytes, which would otherwise arrive late."""
        if self._serial is not None:
            with contextlib.suppress(OSError, termios.error):
                self._serial.reset_output_buffer()
        self.close(cause)

    def close(self, cause: str = "is closed") -> None:
        if self._serial is not None:
            with contextlib.suppress(OSError):
                self._serial.close()
        self._serial, self.problem = None, f"{self._path} {cause}"
