"""The page's Train button: `train` or `teach` on the project, in a process of its own."""

import collections
import itertools
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, Self

from cellcue.errors import CellcueError

_LINES_KEPT = 400
_ACCURACY, _WARNING, _STAGE = "Accuracy ", "Warning: ", "..."
_QUICK_OPTIONS = ("--groups", "invariant", "--model", "linear")


class TrainJob:
    """One training at a time. Leaving the `with` block ends any that is running.

    With an `event`, it teaches that one.
    """

    def __init__(self, project_path: Path, event: str | None = None) -> None:
        self._event = event
        self._project_path = project_path.resolve()
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[str], threading.Thread] | None = None
        self._lines: collections.deque[str] = collections.deque(maxlen=_LINES_KEPT)
        self._state, self._bundle = "idle", Path()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._running:
            process, reader = self._running
            process.terminate()
            reader.join()

    def status(self) -> dict[str, Any]:
        """`state` is idle, running, done or failed. The rest is what the command has printed."""
        with self._lock:
            state, bundle, lines = self._state, self._bundle, list(self._lines)
        stages = [line for line in lines if line.endswith(_STAGE)]
        since_last_stage = lines[lines.index(stages[-1]) + 1 :] if stages else lines
        return {
            "state": state,
            "bundle": str(bundle),
            "stage": stages[-1] if stages else "",
            "accuracy": next(iter(_following(_ACCURACY, lines)), ""),
            "warnings": _following(_WARNING, lines),
            "error": "\n".join(since_last_stage) if state == "failed" else "",
        }

    def report(self) -> Path | None:
        with self._lock:
            return _report_of(self._bundle) if self._state == "done" else None

    def start(self, quick: bool = False) -> None:
        with self._lock:
            if self._state == "running":
                raise CellcueError("Training is already running.")
            self._bundle = self._free_bundle_path()
            command = ["teach", f"--event={self._event}"] if self._event else ["train"]
            arguments = [*command, str(self._project_path), "--out", str(self._bundle)]
            arguments += _QUICK_OPTIONS if quick else []
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "cellcue_trainer", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                env=os.environ | {"PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1"},
            )
            self._state = "running"
            self._lines.clear()
            reader = threading.Thread(target=self._follow, args=[process], name="cellcue-train")
            self._running = process, reader
            reader.start()

    def _follow(self, process: subprocess.Popen[str]) -> None:
        with process:
            for line in process.stdout or ():
                with self._lock:
                    self._lines.append(line.rstrip())
        with self._lock:
            self._state = "failed" if process.returncode else "done"

    def _free_bundle_path(self) -> Path:
        """Never an earlier bundle's: a daemon may be running on it."""
        stem = self._event or self._project_path.stem
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        paths = (self._project_path.with_name(f"{name}.cue") for name in names)
        return next(path for path in paths if not (path.exists() or _report_of(path).exists()))


def _report_of(bundle: Path) -> Path:
    return bundle.with_suffix(".report.html")


def _following(start: str, lines: list[str]) -> list[str]:
    return [line.removeprefix(start).strip() for line in lines if line.startswith(start)]
