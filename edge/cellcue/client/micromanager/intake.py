"""From the daemon's results to the responses that wait, and those under way."""

import itertools
import json
import logging
import math
import queue
from collections import Counter, deque
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from cellcue.client.micromanager.checks import check_rule_names
from cellcue.client.micromanager.jobs import FollowRecipes, Series, Watch
from cellcue.client.micromanager.plan import Place, Recipe
from cellcue.client.micromanager.responses import Follow, FollowUp, Response
from cellcue.errors import CellcueError

UNCALIBRATED = (
    "the daemon has no stage calibration that fits these frames: run cellcue calibrate, "
    "and give the daemon its [calibration] table"
)
# Sisters lie within a nucleus's diameter of where their mother was, and may look like her.
_SAME_CELL_DIAMETERS = 0.8
_SISTERS_S = 900.0
_USUAL_DIAMETER_UM = 14.0

log = logging.getLogger("cellcue")

Job = Series | Watch
Result = Mapping[str, Any]


class Field(NamedTuple):
    """What a position's last visit tells about its cells: see `Place`."""

    z_um: float | None
    z_offset_um: float
    sets_z: bool
    pixel_size_um: float | None


class _Waiting(NamedTuple):
    follow_up: FollowUp
    recipe: Recipe | FollowRecipes
    result: Result


class Intake:
    """`jobs` are the responses under way. `age_s(time_s)` is how old a frame is by now."""

    def __init__(
        self,
        responses: Response | Mapping[str, Response],
        max_cells: int,
        max_delay_s: float,
        age_s: Callable[[float], float],
    ) -> None:
        self.follow_ups: list[FollowUp] = []
        self.frames: Counter[str] = Counter()
        self.jobs: list[Job] = []
        self.fields: dict[str, Field] = {}
        self.awaited: dict[tuple[str, int], float] = {}
        self.to_pulse: set[FollowUp] = set()
        self.note: Callable[[str], object] = len
        self._by_rule = responses if isinstance(responses, Mapping) else None
        self.rules = None if self._by_rule is None else tuple(self._by_rule)
        named: Any = {None: responses} if self._by_rule is None else self._by_rule
        self._recipes: dict[str | None, Recipe | FollowRecipes] = {
            rule: FollowRecipes(response) if isinstance(response, Follow) else Recipe(response)
            for rule, response in named.items()
        }
        self._max_cells, self._max_delay_s, self._age_s = max_cells, max_delay_s, age_s
        self._waiting: list[_Waiting] = []
        self._warnings: set[str] = set()
        self._divided: deque[Watch] = deque(maxlen=64)
        # Below those of the survey, whose autofocus corrections a response must leave alone.
        self.engine_positions = itertools.count(-2, -1)

    @property
    def watches(self) -> list[Watch]:
        return [job for job in self.jobs if isinstance(job, Watch)]

    @property
    def is_taken(self) -> bool:
        """Whether a plain sequence is under way, which gives way to followed cells only."""
        return any(isinstance(job, Series) and not job.is_closing for job in self.jobs)

    def receive(self, results: "queue.SimpleQueue[Result]", timeout_s: float) -> None:
        """Take in all the results that have come, waiting up to `timeout_s` for the first."""
        for key in [k for k, s in self.awaited.items() if self._age_s(s) > self._max_delay_s]:
            del self.awaited[key]
        try:
            self._take(results.get(timeout=max(timeout_s, 0.0)))
            while True:
                self._take(results.get_nowait())
        except queue.Empty:
            return

    def admit(self, now_s: float) -> None:
        """Start what there is room for: plain sequences as they came, then follows, best first."""
        waiting, self._waiting = sorted(self._waiting, key=_rank), []
        for entry in waiting:
            follow_up, recipe, _ = entry
            is_full = isinstance(recipe, FollowRecipes) and len(self.jobs) >= self._max_cells
            if (age_s := self._age_s(follow_up.trigger["time_s"])) > self._max_delay_s:
                self.skip(follow_up, f"its frame is {age_s:.0f} s old, over max_delay_s")
            elif self.is_taken or is_full:
                self._waiting.append(entry)
            elif isinstance(recipe, FollowRecipes) and self._is_followed(entry):
                self.skip(follow_up, "its cell is followed already")
            else:
                self.jobs.append(self._start(entry, now_s))

    def skip(self, follow_up: FollowUp, reason: str) -> None:
        follow_up.skipped = reason
        log.warning("No follow-up for trigger %s: %s.", follow_up.trigger["id"], reason)
        self._settle(follow_up)

    def finish(self, job: Job, successor: Job | None = None) -> None:
        self.jobs.remove(job)
        if isinstance(job, Watch):
            log.info("The follow of %s has ended: %s.", job.follow_up.name, job.follow_up.ending)
            if job.follow_up.event:
                self._divided.append(job)
        if successor:
            self.jobs.append(successor)
        else:
            self._settle(job.follow_up)

    def close(self) -> None:
        """The run is over: account for whatever it has cut short."""
        for job in list(self.jobs):
            if isinstance(job, Watch):
                job.follow_up.ending = job.follow_up.ending or "cancelled"
            elif not job.is_closing:
                job.follow_up.skipped = "the run ended during it"
            self.finish(job)
        while self._waiting:
            self.skip(self._waiting.pop(0).follow_up, "the run ended first")

    def _settle(self, follow_up: FollowUp) -> None:
        self.to_pulse.discard(follow_up)
        self.note(json.dumps(follow_up.record()))

    def _take(self, result: Result) -> None:
        position, status = result["position"], result["status"]
        self.awaited.pop((position, result["seq"]), None)
        if status == "rejected":
            log.warning("The daemon rejected a frame of %s: %s", position, result["reason"])
        if (warning := result.get("warning")) and warning not in self._warnings:
            self._warnings.add(warning)
            log.warning("A frame of %s: %s", position, warning)
        if position not in self.fields:
            for watch in self.watches:
                if watch.follow_up.name == position and status == "ok":
                    self._take_followed(watch, result)
            return
        if status == "ok" and not self.frames["ok"]:
            if result.get("calibrated") is False:
                raise CellcueError(f"No follow-up could be centred, as {UNCALIBRATED}.")
            if self._by_rule is not None:
                check_rule_names(self._by_rule, result.get("rules"))
        self.frames[status] += 1
        for trigger in result.get("triggers", ()):
            self._take_trigger(trigger, result)

    def _take_trigger(self, trigger: Result, result: Result) -> None:
        for watch in self.watches:  # The survey may be the first to see a followed cell's event.
            if watch.ends_on(trigger) and _is_same_track(trigger, watch.follow_up.trigger):
                self._take_event(watch, trigger, result)
                return
        self.follow_ups.append(follow_up := FollowUp(trigger))
        recipe = self._recipes[None if self._by_rule is None else trigger["rule"]]
        if result.get("dry_run"):
            self.skip(follow_up, "the daemon is on a dry run")
        elif "x_um" not in trigger:
            self.skip(follow_up, UNCALIBRATED)
        elif isinstance(recipe, FollowRecipes) and not (trigger["track"] and result["diameter_px"]):
            self.skip(follow_up, "only a tracked nucleus can be followed")
        else:
            self._waiting.append(_Waiting(follow_up, recipe, result))

    def _take_followed(self, watch: Watch, result: Result) -> None:
        if not result["calibrated"]:
            log.error("%s cannot be kept centred, as %s.", watch.follow_up.name, UNCALIBRATED)
        watch.see(result.get("followed") or {})
        for trigger in filter(watch.ends_on, result["triggers"]):
            self._take_event(watch, trigger, result)
        for trigger in filter(watch.ends_on, result["held_back"]):
            # One that is too faint may still become clear.
            if trigger["reason"] != "min_confidence" and not watch.follow_up.ending:
                watch.follow_up.ending, watch.follow_up.event = "held_back", trigger
                watch.due_s = -math.inf

    def _take_event(self, watch: Watch, trigger: Result, result: Result) -> None:
        if not watch.follow_up.ending:
            watch.follow_up.ending, watch.follow_up.event = "event", trigger
            watch.due_s = -math.inf
            watch.see(trigger)
            if result.get("controller"):
                self.to_pulse.add(watch.follow_up)

    def _is_followed(self, entry: _Waiting) -> bool:
        trigger = entry.follow_up.trigger
        pixel_size_um = self.fields[trigger["position"]].pixel_size_um
        diameter_um = (pixel_size_um or 0) * entry.result["diameter_px"] or _USUAL_DIAMETER_UM
        recent = [
            watch
            for watch in self._divided
            if watch.follow_up.event and self._age_s(watch.follow_up.event["time_s"]) < _SISTERS_S
        ]
        return any(
            watch.recipes is entry.recipe
            and math.dist((watch.place.x_um, watch.place.y_um), (trigger["x_um"], trigger["y_um"]))
            < _SAME_CELL_DIAMETERS * diameter_um
            for watch in (*self.watches, *recent)
        )

    def _start(self, entry: _Waiting, now_s: float) -> Job:
        follow_up, recipe, result = entry
        trigger = follow_up.trigger
        field = self.fields[trigger["position"]]
        z_um = trigger.get("z_um", field.z_um)
        place = Place(trigger["x_um"], trigger["y_um"], z_um, field.z_offset_um, field.sets_z)
        if isinstance(recipe, FollowRecipes):
            log.info("Following %s, in %s.", follow_up.name, trigger["position"])
            diameter_px = result["diameter_px"]
            return Watch(follow_up, recipe, place, now_s, diameter_px, field.pixel_size_um)
        if result.get("controller"):
            self.to_pulse.add(follow_up)
        return Series(follow_up, recipe, place, now_s, next(self.engine_positions))


def _rank(entry: _Waiting) -> tuple[bool, float]:
    is_follow = isinstance(entry.recipe, FollowRecipes)
    return is_follow, -entry.follow_up.trigger["confidence"] if is_follow else 0.0


def _is_same_track(first: Result, second: Result) -> bool:
    return (first["position"], first["track"]) == (second["position"], second["track"])
