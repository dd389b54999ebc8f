"""The addresses of a daemon's three sockets."""

import ipaddress
import re

import zmq

from cellcue.errors import CellcueError

CONTROL_VERSION = 1
DEFAULT_FRAMES = "tcp://127.0.0.1:5701"
DEFAULT_RESULTS = "tcp://127.0.0.1:5702"
DEFAULT_CONTROL = "tcp://127.0.0.1:5703"

_TCP = re.compile(r"(?:tcp://)?(?:(?P<host>[\w.*-]+|\[[\w:.%]+\]):)?(?P<port>[0-9]{1,5})/?", re.I)
_KEEPALIVE_IDLE_S = 10
_KEEPALIVE_PROBES = 5


def parse_endpoint(text: str) -> str:
    """Return `tcp://HOST:PORT` or `ipc://PATH`. The scheme and the host may be left out."""
    text = text.strip()
    if text.startswith("ipc://") and text != "ipc://":
        return text
    match = _TCP.fullmatch(text)
    if not match or not 0 < int(match["port"]) < 2**16:
        raise CellcueError(f"{text!r} is not an address: write it like {DEFAULT_FRAMES}.")
    host = match["host"] or "localhost"
    # ZeroMQ cannot bind to a host name.
    return f"tcp://{'127.0.0.1' if host.lower() == 'localhost' else host}:{int(match['port'])}"


def is_private(endpoint: str) -> bool:
    """Whether only this machine can reach a parsed `endpoint`."""
    if endpoint.startswith("ipc://"):
        return True
    try:
        return ipaddress.ip_address(_host(endpoint).strip("[]")).is_loopback
    except ValueError:
        return False


def new_socket(context: zmq.Context, kind: int, endpoint: str) -> zmq.Socket:
    """A socket for a parsed `endpoint` that notices a vanished peer and never hangs on closing."""
    socket = context.socket(kind)
    socket.linger = 0
    socket.ipv6 = endpoint.startswith("tcp://[")
    # ZeroMQ's own heartbeats abort the process when a receive queue stays full.
    socket.tcp_keepalive = 1
    socket.tcp_keepalive_idle = _KEEPALIVE_IDLE_S
    socket.tcp_keepalive_intvl = 1
    socket.tcp_keepalive_cnt = _KEEPALIVE_PROBES
    return socket


def connect(socket: zmq.Socket, endpoint: str) -> None:
    """Connect to a parsed `endpoint`. A daemon that binds every address is found on loopback."""
    host = _host(endpoint)
    local = {"*": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)
    try:
        socket.connect(endpoint.replace(host, local, 1))
    except zmq.ZMQError as error:
        raise CellcueError(f"Cannot connect to {endpoint}: {error.strerror}.") from error


def _host(endpoint: str) -> str:
    return endpoint.removeprefix("tcp://").rpartition(":")[0]
