"""From what the user named to a project and its pool."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from cellcue.errors import CellcueError
from cellcue.replay import open_recording
from cellcue_trainer.data.cells import DIAMETER_PX
from cellcue_trainer.labelling import pool_cache
from cellcue_trainer.labelling.daemon_sources import daemon_sources
from cellcue_trainer.labelling.points import refresh_points
from cellcue_trainer.labelling.pool import Pool, gather_pool
from cellcue_trainer.labelling.project import Project, is_project
from cellcue_trainer.labelling.sources import (
    FieldSource,
    Source,
    SourceSettings,
    VignetteSource,
    holds_vignettes,
)

DEFAULT_POOL_CELLS = 100_000
MAX_POOL_CELLS = 2_000_000


@contextlib.contextmanager
def open_pool(
    project_path: Path,
    paths: Sequence[Path],
    settings: SourceSettings = SourceSettings(),  # noqa: B008  (it is frozen)
    max_cells: int = DEFAULT_POOL_CELLS,
    report: Callable[[int], object] = lambda _: None,
    forget: Sequence[Path] = (),
) -> Iterator[tuple[Project, Pool]]:
    """Open the project's images, less `forget`, and add `paths`. `report` hears of new cells.

    `settings` apply to `paths`, or with none, to all. What they leave open stays as it was.
    """
    if not 1 <= max_cells <= MAX_POOL_CELLS:
        raise CellcueError(f"--pool is {max_cells:,}, but must be 1 to {MAX_POOL_CELLS:,} cells.")
    entries = _earlier_entries(project_path) if is_project(project_path) or not paths else {}
    for path in forget:
        if entries.pop(path.resolve(), None) is None:
            known = ", ".join(map(str, entries)) or "none"
            raise CellcueError(f"--forget {path}: the images of {project_path} are {known}.")
    named = {path.resolve(): path for path in paths}
    if not (entries or named):
        raise CellcueError(f"{project_path} has no images yet: name a recording or a folder.")
    added = named.keys() - entries.keys()
    for whole in named or list(entries):
        entries[whole] = settings.over(entries.get(whole, settings))

    with contextlib.ExitStack() as stack:
        opener = _Opener(stack)
        for whole, chosen in entries.items():
            try:
                entries[whole] = opener.open(named.get(whole, whole), chosen, whole in added)
            except CellcueError as error:
                if whole in named:
                    raise
                # It stays in the project: its disk may only be unplugged.
                opener.faults[whole] = f"{error} Its labels still count; --forget drops its name."
                opener.learn(chosen)
        if not opener.sources:
            raise CellcueError("\n".join(opener.faults.values()))
        pool = _cached_pool(project_path, opener, max_cells, report)

        project = stack.enter_context(Project(project_path, create=True))
        with project.transaction(write=True):
            had_labels = _labelled_sources(project)
            refresh_points(project, pool)
            for moved in opener.faults.keys() & (had_labels - _labelled_sources(project)):
                del entries[moved], opener.faults[moved]
            project.remember_sources((path, dataclasses.asdict(s)) for path, s in entries.items())
        pool.faults = [*opener.faults.values(), *pool.faults]
        yield project, pool


class _Opener:
    """Opens sources in turn. A new recording is read as the first one is, unless told otherwise."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack = stack
        self._usual: SourceSettings | None = None
        self.sources: list[Source] = []
        self.settings: list[SourceSettings] = []
        self.faults: dict[Path, str] = {}

    def open(self, path: Path, settings: SourceSettings, is_new: bool) -> SourceSettings:
        """Returns the settings that open it in the same way again."""
        if not path.exists():
            raise CellcueError(f"{path} does not exist. If it has moved, name it where it is now.")
        if path.is_dir() and (left_by_daemon := daemon_sources(path, settings.diameter_px)):
            self.sources += left_by_daemon
        elif holds_vignettes(path, settings):
            self.sources.append(VignetteSource(path, settings))
        else:
            settings = self._open_recording(path, settings, is_new)
        self.settings.append(settings)
        self.learn(settings)
        return settings

    def learn(self, settings: SourceSettings) -> None:
        if self._usual is None and settings.as_vignettes is False:
            self._usual = settings

    def _open_recording(self, path: Path, given: SourceSettings, is_new: bool) -> SourceSettings:
        settings = given.over(self._usual.shared()) if self._usual and is_new else given
        recording = self._stack.enter_context(
            open_recording(path, settings.read_options, needs_times=False)
        )
        names = [(at, seq) for at in recording.positions for seq in range(recording.length(at))]
        source = FieldSource(
            path,
            names,
            lambda *at: recording.frame(*at).planes,
            settings.diameter_px,
            is_borrowed=settings.diameter_px != given.diameter_px,
        )
        self.sources.append(source)
        return dataclasses.replace(settings, diameter_px=source.diameter_px, as_vignettes=False)


def _earlier_entries(project_path: Path) -> dict[Path, SourceSettings]:
    with Project(project_path) as project:
        entries = {path: SourceSettings.from_stored(was) for path, was in project.sources()}
        origins = {mark.origin.source: mark.origin for mark in project.marks()}
    # Version 1 kept an estimated diameter only with the points.
    for origin in origins.values():
        path = (project.folder / origin.source).resolve()
        settings = entries.get(path)
        if settings and settings.diameter_px is None and origin.is_to_scale:
            is_daemons = path.is_dir() and daemon_sources(path, None)
            diameter_px = None if is_daemons else round(origin.step_px * DIAMETER_PX, 1)
            entries[path] = dataclasses.replace(settings, diameter_px=diameter_px)
    return entries


def _labelled_sources(project: Project) -> set[Path]:
    sources = {mark.origin.source for mark in project.marks()}
    return {(project.folder / source).resolve() for source in sources}


def _cached_pool(
    project_path: Path, opener: _Opener, max_cells: int, report: Callable[[int], object]
) -> Pool:
    key = pool_cache.cache_key(opener.sources, [max_cells, opener.settings])
    cache = project_path.with_name(project_path.name + pool_cache.SUFFIX)
    if (pool := pool_cache.load_pool(opener.sources, cache, key)) is None:
        pool = gather_pool(opener.sources, max_cells, report)
        pool_cache.save_pool(pool, cache, key)
    return pool
