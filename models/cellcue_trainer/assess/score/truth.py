"""The true events of a replay, from a user's table or from Cell Tracking Challenge lineages."""

import bisect
from dataclasses import dataclass
from pathlib import Path

from cellcue.errors import CellcueError
from cellcue.io.tables import Row, read_table
from cellcue.scoring.ctc import LINEAGE_FILE, ChallengeTruth
from cellcue.scoring.events import Event
from cellcue_trainer.assess.score.replayed import Replayed, ReplayedPosition, spelt_as_in

_TIME_COLUMNS = ("seq", "frame", "time_s")
_ALIASES = {"x": "x_px", "y": "y_px", "slice": "frame"}
_MAX_NAMED = 5


@dataclass(frozen=True)
class Truth:
    """`notes` say what the reader of a score should know about how the truth was understood."""

    path: Path
    events: list[Event]
    notes: list[str]


def read_truth(path: Path, replayed: Replayed, first_frame: int | None) -> Truth:
    """`first_frame` is the number that a table's `frame` column gives to the first frame."""
    if path.is_dir() or path.name == LINEAGE_FILE:
        return _from_lineages(path, replayed)
    return _from_table(path, replayed, first_frame)


def _only_position(replayed: Replayed, complaint: str) -> str:
    if len(replayed.positions) != 1:
        raise CellcueError(
            f"{complaint}, and the replay has {len(replayed.positions)}: name one with --position."
        )
    return next(iter(replayed.positions))


def _from_lineages(path: Path, replayed: Replayed) -> Truth:
    """Cuts the replay and the truth to the frames that both have."""
    truth = ChallengeTruth(path)
    name = _only_position(replayed, f"{path} describes one position")
    position = replayed.positions[name]
    if truth.shape != position.origin.shape:
        sizes = (f"{width} x {height} px" for height, width in (truth.shape, position.origin.shape))
        raise CellcueError(
            "{} marks frames of {}, but the replay's are {}: give that movie's truth.".format(
                path, *sizes
            )
        )
    ends = (position.seqs[-1], max((track.last_seq for track in truth.tracks), default=0))
    position.end_at(min(ends))
    notes = [
        f"The replay ends at frame {ends[0]} and the truth at frame {ends[1]}: "
        "only the frames that both have are scored."
    ]
    events = [event for event in truth.divisions(name) if event.seq <= min(ends)]
    return Truth(path, events, notes if ends[0] != ends[1] else [])


def _from_table(path: Path, replayed: Replayed, first_frame: int | None) -> Truth:
    table = read_table(path, ("x_px", "y_px"), ("position", *_TIME_COLUMNS), _ALIASES)
    time_column = next((name for name in _TIME_COLUMNS if name in table.columns), None)
    if time_column is None:
        raise CellcueError(f"{path} needs a column seq (frames from 0), frame or time_s.")
    if time_column == "frame" and first_frame is None:
        raise CellcueError(
            f"{path} may count frames from 1, as ImageJ does, or from 0: "
            "give --first-frame 1 or --first-frame 0."
        )
    only = None
    if "position" not in table.columns:
        only = _only_position(replayed, f"{path} has no column position")
    line_of: dict[Event, int] = {}
    for row in table:
        complaint = f"{row.where}: the replay has no position"
        name = only or spelt_as_in(replayed.record.positions, row["position"], complaint)
        if position := replayed.positions.get(name):
            seq = _seq(row, time_column, first_frame or 0, position)
            event = Event(name, seq, *_place_px(row, position))
            if line_of.setdefault(event, row.line) != row.line:
                raise CellcueError(f"{row.where} repeats line {line_of[event]}: delete one.")
    return Truth(path, list(line_of), _note_unmarked(list(line_of), replayed))


def _seq(row: Row, column: str, first_frame: int, position: ReplayedPosition) -> int:
    """A time between two frames belongs to the later one, which is the first to show the event."""
    if column == "time_s":
        value, first, last = row.number(column), position.times_s[0], position.times_s[-1]
    else:
        offset = first_frame if column == "frame" else 0
        value, first, last = row.integer(column), offset, position.seqs[-1] + offset
    if not first <= value <= last:
        raise CellcueError(
            f"{row.where}: {column} is {row[column]}, "
            f"but the replay runs from {first:g} to {last:g}."
        )
    if column == "time_s":
        return position.seqs[bisect.bisect_left(position.times_s, value)]
    return int(value - first)


def _place_px(row: Row, position: ReplayedPosition) -> tuple[float, float]:
    x_px, y_px = row.number("x_px"), row.number("y_px")
    height, width = position.origin.shape
    if not (-0.5 <= x_px <= width and -0.5 <= y_px <= height):
        raise CellcueError(
            f"{row.where}: ({x_px:g}, {y_px:g}) is outside the frame of {width} x {height} px. "
            "Give pixels from the top left."
        )
    return x_px, y_px


def _note_unmarked(events: list[Event], replayed: Replayed) -> list[str]:
    marked = {event.position for event in events}
    unmarked = [name for name in replayed.positions if name not in marked]
    if not unmarked:
        return []
    names = ", ".join(unmarked[:_MAX_NAMED]) + (" and others" if unmarked[_MAX_NAMED:] else "")
    return [
        f"The truth has no event in {names}, so every trigger there counts as false. "
        "If you did not look there, choose positions with --position."
    ]
