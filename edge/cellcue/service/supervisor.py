"""The main thread's work while frames flow: commands, signals, and watching the other threads."""

import contextlib
import signal
import socket
import threading
import time
from collections.abc import Sequence
from typing import Self

import zmq

from cellcue.errors import CellcueError
from cellcue.service.commands import Commands
from cellcue.service.frame_loop import FrameLoop
from cellcue.service.logs import log
from cellcue.service.notify import notify, watchdog_period_s
from cellcue_bridge.link import Link

_TICK_S = 0.5


class Alarm:
    """Wakes the main thread at a signal, or when another thread calls `ring`."""

    def __enter__(self) -> Self:
        self.bell, self._ringer = socket.socketpair()
        self._ringer.setblocking(False)
        # Python writes the number of each signal there, whichever thread the signal hits.
        signal.set_wakeup_fd(self._ringer.fileno(), warn_on_full_buffer=False)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        return self

    def __exit__(self, *exception: object) -> None:
        signal.set_wakeup_fd(-1)
        self.bell.close()
        self._ringer.close()

    def ring(self) -> None:
        with contextlib.suppress(OSError):
            self._ringer.send(b"\0")


def supervise(
    alarm: Alarm,
    commands: Commands,
    loop: FrameLoop,
    link: Link | None,
    threads: Sequence[threading.Thread],
) -> None:
    """Return at SIGTERM or Ctrl-C. Raise if a thread has died, so that systemd starts us again."""
    watchdog_s = watchdog_period_s()
    tick_ms = int(1000 * min(_TICK_S, (watchdog_s or _TICK_S * 4) / 4))
    poller = zmq.Poller()
    for source in (commands.socket, alarm.bell.fileno()):
        poller.register(source, zmq.POLLIN)
    link_problem: str | None = ""
    while True:
        ready = dict(poller.poll(tick_ms))
        signals = alarm.bell.recv(256) if alarm.bell.fileno() in ready else b""
        if signal.SIGTERM in signals or signal.SIGINT in signals:
            return
        if signal.SIGHUP in signals:
            try:
                commands.start_reload([], None)
            except CellcueError as error:
                log.warning("%s", error)
        if commands.socket in ready:
            commands.answer_request()
        commands.finish_reload()
        loop.journalling.tick()
        _check_alive(threads, link)
        if link and link.state.problem != link_problem:
            link_problem = link.state.problem
            _log_link(link_problem)
        busy_since_s = loop.busy_since_s
        if watchdog_s and not (busy_since_s and time.monotonic() - busy_since_s > watchdog_s):
            notify("WATCHDOG=1")


def _check_alive(threads: Sequence[threading.Thread], link: Link | None) -> None:
    dead = [thread.name for thread in threads if not thread.is_alive()]
    if dead or (link and not link.alive):
        raise CellcueError(f"The {(dead or ['serial link'])[0]} thread died, so the daemon stops.")


def _log_link(problem: str | None) -> None:
    if problem:
        log.warning("No trigger can reach the controller: %s.", problem)
    else:
        log.info("The controller is connected.")
