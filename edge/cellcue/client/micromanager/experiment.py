"""A survey that turns aside for a follow-up at each trigger."""

import contextlib
import itertools
import json
import logging
import queue
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pymmcore_plus import CMMCorePlus
from pymmcore_plus.mda import RunState
from useq import MDAEvent, MDASequence

from cellcue.client.micromanager import plan
from cellcue.client.micromanager.plan import Image, Visit
from cellcue.client.micromanager.storage import Saver
from cellcue.client.micromanager.streamer import Streamer
from cellcue.client.sender import Client
from cellcue.errors import CellcueError

POLL_S = 0.05
LAST_RESULTS_S = 10.0
# Qt may deliver an image after later events have started.
REMEMBERED_STEPS = 256
UNCALIBRATED = (
    "the daemon has no stage calibration that fits these frames: run cellcue calibrate, "
    "and give the daemon its [calibration] table"
)

log = logging.getLogger("cellcue")


class Clock:
    """Real time. A simulation puts its own in its place."""

    def now_s(self) -> float:
        return time.monotonic()

    def idle(self, duration_s: float) -> None:
        """Let up to `duration_s` pass, in which nothing is due or awaited."""
        time.sleep(min(duration_s, POLL_S))


@dataclass(frozen=True, eq=False)
class FollowUp:
    """`skipped` is None for a follow-up that was acquired, and otherwise says why it was not."""

    trigger: Mapping[str, Any]
    skipped: str | None = None


class Experiment:
    """Runs `survey`, streams it to the daemon, and runs `follow_up` on each cell that triggers.

    Every image is saved in a new folder under `folder`, unless that is None. `channels` names the
    survey's channels to stream, nuclear first. A follow-up that cannot start within `max_delay_s`
    of its frame is skipped. `on_follow_up_image(image, event, trigger)` runs on the acquisition
    thread. `frames` counts the survey's frames: `taken`, and by the status of their results.
    """

    def __init__(
        self,
        core: CMMCorePlus,
        client: Client,
        survey: MDASequence,
        follow_up: MDASequence,
        folder: Path | str | None,
        *,
        channels: Sequence[str] | str | None = None,
        max_delay_s: float = 60.0,
        on_follow_up_image: Callable[[np.ndarray, MDAEvent, Mapping[str, Any]], object]
        | None = None,
        clock: Clock | None = None,
    ) -> None:
        plan.check_plans(core, survey, follow_up)
        self.follow_ups: list[FollowUp] = []
        self.frames: Counter[str] = Counter()
        self._core, self._client = core, client
        self._survey, self._follow_up = survey, follow_up
        self._folder = folder
        self._channels = plan.streamed_channels(survey, channels)
        self._max_delay_s = max_delay_s
        self._on_follow_up_image = on_follow_up_image
        self._clock = clock or Clock()
        self._saver: Saver | None = None
        self._awaited_since_s: dict[tuple[str, int], float] = {}
        self._focus: dict[str, plan.Focus] = {}
        self._steps = itertools.count()
        self._purposes: dict[int, Visit | FollowUp] = {}
        self._paused_s = 0.0

    def run(self) -> list[FollowUp]:
        """Return when the survey is over or cancelled. Ctrl-C cancels it cleanly."""
        runner = self._core.mda
        if runner.is_running():
            raise CellcueError("Another acquisition is running: let it finish, or cancel it.")
        self._client.wait_until_ready()
        self._start_s = self._clock.now_s()
        self._first_z_um = self._core.getZPosition() if self._follow_up.z_plan else None
        with contextlib.ExitStack() as stack:
            if self._folder is not None:
                self._saver = stack.enter_context(Saver(Path(self._folder)))
            self._streamer = stack.enter_context(Streamer(self._client, self._channels))
            runner.events.frameReady.connect(self._on_image)
            stack.callback(runner.events.frameReady.disconnect, self._on_image)
            thread = stack.enter_context(ThreadPoolExecutor(1, "cellcue-acquisition"))
            stack.callback(runner.cancel)
            # An iterator, since the engine would look ahead in any other iterable.
            acquisition = thread.submit(runner.run, self._events())
            while not wait([acquisition], POLL_S).done:  # On Windows, one long wait hides Ctrl-C.
                pass
            acquisition.result()
        if self._saver and self._saver.failures:
            raise CellcueError(
                f"{self._saver.failures} files were not saved in {self._saver.folder}."
            )
        return self.follow_ups

    def _events(self) -> Iterator[MDAEvent]:
        """Each event just as it is due, so that a follow-up never queues behind the survey."""
        start_s = self._schedule_s()
        for visit in plan.plan_visits(self._core, self._survey):
            first = visit.events[0]
            start_s = self._schedule_s() if first.reset_event_timer else start_s
            yield from self._follow_up_until(start_s + (first.min_start_time or 0.0))
            tag = self._tag(visit, position=visit.position, seq=visit.seq)
            yield from (_due_now(event, tag) for event in visit.events)
            self.frames["taken"] += 1
            self._awaited_since_s[visit.position, visit.seq] = self._clock.now_s()
        yield from self._follow_up_until(self._schedule_s() + LAST_RESULTS_S, or_settled=True)

    def _follow_up_until(self, due_s: float, or_settled: bool = False) -> Iterator[MDAEvent]:
        restore = None
        while not self._cancelled:
            left_s = due_s - self._schedule_s()
            result = self._next_result(min(left_s, POLL_S) if self._awaited_since_s else 0.0)
            if result is not None:
                for follow_up in self._accepted(result):
                    restore = restore or plan.remember_settings(
                        self._core, self._survey, self._follow_up
                    )
                    yield from self._acquire(follow_up)
            elif left_s <= 0 or (or_settled and not self._awaited_since_s):
                break
            elif not self._awaited_since_s:
                self._clock.idle(left_s)
        if restore:
            restore()

    def _next_result(self, timeout_s: float) -> Mapping[str, Any] | None:
        oldest_s = self._clock.now_s() - self._max_delay_s
        awaited = self._awaited_since_s
        for key in list(itertools.takewhile(lambda key: awaited[key] < oldest_s, awaited)):
            del awaited[key]
        try:
            result = self._streamer.results.get(timeout=max(timeout_s, 0.0))
        except queue.Empty:
            return None
        self._awaited_since_s.pop((result["position"], result["seq"]), None)
        if result.get("calibrated") is False and not self.frames["ok"]:
            raise CellcueError(f"No follow-up could be centred, as {UNCALIBRATED}.")
        if result["status"] == "rejected":
            log.warning(
                "The daemon rejected a frame of %s: %s", result["position"], result["reason"]
            )
        self.frames[result["status"]] += 1
        return result

    def _accepted(self, result: Mapping[str, Any]) -> Iterator[FollowUp]:
        """Lazily, since each follow-up makes the next one later."""
        for trigger in result.get("triggers", ()):
            follow_up = FollowUp(trigger, self._reason_to_skip(trigger, result))
            self.follow_ups.append(follow_up)
            if self._saver:
                self._saver.note(json.dumps({**trigger, "skipped": follow_up.skipped}))
            if follow_up.skipped:
                log.warning("No follow-up for trigger %s: %s.", trigger["id"], follow_up.skipped)
            else:
                yield follow_up

    def _acquire(self, follow_up: FollowUp) -> Iterator[MDAEvent]:
        trigger, start_s = follow_up.trigger, self._schedule_s()
        focus = self._focus[trigger["position"]]
        tag = self._tag(follow_up, trigger=trigger["id"])
        for event in plan.plan_follow_up(self._follow_up, trigger["x_um"], trigger["y_um"], focus):
            due_s = start_s + (event.min_start_time or 0.0)
            while (left_s := due_s - self._schedule_s()) > 0 and not self._cancelled:
                self._clock.idle(left_s)
            yield _due_now(event, tag)

    def _tag(self, purpose: Visit | FollowUp, **notes: object) -> dict[str, object]:
        """What an event's image is for, in plain values, as other listeners may serialise it."""
        step = next(self._steps)
        self._purposes[step] = purpose
        self._purposes.pop(step - REMEMBERED_STEPS, None)
        return {"step": step, **notes}

    def _reason_to_skip(self, trigger: Mapping[str, Any], result: Mapping[str, Any]) -> str | None:
        if result.get("dry_run"):
            return "the daemon is on a dry run"
        if "x_um" not in trigger:
            return UNCALIBRATED
        if (delay_s := self._clock.now_s() - self._start_s - trigger["time_s"]) > self._max_delay_s:
            return f"its frame is {delay_s:.0f} s old, over max_delay_s"
        return None

    @property
    def _cancelled(self) -> bool:
        return self._core.mda.status.phase == RunState.FINISHING

    def _schedule_s(self) -> float:
        """Wait out a pause, and return the time with the pauses left out."""
        while self._core.mda.status.phase == RunState.PAUSED:
            before_s = self._clock.now_s()
            time.sleep(POLL_S)
            self._paused_s += self._clock.now_s() - before_s
        return self._clock.now_s() - self._paused_s

    def _on_image(self, pixels: np.ndarray, event: MDAEvent, meta: Mapping[str, Any]) -> None:
        purpose = self._purposes[event.metadata["cellcue"]["step"]]
        measured_um = meta.get("position") or {}
        stage_um: Any = (measured_um.get("x", event.x_pos), measured_um.get("y", event.y_pos))
        pixel_size_um = meta.get("pixel_size_um") or None
        image = Image(event, pixels, self._clock.now_s() - self._start_s, stage_um, pixel_size_um)
        if isinstance(purpose, FollowUp):
            if self._saver:
                self._saver.save("follow_ups", f"trigger{purpose.trigger['id']}", image)
            if self._on_follow_up_image:
                self._on_follow_up_image(pixels, event, purpose.trigger)
            return
        if not event.index.get("cam"):
            z_um = measured_um.get("z", self._first_z_um)
            self._focus[purpose.position] = plan.focus_of(purpose, self._follow_up, z_um)
            self._streamer.offer(purpose, image)
        if self._saver:
            self._saver.save("survey", purpose.position, image)


def _due_now(event: MDAEvent, tag: Mapping[str, object]) -> MDAEvent:
    metadata = {**event.metadata, "cellcue": tag}
    return event.model_copy(update={"min_start_time": None, "metadata": metadata})
