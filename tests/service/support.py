"""Small movies with divisions in them, and the far ends of a daemon's sockets and serial port."""

import contextlib
import functools
import os
import select
import time
import tty
from dataclasses import replace

import msgpack
import zmq

from cellcue.sim import Specimen

PATIENCE_S = 120


@functools.cache
def _movie(seed):
    specimen = Specimen(
        seed,
        (160, 160),
        8,
        interval_s=300,
        dividing_share=0.5,
        dividing_within_s=1800,
        dying_share=0,
    )
    return list(specimen.frames(10))


def movie(position, seed=1, **changes):
    """Ten small frames in which several cells divide."""
    return [replace(frame, position=position, **changes) for frame in _movie(seed)]


def play(client, frames):
    return [client.process(frame, PATIENCE_S) for frame in frames]


def fired(results):
    return [trigger for result in results for trigger in result["triggers"]]


def held_back(results, reason):
    return [t for result in results for t in result["held_back"] if t["reason"] == reason]


def places(triggers):
    return [(trigger["seq"], trigger["x_px"], trigger["y_px"]) for trigger in triggers]


def eventually(condition):
    """The first true value of `condition()`."""
    deadline_s = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "the condition never came true"
        time.sleep(0.05)
    return value


def header(**changes):
    """A valid header for 32 bytes of pixels. A key set to `...` is left out."""
    usual = {"v": 1, "position": "A1", "seq": 0, "time_s": 0.0, "shape": [4, 4], "dtype": "uint16"}
    return msgpack.packb(
        {key: value for key, value in (usual | changes).items() if value is not ...}
    )


@contextlib.contextmanager
def bare_sockets(daemon):
    """A PUSH and a SUB socket, as a sender without cellcue has them, both known to work."""
    with zmq.Context() as context, context.socket(zmq.PUSH) as push, context.socket(zmq.SUB) as sub:
        push.linger = sub.linger = 0
        sub.rcvtimeo = PATIENCE_S * 1000
        sub.subscribe(b"")
        sub.connect(daemon.results)
        push.connect(daemon.frames)
        while not sub.poll(50):
            push.send(b"anyone there?")
        push.send(header(position="last probe"))
        while msgpack.unpackb(sub.recv())["position"] != "last probe":
            pass
        yield push, sub


class Terminal:
    """A pseudo-terminal that collects the lines written to `port`."""

    def __enter__(self):
        self._wire, self._terminal = os.openpty()
        tty.setraw(self._terminal)
        self.port = os.ttyname(self._terminal)
        self._received = b""
        return self

    def __exit__(self, *exception):
        os.close(self._wire)
        os.close(self._terminal)

    def lines(self, at_least=0):
        def enough():
            while select.select([self._wire], [], [], 0)[0]:
                self._received += os.read(self._wire, 65536)
            return self._received.count(b"\n") >= at_least

        eventually(enough)
        return self._received.decode().splitlines()
