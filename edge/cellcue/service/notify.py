"""Telling systemd that the daemon is ready and alive. Without systemd, nothing is sent."""

import contextlib
import os
import socket


def notify(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        abstract = address.startswith("@")
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line, contextlib.suppress(OSError):
            line.setblocking(False)
            line.sendto(message.encode(), f"\0{address[1:]}" if abstract else address)


def watchdog_period_s() -> float | None:
    """How long systemd waits for a sign of life, or None if it does not watch this process."""
    period_us = os.environ.get("WATCHDOG_USEC", "")
    is_ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    return int(period_us) / 1e6 if is_ours and period_us.isdecimal() and int(period_us) else None
