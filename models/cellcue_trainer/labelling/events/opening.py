"""From what the user named to an event's movies, marks and journalled triggers."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cellcue.bundle.taught_view import TaughtView
from cellcue.errors import CellcueError
from cellcue.io.toml import check
from cellcue.journal import is_journal, read_journal
from cellcue.replay import Recording, open_recording
from cellcue_trainer.labelling.events.store import EventSource, EventStore
from cellcue_trainer.labelling.project import Project, is_project
from cellcue_trainer.labelling.sources import SourceSettings
from cellcue_trainer.teaching.mark_files import read_marks
from cellcue_trainer.teaching.material import Clip, EventMark, Movie, movies_of

_MARK_SUFFIXES = (".csv", ".tsv", ".txt", ".xml")
_MOST_TRIGGERS = 2000


@dataclass
class Material:
    """`triggers` are a journal's: those that fired first, and of each sort the latest first."""

    store: EventStore
    diameter_px: float | None = None
    movies: list[Movie] = field(default_factory=list)
    triggers: list[EventMark] = field(default_factory=list)


@contextlib.contextmanager
def open_material(
    project_path: Path,
    event: str,
    settings: SourceSettings,
    paths: Sequence[Path] | None = None,
    forget: Sequence[Path] = (),
    tell: Callable[[str], object] = print,
) -> Iterator[Material]:
    """Open the event's images, less `forget`, and add `paths`. With None, nothing is changed.

    `paths` are recordings, journals, and files of marks, each after its recording. `settings`
    apply to them, or with none, to all. What they leave open stays as it was.
    """
    sources = _earlier_sources(project_path, event, must_exist=not paths)
    for path in forget:
        if path.resolve() not in sources:
            raise CellcueError(f"--forget {path}: {project_path} does not have it for {event}.")
        sources[path.resolve()] = sources[path.resolve()]._replace(is_forgotten=True)
    images, mark_files = _images_and_mark_files(paths or ())
    for path in images or [path for path, source in sources.items() if not source.is_forgotten]:
        _name_source(sources, path, settings)
    with contextlib.ExitStack() as stack:
        recordings: dict[Path, Recording] = {}
        triggers: list[EventMark] = []
        for path, source in sources.items():
            try:
                if source.is_forgotten:
                    continue
                if not is_journal(path):
                    opened = open_recording(path, source.settings.read_options)
                    recordings[path] = stack.enter_context(opened)
                elif paths is not None:
                    triggers += _triggers(path, event)
            except CellcueError as error:
                if path in images:
                    raise
                tell(f"{error} It is left out for now.")
        imported = []
        for file, named in mark_files:
            marked = named or next(iter(recordings), None)
            if marked is None or marked not in recordings:
                raise CellcueError(f"{file} needs its recording: name that just before it.")
            imported += read_marks(file, recordings[marked], str(marked), event, tell=tell)
        project = stack.enter_context(Project(project_path, create=paths is not None))
        store = EventStore(project, event)
        if paths is not None:
            with project.transaction(write=True):
                for source in sources.values():
                    store.keep_source(source.id or None, *source[1:])
                store.add(imported, revive=False)
        movies = [movie for path, one in recordings.items() for movie in movies_of(one, str(path))]
        diameters = (sources[path].settings.diameter_px for path in recordings)
        yield Material(store, next(filter(None, diameters), None), movies, triggers)


def _earlier_sources(project_path: Path, event: str, must_exist: bool) -> dict[Path, EventSource]:
    if not (must_exist or is_project(project_path)):
        return {}
    with Project(project_path) as project:
        store = EventStore(project, event)
        sources = {source.path: source for source in store.sources()}
        if must_exist and not sources:
            known = ", ".join(store.events()) or "none"
            raise CellcueError(
                f"{project_path} has no event {event!r} (it has: {known}). "
                f"Mark some with `cellcue-trainer label RECORDING --event {event}`."
            )
    return sources


def _images_and_mark_files(
    paths: Sequence[Path],
) -> tuple[list[Path], list[tuple[Path, Path | None]]]:
    images: list[Path] = []
    mark_files: list[tuple[Path, Path | None]] = []
    for path in paths:
        if not path.exists():
            raise CellcueError(f"{path} does not exist. If it has moved, name it where it is now.")
        if path.is_file() and path.suffix.lower() in _MARK_SUFFIXES:
            mark_files.append((path, images[-1] if images else None))
        else:
            images.append(path.resolve())
    return images, mark_files


def _name_source(sources: dict[Path, EventSource], path: Path, settings: SourceSettings) -> None:
    """A file that has the name of a missing one is that one, in its new place."""
    moved = (old for old in sources if old.name == path.name and not old.exists())
    was = path if path in sources else next(moved, None)
    if was is None:
        first = next(iter(sources.values()), None)
        usual = first.settings.shared() if first else settings
        sources[path] = EventSource(0, path, settings.over(usual), False)
    else:
        source = sources[was] if was == path else sources.pop(was)
        sources[path] = EventSource(source.id, path, settings.over(source.settings), False)


def _triggers(path: Path, event: str) -> list[EventMark]:
    entries = [
        e for e in read_journal(path) if e.clip_fields.get("event", "").lower() == event.lower()
    ]
    if not entries:
        raise CellcueError(f"{path} holds no trigger of a bundle that was taught {event!r}.")
    triggers = []
    entries.sort(key=lambda entry: (entry.outcome == "held_back", -entry.id))
    for entry in entries[:_MOST_TRIGGERS]:
        if (levels := entry.clip()) is not None:
            clip = Clip(levels, check(TaughtView, entry.clip_fields["view"], entry.volume))
            position, seq, x_px, y_px = (
                entry.fields[k] for k in ("position", "seq", "x_px", "y_px")
            )
            name = f"{position}, trigger {entry.id}"
            triggers.append(EventMark(str(path), name, seq, x_px, y_px, clip=clip))
    return triggers
