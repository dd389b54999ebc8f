"""The daemon's listening sockets, and who may connect to them."""

import ipaddress
import threading
from typing import Self

import zmq
from zmq.utils import z85

from cellcue.core import endpoints, limits
from cellcue.core.keys import read_server_keys
from cellcue.errors import CellcueError
from cellcue.service.config import ServeConfig
from cellcue.service.logs import Throttle

# ZeroMQ cuts off a sender whose message is larger, so only smaller ones can get a `rejected`.
MAX_MESSAGE_BYTES = 2 * limits.MAX_FRAME_BYTES
MAX_UNREAD_RESULTS = 1000

_MAX_COMMAND_BYTES = 2**16
_QUEUED_MESSAGES = 4
_FLUSH_ON_CLOSE_MS = 500
_THIS_MACHINE = ("127.0.0.1", "::1")


class Sockets:
    """Binds sockets whose peers must pass the configured keys and list of addresses."""

    def __init__(self, config: ServeConfig) -> None:
        config.check_sockets()
        self._config = config
        self._secret, self._clients = read_server_keys(config.keys) if config.keys else (b"", set())
        self._networks = [ipaddress.ip_network(peer) for peer in (*config.allow, *_THIS_MACHINE)]
        self._refusals = Throttle()
        self._bound: list[zmq.Socket] = []
        self.thread = threading.Thread(target=self._vet_peers, name="door", daemon=True)

    def __enter__(self) -> Self:
        self._context = zmq.Context(io_threads=2)
        self._door = self._context.socket(zmq.REP)
        self._door.bind("inproc://zeromq.zap.01")
        self.thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        for socket in self._bound:
            socket.close()
        self._context.term()
        self.thread.join()

    def bind_frames(self) -> zmq.Socket:
        options = {zmq.RCVHWM: _QUEUED_MESSAGES, zmq.MAXMSGSIZE: MAX_MESSAGE_BYTES}
        return self._bind(zmq.PULL, "frames", options)

    def bind_results(self) -> zmq.Socket:
        options = {zmq.SNDHWM: MAX_UNREAD_RESULTS, zmq.LINGER: _FLUSH_ON_CLOSE_MS}
        return self._bind(zmq.PUB, "results", options)

    def bind_control(self) -> zmq.Socket:
        # A viewer's pictures leave through the second I/O thread, out of the way of frames.
        options = {zmq.AFFINITY: 2, zmq.SNDHWM: _QUEUED_MESSAGES, zmq.RCVHWM: _QUEUED_MESSAGES}
        return self._bind(zmq.ROUTER, "control", options)

    def _bind(self, kind: int, name: str, options: dict[zmq.SocketOption, int]) -> zmq.Socket:
        endpoint = getattr(self._config, name)
        socket = endpoints.new_socket(self._context, kind, endpoint)
        self._bound.append(socket)
        for option, value in (
            {zmq.AFFINITY: 1, zmq.MAXMSGSIZE: _MAX_COMMAND_BYTES} | options
        ).items():
            socket.set(option, value)
        # This also shuts out ZeroMQ's oldest protocol, which a web page's request could pass for.
        socket.zap_domain = name.encode()
        if self._secret:
            socket.curve_server = True
            socket.curve_secretkey = self._secret
        try:
            socket.bind(endpoint)
        except zmq.ZMQError as error:
            remedy = (
                f"stop the program that uses it, or give another --{name}"
                if error.errno == zmq.EADDRINUSE
                else f"--{name} needs an IP address of this machine, or a path that can be written"
            )
            raise CellcueError(
                f"Cannot listen at {endpoint} ({zmq.strerror(error.errno or 0)}): {remedy}."
            ) from error
        return socket

    def _vet_peers(self) -> None:
        """Answer ZeroMQ's question about each new connection (ZAP, its RFC 27)."""
        try:
            while True:
                version, request, name, address, _, _, *key = self._door.recv_multipart()
                if refusal := self._refusal(name.decode(), address.decode(), key):
                    self._refusals.log(
                        "Refused %s on %s: %s.", address.decode(), name.decode(), refusal
                    )
                code = b"400" if refusal else b"200"
                self._door.send_multipart([version, request, code, b"", b"", b""])
        except zmq.ContextTerminated:
            self._door.close(linger=0)

    def _refusal(self, name: str, address: str, key: list[bytes]) -> str | None:
        if self._secret and not (key and z85.encode(key[0]) in self._clients):
            return f"its key is not in {self._config.keys}"
        if self._config.allow and getattr(self._config, name).startswith("tcp://"):
            peer = ipaddress.ip_address(address)
            peer = getattr(peer, "ipv4_mapped", None) or peer
            if not any(peer in network for network in self._networks):
                return "its address is not in `allow`"
        return None
