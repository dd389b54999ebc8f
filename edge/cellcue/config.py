"""The settings that decide what the pipeline does, the same for a live run and a replay."""

from collections import Counter

from pydantic import Field, field_validator

from cellcue.calibration.stage import StageCalibration
from cellcue.core.limits import MAX_DIAMETER_PX, MIN_DIAMETER_PX
from cellcue.io.toml import Settings
from cellcue.rules.schema import DEFAULT_RULES, Rule


class PipelineSettings(Settings):
    """`diameter` is a typical nucleus's, in pixels; None estimates it for each position."""

    diameter: float | None = Field(default=None, ge=MIN_DIAMETER_PX, le=MAX_DIAMETER_PX)
    rules: tuple[Rule, ...] = DEFAULT_RULES
    calibration: StageCalibration | None = None

    @field_validator("rules")
    @classmethod
    def _distinct_names(cls, rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
        for name, uses in Counter(rule.name for rule in rules).items():
            if uses > 1:
                raise ValueError(f"two rules are called {name!r}: rename one.")
        return rules
