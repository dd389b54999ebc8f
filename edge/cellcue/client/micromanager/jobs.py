"""The responses under way: each knows when its next turn is due, and what that turn takes."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from useq import MDAEvent

from cellcue.client.micromanager import plan
from cellcue.client.micromanager.plan import Place, Recipe
from cellcue.client.micromanager.responses import Follow, FollowUp
from cellcue.core import limits
from cellcue.core.frame import FollowedCell

_LEAST_TURNS_UNSEEN = 3
# When the event seems to be starting, this many turns come this much sooner. Its first signs
# come and go, so they need not last.
_HURRIED_TURNS = 6
_HURRY = 3.0


class FollowRecipes:
    """A `Follow`, ready to be run."""

    def __init__(self, follow: Follow) -> None:
        self.follow = follow
        self.channels = plan.streamed_channels(follow.watch, follow.channels)
        self.z_offset_um = plan.z_offset_um(follow.watch, self.channels[0])
        self.watch, self.closing = Recipe(follow.watch, follow.field_px), None
        if (closing := follow.closing) is not None:
            closing = closing.replace(setup=closing.setup or follow.watch.setup)
            self.closing = Recipe(closing, follow.field_px)


@dataclass(eq=False)
class Series:
    """A plain sequence, or the closing one of a follow: a time point a turn."""

    follow_up: FollowUp
    recipe: Recipe
    place: Place
    due_s: float
    engine_position: int
    is_closing: bool = False
    step: int = 0
    _timer_s: float = 0.0

    def advance(self, steps: list[tuple[MDAEvent, ...]], started_s: float, now_s: float) -> bool:
        """The turn that began at `started_s` is over. False if it was the last."""
        if self.step == 0:
            self._timer_s = started_s
        self.step += 1
        if self.step == len(steps):
            return False
        before_s, offset_s = (steps[k][0].min_start_time or 0.0 for k in (self.step - 1, self.step))
        if steps[self.step][0].reset_event_timer:
            self._timer_s = now_s
        # After a late turn, the next ones do not come in a burst.
        self.due_s = max(self._timer_s + offset_s, started_s + (offset_s - before_s) / 2)
        return True


@dataclass(eq=False)
class Watch:
    """A followed cell. `diameter_px` and `pixel_size_um` are those of the survey."""

    follow_up: FollowUp
    recipes: FollowRecipes
    place: Place
    due_s: float
    diameter_px: float
    pixel_size_um: float | None
    seq: int = 0
    was_imaged: bool = False
    _started_s: float = field(init=False)
    _turn_s: float = 0.0
    _turns_unseen: int = 0
    _turns_hurried: int = 0

    def __post_init__(self) -> None:
        self._started_s = self.due_s

    def cell(self, pixel_size_um: float | None) -> FollowedCell:
        """How a frame with pixels of this size names the cell."""
        diameter_px = self.diameter_px
        if self.pixel_size_um and pixel_size_um:
            diameter_px *= self.pixel_size_um / pixel_size_um
        diameter_px = min(max(diameter_px, limits.MIN_DIAMETER_PX), limits.MAX_DIAMETER_PX)
        trigger = self.follow_up.trigger
        return FollowedCell(trigger["position"], trigger["track"], diameter_px)

    def advance(self, started_s: float) -> None:
        self.seq += 1
        self._turns_unseen += 1
        self._turn_s, self.due_s = started_s, started_s + self.recipes.follow.interval_s

    def see(self, sighting: Mapping[str, Any]) -> None:
        """Take the cell's place from a result's `followed`, or from its trigger."""
        is_near = sighting.get("event_near") or 0 < self._turns_hurried < _HURRIED_TURNS
        self._turns_hurried = self._turns_hurried + 1 if is_near else 0
        if 0 < self._turns_hurried <= _HURRIED_TURNS:
            self.due_s = min(self.due_s, self._turn_s + self.recipes.follow.interval_s / _HURRY)
        if "x_um" in sighting:
            self._turns_unseen = 0
            self.place = dataclasses.replace(
                self.place, x_um=sighting["x_um"], y_um=sighting["y_um"]
            )
        if "z_um" in sighting and self.recipes.follow.watch.z_plan:
            self.place = dataclasses.replace(
                self.place, z_um=sighting["z_um"], z_offset_um=self.recipes.z_offset_um, sets_z=True
            )

    def ends_on(self, trigger: Mapping[str, Any]) -> bool:
        return trigger.get("rule") == self.recipes.follow.until

    @property
    def is_lost(self) -> bool:
        follow = self.recipes.follow
        turns = max(math.ceil(follow.lost_after_s / follow.interval_s), _LEAST_TURNS_UNSEEN)
        return self._turns_unseen >= turns

    def is_out_of_time(self, now_s: float) -> bool:
        return now_s - self._started_s > self.recipes.follow.timeout_s
