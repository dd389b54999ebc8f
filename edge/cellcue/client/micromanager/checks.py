"""Refusing now what would go wrong at the first event, hours later."""

import itertools
from collections.abc import Iterable, Mapping

from pymmcore_plus import CMMCorePlus
from useq import MDASequence

from cellcue.client.micromanager.plan import levels, streamed_channels, with_field_size
from cellcue.client.micromanager.responses import Follow, Response
from cellcue.errors import CellcueError, suggest


def check_plans(core: CMMCorePlus, survey: MDASequence, responses: Iterable[Response]) -> None:
    if not core.getXYStageDevice():
        raise CellcueError("The microscope has no XY stage: load its configuration first.")
    if survey.stage_positions and "p" not in survey.axis_order:
        raise CellcueError("The survey's axis_order leaves its positions out: add p to it.")
    for level in levels(survey):
        axes = [axis for axis in level.used_axes if level.sizes[axis] > 1]
        if set(itertools.dropwhile(lambda axis: axis in "tpg", axes)) - set("cz"):
            raise CellcueError(
                "The survey must finish a field's channels and slices before it moves on: "
                "give axis_order='tpgcz' or 'tpgzc'."
            )
    _check_devices(core, survey)
    for response in responses:
        if isinstance(response, Follow):
            _check_follow(core, response)
        else:
            _check_follow_up(core, response)


def check_rule_names(responses: Mapping[str, Response], known: Iterable[str] | None) -> None:
    """`known` are the daemon's rules, or None for a daemon that does not tell."""
    if known is None:
        raise CellcueError("This daemon knows no responses by rule: upgrade its cellcue.")
    known = list(known)
    awaited = [response.until for response in responses.values() if isinstance(response, Follow)]
    for name in (*responses, *awaited):
        if name not in known:
            raise CellcueError(f"There is no rule called {name!r}. {suggest(name, known)}")


def _check_follow(core: CMMCorePlus, follow: Follow) -> None:
    streamed_channels(follow.watch, follow.channels, "The follow's watch")
    for sequence in (follow.watch, follow.closing):
        if sequence is not None:
            _check_follow_up(core, sequence)
    if follow.field_px and not core.getPixelSizeUm():
        raise CellcueError(
            "Cropped frames can be centred only with a pixel size: set one in Micro-Manager "
            "and calibrate again, or remove field_px."
        )


def _check_follow_up(core: CMMCorePlus, follow_up: MDASequence) -> None:
    if follow_up.stage_positions:
        raise CellcueError("The follow-up is centred on the cell: remove its stage_positions.")
    if follow_up.grid_plan and not follow_up.grid_plan.is_relative:
        raise CellcueError("The follow-up is centred on the cell: give it a relative grid_plan.")
    _check_devices(core, follow_up)


def _check_devices(core: CMMCorePlus, sequence: MDASequence) -> None:
    """The engine would only log these, and image on with whatever was set."""
    setup = sequence.setup
    for level in levels(sequence):
        for channel in (*level.channels, *([setup.channel] if setup and setup.channel else ())):
            if not core.isConfigDefined(channel.group, channel.config):
                known = core.getAvailableConfigs(channel.group)
                raise CellcueError(
                    f"The configuration group {channel.group!r} has no preset {channel.config!r}. "
                    + (suggest(channel.config, known) if known else "Name the channel's group.")
                )
        if level.z_plan and not core.getFocusDevice():
            raise CellcueError("The microscope has no focus drive: remove the z_plan.")
        if level.grid_plan and not setup:  # A setup may bring the pixel size.
            with_field_size(core, level.grid_plan)
    for device, name, _ in (setup and setup.properties) or ():
        if device not in (devices := core.getLoadedDevices()):
            raise CellcueError(f"There is no device {device!r}. {suggest(device, devices)}")
        if name != "Position" and name not in (names := core.getDevicePropertyNames(device)):
            raise CellcueError(f"{device} has no property {name!r}. {suggest(name, names)}")
