"""The daemon's log: a line an event on standard error, which can stall without stalling frames."""

import contextlib
import functools
import logging
import os
import threading
import time
from collections.abc import Iterator

from cellcue.service.backlog import Backlog

log = logging.getLogger("cellcue")

_STDERR = 2
_BACKLOG_BYTES = 4 * 2**20
_MAX_LINE_LENGTH = 600
_QUIET_S = 10.0
_SYSLOG_PRIORITY = {logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}


class Throttle:
    """Logs a kind of message at most once in ten seconds, with the count of those left out."""

    def __init__(self, level: int = logging.WARNING) -> None:
        self._level = level
        self._next_s = 0.0
        self._left_out = 0

    def log(self, message: str, *values: object) -> None:
        now_s = time.monotonic()
        if now_s < self._next_s:
            self._left_out += 1
            return
        more = f" (and {self._left_out} more since the last such line)" if self._left_out else ""
        log.log(self._level, message + more, *values)
        self._next_s, self._left_out = now_s + _QUIET_S, 0


@contextlib.contextmanager
def daemon_log() -> Iterator[threading.Thread]:
    """Send the log to standard error for the length of the block, and yield the writing thread."""
    with Backlog("log", _BACKLOG_BYTES) as backlog:
        handler = _Handler(backlog)
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        threading.excepthook = _log_dead_thread
        try:
            yield backlog.thread
        finally:
            log.removeHandler(handler)


class _Handler(logging.Handler):
    def __init__(self, backlog: Backlog) -> None:
        super().__init__()
        self._backlog = backlog
        stream = os.fstat(_STDERR)
        self._to_journald = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"

    def emit(self, record: logging.LogRecord) -> None:
        self._backlog.put(functools.partial(self._write, record))

    def _write(self, record: logging.LogRecord) -> None:
        if self._to_journald:  # It adds the time itself, and reads the level from this prefix.
            prefix = f"<{_SYSLOG_PRIORITY[record.levelno]}>"
        else:
            when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(record.created))
            prefix = f"{when} {record.levelname.lower():<7} "
        lines = self.format(record).splitlines()
        text = "".join(f"{prefix}{line[:_MAX_LINE_LENGTH]}\n" for line in lines)
        # Not through sys.stderr, whose lock a stalled write would hold against the exit.
        with contextlib.suppress(OSError):
            os.write(_STDERR, text.encode(errors="backslashreplace"))


def _log_dead_thread(death: threading.ExceptHookArgs) -> None:
    log.error("A thread died.", exc_info=death.exc_value)
