"""What an experiment does about a trigger, and what came of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, model_validator
from useq import MDASequence

from cellcue.io.toml import Settings


class Follow(Settings):
    """Image one cell again and again, centred and in focus, until the rule `until` fires for it.

    - `watch` is one turn: its channels, nuclear first, and a relative `z_plan` to hold the focus.
      Its `setup` may choose another objective.
    - `interval_s` is the time between turns. They come sooner once the event seems to start.
    - The follow ends without a pulse after `timeout_s`, or `lost_after_s` without sight of it.
    - `closing` runs at the cell after the pulse, with the `setup` of `watch` unless it has one.
    - `field_px` crops the camera to a square of this side around its middle.
    - `channels` names the channels of `watch` to stream, nuclear first; by default all.

    >>> watch = MDASequence(channels=["H2B"], z_plan={"range": 4, "step": 2})
    >>> Follow(watch=watch, until="anaphase_onset", field_px=128).interval_s
    10.0
    """

    watch: MDASequence
    until: str = "anaphase_onset"
    interval_s: PositiveFloat = 10.0
    timeout_s: PositiveFloat = 3600.0
    lost_after_s: PositiveFloat = 60.0
    closing: MDASequence | None = None
    field_px: int | None = Field(default=None, ge=32)
    channels: tuple[str, ...] | None = None

    @model_validator(mode="after")
    def _one_centred_frame_a_turn(self) -> Self:
        watch = self.watch
        if watch.time_plan:
            raise ValueError("watch is one turn: remove its time_plan, and give interval_s.")
        if watch.grid_plan or (watch.z_plan and not watch.z_plan.is_relative):
            raise ValueError("watch stays on the cell: give it no grid_plan and no absolute z.")
        if watch.setup and watch.setup.roi:
            raise ValueError("the cell must be in the middle: give field_px in place of a roi.")
        return self


Response = MDASequence | Follow
Ending = Literal["event", "held_back", "lost", "timeout", "cancelled"]


@dataclass(eq=False)
class FollowUp:
    """What became of one trigger of the survey.

    - `skipped` is None if its response was acquired, and otherwise says why it was not.
    - `ending` says how a follow ended, and `event` is the trigger that ended it.
    - `pulse` is the controller's outcome, such as `acknowledged`, or None if none was asked for.
    """

    trigger: Mapping[str, Any]
    skipped: str | None = None
    ending: Ending | None = None
    event: Mapping[str, Any] | None = None
    pulse: str | None = None

    @property
    def name(self) -> str:
        """Of its files, and of the position as which a followed cell is streamed."""
        return f"trigger{self.trigger['id']}"

    def record(self) -> dict[str, Any]:
        """Its line of `triggers.jsonl`."""
        known = {"ending": self.ending, "event": self.event, "pulse": self.pulse}
        return {**self.trigger, "skipped": self.skipped} | {k: v for k, v in known.items() if v}
