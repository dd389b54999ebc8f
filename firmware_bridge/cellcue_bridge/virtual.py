"""A controller without hardware, on a pseudo-terminal."""

import contextlib
import math
import os
import select
import socket
import threading
import time
import tty
from collections.abc import Callable
from typing import Self

from cellcue_bridge.controller import NativeController, Pulse

__all__ = ["Pulse", "VirtualController"]


class VirtualController:
    """Speaks the `native` dialect on `port`, and lists in `pulses` what its pins did.

    `on_pulse` is called on the controller's thread as each pulse starts.
    """

    def __init__(self, on_pulse: Callable[[Pulse], object] | None = None) -> None:
        self.pulses: list[Pulse] = []
        self._on_pulse = on_pulse
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="cellcue-controller", daemon=True)

    def __enter__(self) -> Self:
        # Holding the terminal's side open too lets hosts come and go.
        self._wire, self._terminal = os.openpty()
        tty.setraw(self._terminal)
        os.set_blocking(self._wire, False)
        self.port = os.ttyname(self._terminal)
        self._bell, self._ringer = socket.socketpair()
        self._controller = NativeController(self._write, self._record, time.monotonic())
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ringer.close()
        self._thread.join()
        self._bell.close()
        self._controller.power_off(time.monotonic())
        os.close(self._wire)
        os.close(self._terminal)

    def wait_for_pulses(self, count: int, timeout_s: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: len(self.pulses) >= count, timeout_s)

    def set_busy(self, busy: bool) -> None:
        """Drive the busy input, as a microscope does during a follow-up."""
        with self._changed:
            self._controller.set_busy(busy, time.monotonic())

    def reset(self) -> None:
        """Press the reset button."""
        with self._changed:
            self._controller.power_off(time.monotonic())
            self._controller = NativeController(self._write, self._record, time.monotonic())

    def _run(self) -> None:
        while True:
            with self._changed:
                wait_s = self._controller.advance(time.monotonic()) - time.monotonic()
            timeout_s = None if wait_s == math.inf else max(0.0, wait_s)
            readable = select.select([self._wire, self._bell.fileno()], [], [], timeout_s)[0]
            if self._bell.fileno() in readable:
                return
            if readable:
                with self._changed, contextlib.suppress(BlockingIOError):
                    self._controller.receive(os.read(self._wire, 4096), time.monotonic())

    def _write(self, data: bytes) -> None:
        with contextlib.suppress(BlockingIOError):  # like a wire, it does not wait for a listener
            os.write(self._wire, data)

    def _record(self, pulse: Pulse) -> None:
        self.pulses.append(pulse)
        self._changed.notify_all()
        if self._on_pulse:
            self._on_pulse(pulse)
