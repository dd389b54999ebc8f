"""From what the user named to a project and its pool."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from cellcue.errors import CellcueError
from cellcue.replay import open_recording
from cellcue_trainer.labelling import pool_cache
from cellcue_trainer.labelling.daemon_sources import daemon_sources
from cellcue_trainer.labelling.points import refresh_points
from cellcue_trainer.labelling.pool import Pool, gather_pool
from cellcue_trainer.labelling.project import Project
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
) -> Iterator[tuple[Project, Pool]]:
    """Open `paths`, or with none, what the project had open last. `report` hears of new cells.

    A source that the project knows keeps the settings that are not given again.
    """
    if not 1 <= max_cells <= MAX_POOL_CELLS:
        raise CellcueError(f"--pool is {max_cells:,}, but must be 1 to {MAX_POOL_CELLS:,} cells.")
    with contextlib.ExitStack() as stack:
        earlier: dict[Path, SourceSettings] = {}
        if project_path.exists() or not paths:
            with Project(project_path, create=bool(paths)) as project:
                earlier = {path: SourceSettings.from_stored(was) for path, was in project.sources()}
        entries = {
            path: settings.over(earlier.get(path.resolve(), settings)) for path in paths or earlier
        }
        if not entries:
            raise CellcueError(f"{project_path} has no images yet: name a recording or a folder.")
        sources = [source for entry in entries.items() for source in _open_sources(*entry, stack)]

        stored = [dataclasses.asdict(chosen) for chosen in entries.values()]
        key = pool_cache.cache_key(sources, [max_cells, stored])
        cache = project_path.with_name(project_path.name + pool_cache.SUFFIX)
        if (pool := pool_cache.load_pool(sources, cache, key)) is None:
            pool = gather_pool(sources, max_cells, report)
            pool_cache.save_pool(pool, cache, key)

        project = stack.enter_context(Project(project_path, create=True))
        refresh_points(project, pool)
        project.remember_sources(zip(entries, stored, strict=True))
        yield project, pool


def _open_sources(
    path: Path, settings: SourceSettings, stack: contextlib.ExitStack
) -> list[Source]:
    if not path.exists():
        raise CellcueError(f"{path} does not exist. If it has moved, name it where it is now.")
    if path.is_dir() and (left_by_daemon := daemon_sources(path, settings.diameter_px)):
        return left_by_daemon
    if holds_vignettes(path, settings):
        return [VignetteSource(path, settings)]
    recording = stack.enter_context(open_recording(path, settings.read_options, needs_times=False))
    names = [(name, seq) for name in recording.positions for seq in range(recording.length(name))]
    return [FieldSource(path, names, lambda *at: recording.frame(*at).planes, settings.diameter_px)]
