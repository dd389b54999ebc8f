"""From a waiting frame to its triggers and its result."""

import collections
import functools
import logging
import threading
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from cellcue.bundle import Bundle, load_bundle
from cellcue.client.controller import check_controller
from cellcue.core import limits
from cellcue.core.results import FrameResult
from cellcue.pipeline import Pipeline
from cellcue.service.config import ServeConfig
from cellcue.service.dispatcher import Dispatcher, Verdict
from cellcue.service.followed import FollowedCells
from cellcue.service.frame_queue import Arrival, Drop, FrameQueue
from cellcue.service.journalling import Journalling
from cellcue.service.logs import Throttle, log
from cellcue.service.publisher import Publisher
from cellcue.service.run_recorder import Recording
from cellcue.service.viewing import Viewing

# One odd frame must not cost every position its tracks; a position that stays broken must.
MAX_FAILURES_IN_A_ROW = 3


class Setup(NamedTuple):
    """A bundle and settings that are known to work together."""

    bundle: Bundle
    config: ServeConfig

    @property
    def rule_names(self) -> list[str]:
        return [rule.name for rule in self.config.rules_for(self.bundle.default_events)]


def prepare(config: ServeConfig) -> Setup:
    """Load, check and warm up all that `config` asks for, or raise `CellcueError`."""
    check_controller(config)
    bundle = load_bundle(config.bundle)
    Pipeline(bundle, config, config.threads).warm_up()
    return Setup(bundle, config)


@dataclass
class FrameLoop:
    """Assigning to `setup`, from any thread, takes effect with the next frame."""

    setup: Setup
    dispatcher: Dispatcher
    publisher: Publisher
    journalling: Journalling
    recording: Recording | None
    viewing: Viewing = field(default_factory=Viewing)
    followed: FollowedCells = field(default_factory=FollowedCells)
    busy_since_s: float | None = None
    diameters_px: dict[str, float | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        config = self.setup.config
        self.queue = FrameQueue(int(config.queue_mb * 2**20))
        self.thread = threading.Thread(target=self._run, name="frame loop", daemon=True)
        self._pipeline = Pipeline(*self.setup, config.threads)
        self._failures: collections.Counter[str] = collections.Counter()
        self._diameter_log = Throttle(logging.INFO)

    def offer(self, arrival: Arrival) -> None:
        self._report(self.queue.put(arrival))

    def close(self) -> None:
        """Finish the frame in work, and drop those that wait or come later."""
        self._report(self.queue.close())

    def _report(self, drops: list[Drop]) -> None:
        for arrival, reason in drops:
            self.publisher.refuse(arrival, "dropped", reason)
            self.viewing.note_loss(arrival.frame.position)
            if self.recording:
                self.recording.note_drop(arrival.frame, reason)

    def _run(self) -> None:
        while arrival := self.queue.get():
            self.busy_since_s = time.monotonic()
            self._serve(arrival)
            self.busy_since_s = None

    def _serve(self, arrival: Arrival) -> None:
        frame, (bundle, config) = arrival.frame, self.setup
        if config is not self._pipeline.settings:
            self._pipeline.reconfigure(bundle, config)
        if inherited := self.dispatcher.inheritance(frame, self._pipeline.rules):
            self._pipeline.inherit(frame, inherited)
        hold = self.dispatcher.hold(arrival, self._pipeline.rules)
        if (verdict := self._decide(arrival, hold)) is None:
            return
        result = verdict.result
        message = self.publisher.answer(arrival, verdict, self._pipeline, config)
        if verdict.fired_ids or verdict.held_ids:
            self.journalling.note_triggers(frame, verdict, bundle)
        if self.recording:
            self.recording.note_step(frame, hold, inherited, verdict, bundle, config)
        if result.status == "ok":
            self.viewing.keep(frame, arrival.time_s, verdict, message)
            self.followed.note(frame, result)
            if not frame.follow:
                self._note_diameter(result, config)
        else:
            self.viewing.note_loss(frame.position)

    def _decide(self, arrival: Arrival, hold: str | None) -> Verdict | None:
        frame, pipeline = arrival.frame, self._pipeline
        try:
            decide = functools.partial(pipeline.process, frame, hold, False)
            verdict = self.dispatcher.dispatch(arrival, pipeline.rules, decide)
        except Exception as error:
            self.publisher.refuse(arrival, "rejected", f"cellcue failed on this frame: {error!r}")
            self._failures[frame.position] += 1
            if self._failures[frame.position] >= MAX_FAILURES_IN_A_ROW:
                raise
            log.exception("Frame %d of %r could not be processed.", frame.seq, frame.position)
            return None
        self._failures.pop(frame.position, None)
        return verdict

    def _note_diameter(self, result: FrameResult, config: ServeConfig) -> None:
        is_first = result.diameter_px and not self.diameters_px.get(result.position)
        if is_first and not config.diameter:
            line = "The nuclei of %r are an estimated %.1f px in diameter."
            self._diameter_log.log(line, result.position, result.diameter_px)
        self.diameters_px[result.position] = result.diameter_px
        if len(self.diameters_px) > limits.MAX_POSITIONS:
            del self.diameters_px[next(iter(self.diameters_px))]
