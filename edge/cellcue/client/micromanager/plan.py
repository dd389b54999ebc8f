"""A survey as visits to fields of view, and a follow-up as events around one cell."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pymmcore_plus import CMMCorePlus
from useq import AcquireImage, MDAEvent, MDASequence, Position

from cellcue.errors import CellcueError, suggest

ONLY_CHANNEL = ""


@dataclass(frozen=True, eq=False)
class Visit:
    """The events at one field of view and time point, which make one frame."""

    position: str
    seq: int
    events: tuple[MDAEvent, ...]

    def images_of(self, channel: str) -> int:
        return sum(
            channel_of(event) == channel and isinstance(event.action, AcquireImage)
            for event in self.events
        )


@dataclass(frozen=True, eq=False)
class Image:
    """One exposure. `time_s` counts from the start of the run."""

    event: MDAEvent
    pixels: np.ndarray
    time_s: float
    stage_um: tuple[float, float]
    pixel_size_um: float | None


@dataclass(frozen=True)
class Focus:
    """`index` holds the position under which the engine files its autofocus correction."""

    z_um: float | None
    index: dict[str, int]


def channel_of(event: MDAEvent) -> str:
    return event.channel.config if event.channel else ONLY_CHANNEL


def streamed_channels(survey: MDASequence, chosen: Sequence[str] | str | None) -> tuple[str, ...]:
    """The chosen channels, nuclear first; by default all of the survey's, in its order."""
    present = tuple(dict.fromkeys(channel.config for channel in survey.channels))
    names = (chosen,) if isinstance(chosen, str) else tuple(chosen or present)
    for name in names:
        if name not in present:
            raise CellcueError(f"The survey has no channel {name!r}. {suggest(name, present)}")
    return names or (ONLY_CHANNEL,)


def check_plans(core: CMMCorePlus, survey: MDASequence, follow_up: MDASequence) -> None:
    """Refuse now what would go wrong at the first event, hours later."""
    if not core.getXYStageDevice():
        raise CellcueError("The microscope has no XY stage: load its configuration first.")
    # The engine would only log these, and image on in whatever channel was set.
    for channel in (*survey.channels, *follow_up.channels):
        if not core.isConfigDefined(channel.group, channel.config):
            known = core.getAvailableConfigs(channel.group)
            raise CellcueError(
                f"The configuration group {channel.group!r} has no preset {channel.config!r}. "
                + (suggest(channel.config, known) if known else "Name the channel's group.")
            )
    axes = [axis for axis in survey.used_axes if survey.sizes[axis] > 1]
    if set(itertools.dropwhile(lambda axis: axis in "tpg", axes)) - set("cz"):
        raise CellcueError(
            "The survey must finish a field's channels and slices before it moves on: "
            "give axis_order='tpgcz' or 'tpgzc'."
        )
    if (survey.z_plan or follow_up.z_plan) and not core.getFocusDevice():
        raise CellcueError("The microscope has no focus drive: remove the z_plan.")
    if follow_up.stage_positions:
        raise CellcueError("The follow-up is centred on the cell: remove its stage_positions.")
    if follow_up.grid_plan and not follow_up.grid_plan.is_relative:
        raise CellcueError("The follow-up is centred on the cell: give it a relative grid_plan.")
    for grid in (survey.grid_plan, follow_up.grid_plan):
        if grid and not (grid.fov_width and grid.fov_height):
            raise CellcueError("Give the grid_plan its fov_width and fov_height, in microns.")


def plan_visits(core: CMMCorePlus, survey: MDASequence) -> Iterator[Visit]:
    """The visits, lazily. A place that the survey leaves open is where the stage is now."""
    positions = [_anchored(core, p, survey) for p in survey.stage_positions or [Position()]]
    names = [position.name or f"Pos{index}" for index, position in enumerate(positions)]
    repeats = Counter(name.casefold() for name in names)
    names = [n if repeats[n.casefold()] == 1 else f"{n}_p{i}" for i, n in enumerate(names)]
    by_visit = itertools.groupby(
        survey.replace(stage_positions=positions),
        key=lambda event: (event.index["p"], event.index.get("g"), event.index.get("t", 0)),
    )
    return (
        Visit(names[p] if tile is None else f"{names[p]}_g{tile}", seq, tuple(events))
        for (p, tile, seq), events in by_visit
    )


def plan_follow_up(
    follow_up: MDASequence, x_um: float, y_um: float, focus: Focus
) -> Iterator[MDAEvent]:
    for event in follow_up.replace(stage_positions=[Position(x=x_um, y=y_um, z=focus.z_um)]):
        index = {axis: step for axis, step in event.index.items() if axis != "p"}
        yield event.replace(index=index | focus.index)


def focus_of(visit: Visit, follow_up: MDASequence, measured_z_um: float | None) -> Focus:
    """The middle of the visit's slices, or where the objective was if it had none."""
    slices_um = [event.z_pos for event in visit.events if event.z_pos is not None]
    if slices_um:
        return Focus((min(slices_um) + max(slices_um)) / 2, {"p": visit.events[0].index["p"]})
    # Setting z needlessly would switch a hardware focus lock off.
    return Focus(measured_z_um if follow_up.z_plan else None, {})


def remember_settings(
    core: CMMCorePlus, survey: MDASequence, follow_up: MDASequence
) -> Callable[[], None]:
    """Return a function that undoes what follow-ups change and the survey would not set again."""
    groups = {c.group for c in follow_up.channels} - {c.group for c in survey.channels}
    presets = {group: core.getCurrentConfig(group) for group in groups}
    exposure_ms = core.getExposure()
    z_um = core.getZPosition() if follow_up.z_plan else None

    def restore() -> None:
        for group, preset in presets.items():
            if preset:
                core.setConfig(group, preset)
        core.setExposure(exposure_ms)
        if z_um is not None:
            core.setZPosition(z_um)

    return restore


def _anchored(core: CMMCorePlus, position: Position, survey: MDASequence) -> Position:
    # Left open, x and y would stay where a follow-up left them, and slices would centre on z = 0.
    x_um, y_um = core.getXYPosition()
    now = {"x": x_um, "y": y_um}
    if survey.z_plan and survey.z_plan.is_relative:
        now["z"] = core.getZPosition()
    return position.model_copy(
        update={axis: at for axis, at in now.items() if getattr(position, axis) is None}
    )
