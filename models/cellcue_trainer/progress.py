"""Showing how far a long job with several stages has come."""

import contextlib
import threading
from collections.abc import Callable, Iterator

import rich.console
import rich.progress

# Told the name of a stage, and the share of it that has just been done. Any thread may call it.
Progress = Callable[[str, float], None]


@contextlib.contextmanager
def stage_progress() -> Iterator[Progress]:
    """One bar a stage on a terminal; elsewhere one line as each stage starts."""
    console = rich.console.Console(stderr=True)
    bars = rich.progress.Progress(console=console, transient=True, disable=not console.is_terminal)
    tasks: dict[str, rich.progress.TaskID] = {}
    lock = threading.Lock()

    def advance(stage: str, share: float) -> None:
        with lock:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, total=1)
                if bars.disable:
                    console.print(f"{stage}...")
        bars.advance(tasks[stage], share)

    with bars:
        yield advance
