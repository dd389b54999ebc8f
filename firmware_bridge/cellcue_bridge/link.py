"""The serial link: takes cues from the frame loop, and gives each one outcome."""

import contextlib
import math
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from cellcue_bridge.cue import Cue, Outcome
from cellcue_bridge.dialects import find_dialect
from cellcue_bridge.dialects.line import LineDialect
from cellcue_bridge.port import new_port

__all__ = ["Cue", "Link", "LinkState", "Outcome"]

MAX_WAITING_CUES = 10_000
MAX_BAUD = 4_000_000
REOPEN_S = 0.25
SWEEP_S = 0.25
BACKLOG_POLL_S = 0.002
CLOSING_S = 2.0
LAST_WORDS_S = 0.5


@dataclass(frozen=True)
class LinkState:
    """`problem` says why the link is not connected. `waiting` counts cues without an outcome."""

    connected: bool
    busy: bool
    waiting: int
    problem: str | None
    port_open: bool = False


class Link:
    """Delivers cues in order, each at most once and never after its deadline.

    `on_outcome(id, outcome, detail)` is called once for each cue, on the link's thread, and must
    be quick. A port that is missing is opened when it appears. `reset_wait_s` keeps the link
    quiet after opening, for a board that resets then and has no handshake. Bad settings raise
    ValueError.
    """

    def __init__(
        self,
        port: str,
        dialect: str = "native",
        *,
        baud: int | None = None,
        template: str | None = None,
        reset_wait_s: float = 0.0,
        on_outcome: Callable[[int, Outcome, str], object],
    ) -> None:
        kind = find_dialect(dialect)
        if baud is not None and not 0 < baud <= MAX_BAUD:
            raise ValueError(f"baud must be between 1 and {MAX_BAUD}, not {baud}")
        if template is not None and kind is not LineDialect:
            raise ValueError(f"dialect {dialect} has no template: choose dialect line")
        self._port = new_port(port, baud or kind.baud)
        self._dialect = (
            LineDialect(self._port.write, self._report, template)
            if kind is LineDialect
            else kind(self._write, self._report)
        )
        self._reset_wait_s = reset_wait_s
        self._on_outcome = on_outcome
        self._submitted: deque[Cue] = deque()
        self._waiting: deque[Cue] = deque()
        self._outcomes: deque[tuple[int, Outcome, str]] = deque()
        self._last_id = -1
        self._reopen_s = self._sweep_s = -math.inf
        self._awake_s: float | None = None
        self._close_s = math.inf
        self._closed = False
        self._turn = threading.Lock()
        self._connected = threading.Event()
        self._thread = threading.Thread(target=self._run, name="cellcue-link", daemon=True)
        self.state = LinkState(False, False, 0, self._port.problem)

    def __enter__(self) -> Self:
        self._bell, self._ringer = socket.socketpair()
        self._ringer.setblocking(False)
        self._step(time.monotonic())
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Give waiting cues a moment to go out, then close the port."""
        self._close_s = time.monotonic() + CLOSING_S
        self._ring()
        self._thread.join()
        self._bell.close()
        self._ringer.close()

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def wait_until_connected(self, timeout_s: float) -> bool:
        return self._connected.wait(timeout_s)

    def submit(self, cue: Cue) -> None:
        """Hand `cue` over. This never waits."""
        self._submitted.append(cue)
        if self._closed:
            self._give_up(self._submitted)
            self._deliver()
            return
        # Writing from here spares the wait for our thread to get a core and the interpreter lock.
        if self._turn.acquire(blocking=False):
            try:
                self._start_cues()
            finally:
                self._turn.release()
        self._ring()

    def withdraw(self, reason: str) -> None:
        """Expire every cue that has not fired. Once this returns, none of them is written."""
        with self._turn:
            self._give_up(self._waiting, reason)
            self._give_up(self._submitted, reason)
            self._dialect.withdraw(reason, time.monotonic())
        self._ring()

    def _run(self) -> None:
        try:
            while True:
                with self._turn:
                    now_s = time.monotonic()
                    wake_s = min(self._step(now_s), self._close_s, now_s + self._port.poll_s)
                    descriptors = self._port.descriptors
                    if self._close_s < math.inf and (now_s >= self._close_s or self._drained):
                        return
                self._deliver()
                self._sleep(descriptors, wake_s)
        finally:
            self._shut_down()

    def _sleep(self, descriptors: list[int], wake_s: float) -> None:
        timeout_s = None if wake_s == math.inf else max(0.0, wake_s - time.monotonic())
        # A failed write in `submit` may have closed the port meanwhile.
        with contextlib.suppress(OSError):
            bell = self._bell.fileno()
            if bell in select.select([bell, *descriptors], [], [], timeout_s)[0]:
                self._bell.recv(4096)

    def _step(self, now_s: float) -> float:
        """Do all that is due, and return the time at which more will be."""
        if self._port.problem and now_s >= self._reopen_s:
            self._reopen_s = now_s + REOPEN_S
            if self._port.open():
                self._awake_s = now_s + self._reset_wait_s
        data = self._port.read()
        now_s = time.monotonic()
        if self._awake_s is not None and now_s >= self._awake_s:
            self._awake_s = None
            self._dialect.opened(now_s)
        elif data and self._awake_s is None:
            self._dialect.receive(data, now_s)
        self._dialect.advance(now_s)
        self._sweep(now_s)
        self._start_cues()
        wakes_s = [self._dialect.advance(time.monotonic()), self._awake_s or math.inf]
        if self._port.problem:
            wakes_s.append(self._reopen_s)
        if self._waiting:
            wakes_s.append(now_s + BACKLOG_POLL_S if self._may_start else self._sweep_s)
        self._publish_state()
        return min(wakes_s)

    def _start_cues(self) -> None:
        while self._submitted:
            self._admit(self._submitted.popleft())
        while self._waiting and self._may_start and self._port.clear:
            cue, now_s = self._waiting.popleft(), time.monotonic()
            if now_s < cue.deadline_s:
                self._dialect.start(cue, now_s)
            else:
                self._report(cue.id, "expired", "its deadline passed before its turn came")

    def _admit(self, cue: Cue) -> None:
        try:
            self._dialect.check_pulse(cue.pin, cue.pulse_ms)
            if cue.id <= self._last_id:
                raise ValueError("its id is not above that of the cue before")
            if len(self._waiting) >= MAX_WAITING_CUES:
                raise ValueError(f"{MAX_WAITING_CUES} triggers are already waiting")
        except ValueError as error:
            self._report(cue.id, "refused", str(error))
        else:
            self._last_id = cue.id
            self._waiting.append(cue)

    def _sweep(self, now_s: float) -> None:
        """Expire the cues that are stuck in the queue."""
        if now_s < self._sweep_s:
            return
        self._sweep_s = now_s + SWEEP_S
        cause = "the controller was busy" if self._dialect.busy else "its turn came too late"
        for cue in self._waiting:
            if now_s >= cue.deadline_s:
                self._report(cue.id, "expired", self._problem or cause)
        self._waiting = deque(cue for cue in self._waiting if not now_s >= cue.deadline_s)

    @property
    def _problem(self) -> str | None:
        resetting = None if self._awake_s is None else "the controller is starting"
        return self._port.problem or resetting or self._dialect.problem

    @property
    def _may_start(self) -> bool:
        return not self._problem and self._dialect.ready

    @property
    def _drained(self) -> bool:
        hopeless = self._port.problem is not None
        return hopeless or (self._dialect.idle and not self._waiting and not self._submitted)

    def _publish_state(self) -> None:
        problem = self._problem
        waiting = len(self._waiting) + (self._dialect.cue is not None)
        busy = not problem and self._dialect.busy
        self.state = LinkState(not problem, busy, waiting, problem, not self._port.problem)
        (self._connected.clear if problem else self._connected.set)()

    def _shut_down(self) -> None:
        with self._turn:
            self._closed = True
            if not self._port.clear and self._waiting:
                self._port.drop("is closed")
            self._stop_dialect()
            self._port.close()
            self._give_up(self._waiting)
            self._give_up(self._submitted)
            self._publish_state()
        self._deliver()

    def _stop_dialect(self) -> None:
        self._dialect.stop()
        give_up_s = time.monotonic() + LAST_WORDS_S
        while not (self._dialect.idle or self._port.problem) and time.monotonic() < give_up_s:
            self._dialect.receive(self._port.read(), time.monotonic())
            time.sleep(BACKLOG_POLL_S)

    def _give_up(self, cues: deque[Cue], reason: str = "the link closed first") -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._report(cues.popleft().id, "expired", reason)

    def _write(self, data: bytes) -> bool:
        return self._awake_s is None and self._port.write(data)

    def _report(self, cue_id: int, outcome: Outcome, detail: str) -> None:
        self._outcomes.append((cue_id, outcome, detail))

    def _deliver(self) -> None:
        while True:
            try:
                outcome = self._outcomes.popleft()
            except IndexError:
                return
            self._on_outcome(*outcome)

    def _ring(self) -> None:
        with contextlib.suppress(OSError):
            self._ringer.send(b"\0")
