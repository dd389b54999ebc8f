"""The sending end: frames to a daemon, results back."""

import collections
import math
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import msgpack
import zmq
from zmq.utils.monitor import recv_monitor_message

from cellcue.core import endpoints
from cellcue.core.frame import Frame
from cellcue.core.keys import use_client_keys
from cellcue.core.wire import PulseRequest, encode_frame
from cellcue.errors import CellcueError

__all__ = ["Client", "Frame", "NoAnswer", "Pulsed"]

_UNSENT_FRAMES = 4
_UNREAD_RESULTS = 1000
_FLUSH_ON_CLOSE_MS = 1000
_CATCH_UP_S = 1.0
_WORTH_SHARING_BYTES = 2**19
# For a controller's answer to a pulse that left just before its deadline.
_PULSE_ANSWER_S = 3.0


class NoAnswer(CellcueError):
    """The daemon is not there, or went away before it answered."""


class Pulsed(NamedTuple):
    """The link's `outcome` for a pulse that was asked for, its cause, and the pulse's length."""

    outcome: str
    detail: str = ""
    pulse_ms: float = 0.0

    @classmethod
    def of(cls, reply: dict[str, Any]) -> Self:
        return cls(reply["outcome"], reply["detail"], reply["pulse_ms"])


class Connection(Protocol):
    """What an experiment needs of a `Client`."""

    @property
    def connected(self) -> bool: ...

    def wait_until_ready(self) -> None: ...

    def send(self, frame: Frame, timeout_s: float) -> bool: ...

    def receive(self, timeout_s: float) -> dict[str, Any] | None: ...

    def pulse(self, trigger_id: int) -> Pulsed: ...


class Client:
    """A connection that outlives restarts of the daemon. Use it from one thread at a time.

    `frames` and `results` are the daemon's addresses, and `keys` is a folder of keys from
    `cellcue keygen`. Nothing is queued while the daemon is down, so it never wakes to old frames.

    >>> import numpy as np
    >>> from cellcue.demo.daemon_process import DaemonProcess
    >>> with DaemonProcess() as daemon, Client(daemon.frames, daemon.results) as client:
    ...     client.process(Frame("A1", 0, 0.0, np.zeros((64, 64), np.uint16)))["status"]
    'ok'
    """

    def __init__(
        self,
        frames: str = endpoints.DEFAULT_FRAMES,
        results: str = endpoints.DEFAULT_RESULTS,
        keys: Path | str | None = None,
    ) -> None:
        self._context = zmq.Context()
        self._keys = None if keys is None else Path(keys)
        self._endpoint_by_monitor: dict[zmq.Socket, str] = {}
        self._connected: set[zmq.Socket] = set()
        self._disconnections = 0
        self._unread: collections.deque[bytes] = collections.deque(maxlen=_UNREAD_RESULTS)
        try:
            self._results = self._open(zmq.SUB, results, subscribe=b"")
            self._frames = self._open_frames(frames)
        except BaseException:
            self._context.destroy()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Give frames that are on their way a moment to leave, then disconnect."""
        if not self._context.closed:
            linger_ms = _FLUSH_ON_CLOSE_MS if self.connected else 0
            for socket in (self._frames, self._results):
                socket.disable_monitor()
            self._frames.close(linger_ms)
            self._context.destroy(linger=0)

    @property
    def connected(self) -> bool:
        """Whether a frame sent now would reach a daemon, and its result reach us."""
        for monitor in self._endpoint_by_monitor:
            while monitor.poll(0):
                if recv_monitor_message(monitor)["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                    self._connected.add(monitor)
                else:
                    self._connected.discard(monitor)
                    self._disconnections += 1
        return len(self._connected) == len(self._endpoint_by_monitor)

    def wait_until_ready(self, timeout_s: float = 30.0) -> None:
        """Return once the daemon takes frames, or raise `NoAnswer`."""
        if not self._await_connection(time.monotonic() + timeout_s):
            silent = [e for m, e in self._endpoint_by_monitor.items() if m not in self._connected]
            raise NoAnswer(
                f"No daemon answers at {' or '.join(silent)} after {timeout_s:g} s: start cellcue "
                "serve and wait until it is ready, or check the address, the keys and its list of "
                "allowed peers."
            )

    def send(self, frame: Frame, timeout_s: float = 1.0) -> bool:
        """Send a copy of `frame`. False: the daemon was down or stalled, and it was not sent."""
        # Copied, because a camera driver may fill the same buffer with the next frame.
        return self._send(encode_frame(frame), time.monotonic() + timeout_s)

    def receive(self, timeout_s: float = 0.0) -> dict[str, Any] | None:
        """The next result, for any sender's frame, or None if none comes within `timeout_s`."""
        if self._unread:
            return msgpack.unpackb(self._unread.popleft())
        if self._results.poll(_milliseconds_until(time.monotonic() + timeout_s)):
            return msgpack.unpackb(self._results.recv())
        return None

    def process(self, frame: Frame, timeout_s: float = 60.0) -> dict[str, Any]:
        """Send `frame` and return its result, or raise `NoAnswer`. Others wait for `receive`."""
        deadline_s = time.monotonic() + timeout_s
        self.wait_until_ready(timeout_s)
        self._catch_up()
        # The caller waits, so it cannot change the pixels meanwhile: they need no copy.
        result, copy = None, frame.pixels.nbytes < _WORTH_SHARING_BYTES
        try:
            result = self._exchange(frame, deadline_s, copy)
        finally:
            if result is None and not copy:
                self._reopen_frames()
        if result is None:
            raise NoAnswer(
                f"Frame {frame.seq} of {frame.position!r} got no result: the daemon stopped or is "
                "stalled. See its log."
            )
        return result

    def pulse(self, trigger_id: int, timeout_s: float = 5.0) -> Pulsed:
        """Pulse for a trigger of a frame with `pulse_on_request`: once, and within `timeout_s`.

        When this returns the pulse has begun or never will, however late the request arrives.
        """
        deadline_s = time.monotonic() + timeout_s
        self._catch_up()
        offer = self._ask(PulseRequest(trigger_id), deadline_s)
        if offer is None or offer["outcome"] != "offered":
            return Pulsed.of(offer) if offer else Pulsed("expired", "the daemon did not answer")
        # The daemon's clock has moved on since it was read, so its deadline is not after ours.
        request = PulseRequest(trigger_id, offer["clock_s"] + deadline_s - time.monotonic())
        reply = self._ask(request, deadline_s + _PULSE_ANSWER_S)
        silence = Pulsed("unknown", "the daemon stopped answering", offer["pulse_ms"])
        return Pulsed.of(reply) if reply else silence

    def _exchange(self, frame: Frame, deadline_s: float, copy: bool) -> dict[str, Any] | None:
        disconnections = self._disconnections
        sent = self._send(encode_frame(frame), deadline_s, copy)
        sockets = [(s, zmq.POLLIN) for s in (self._results, *self._endpoint_by_monitor)]
        while sent and (ready := dict(zmq.zmq_poll(sockets, _milliseconds_until(deadline_s)))):
            if self._results in ready:
                packed = self._results.recv()
                if _answers(result := msgpack.unpackb(packed), frame):
                    return result
                self._unread.append(packed)
            elif not self.connected or self._disconnections != disconnections:
                break
        return None

    def _reopen_frames(self) -> None:
        """Discard what is unsent: it may share pixels that the caller is about to reuse."""
        monitor = self._frames.get_monitor_socket()
        self._connected.discard(monitor)
        self._frames.disable_monitor()
        self._frames.close(linger=0)
        monitor.close(linger=0)
        self._frames = self._open_frames(self._endpoint_by_monitor.pop(monitor))

    def _open_frames(self, endpoint: str) -> zmq.Socket:
        return self._open(zmq.PUSH, endpoint, immediate=1, sndhwm=_UNSENT_FRAMES)

    def _ask(self, request: PulseRequest, deadline_s: float) -> dict[str, Any] | None:
        sent = self._send([request.encode()], deadline_s)
        while sent and self._results.poll(_milliseconds_until(deadline_s)):
            reply = msgpack.unpackb(packed := self._results.recv())
            if (reply["status"], reply.get("id")) != ("pulse", request.pulse):
                self._unread.append(packed)
            elif request.deadline_s is None or reply["outcome"] != "offered":
                return reply
        return None

    def _send(self, parts: Sequence[Any], deadline_s: float, copy: bool = True) -> bool:
        if not self._await_connection(deadline_s):
            return False
        self._frames.sndtimeo = _milliseconds_until(deadline_s)
        try:
            self._frames.send_multipart(parts, copy=copy)
        except zmq.Again:
            return False
        return True

    def _open(self, kind: int, endpoint: str, **options: Any) -> zmq.Socket:
        endpoint = endpoints.parse_endpoint(endpoint)
        socket = endpoints.new_socket(self._context, kind, endpoint)
        for name, value in options.items():
            socket.set(zmq.SocketOption[name.upper()], value)
        if self._keys:
            use_client_keys(socket, self._keys)
        # The default address is by the file descriptor, which a reopened socket may reuse.
        monitor = socket.get_monitor_socket(
            zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED, f"inproc://{uuid.uuid4()}"
        )
        self._endpoint_by_monitor[monitor] = endpoint
        endpoints.connect(socket, endpoint)
        return socket

    def _await_connection(self, deadline_s: float) -> bool:
        monitors = [(monitor, zmq.POLLIN) for monitor in self._endpoint_by_monitor]
        while not self.connected:
            if not zmq.zmq_poll(monitors, _milliseconds_until(deadline_s)):
                return False
        return True

    def _catch_up(self) -> None:
        """Take in the waiting results: while their queue is full, the daemon discards new ones."""
        count, until_s = 0, 0.0
        while self._results.poll(_milliseconds_until(until_s)):
            self._unread.append(self._results.recv())
            if (count := count + 1) == _UNREAD_RESULTS // 2:  # More may be held up on the way.
                until_s = time.monotonic() + _CATCH_UP_S


def _answers(result: dict[str, Any], frame: Frame) -> bool:
    same_run = "run" not in result or result["run"] == str(frame.run)
    return same_run and (result["position"], result["seq"]) == (str(frame.position), frame.seq)


def _milliseconds_until(deadline_s: float) -> int:
    return math.ceil(min(max(deadline_s - time.monotonic(), 0.0) * 1000, 2**31 - 1))
