"""Trigger rules, as users write them in TOML."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from cellcue.errors import suggest
from cellcue.events.detector import ANAPHASE_ONSET
from cellcue.io.toml import Settings

_CONDITIONS = ("event", "enter", "stay", "count")
_NEEDED_BY = {"after": "enter", "for_s": "stay", "at_least": "count"}


def _one_or_several(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


Classes = Annotated[tuple[str, ...], BeforeValidator(_one_or_several)]


class Rule(Settings):
    """One condition, the limits on it, and the pulse that it asks for. See docs/rules.md.

    A cap of None is no cap, and a `pin` of None is the controller's default.
    """

    name: str = Field(min_length=1, max_length=64)

    event: str | None = None
    enter: Classes = ()
    after: Classes = ()
    stay: Classes = ()
    for_s: float | None = Field(default=None, gt=0)
    count: Classes = ()
    at_least: int | None = Field(default=None, ge=1)

    min_confidence: float = Field(default=0.5, gt=0, le=1)
    edge_margin_px: float = Field(default=0.0, ge=0)
    cooldown_s: float = Field(default=0.0, ge=0)
    max_per_frame: int | None = Field(default=None, ge=1)
    max_per_position: int | None = Field(default=None, ge=1)
    max_per_run: int | None = Field(default=None, ge=1)

    pin: int | None = Field(default=None, ge=0)
    pulse_ms: float = Field(default=10.0, gt=0)
    deadline_s: float = Field(default=5.0, gt=0)

    @field_validator("event")
    @classmethod
    def _known_event(cls, event: str | None) -> str | None:
        if event is not None and event.lower() != ANAPHASE_ONSET:
            raise ValueError(f"there is no event {event!r}. {suggest(event, [ANAPHASE_ONSET])}")
        return event and event.lower()

    @model_validator(mode="after")
    def _one_whole_condition(self) -> Self:
        if sum(bool(getattr(self, key)) for key in _CONDITIONS) != 1:
            raise ValueError(f"rule {self.name!r} needs exactly one of: {', '.join(_CONDITIONS)}.")
        for key, condition in _NEEDED_BY.items():
            if getattr(self, key) and not getattr(self, condition):
                raise ValueError(f"rule {self.name!r}: {key} goes with {condition}.")
            if getattr(self, condition) and not getattr(self, key) and key != "after":
                raise ValueError(f"rule {self.name!r}: {condition} needs {key}.")
        return self


DEFAULT_RULES = (Rule(name=ANAPHASE_ONSET, event=ANAPHASE_ONSET),)
