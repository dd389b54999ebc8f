"""The pipeline in the sender's own process, for a microscope PC without a daemon."""

import contextlib
import itertools
import logging
import math
import queue
from collections import deque
from typing import Any, Self

from cellcue.bundle import load_bundle
from cellcue.client import answers
from cellcue.client.controller import LiveSettings, check_controller, new_link
from cellcue.client.pulses import PulseDesk
from cellcue.client.sender import Pulsed
from cellcue.core.frame import Frame
from cellcue.core.results import FrameResult, Trigger
from cellcue.core.wire import PulseRequest
from cellcue.errors import CellcueError
from cellcue.io.toml import check
from cellcue.pipeline import Pipeline

log = logging.getLogger("cellcue")


class LocalClient:
    """Stands in for `Client` and its daemon. Use it in a `with` block, from one thread at a time.

    `settings` are the daemon's keys for the bundle, the rules, the calibration and the controller.
    Triggers pulse only when `pulse` is called. There is no journal, status or live page.

    >>> import numpy as np
    >>> with LocalClient(rules=[{"name": "arm", "enter": "metaphase"}]) as client:
    ...     client.process(Frame("A1", 0, 0.0, np.zeros((64, 64), np.uint16)))["status"]
    'ok'
    """

    connected = True

    def __init__(self, **settings: Any) -> None:
        self._settings = live = check(LiveSettings, settings, "LocalClient")
        check_controller(live)
        self._pipeline = Pipeline(load_bundle(live.bundle), live, live.threads)
        self._desk = PulseDesk()
        self._ids = itertools.count(1)
        self._unread: deque[answers.Answer] = deque()
        self._resources = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._pipeline.warm_up()
        if (port := self._settings.serial) and not self._settings.dry_run:
            link = new_link(port, self._settings, self._desk.note_outcome)
            self._desk.link = self._resources.enter_context(link)
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def wait_until_ready(self, timeout_s: float = 30.0) -> None:
        """Return once the controller answers, if there is one, or raise `CellcueError`."""
        if (link := self._desk.link) and not link.wait_until_connected(timeout_s):
            raise CellcueError(f"The controller cannot be used: {link.state.problem}.")

    def process(self, frame: Frame) -> answers.Answer:
        """The result of `frame`, as a daemon would send it."""
        pipeline, fired_ids = self._pipeline, []

        def gate(trigger: Trigger) -> None:
            fired_ids.append(next(self._ids))
            rule = next(rule for rule in pipeline.rules if rule.name == trigger.rule)
            self._desk.offer(trigger.fields(fired_ids[-1]), rule)

        result = pipeline.process(frame, gate=gate)
        held_ids = [next(self._ids) for _ in result.held_back]
        told = answers.answer(frame, result, fired_ids, held_ids, pipeline, self._settings)
        return answers.BLANK | told | {"cells": result.cell_columns()}

    def send(self, frame: Frame, timeout_s: float = 1.0) -> bool:
        """Process `frame` now, and keep its result for `receive`."""
        try:
            self._unread.append(self.process(frame))
        except Exception as error:  # One odd frame must not end the acquisition.
            log.exception("Frame %d of %r could not be processed.", frame.seq, frame.position)
            reason = f"cellcue failed on this frame: {error!r}"
            failed = FrameResult(frame.position, frame.seq, frame.time_s, "rejected", reason)
            told = answers.outline(frame, failed) | {"cells": failed.cell_columns()}
            self._unread.append(answers.BLANK | told)
        return True

    def receive(self, timeout_s: float = 0.0) -> answers.Answer | None:
        return self._unread.popleft() if self._unread else None

    def pulse(self, trigger_id: int) -> Pulsed:
        """Pulse for a trigger, once, and return when it has begun or never will."""
        replies: queue.SimpleQueue[answers.Answer] = queue.SimpleQueue()
        self._desk.ask(PulseRequest(trigger_id, math.inf), self._ids.__next__, replies.put)
        return Pulsed.of(replies.get())
