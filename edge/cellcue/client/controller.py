"""The settings of a live pipeline, and the serial link that they ask for."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from cellcue.config import PipelineSettings
from cellcue.errors import CellcueError
from cellcue_bridge.dialects import find_dialect
from cellcue_bridge.dialects.line import Template
from cellcue_bridge.link import Link, Outcome


def _path_as_text(value: object) -> object:
    return str(value) if isinstance(value, Path) else value


class LiveSettings(PipelineSettings):
    """What a daemon and a `LocalClient` share. `bundle` is a path or a shipped bundle's name."""

    bundle: Annotated[str, BeforeValidator(_path_as_text)] | None = None
    threads: int | None = Field(default=None, ge=1)

    serial: str | None = Field(default=None, min_length=1)
    dialect: str = "native"
    baud: int | None = Field(default=None, ge=1)
    template: str | None = None
    reset_wait_s: float = Field(default=0.0, ge=0)
    dry_run: bool = False


def check_controller(config: LiveSettings) -> None:
    """Refuse now what the controller could only refuse at the first event."""
    try:
        dialect = find_dialect(config.dialect)
        needs_microns = config.template and Template(config.template).fields & {"x_um", "y_um"}
    except ValueError as error:
        raise CellcueError(f"{error}.") from error
    if needs_microns and not config.calibration:
        raise CellcueError("The template uses x_um or y_um: add a [calibration] table.")
    for rule in config.rules_for(["default"]) if config.serial else ():
        try:
            dialect.check_pulse(rule.pin, rule.pulse_ms)
        except ValueError as error:
            raise CellcueError(f"Rule {rule.name!r}: {error}.") from error


def new_link(
    port: str, config: LiveSettings, on_outcome: Callable[[int, Outcome, str], object]
) -> Link:
    try:
        return Link(
            port,
            config.dialect,
            baud=config.baud,
            template=config.template,
            reset_wait_s=config.reset_wait_s,
            on_outcome=on_outcome,
        )
    except ValueError as error:
        raise CellcueError(f"Serial port {port}: {error}.") from error
