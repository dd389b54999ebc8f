"""The settings that decide what the pipeline does, the same for a live run and a replay."""

from collections import Counter
from collections.abc import Iterable

from pydantic import Field, field_validator

from cellcue.calibration.stage import StageCalibration
from cellcue.core.limits import MAX_CHANNELS, MAX_DIAMETER_PX, MIN_DIAMETER_PX
from cellcue.io.toml import Settings
from cellcue.rules.schema import Rule, event_rule


class PipelineSettings(Settings):
    """The keys of the TOML file that decide what the pipeline does.

    Attributes:
        diameter: A typical nucleus's, in pixels. None estimates it for each position.
        channels: The channels' names, for frames that give none.
        rules: None fires on the bundle's own event.
        calibration: From pixels to the stage's microns.

    >>> settings = PipelineSettings(rules=[{"name": "arm", "enter": "metaphase"}])
    >>> settings.rules_for(("anaphase_onset",))[0].name
    'arm'
    """

    diameter: float | None = Field(default=None, ge=MIN_DIAMETER_PX, le=MAX_DIAMETER_PX)
    channels: tuple[str, ...] | None = Field(default=None, min_length=1, max_length=MAX_CHANNELS)
    rules: tuple[Rule, ...] | None = None
    calibration: StageCalibration | None = None

    def rules_for(self, default_events: Iterable[str]) -> tuple[Rule, ...]:
        """The rules that apply with a bundle that has these `default_events`."""
        return tuple(map(event_rule, default_events)) if self.rules is None else self.rules

    @field_validator("rules")
    @classmethod
    def _distinct_names(cls, rules: tuple[Rule, ...] | None) -> tuple[Rule, ...] | None:
        for name, uses in Counter(rule.name for rule in rules or ()).items():
            if uses > 1:
                raise ValueError(f"two rules are called {name!r}: rename one.")
        return rules
