"""Trigger rules, as users write them in TOML. See docs/rules.md."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    model_serializer,
    model_validator,
)

from cellcue.core.measurement_names import STATISTICS
from cellcue.errors import suggest
from cellcue.io.toml import Settings

PLAIN_MEASUREMENTS = ("area_px", "intensity")


def _one_or_several(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


Classes = Annotated[tuple[str, ...], BeforeValidator(_one_or_several)]


class OnEvent(Settings):
    """A detector has sighted the event."""

    event: Annotated[str, AfterValidator(str.lower)]


class Enters(Settings):
    """A cell is first in one of the classes, perhaps straight from one of `after`."""

    enter: Classes
    after: Classes = ()


class Stays(Settings):
    """A cell has been in the classes for `for_s` without a break."""

    stay: Classes
    for_s: float = Field(gt=0)


class Count(Settings):
    """A field holds `at_least` cells of the classes."""

    count: Classes
    at_least: int = Field(ge=1)


class Measure(Settings):
    """A cell's measurement has passed all the given bounds for `for_s`, while it is `in_class`.

    A factor is taken against the `within_s` before, along the track and its mother's.
    """

    measure: str
    above: float | None = None
    below: float | None = None
    rises_by: float | None = Field(default=None, gt=1)
    falls_by: float | None = Field(default=None, gt=1)
    min_change: float = Field(default=0.0, ge=0)
    within_s: float = Field(default=3600.0, gt=0)
    for_s: float = Field(default=0.0, ge=0)
    hysteresis: float = Field(default=0.2, ge=0, lt=1)
    in_class: Classes = ()

    @model_validator(mode="after")
    def _can_hold(self) -> Self:
        statistic, _, channel = self.measure.partition("_")
        is_of_channel = channel and statistic.lower() in STATISTICS
        if not is_of_channel and self.measure.lower() not in PLAIN_MEASUREMENTS:
            likely = [f"{name}_{channel or statistic}" for name in STATISTICS]
            hint = suggest(self.measure, [*PLAIN_MEASUREMENTS, *likely])
            raise ValueError(f"names no measurement: {self.measure!r}. {hint}")
        if {self.above, self.below, self.rises_by, self.falls_by} == {None}:
            raise ValueError("needs one of: above, below, rises_by, falls_by")
        if self.rises_by and self.falls_by:
            raise ValueError("cannot both rise and fall: make two rules")
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise ValueError(
                f"is never above {self.above:g} and below {self.below:g}: make two rules"
            )
        return self


Condition = OnEvent | Enters | Stays | Count | Measure
_CONDITION_BY_KEY: dict[str, type[Condition]] = {
    "event": OnEvent,
    "enter": Enters,
    "stay": Stays,
    "count": Count,
    "measure": Measure,
}


class Rule(Settings):
    """One condition, the limits on it, and the pulse that it asks for.

    The condition's keys are given beside the others, as in TOML. A cap of None is no cap, and a
    `pin` of None is the controller's default.

    >>> Rule(name="arrest", stay="metaphase", for_s=7200, max_per_run=5).condition
    Stays(stay=('metaphase',), for_s=7200.0)
    """

    name: str = Field(min_length=1, max_length=64)
    condition: Condition

    min_confidence: float = Field(default=0.5, gt=0, le=1)
    edge_margin_px: float = Field(default=0.0, ge=0)
    cooldown_s: float = Field(default=0.0, ge=0)
    max_per_frame: int | None = Field(default=None, ge=1)
    max_per_position: int | None = Field(default=None, ge=1)
    max_per_run: int | None = Field(default=None, ge=1)

    pin: int | None = Field(default=None, ge=0)
    pulse_ms: float = Field(default=10.0, gt=0)
    deadline_s: float = Field(default=5.0, gt=0)

    @model_validator(mode="before")
    @classmethod
    def _gather_condition(cls, values: Any) -> Any:
        if not isinstance(values, Mapping) or isinstance(values.get("condition"), Condition):
            return values
        own_keys = [key for key in cls.model_fields if key != "condition"]
        own = {key: value for key, value in values.items() if key in own_keys}
        others = {k: v for k, v in values.items() if k not in own and v not in (None, (), [], "")}
        try:
            return own | {"condition": _condition(others, own_keys)}
        except ValueError as error:
            raise ValueError(f"rule {values.get('name', '')!r}: {error}") from None

    @model_serializer(mode="wrap")
    def _spread_condition(self, serialize: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        values = serialize(self)
        condition = values.pop("condition", {})
        return values | condition


def event_rule(event: str) -> Rule:
    """The rule that applies when none is given: every `event` fires."""
    return Rule(name=event[:64], condition=OnEvent(event=event))


def _condition(values: dict[str, Any], other_keys: list[str]) -> Condition:
    homes: dict[str, list[str]] = {}
    for name, kind in _CONDITION_BY_KEY.items():
        for key in kind.model_fields:
            homes.setdefault(key, []).append(name)
    if unknown := [key for key in values if key not in homes]:
        raise ValueError(f"unknown key {unknown[0]}. {suggest(unknown[0], [*other_keys, *homes])}")
    names = [name for name in _CONDITION_BY_KEY if name in values]
    if len(names) != 1:
        hint = " A measure takes its class as in_class." if "measure" in names else ""
        raise ValueError(f"it needs exactly one of: {', '.join(_CONDITION_BY_KEY)}.{hint}")
    (name,) = names
    if strays := [key for key in values if name not in homes[key]]:
        raise ValueError(f"{strays[0]} goes with {' or '.join(homes[strays[0]])}.")
    try:
        return _CONDITION_BY_KEY[name].model_validate(values)
    except ValidationError as error:
        raise ValueError("; ".join(_describe(name, f) for f in error.errors())) from None


def _describe(condition: str, fault: Mapping[str, Any]) -> str:
    if not fault["loc"]:
        return f"{condition} {fault['msg'].removeprefix('Value error, ')}"
    key = fault["loc"][0]
    return f"{condition} needs {key}" if fault["type"] == "missing" else f"{key}: {fault['msg']}"
