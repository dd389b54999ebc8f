"""What `cellcue-trainer label` does between its arguments and Ctrl-C."""

import contextlib
import os
import sys
import webbrowser
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn

from cellcue.core.wording import counted
from cellcue.errors import CellcueError, suggest
from cellcue.pages.web import Page, serve_page
from cellcue_trainer.labelling.active.strategies import STRATEGIES
from cellcue_trainer.labelling.app import make_app
from cellcue_trainer.labelling.opening import open_pool
from cellcue_trainer.labelling.points import import_labels
from cellcue_trainer.labelling.pool import Pool
from cellcue_trainer.labelling.project import SUFFIX, Project, is_project
from cellcue_trainer.labelling.session import MAX_QUERIES_PER_CYCLE, Session
from cellcue_trainer.labelling.sources import SourceSettings, VignetteSource
from cellcue_trainer.labelling.train_job import TrainJob

DEFAULT_PROJECT = Path(f"cells{SUFFIX}")
_FAULTS_SHOWN = 5


@contextlib.contextmanager
def serve_session(session: Session, host: str = "127.0.0.1", port: int = 0) -> Iterator[Page]:
    with (
        session,
        TrainJob(session.project.path) as training,
        serve_page(make_app(session, training), host, port) as page,
    ):
        yield page


def label(
    paths: Sequence[Path],
    project_path: Path | None,
    settings: SourceSettings,
    *,
    classes: Sequence[str],
    forget: Sequence[Path],
    with_labels: bool,
    max_cells: int,
    strategy: str,
    per_cycle: int,
    host: str,
    port: int,
    browser: bool,
) -> None:
    if strategy not in STRATEGIES:
        raise CellcueError(f"No strategy is called {strategy!r}. {suggest(strategy, STRATEGIES)}")
    if not 1 <= per_cycle <= MAX_QUERIES_PER_CYCLE:
        raise CellcueError(f"--per-cycle is {per_cycle}, not 1 to {MAX_QUERIES_PER_CYCLE}.")
    project_path, paths = _find_project(project_path, paths)
    with contextlib.ExitStack() as stack:
        columns = SpinnerColumn(), TextColumn("Finding cells: {task.completed:,}")
        console = Console(stderr=True)
        progress = Progress(
            *columns, console=console, transient=True, disable=not console.is_terminal
        )
        with progress:
            task = progress.add_task("", total=None)
            project, pool = stack.enter_context(
                open_pool(
                    project_path,
                    paths,
                    settings,
                    max_cells,
                    lambda n: progress.advance(task, n),
                    forget,
                )
            )
        for name in classes:
            project.class_named(name)
        if with_labels:
            taken = counted(import_labels(project, pool), "label")
            print(f"Took over {taken} from the vignette files.")
        _describe(project, pool, hint_at_labels=not with_labels)
        session = Session(project, pool, STRATEGIES[strategy], per_cycle)
        page = stack.enter_context(serve_session(session, host, port))
        _show(page, browser)


def label_event(
    paths: Sequence[Path],
    project_path: Path | None,
    settings: SourceSettings,
    event: str,
    *,
    forget: Sequence[Path],
    host: str,
    port: int,
    browser: bool,
) -> None:
    # Here, so that labelling cells does not wait for JAX to load.
    from cellcue_trainer.labelling.events.app import serve_events
    from cellcue_trainer.labelling.events.opening import open_material
    from cellcue_trainer.teaching.course import check_request

    check_request(event, settings.diameter_px)
    project_path, paths = _find_project(project_path, paths)
    with (
        open_material(project_path, event, settings, paths, forget) as material,
        serve_events(material, host, port) as page,
    ):
        print(
            f"{project_path} holds {len(material.store.marks()):,} marks and answers for {event}."
        )
        _show(page, browser)


def _show(page: Page, browser: bool) -> None:
    print(f"Label at {page.url} and end with Ctrl-C. Each label is saved at once.", flush=True)
    if browser and _has_desktop():
        webbrowser.open(page.url)
    page.wait()


def _find_project(named: Path | None, paths: Sequence[Path]) -> tuple[Path, list[Path]]:
    """A project may be named among the images."""
    projects = [*filter(is_project, paths), *([named] if named else [])]
    if len({path.resolve() for path in projects}) > 1:
        raise CellcueError(f"Name one project, not {' and '.join(map(str, projects))}.")
    if not (projects or paths or DEFAULT_PROJECT.exists()):
        raise CellcueError("Name a recording, a folder of vignettes, a journal or a label project.")
    return (projects or [DEFAULT_PROJECT])[0], [path for path in paths if path not in projects]


def _describe(project: Project, pool: Pool, hint_at_labels: bool) -> None:
    for source in pool.sources:
        print(source.description)
    for fault in pool.faults[:_FAULTS_SHOWN]:
        print(f"Left out: {fault}", file=sys.stderr)
    if pool.faults[_FAULTS_SHOWN:]:
        print(f"... and {len(pool.faults) - _FAULTS_SHOWN:,} more.", file=sys.stderr)
    count = sum(mark.class_id is not None for mark in project.marks())
    print(f"{len(pool):,} cells are on offer, and {project.path} holds {counted(count, 'label')}.")
    folders = [source for source in pool.sources if isinstance(source, VignetteSource)]
    has_labels = any(file.label for folder in folders for file in folder.listed.values())
    if hint_at_labels and has_labels and not count:
        print("To start from the labels that these vignettes have, add --with-labels.")


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ))
