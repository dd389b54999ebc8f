"""Reading a table of events: where each was, and in which frame or at what time."""

import bisect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from cellcue.errors import CellcueError
from cellcue.io.tables import Row, read_table
from cellcue.scoring.events import Event

_TIME_COLUMNS = ("seq", "frame", "time_s")
_ALIASES = {"x": "x_px", "y": "y_px", "slice": "frame"}


class Timeline(NamedTuple):
    """One position: its frames, their times, and their `(H, W)`."""

    position: str
    seqs: Sequence[int]
    times_s: Sequence[float]
    shape: tuple[int, ...]


def read_event_table(
    path: Path, timeline_of: Callable[[Row], Timeline | None], first_frame: int | None, what: str
) -> list[Event]:
    """The events of the rows that have a timeline. Messages call the movie `what`.

    `first_frame` is the number that a `frame` column gives to the first frame.
    """
    table = read_table(path, ("x_px", "y_px"), ("position", *_TIME_COLUMNS), _ALIASES)
    time_column = next((name for name in _TIME_COLUMNS if name in table.columns), None)
    if time_column is None:
        raise CellcueError(f"{path} needs a column seq (frames from 0), frame or time_s.")
    if time_column == "frame" and first_frame is None:
        raise CellcueError(
            f"{path} may count frames from 1, as ImageJ does, or from 0: "
            "give --first-frame 1 or --first-frame 0."
        )
    line_of: dict[Event, int] = {}
    for row in table:
        if timeline := timeline_of(row):
            seq = _seq(row, time_column, first_frame or 0, timeline, what)
            event = Event(timeline.position, seq, row.number("x_px"), row.number("y_px"))
            check_inside(row.where, event.x_px, event.y_px, timeline.shape)
            if line_of.setdefault(event, row.line) != row.line:
                raise CellcueError(f"{row.where} repeats line {line_of[event]}: delete one.")
    return list(line_of)


def check_inside(where: str, x_px: float, y_px: float, shape: tuple[int, ...]) -> None:
    height, width = shape[-2:]
    if not (-0.5 <= x_px <= width and -0.5 <= y_px <= height):
        raise CellcueError(
            f"{where}: ({x_px:g}, {y_px:g}) is outside the frame of {width} x {height} px. "
            "Give pixels from the top left."
        )


def _seq(row: Row, column: str, first_frame: int, timeline: Timeline, what: str) -> int:
    """A time between two frames belongs to the later one, which is the first to show the event."""
    if column == "time_s":
        value, first, last = row.number(column), timeline.times_s[0], timeline.times_s[-1]
    else:
        offset = first_frame if column == "frame" else 0
        value, first, last = row.integer(column), offset, timeline.seqs[-1] + offset
    if not first <= value <= last:
        raise CellcueError(
            f"{row.where}: {column} is {row[column]}, "
            f"but the {what} runs from {first:g} to {last:g}."
        )
    if column == "time_s":
        return timeline.seqs[bisect.bisect_left(timeline.times_s, value)]
    return int(value - first)
