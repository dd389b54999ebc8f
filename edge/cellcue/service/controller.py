"""The serial link that a configuration asks for."""

from collections.abc import Callable

from cellcue.errors import CellcueError
from cellcue.service.config import ServeConfig
from cellcue_bridge.dialects import find_dialect
from cellcue_bridge.dialects.line import Template
from cellcue_bridge.link import Link, Outcome


def check_controller(config: ServeConfig) -> None:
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
    port: str, config: ServeConfig, on_outcome: Callable[[int, Outcome, str], object]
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
