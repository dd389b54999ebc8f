"""Commands to a running daemon. Loads neither numpy nor pydantic, so `status` starts at once."""

import tomllib
from pathlib import Path
from typing import Any

import msgpack
import zmq

from cellcue.core import endpoints
from cellcue.core.keys import use_client_keys
from cellcue.errors import CellcueError


class Control:
    """The control socket of the daemon at `endpoint`. Safe to share between threads."""

    def __init__(
        self, endpoint: str = endpoints.DEFAULT_CONTROL, keys: Path | str | None = None
    ) -> None:
        self.endpoint = endpoints.parse_endpoint(endpoint)
        self._keys = None if keys is None else Path(keys)

    def status(self) -> dict[str, Any]:
        return self.ask("status")

    def arm(self) -> dict[str, Any]:
        return self.ask("arm")

    def disarm(self) -> dict[str, Any]:
        """Once this returns, no further trigger is handed to the controller."""
        return self.ask("disarm")

    def reload(self, bundle: str | None = None) -> dict[str, Any]:
        """Have the daemon read its configuration and bundle again, or else raise and keep them."""
        # A bundle with other feature groups may have to compile their kernels.
        return self.ask("reload", timeout_s=900.0, bundle=bundle)

    def ask(self, command: str, timeout_s: float = 10.0, **arguments: Any) -> dict[str, Any]:
        """Send one command and return the reply. A refusal or silence raises `CellcueError`."""
        with (
            zmq.Context() as context,
            endpoints.new_socket(context, zmq.REQ, self.endpoint) as socket,
        ):
            # A command that cannot be delivered now must not arm a daemon that starts later.
            socket.immediate = 1
            if self._keys:
                use_client_keys(socket, self._keys)
            failures = zmq.EVENT_CONNECT_RETRIED | zmq.EVENT_DISCONNECTED
            with socket.get_monitor_socket(failures) as monitor:
                try:
                    endpoints.connect(socket, self.endpoint)
                    request = {"v": endpoints.CONTROL_VERSION, "command": command, **arguments}
                    self._await(socket, zmq.POLLOUT, monitor, timeout_s=5.0)
                    socket.send(msgpack.packb(request), zmq.DONTWAIT)
                    self._await(socket, zmq.POLLIN, monitor, timeout_s)
                    packed, *attached = socket.recv_multipart()
                finally:
                    socket.disable_monitor()
        reply = msgpack.unpackb(packed)
        if "error" in reply:
            raise CellcueError(reply["error"])
        return reply | {"attached": attached} if attached else reply

    def _await(self, socket: zmq.Socket, event: int, monitor: zmq.Socket, timeout_s: float) -> None:
        ready = zmq.zmq_poll([(socket, event), (monitor, zmq.POLLIN)], int(timeout_s * 1000))
        if socket not in dict(ready):
            raise CellcueError(
                f"No daemon answers at {self.endpoint}. It is stopped or still starting, or it "
                "has another address or keys: give --config, or --control and --keys."
            )


def find_daemon(config: Path | None, endpoint: str | None, keys: Path | None) -> Control:
    """The daemon that the options name, or else the one that `config` describes.

    Only two keys are read, so that a mistake elsewhere in the file cannot stop a `disarm`.
    """
    values: dict[str, Any] = {}
    if config:
        try:
            values = tomllib.loads(config.read_text(encoding="utf-8-sig"))
        except ValueError as error:
            if not endpoint:
                raise CellcueError(
                    f"{config} is not valid TOML: {error}. Mend it, or give --control."
                ) from error
        values = {key.lower(): str(value) for key, value in values.items()}
        if not keys and "keys" in values:
            keys = config.parent / Path(values["keys"]).expanduser()
    return Control(endpoint or values.get("control", endpoints.DEFAULT_CONTROL), keys)
