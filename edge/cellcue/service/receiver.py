"""Draining the frame socket, so that frames wait where their age and number are known."""

import math
import threading
import time
from collections.abc import Callable

import zmq

from cellcue.core.wire import BadMessage, PulseRequest, decode_frame
from cellcue.service.frame_queue import Arrival

_WAKE_S = 0.2
_STALL_S = 1.0
_CATCH_UP_S = 0.25


class Receiver:
    """Calls one of its three callbacks, on its own thread, for every message."""

    def __init__(
        self,
        socket: zmq.Socket,
        on_frame: Callable[[Arrival], object],
        on_pulse_request: Callable[[PulseRequest], object],
        on_bad_message: Callable[[BadMessage, float], object],
    ) -> None:
        self._socket = socket
        self._on_frame = on_frame
        self._on_pulse_request = on_pulse_request
        self._on_bad_message = on_bad_message
        self._stop_s = self._caught_up_s = self._stalled_since_s = math.inf
        self.awake_s = time.monotonic()
        self.thread = threading.Thread(target=self._run, name="receiver", daemon=True)

    def stop(self) -> None:
        """Read on for a moment, so that the messages on their way are answered too."""
        self._stop_s = time.monotonic()
        self.thread.join()

    def _run(self) -> None:
        self._socket.rcvtimeo = int(_WAKE_S * 1000)
        self._caught_up_s = self.awake_s = time.monotonic()
        while self.awake_s < self._stop_s + _WAKE_S / 2:
            self._receive()

    def _receive(self) -> None:
        try:
            parts = self._socket.recv_multipart(copy=False)
        except zmq.Again:
            self._arrival_time_s()
            return
        arrival_s = self._arrival_time_s()
        try:
            if request := PulseRequest.decode(parts):
                self._on_pulse_request(request)
                return
            frame = decode_frame(parts)
        except BadMessage as message:
            self._on_bad_message(message, arrival_s)
        else:
            self._on_frame(Arrival(frame, arrival_s))

    def _arrival_time_s(self) -> float:
        """Now; but what piled up while the whole process stood still is as old as the stall."""
        now_s = time.monotonic()
        if now_s - self.awake_s > _STALL_S:
            self._stalled_since_s, self._caught_up_s = self.awake_s, now_s + _CATCH_UP_S
        self.awake_s = now_s
        return self._stalled_since_s if now_s < self._caught_up_s else now_s
