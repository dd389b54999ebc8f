"""What `cellcue replay` prints."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich import progress
from rich.console import Console, RenderableType

from cellcue.core.wording import counted
from cellcue.replay.freshness import stale_pages
from cellcue.replay.output.publish import REPORT_FILE
from cellcue.replay.output.summary import Summary
from cellcue.replay.screen.jobs import Unit

_MAX_LINES = 24


class _PolledProgress(progress.Progress):
    """Asks how far the work is whenever it redraws, which it does on a terminal only."""

    units: Sequence[Unit] = ()

    def get_renderables(self) -> Iterator[RenderableType]:
        done = sum(u.frame_count if u.slot.is_done else u.slot.frames_done for u in self.units)
        for task in self.task_ids:
            self.update(task, completed=done)
        yield from super().get_renderables()


@contextlib.contextmanager
def progress_bar(units: Sequence[Unit]) -> Iterator[None]:
    bar = _PolledProgress(
        *progress.Progress.get_default_columns(),
        progress.MofNCompleteColumn(),
        console=Console(stderr=True),
        refresh_per_second=3,
    )
    bar.units = units
    bar.add_task("Frames", total=sum(unit.frame_count for unit in units))
    with bar:
        yield


def announce(descriptions: Sequence[str], warnings: Sequence[str]) -> None:
    if descriptions:
        print(some_lines(descriptions), flush=True)
    _warn(warnings)


def conclude(summaries: Sequence[Summary], diameter_is_given: bool, out: Path) -> None:
    _warn([f"{summary.name}: {text}" for summary in summaries for text in summary.warnings])
    _warn([f"{page} was made from another replay: make it again." for page in stale_pages(out)])
    print(some_lines([_outcome(summary, diameter_is_given) for summary in summaries]))
    print(f"Results are in {out}. Open {out / REPORT_FILE} to see them.")


def some_lines(lines: Sequence[str]) -> str:
    more = [f"... and {len(lines) - _MAX_LINES} more."] if lines[_MAX_LINES:] else []
    return "\n".join([*lines[:_MAX_LINES], *more])


def _warn(warnings: Sequence[str]) -> None:
    if warnings:
        print(some_lines([f"Warning: {text}" for text in warnings]), file=sys.stderr)


def _outcome(summary: Summary, diameter_is_given: bool) -> str:
    facts = [counted(summary.frame_count, "frame")]
    if summary.has_nuclei:
        facts.append(f"{counted(summary.nuclei_a_frame, 'nucleus', 'nuclei')} a frame")
    facts.append(counted(len(summary.triggers), "trigger"))
    if summary.held_back:
        facts.append(f"{len(summary.held_back)} held back ({summary.reasons_held})")
    if summary.has_nuclei and (diameter_px := summary.origin.diameter_px):
        facts.append(f"diameter {diameter_px:.1f} px{'' if diameter_is_given else ' (estimated)'}")
    return f"{summary.name}: {', '.join(facts)}"
