"""Marked events from a file: the table that `score` reads, Fiji's points or napari's."""

import functools
from collections.abc import Callable
from pathlib import Path

from cellcue.errors import CellcueError, suggest
from cellcue.io.tables import read_table
from cellcue.replay import Recording
from cellcue_trainer.data.points.cutting import frame_of
from cellcue_trainer.data.points.event_table import Timeline, check_inside, read_event_table
from cellcue_trainer.data.points.markers import Marker, read_markers
from cellcue_trainer.teaching.material import EventMark, movies_of

_IMAGEJ_COLUMNS = ("slice", "area", "mean", "counter")
_OTHER_COLUMNS = ("seq", "frame", "axis_0", "x", "x_px")


def read_marks(
    path: Path,
    recording: Recording,
    source: str,
    event: str,
    first_frame: int | None = None,
    tell: Callable[[str], object] = lambda _: None,
) -> list[EventMark]:
    """`tell` hears how the file was understood, where that was not certain."""
    movies = {movie.position.casefold(): movie for movie in movies_of(recording, source)}

    @functools.cache
    def timeline(position: str) -> Timeline | None:
        is_only = not position and len(movies) == 1
        if (movie := next(iter(movies.values())) if is_only else movies.get(position)) is None:
            return None
        shape = movie.first_frame().planes.shape[1:]
        return Timeline(movie.position, range(len(movie)), movie.times_s, shape)

    def timeline_at(where: str, position: str) -> Timeline:
        if found := timeline(position.casefold()):
            return found
        cause = f"has no position {position!r}" if position else "needs a column position"
        raise CellcueError(
            f"{where}: the recording {cause}. {suggest(position, recording.positions)}"
        )

    is_xml = path.suffix.lower() == ".xml"
    columns = () if is_xml else read_table(path, (), (*_IMAGEJ_COLUMNS, *_OTHER_COLUMNS)).columns
    if is_xml or "axis_0" in columns:
        marks = []
        for marker in _markers_of(event, path):
            position, seq = _frame_in(recording, marker)
            check_inside(marker.where, marker.x_px, marker.y_px, timeline_at("", position).shape)
            marks.append(EventMark(source, position, seq, marker.x_px, marker.y_px))
        return list(dict.fromkeys(marks))
    # Teaching allows for marks that are a frame out, so here a guess is safe.
    if first_frame is None and "seq" not in columns and {"frame", "slice"} & set(columns):
        first_frame = int(not set(columns).isdisjoint(_IMAGEJ_COLUMNS))
        tell(f"{path}: frames are taken to count from {first_frame}. --first-frame changes that.")
    events = read_event_table(
        path, lambda row: timeline_at(row.where, row["position"]), first_frame, "recording"
    )
    return [EventMark(source, e.position, e.seq, e.x_px, e.y_px) for e in events]


def _markers_of(event: str, path: Path) -> list[Marker]:
    """All points of a file with one kind, or else those of the kind that has the event's name."""
    faults: list[str] = []
    markers = read_markers(path, faults) or []
    if faults:
        raise CellcueError(faults[0])
    kinds = {marker.label.casefold() for marker in markers}
    if len(kinds) > 1 and event.casefold() not in kinds:
        raise CellcueError(
            f"{path} has points of several kinds ({', '.join(sorted(kinds))}), and none is called "
            f"{event}: give --event one of these names, or save that kind alone."
        )
    return [m for m in markers if len(kinds) == 1 or m.label.casefold() == event.casefold()]


def _frame_in(recording: Recording, marker: Marker) -> tuple[str, int]:
    try:
        position, seq = frame_of(marker, recording)
    except CellcueError as error:
        raise CellcueError(f"{marker.where}: {error}") from error
    if not 0 <= seq < recording.length(position):
        last = recording.length(position) - 1
        raise CellcueError(f"{marker.where} is in frame {seq}, but the recording has 0 to {last}.")
    return position, seq
