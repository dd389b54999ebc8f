"""The true events of a replay, from a user's table or from Cell Tracking Challenge lineages."""

from dataclasses import dataclass
from pathlib import Path

from cellcue.core.wording import some
from cellcue.errors import CellcueError
from cellcue.io.tables import Row
from cellcue.scoring.ctc import LINEAGE_FILE, ChallengeTruth
from cellcue.scoring.events import Event
from cellcue_trainer.assess.score.replayed import Replayed, spelt_as_in
from cellcue_trainer.data.points.event_table import Timeline, read_event_table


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
    def timeline_of(row: Row) -> Timeline | None:
        if "position" in row.table.columns:
            complaint = f"{row.where}: the replay has no position"
            name = spelt_as_in(replayed.record.positions, row["position"], complaint)
        else:
            name = _only_position(replayed, f"{path} has no column position")
        if (position := replayed.positions.get(name)) is None:
            return None
        return Timeline(name, position.seqs, position.times_s, position.origin.shape)

    events = read_event_table(path, timeline_of, first_frame, "replay")
    return Truth(path, events, _note_unmarked(events, replayed))


def _note_unmarked(events: list[Event], replayed: Replayed) -> list[str]:
    marked = {event.position for event in events}
    unmarked = [name for name in replayed.positions if name not in marked]
    if not unmarked:
        return []
    names = some(unmarked)
    return [
        f"The truth has no event in {names}, so every trigger there counts as false. "
        "If you did not look there, choose positions with --position."
    ]
