"""Whose turn it is at the microscope: a followed cell's, a sequence's or the survey's."""

import logging
import math
import statistics
import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pymmcore_plus import CMMCorePlus
from pymmcore_plus.mda import RunState
from useq import CustomAction, MDAEvent

from cellcue.client.micromanager.engine import Acquisition, Engine, OnImage
from cellcue.client.micromanager.intake import Field, Intake, Job
from cellcue.client.micromanager.jobs import Series, Watch
from cellcue.client.micromanager.plan import Recipe, Visit, channel_of
from cellcue.client.micromanager.responses import FollowUp
from cellcue.client.micromanager.schedule import POLL_S, Clock, SurveySchedule
from cellcue.client.micromanager.storage import Image, Saver
from cellcue.client.micromanager.streamer import Streamer

LAST_RESULTS_S = 10.0
# The stage stays at a followed cell this long for its result, which spares a way back to pulse.
RESULT_WAIT_S = 1.0
# The share of its interval by which other work may delay a followed cell.
TOLERATED_DELAY = 0.1

log = logging.getLogger("cellcue")

Events = Generator[MDAEvent, None, None]
OnFollowUpImage = Callable[[np.ndarray, MDAEvent, Mapping[str, Any]], object]


@dataclass(eq=False)
class Turns:
    """Runs on the acquisition thread, between one event and the next."""

    core: CMMCorePlus
    engine: Engine
    intake: Intake
    streamer: Streamer
    saver: Saver | None
    clock: Clock
    start_s: float
    on_follow_up_image: OnFollowUpImage | None
    _paused_s: float = 0.0
    _pulsing: FollowUp | None = None
    _pulse_end_s: float = -math.inf
    _durations_s: dict[Recipe | None, deque[float]] = field(
        default_factory=lambda: defaultdict(lambda: deque(maxlen=9))
    )

    def events(self, plan_visits: Callable[[], Iterator[Visit]]) -> Events:
        """Each event just as it is due, so that nothing queues behind the survey."""
        intake, survey = self.intake, SurveySchedule(plan_visits(), self._now_s())
        last_results_s = math.inf
        while not self._cancelled:
            intake.receive(self.streamer.results, 0.0)
            now_s = self._now_s()
            intake.admit(now_s)
            due_s = {job: self._start_s(job, now_s) for job in intake.jobs}
            survey_s = survey.due_s if self._survey_may_go(now_s) else math.inf
            if ready := [job for job in intake.jobs if due_s[job] <= now_s]:
                job = min(ready, key=lambda job: (not isinstance(job, Watch), job.due_s))
                yield from self._serve(job)
                survey.hold_up()
            elif survey.visit and survey_s <= now_s:
                if survey.is_missed(now_s):
                    intake.frames["missed"] += 1
                else:
                    yield from self._survey(survey.visit)
                survey.advance(self._now_s())
            elif survey.visit or intake.jobs:
                self._wait(min([survey_s, *due_s.values()]) - now_s)
            else:
                last_results_s = min(last_results_s, now_s + LAST_RESULTS_S)
                if not intake.awaited or now_s >= last_results_s:
                    return
                self._wait(last_results_s - now_s)

    def _start_s(self, job: Job, now_s: float) -> float:
        """When `job` may have its turn. A sequence waits for a gap, but for one round at most."""
        if isinstance(job, Watch) or self._fits(job.recipe, now_s):
            return job.due_s
        return job.due_s + min(watch.recipes.follow.interval_s for watch in self.intake.watches)

    def _survey_may_go(self, now_s: float) -> bool:
        return not self.intake.is_taken and self._fits(None, now_s)

    def _fits(self, recipe: Recipe | None, now_s: float) -> bool:
        if not (watches := self.intake.watches):
            return True
        end_s = now_s + statistics.median(self._durations_s[recipe] or [0.0])
        return all(
            end_s <= watch.due_s + TOLERATED_DELAY * watch.recipes.follow.interval_s
            for watch in watches
        )

    def _survey(self, visit: Visit) -> Events:
        self._stay_for_pulse(None)
        started_s, images = self._now_s(), []
        self.engine.restore()

        def keep(image: Image) -> None:
            if channel_of(image.event) in visit.channels and not image.event.index.get("cam"):
                images.append(image)
            if self.saver:
                seq = visit.seq if "t" in image.event.index else None
                self.saver.save("survey", visit.position, image, seq)

        notes = {"position": visit.position, "seq": visit.seq}
        if failure := (yield from self.engine.acquire(visit.events, notes, self._imaging(keep))):
            log.warning("Frame %d of %s was not taken: %s.", visit.seq, visit.position, failure)
            self.intake.frames["failed"] += 1
            return
        self._durations_s[None].append(self._now_s() - started_s)
        self.intake.frames["taken"] += 1
        self.intake.fields[visit.position] = _field_of(visit, images)
        self._stream(visit.position, visit.seq, images, visit.channels, rules=self.intake.rules)

    def _serve(self, job: Job) -> Events:
        self._stay_for_pulse(job.follow_up)
        if isinstance(job, Series):
            yield from self._take_step(job)
        elif not job.follow_up.ending and not job.is_lost and not job.is_out_of_time(self._now_s()):
            yield from self._look_at(job)
        else:
            yield from self._end_watch(job)
        if not any(other.follow_up is job.follow_up for other in self.intake.jobs):
            self._stay_for_pulse(None)
            self.engine.restore()

    def _take_step(self, series: Series) -> Events:
        follow_up, recipe = series.follow_up, series.recipe
        before_s = self._now_s()
        self.engine.prepare(recipe, series.place.sets_z)
        failure = yield from self._pulse(series, recipe)
        started_s, steps = self._now_s(), recipe.steps(self.core)
        events = [
            recipe.placed(e, series.place, series.engine_position) for e in steps[series.step]
        ]
        if series.is_closing:  # The stage may go to another cell next.
            events[-1] = events[-1].model_copy(update={"keep_shutter_open": False})
        name = f"{follow_up.name}_closing" if series.is_closing else follow_up.name
        failure = failure or (yield from self._acquire(series, events, name))
        self._durations_s[recipe].append(self._now_s() - before_s)
        if failure:
            log.warning("%s was cut short: %s.", name, failure)
            follow_up.skipped = failure
        if failure or not series.advance(steps, started_s, self._now_s()):
            self.intake.finish(series)

    def _look_at(self, watch: Watch) -> Events:
        started_s, recipe, name = self._now_s(), watch.recipes.watch, watch.follow_up.name
        self.engine.prepare(recipe, watch.place.sets_z)
        # The cell's z is measured anew each turn, so no correction may be carried into the next.
        position = next(self.intake.engine_positions) if recipe.sequence.autofocus_plan else -1
        events = [
            recipe.placed(event, watch.place, position) for event in recipe.steps(self.core)[0]
        ]
        events[-1] = events[-1].model_copy(update={"keep_shutter_open": False})
        images: list[Image] = []
        seq = watch.seq
        failure = yield from self._acquire(watch, events, name, images, seq)
        watch.advance(started_s)
        if failure:
            log.warning("%s has missed a turn: %s.", name, failure)
            if not watch.was_imaged:
                watch.follow_up.skipped = failure
            return
        watch.follow_up.skipped, watch.was_imaged = None, True
        cell, rules = watch.cell(images[0].pixel_size_um), (watch.recipes.follow.until,)
        self._stream(name, seq, images, watch.recipes.channels, rules=rules, follow=cell)
        until_s = self._now_s() + RESULT_WAIT_S
        while (name, seq) in self.intake.awaited and self._now_s() < until_s:
            self.intake.receive(self.streamer.results, POLL_S)

    def _end_watch(self, watch: Watch) -> Events:
        follow_up, recipes, closing = watch.follow_up, watch.recipes, None
        follow_up.ending = follow_up.ending or ("lost" if watch.is_lost else "timeout")
        if follow_up.ending == "event":
            self.engine.prepare(recipes.watch, watch.place.sets_z)
            if failure := (yield from self._pulse(watch, recipes.watch)):
                log.warning("No pulse for %s: %s.", follow_up.name, failure)
                follow_up.skipped = failure
            elif recipes.closing:
                position = next(self.intake.engine_positions)
                closing = Series(
                    follow_up, recipes.closing, watch.place, self._now_s(), position, True
                )
        self.intake.finish(watch, closing)

    def _pulse(self, job: Job, recipe: Recipe) -> Acquisition:
        """If a pulse is owed, go to the cell and its focus, and only then ask for it."""
        follow_up, place = job.follow_up, job.place
        if follow_up not in self.intake.to_pulse:
            return None
        self.intake.to_pulse.remove(follow_up)
        arrival = MDAEvent(
            x_pos=place.x_um,
            y_pos=place.y_um,
            z_pos=place.z_um if place.sets_z else None,
            channel=recipe.steps(self.core)[0][0].channel,
            action=CustomAction(name="cellcue_pulse"),
        )
        if failure := (yield from self._acquire(job, [arrival], follow_up.name)):
            return failure
        if self.core.mda.status.phase == RunState.PAUSED:  # The user may move the stage meanwhile.
            self._now_s()
            self.intake.to_pulse.add(follow_up)
            return (yield from self._pulse(job, recipe))
        if self._cancelled:
            return "the run was cancelled"
        pulsed = self.streamer.pulse((follow_up.event or follow_up.trigger)["id"])
        follow_up.pulse = pulsed.outcome
        if pulsed.outcome in ("refused", "expired"):
            log.warning("No pulse for %s: %s.", follow_up.name, pulsed.detail)
        else:
            self._pulsing, self._pulse_end_s = follow_up, self._now_s() + pulsed.pulse_ms / 1000
        return None

    def _stay_for_pulse(self, follow_up: FollowUp | None) -> None:
        """Let a pulse end before the microscope leaves its cell."""
        if follow_up is not self._pulsing:
            while (left_s := self._pulse_end_s - self._now_s()) > 0 and not self._cancelled:
                self.clock.idle(left_s)

    def _acquire(
        self,
        job: Job,
        events: list[MDAEvent],
        name: str,
        kept: list[Image] | None = None,
        seq: int | None = None,
    ) -> Acquisition:
        trigger = job.follow_up.trigger

        def keep(image: Image) -> None:
            if kept is not None and not image.event.index.get("cam"):
                kept.append(image)
            if self.saver:
                self.saver.save("follow_ups", name, image, seq)
            try:
                if self.on_follow_up_image:
                    self.on_follow_up_image(image.pixels, image.event, trigger)
            except Exception:
                log.exception("on_follow_up_image failed; the run goes on.")

        return self.engine.acquire(events, {"trigger": trigger["id"]}, self._imaging(keep))

    def _imaging(self, keep: Callable[[Image], object]) -> OnImage:
        return lambda pixels, event, meta: keep(
            Image.of(pixels, event, meta, self.clock.now_s() - self.start_s)
        )

    def _stream(
        self, name: str, seq: int, images: list[Image], channels: tuple[str, ...], **fields: Any
    ) -> None:
        self.intake.awaited[name, seq] = self.clock.now_s() - self.start_s
        following = tuple(watch.follow_up.name for watch in self.intake.watches)
        self.streamer.offer(
            name, seq, images, channels, pulse_on_request=True, following=following, **fields
        )

    def _wait(self, duration_s: float) -> None:
        if self.intake.awaited:
            self.intake.receive(self.streamer.results, min(duration_s, POLL_S))
        else:
            self.clock.idle(max(duration_s, 0.0))

    @property
    def _cancelled(self) -> bool:
        return self.core.mda.status.phase == RunState.FINISHING

    def _now_s(self) -> float:
        """Wait out a pause, and return the time with the pauses left out."""
        while self.core.mda.status.phase == RunState.PAUSED:
            before_s = self.clock.now_s()
            time.sleep(POLL_S)
            self._paused_s += self.clock.now_s() - before_s
        return self.clock.now_s() - self._paused_s


def _field_of(visit: Visit, images: list[Image]) -> Field:
    """The middle of the nuclear slices, for a trigger that brings no z of its own."""
    nuclear = [image for image in images if channel_of(image.event) == visit.channels[0]]
    heights_um = [image.z_um for image in nuclear if image.z_um is not None]
    z_um = (min(heights_um) + max(heights_um)) / 2 if heights_um else None
    sets_z = any(event.z_pos is not None for event in visit.events)
    return Field(z_um, visit.z_offset_um, sets_z, images[0].pixel_size_um if images else None)
