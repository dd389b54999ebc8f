"""A real `cellcue serve` in a subprocess, out of the way of any daemon that is already running."""

import contextlib
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from cellcue.client.control import Control
from cellcue.client.sender import Client, NoAnswer
from cellcue.errors import CellcueError

# A first start compiles every kernel, which takes minutes on a slow or emulated processor.
_READY_TIMEOUT_S = 1800.0
_STOP_TIMEOUT_S = 30.0
_LOG_TAIL_CHARACTERS = 2000


def free_endpoints(count: int) -> list[str]:
    """Different loopback addresses on which nothing listens at this moment."""
    with contextlib.ExitStack() as held:
        listeners = [
            held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [f"tcp://127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]


class DaemonProcess:
    """`cellcue serve OPTIONS...` on free ports, ready for frames inside the `with` block.

    The state folder is temporary unless `state_dir` is given. After `stop`, or a kill, `start`
    brings the daemon back on the same ports and state.
    """

    def __init__(
        self,
        *options: object,
        state_dir: Path | None = None,
        env: Mapping[str, str] | None = None,
        python: str = sys.executable,
    ) -> None:
        self.frames, self.results, self.control = free_endpoints(3)
        self._scratch = tempfile.TemporaryDirectory(prefix="cellcue-")
        self.state_dir = state_dir or Path(self._scratch.name) / "state"
        self._log_file = Path(self._scratch.name) / "daemon.log"
        self._options = options
        self._env = env
        self._python = python

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self._scratch.cleanup()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        self._scratch.cleanup()

    @property
    def log(self) -> str:
        """All that the daemon has printed."""
        return self._log_file.read_text(encoding="utf-8", errors="replace")

    def client(self) -> Client:
        return Client(self.frames, self.results)

    def commands(self) -> Control:
        return Control(self.control)

    def start(self) -> None:
        """Return once the daemon takes frames, or raise an error that quotes its log."""
        arguments = [
            *(self._python, "-P", "-m", "cellcue", "serve", *self._options),
            *("--frames", self.frames, "--results", self.results, "--control", self.control),
            *("--state-dir", self.state_dir),
        ]
        with self._log_file.open("ab") as log:
            self.process = subprocess.Popen(
                list(map(str, arguments)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self._env,
            )
        try:
            self._wait_until_ready()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> int:
        """Ask the daemon to stop, kill it if it will not, and return its exit status."""
        self.process.terminate()
        try:
            return self.process.wait(_STOP_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()

    def _wait_until_ready(self) -> None:
        deadline_s = time.monotonic() + _READY_TIMEOUT_S
        with self.client() as client:
            while self.process.poll() is None and time.monotonic() < deadline_s:
                with contextlib.suppress(NoAnswer):
                    client.wait_until_ready(timeout_s=0.2)
                    return
        raise CellcueError(f"The daemon did not start:\n{self.log[-_LOG_TAIL_CHARACTERS:].strip()}")
