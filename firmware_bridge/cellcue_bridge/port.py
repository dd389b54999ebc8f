"""A serial port that never blocks, and that survives being unplugged."""

import contextlib
import errno
import sys

import serial

_ADVICE = {
    errno.ENOENT: "does not exist: plug the controller in, and look in /dev/serial/by-id",
    errno.EACCES: "may not be opened by this user: add the user to the group dialout",
    errno.EAGAIN: "is in use: stop the other cellcue that has it open",
    errno.EBUSY: "is in use: close the program that has it open",
}


class Port:
    """`problem` is None while the port is open. Any failure closes it and says why.

    It uses only what pyserial offers on every system, so it must be read every `poll_s`.
    """

    poll_s = 0.002
    _errors: tuple[type[Exception], ...] = (OSError, ValueError)

    def __init__(self, path: str, baud: int) -> None:
        self._path, self._baud = path, baud
        self._serial: serial.Serial | None = None
        self.problem: str | None = f"{path} is not open"

    def open(self) -> bool:
        try:
            self._serial = serial.Serial(
                self._path, self._baud, timeout=0, write_timeout=0, exclusive=True
            )
        except self._errors as error:
            advice = _ADVICE.get(getattr(error, "errno", None) or 0)
            self.problem = f"{self._path} {advice or f'is not a usable serial port ({error})'}"
            return False
        self.problem = None
        return True

    @property
    def descriptors(self) -> list[int]:
        """What to wait on for bytes."""
        return []

    @property
    def clear(self) -> bool:
        """Whether bytes written now go straight out, and not late behind earlier ones."""
        try:
            return self._serial is not None and self._is_clear(self._serial)
        except OSError:
            self.drop("was unplugged")
            return False

    def read(self) -> bytes:
        try:
            return self._read(self._serial) if self._serial else b""
        except OSError:
            self.drop("was unplugged")
            return b""

    def write(self, data: bytes) -> bool:
        """Whether all of `data` went to the driver."""
        if self._serial is None:
            return False
        with contextlib.suppress(OSError):
            if self._write(self._serial, data) == len(data):
                return True
        self.drop("takes no more bytes")
        return False

    def drop(self, cause: str) -> None:
        """Close the port and discard unsent bytes, which would otherwise arrive late."""
        if self._serial is not None:
            with contextlib.suppress(*self._errors):
                self._serial.reset_output_buffer()
        self.close(cause)

    def close(self, cause: str = "is closed") -> None:
        if self._serial is not None:
            with contextlib.suppress(OSError):
                self._serial.close()
        self._serial, self.problem = None, f"{self._path} {cause}"

    def _is_clear(self, port: serial.Serial) -> bool:
        return not port.out_waiting

    def _read(self, port: serial.Serial) -> bytes:
        return port.read(port.in_waiting)

    def _write(self, port: serial.Serial, data: bytes) -> int | None:
        return port.write(data)


def new_port(path: str, baud: int) -> Port:
    if sys.platform == "win32":
        return Port(path, baud)
    from cellcue_bridge.posix_port import PosixPort

    return PosixPort(path, baud)
