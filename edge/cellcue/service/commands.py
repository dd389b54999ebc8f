"""Answering the control socket: status, arm, disarm, reload, and a viewer's requests."""

import os
import queue
import statistics
import threading
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import msgpack
import zmq

from cellcue.core.endpoints import CONTROL_VERSION
from cellcue.errors import CellcueError, suggest
from cellcue.journal.runs import this_release
from cellcue.service.config import RELOADABLE, ServeConfig
from cellcue.service.frame_loop import FrameLoop, prepare
from cellcue.service.ledger import Ledger
from cellcue.service.logs import log
from cellcue_bridge.link import Link

Reply = dict[str, Any]
_COMMANDS = ("status", "arm", "disarm", "reload", "view")
_ARGUMENTS = {
    **dict.fromkeys(("bundle", "position", "field", "daemon"), str),
    **dict.fromkeys(("number", "frame_number"), int),
}


class Commands:
    """Used by the main thread only. A reload runs beside it, and calls `wake` when it is done.

    `load_config(bundle)` reads the configuration again, with another bundle if one is given.
    """

    def __init__(
        self,
        socket: zmq.Socket,
        loop: FrameLoop,
        link: Link | None,
        ledger: Ledger,
        load_config: Callable[[str | None], ServeConfig],
        wake: Callable[[], object],
    ) -> None:
        self.socket = socket
        self._loop = loop
        self._link = link
        self._ledger = ledger
        self._load_config = load_config
        self._wake = wake
        self._started_s = time.monotonic()
        self._version = this_release()
        self._bundle_override: str | None = None
        self._reloading = False
        self._reloads: queue.SimpleQueue[tuple[list[bytes], str | None]] = queue.SimpleQueue()

    def answer_request(self) -> None:
        """Read one request, and answer it unless it starts a reload."""
        *envelope, packed = self.socket.recv_multipart()
        try:
            request = _parse(packed)
            command = request["command"]
            if command == "reload":
                self.start_reload(envelope, request.get("bundle"))
            elif command == "view":
                self._reply(envelope, *self._view(request))
            else:
                if command != "status":
                    self._loop.dispatcher.set_armed(command == "arm")
                    log.info("Armed." if command == "arm" else "Disarmed: triggers are held back.")
                self._reply(envelope, self.status())
        except CellcueError as error:
            self._reply(envelope, {"error": str(error)})

    def start_reload(self, envelope: list[bytes], bundle: str | None) -> None:
        if self._reloading:
            raise CellcueError("A reload is already under way: try again when it is done.")
        self._reloading = True
        threading.Thread(target=self._reload, args=(envelope, bundle), daemon=True).start()

    def finish_reload(self) -> None:
        """Answer whoever asked for a reload, if it has ended."""
        if not self._reloads.empty():
            envelope, error = self._reloads.get()
            self._reloading = False
            if envelope:
                self._reply(envelope, {"error": error} if error else self.status())

    def status(self) -> Reply:
        loop, link = self._loop, self._link
        bundle, config = loop.setup
        diameters_px = list(filter(None, loop.diameters_px.copy().values()))
        stores = (self._ledger, loop.journalling, loop.recording)
        port = {"port": config.serial, "dialect": config.dialect}
        return {
            "version": self._version,
            "pid": os.getpid(),
            "uptime_s": round(time.monotonic() - self._started_s, 1),
            "armed": loop.dispatcher.armed,
            "dry_run": config.dry_run,
            "bundle": {"name": bundle.name, "sha256": bundle.sha256, "classes": bundle.classes},
            "rules": loop.setup.rule_names,
            "diameter_px": round(statistics.median(diameters_px), 1) if diameters_px else None,
            "positions": len(loop.diameters_px),
            "followed": loop.followed.describe(),
            "waiting": len(loop.queue),
            **loop.publisher.tally(),
            "triggers": loop.journalling.tally(),
            "link": link and port | asdict(link.state),
            "state_dir": str(config.state_dir),
            "recording": loop.recording and str(loop.recording.folder),
            "problems": [
                *(store.problem for store in stores if store and store.problem),
                *loop.publisher.warnings(),
            ],
        }

    def _reload(self, envelope: list[bytes], bundle: str | None) -> None:
        refusal = None
        try:
            config = self._load_config(bundle or self._bundle_override)
            _check_reloadable(self._loop.setup.config, config)
            self._loop.setup = setup = prepare(config)
            self._bundle_override = bundle or self._bundle_override
            names = ", ".join(setup.rule_names)
            log.info("Reloaded: bundle %s, rules %s.", setup.bundle.name, names or "none")
        except Exception as error:  # Whatever is wrong with the new, the old must run on.
            refusal = f"{error}\nThe daemon keeps its bundle and rules."
            log.error("Reload refused: %s", refusal)
        self._reloads.put((envelope, refusal))
        self._wake()

    def _view(self, request: Reply) -> tuple[Reply, list[Any]]:
        """The status, with the positions, triggers and frame that the viewer lacks."""
        reply, attached = self._loop.viewing.look(request)
        for trigger in reply["triggers"]:
            trigger |= self._loop.journalling.outcome(trigger["id"], trigger["held_back"])
        return reply | {"status": self.status()}, attached

    def _reply(
        self, envelope: list[bytes], reply: Reply, attached: list[Any] | None = None
    ) -> None:
        # A path that is not UTF-8 must not cost us the reply.
        packed = msgpack.packb(reply, unicode_errors="backslashreplace")
        self.socket.send_multipart([*envelope, packed, *(attached or ())], copy=False)


def _parse(packed: bytes) -> Reply:
    try:
        request = msgpack.unpackb(packed)
    except ValueError:
        request = None
    if not isinstance(request, dict) or request.get("v") != CONTROL_VERSION:
        raise CellcueError(f"A command is a msgpack map with v = {CONTROL_VERSION}.")
    command = str(request.get("command"))[:100]
    if command not in _COMMANDS:
        raise CellcueError(f"There is no command {command!r}. {suggest(command, _COMMANDS)}")
    given = {key: value for key, value in request.items() if value is not None}
    for key, kind in _ARGUMENTS.items():
        if not isinstance(given.get(key, kind()), kind):
            raise CellcueError(f"{key} must be of type {kind.__name__}.")
    return given


def _check_reloadable(old: ServeConfig, new: ServeConfig) -> None:
    fixed = (key for key in ServeConfig.model_fields if key not in RELOADABLE)
    if changed := [key for key in fixed if getattr(old, key) != getattr(new, key)]:
        raise CellcueError(f"A change of {', '.join(changed)} needs a restart of the daemon.")
