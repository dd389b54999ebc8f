"""Recording a run, without waiting for the disk."""

import functools
import itertools
from collections.abc import Callable
from typing import Self

from cellcue.bundle import Bundle
from cellcue.core.frame import Frame
from cellcue.journal.logbook import Record
from cellcue.journal.recorder import RunWriter
from cellcue.rules.history import Inheritance
from cellcue.service.backlog import Backlog
from cellcue.service.config import ServeConfig
from cellcue.service.dispatcher import Verdict
from cellcue.service.logs import Throttle

_BACKLOG_BYTES = 128 * 2**20


class Recording:
    """A frame that the disk cannot take is left out, and `problem` says why."""

    def __init__(self, config: ServeConfig) -> None:
        self._writer = RunWriter(config.state_dir, int(config.record_gb * 2**30))
        self._backlog = Backlog("recorder", _BACKLOG_BYTES)
        self._steps = itertools.count()
        self._failures = Throttle()
        self.folder = self._writer.folder
        self.thread = self._backlog.thread
        self.problem: str | None = None

    def __enter__(self) -> Self:
        self._backlog.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._backlog.__exit__()

    def note_step(
        self,
        frame: Frame,
        hold: str | None,
        inherited: Inheritance | None,
        verdict: Verdict,
        bundle: Bundle,
        config: ServeConfig,
    ) -> None:
        step = next(self._steps)
        inputs: Record = {
            "step": step,
            "hold": hold,
            "vetoes": verdict.vetoes,
            "ids": verdict.fired_ids,
        }
        inputs |= {"inherited": inherited} if inherited else {}
        write = functools.partial(self._writer.write_step, frame, bundle, config, inputs)
        self._queue(write, frame.size_bytes)

    def note_drop(self, frame: Frame, reason: str) -> None:
        self._queue(functools.partial(self._writer.write_drop, frame.position, frame.seq, reason))

    def _queue(self, write: Callable[[], None], size_bytes: int = 0) -> None:
        if not self._backlog.put(functools.partial(self._attempt, write), size_bytes):
            self._fail("the disk is too slow")

    def _attempt(self, write: Callable[[], None]) -> None:
        try:
            write()
        except OSError as error:
            self._fail(error.strerror)

    def _fail(self, cause: str | None) -> None:
        self.problem = f"the recording lacks frames ({cause})"
        self._failures.log("A frame was not recorded: %s.", cause)
