"""Replaying a run that the daemon recorded."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from cellcue.core.results import FrameResult
from cellcue.core.sequence import order
from cellcue.core.wording import counted
from cellcue.errors import CellcueError
from cellcue.journal import RecordedRun, Repeat
from cellcue.pipeline import Pipeline
from cellcue.replay.output.part import Extras, PartWriter

_Series = tuple[str | None, str]


class _Number(NamedTuple):
    seq: int
    time_s: float


def run_warnings(run: RecordedRun) -> list[str]:
    if not run.lost_steps:
        return []
    return [f"{counted(run.lost_steps, 'frame')} could not be stored, so decisions may differ."]


def decide_anew(run: RecordedRun, pipeline: Pipeline) -> Iterator[Repeat]:
    """The run's frames under other settings, with none of its holds."""
    for frame in run.frames():
        yield Repeat(frame, pipeline.process(frame, masks=True), (), pipeline.bundle)


def write_repeats(
    repeats: Iterable[Repeat],
    run_path: Path,
    names: Mapping[str, str],
    folder: Path,
    extras: Extras,
    count_frame: Callable[[], object],
) -> None:
    """Write one part for each time that a position was started."""
    writers: dict[_Series, PartWriter] = {}
    latest: dict[_Series, _Number] = {}
    starts: Counter[str] = Counter()
    warnings: list[str] = []
    with contextlib.ExitStack() as cleanup:
        for step, repeat in enumerate(_until_damage(repeats, warnings)):
            count_frame()
            frame, there = repeat.frame, repeat.frame.position
            if repeat.result.cells is None:
                continue
            series = frame.run, there
            if series not in latest or order(frame, latest[series]) != "next":
                if series in writers:
                    writers[series].finish(run_path, there, [])
                starts[there] += 1
                name = names[there] + (f" (start {starts[there]})" if starts[there] > 1 else "")
                part = folder / str(starts.total())
                writers[series] = PartWriter(part, name, 0, extras, len(names), step)
                cleanup.callback(writers[series].release)
            latest[series] = _Number(frame.seq, frame.time_s)
            writers[series].add(
                frame, _renamed(repeat, names[there]), repeat.bundle, repeat.trigger_ids
            )
        if not writers:
            raise CellcueError(" ".join([f"No frame of {run_path} could be analysed.", *warnings]))
        for (_, there), writer in writers.items():
            writer.finish(run_path, there, warnings)


def _until_damage(repeats: Iterable[Repeat], warnings: list[str]) -> Iterator[Repeat]:
    try:
        yield from repeats
    except CellcueError as error:
        warnings.append(str(error))


def _renamed(repeat: Repeat, position: str) -> FrameResult:
    result = repeat.result
    return dataclasses.replace(
        result,
        position=position,
        triggers=tuple(dataclasses.replace(t, position=position) for t in result.triggers),
        held_back=tuple(dataclasses.replace(t, position=position) for t in result.held_back),
    )
