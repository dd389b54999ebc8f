"""A survey as visits to fields of view, and a response as steps around one cell."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pymmcore_plus import CMMCorePlus
from useq import MDAEvent, MDASequence, Position

from cellcue.errors import CellcueError, suggest

ONLY_CHANNEL = ""


@dataclass(frozen=True, eq=False)
class Visit:
    """The events at one field of view and time point, which make one frame.

    `channels` are those to stream. `z_offset_um` is what the engine adds to the nuclear one's z.
    """

    position: str
    seq: int
    events: tuple[MDAEvent, ...]
    channels: tuple[str, ...]
    z_offset_um: float


@dataclass(frozen=True)
class Place:
    """Where a cell is. `z_um` is the focus drive's, as seen in a channel with `z_offset_um`.

    Unless `sets_z`, only a z-stack moves the drive, since that switches a focus lock off.
    """

    x_um: float
    y_um: float
    z_um: float | None
    z_offset_um: float
    sets_z: bool


class Recipe:
    """A response's sequence, ready to be run at any cell."""

    def __init__(self, sequence: MDASequence, field_px: int | None = None) -> None:
        self.sequence, self.field_px = sequence, field_px
        self._steps: list[tuple[MDAEvent, ...]] = []

    def steps(self, core: CMMCorePlus) -> list[tuple[MDAEvent, ...]]:
        """The events around the origin, by time point. Made once: useq keeps every sequence."""
        if not self._steps:
            events = _runnable(core, self.sequence, [Position(x=0, y=0, z=0)])
            by_time = itertools.groupby(events, key=lambda event: event.index.get("t"))
            self._steps = [tuple(step) for _, step in by_time]
        return self._steps

    def placed(self, event: MDAEvent, place: Place, engine_position: int) -> MDAEvent:
        """`event` at `place`. The engine files autofocus corrections under `engine_position`."""
        z_plan, z_um = self.sequence.z_plan, event.z_pos
        if not z_plan:
            z_um = place.z_um if place.sets_z else None
        elif z_plan.is_relative and place.z_um is not None:
            z_um = (z_um or 0.0) + place.z_um - place.z_offset_um
        x_um, y_um = place.x_um + (event.x_pos or 0.0), place.y_um + (event.y_pos or 0.0)
        index = type(event.index)({**event.index, "p": engine_position})
        return event.model_copy(
            update={"x_pos": x_um, "y_pos": y_um, "z_pos": z_um, "index": index}
        )


def channel_of(event: MDAEvent) -> str:
    return event.channel.config if event.channel else ONLY_CHANNEL


def levels(sequence: MDASequence) -> list[MDASequence]:
    """`sequence`, and those of its positions."""
    return [sequence, *(p.sequence for p in sequence.stage_positions if p.sequence is not None)]


def streamed_channels(
    sequence: MDASequence, chosen: Sequence[str] | str | None, subject: str = "The survey"
) -> tuple[str, ...]:
    """The chosen channels, nuclear first; by default all of the sequence's, in its order."""
    present = tuple(dict.fromkeys(c.config for level in levels(sequence) for c in level.channels))
    names = (chosen,) if isinstance(chosen, str) else tuple(chosen or present)
    for name in names:
        if name not in present:
            raise CellcueError(f"{subject} has no channel {name!r}. {suggest(name, present)}")
    return names or (ONLY_CHANNEL,)


def z_offset_um(sequence: MDASequence, channel: str) -> float:
    """What the engine adds to the channel's z. It does so only within a z_plan."""
    offsets_um = (c.z_offset for c in sequence.channels if c.config == channel and sequence.z_plan)
    return next(offsets_um, 0.0)


def with_field_size(core: CMMCorePlus, grid: Any) -> Any:
    """A grid that lacks its field's size gets the camera's, as from the engine."""
    if not grid or (grid.fov_width and grid.fov_height):
        return grid
    if not (pixel_size_um := core.getPixelSizeUm()):
        raise CellcueError("Give the grid_plan its fov_width and fov_height, in microns.")
    *_, width_px, height_px = core.getROI()
    size_um = {"fov_width": width_px * pixel_size_um, "fov_height": height_px * pixel_size_um}
    return grid.model_copy(update=size_um)


def plan_visits(
    core: CMMCorePlus, survey: MDASequence, chosen: Sequence[str] | str | None
) -> Iterator[Visit]:
    """The visits, lazily. A place that the survey leaves open is where the stage is now."""
    positions = [_anchored(core, p, survey) for p in survey.stage_positions or [Position()]]
    names = [position.name or f"Pos{index}" for index, position in enumerate(positions)]
    repeats = Counter(name.casefold() for name in names)
    names = [n if repeats[n.casefold()] == 1 else f"{n}_p{i}" for i, n in enumerate(names)]
    streamed = streamed_channels(survey, chosen)
    last_seqs: dict[str, int] = {}

    def visit(p: int, tile: int | None, time_point: int, events: tuple[MDAEvent, ...]) -> Visit:
        name = names[p] if tile is None else f"{names[p]}_g{tile}"
        # A position's own time_plan counts from 0 again in each round.
        last_seqs[name] = seq = max(time_point, last_seqs.get(name, -1) + 1)
        own = positions[p].sequence or _NO_PLANS
        planned = [c.config for c in own.channels or survey.channels] or [ONLY_CHANNEL]
        channels = streamed if chosen else (*(c for c in streamed if c in planned),) or planned
        offset_um = z_offset_um(own if own.z_plan else survey, channels[0])
        return Visit(name, seq, events, tuple(channels), offset_um)

    by_visit = itertools.groupby(
        _runnable(core, survey, positions),
        key=lambda event: (event.index["p"], event.index.get("g"), event.index.get("t", 0)),
    )
    return (visit(*key, tuple(events)) for key, events in by_visit)


_NO_PLANS = MDASequence()


def _runnable(core: CMMCorePlus, sequence: MDASequence, positions: list[Position]) -> MDASequence:
    order = sequence.axis_order if "p" in sequence.axis_order else ("p", *sequence.axis_order)
    positions = [
        p if p.sequence is None else p.model_copy(update={"sequence": _fresh(core, p.sequence)})
        for p in positions
    ]
    return _fresh(core, sequence).replace(axis_order=order, stage_positions=positions)


def _fresh(core: CMMCorePlus, sequence: MDASequence) -> MDASequence:
    # An autofocus plan remembers the last event that it saw, and would skip its like.
    autofocus = sequence.autofocus_plan and sequence.autofocus_plan.replace()
    grid = with_field_size(core, sequence.grid_plan)
    return sequence.replace(autofocus_plan=autofocus, grid_plan=grid)


def _anchored(core: CMMCorePlus, position: Position, survey: MDASequence) -> Position:
    # Left open, x and y would stay where a follow-up left them, and slices would centre on z = 0.
    now: dict[str, float] = {}
    if not survey.grid_plan or survey.grid_plan.is_relative:
        now["x"], now["y"] = core.getXYPosition()
    z_plan = (position.sequence or _NO_PLANS).z_plan or survey.z_plan
    if z_plan and z_plan.is_relative:
        now["z"] = core.getZPosition()
    return position.model_copy(
        update={axis: at for axis, at in now.items() if getattr(position, axis) is None}
    )
