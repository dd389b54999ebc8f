"""From movies and marks to a bundle that finds their event."""

import re
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cellcue.bundle import Bundle, Part, build_bundle
from cellcue.bundle.detector_entry import DetectorEntry
from cellcue.bundle.part import Card
from cellcue.core import limits
from cellcue.core.wording import printable
from cellcue.errors import CellcueError
from cellcue.pages.environment import duration
from cellcue.pipeline import Pipeline
from cellcue_trainer.fitting.learned.graphs import dense_graph
from cellcue_trainer.progress import Progress
from cellcue_trainer.teaching.filming import film, place_marks
from cellcue_trainer.teaching.footage import Footage
from cellcue_trainer.teaching.held_out import HeldOut, assess
from cellcue_trainer.teaching.material import EventMark, Movie
from cellcue_trainer.teaching.pupil import Labels
from cellcue_trainer.teaching.sizing import choose_view
from cellcue_trainer.teaching.teacher import Teacher

LEAST_MARKS = 6
_EVENT_NAME = re.compile(r"\w[\w .-]{0,59}(?<! )")
_ADVISED_MARKS = 20
_LEAST_RECALL, _POOR_SHARE = 0.3, 0.6
_LEAST_OVER_CHANCE = 4
_NARROW_SHARE = 0.2
_TIMED_FRAMES = 12
_LONGEST_NOTE = 1000


@dataclass(frozen=True)
class Schedule:
    """The training steps of each round."""

    trial: tuple[int, ...] = (300, 400, 600)
    final: tuple[int, ...] = (1000, 1500, 3500)


@dataclass(frozen=True)
class Taught:
    """`frame_ms` is the pipeline's time for a frame of `frame_shape` on this machine."""

    bundle: Bundle
    footage: Footage
    labels: Labels
    held_out: HeldOut
    frame_ms: float
    frame_shape: tuple[int, ...]
    warnings: list[str]


def check_request(event: str, diameter_px: float | None) -> None:
    if not _EVENT_NAME.fullmatch(event):
        raise CellcueError(
            f"--event is {event!r}, but must be 1 to 60 letters, digits, spaces, dots, - or _."
        )
    low, high = limits.MIN_DIAMETER_PX, limits.MAX_DIAMETER_PX
    if diameter_px is not None and not low <= diameter_px <= high:
        raise CellcueError(f"--diameter is {diameter_px:g}, not {low:g} to {high:g} px.")


def prepare(
    movies: Sequence[Movie], marks: Sequence[EventMark], diameter_px: float | None, seed: int
) -> Footage:
    count = sum(m.kind == "mark" and any(map(m.is_in, movies)) for m in marks)
    if count < LEAST_MARKS:
        raise CellcueError(
            f"The recording has {count} marked event(s), and teaching needs at least "
            f"{LEAST_MARKS}: mark {_ADVISED_MARKS} or more."
        )
    return film(movies, marks, choose_view(movies, marks, diameter_px), np.random.default_rng(seed))


def teach(
    movies: Sequence[Movie],
    marks: Sequence[EventMark],
    event: str,
    *,
    name: str | None = None,
    diameter_px: float | None = None,
    seed: int = 0,
    schedule: Schedule = Schedule(),
    progress: Progress = lambda *_: None,
) -> Taught:
    check_request(event, diameter_px)
    # In the order of time, each fold gets every other mark of every stretch.
    marks = sorted(marks, key=lambda m: (m.source, m.position, m.seq, m.x_px, m.y_px))
    progress("Reading the frames", 0)
    footage = prepare(movies, marks, diameter_px, seed)
    labels, lost = place_marks(footage, marks)
    if len(labels.marks) < LEAST_MARKS:
        raise CellcueError(f"Only {len(labels.marks)} marks lie on sound frames: mark others.")
    progress("Reading the frames", 1)
    teacher = Teacher(footage, seed)
    progress("Finding the unmarked events", 0)
    for steps in schedule.trial:
        teacher.try_round(labels, steps)
        progress("Finding the unmarked events", steps / sum(schedule.trial))
    held_out = assess(teacher, labels)
    if held_out.recall < max(_LEAST_RECALL, _LEAST_OVER_CHANCE * held_out.chance_recall):
        raise CellcueError(
            f"{held_out.recall:.0%} of the held-out marks were found again, where chance finds "
            f"{held_out.chance_recall:.0%}, so a bundle would fire at random. Check that the marks "
            "are of this recording, in pixels, with x across and y down; try another --diameter "
            "or --channel; or mark more."
        )
    progress("Training the detector", 0)
    total = sum(schedule.final)
    network = teacher.finish(
        labels, schedule.final, lambda steps: progress("Training the detector", steps / total)
    )
    entry = DetectorEntry(
        event=event,
        needs_nuclei=False,
        channel_count=len(footage.view.channels),
        view=footage.view,
        card=_card(movies, footage, labels, held_out, seed),
    )
    bundle = build_bundle(name or event, detectors=[Part(entry, dense_graph(network))])
    first = footage.sources[footage.searched[0]].movie
    shape = first.first_frame().planes.shape[1:]
    warnings = _warnings(footage, labels, held_out, len(lost))
    return Taught(bundle, footage, labels, held_out, _frame_ms(bundle, first), shape, warnings)


def _card(
    movies: Sequence[Movie], footage: Footage, labels: Labels, held_out: HeldOut, seed: int
) -> Card:
    view, channels = footage.view, movies[0].first_frame().channels
    names = (Path(source).name for source in dict.fromkeys(movie.source for movie in movies))
    note = (
        f"Taught from {len(labels.marks)} marks and {len(labels.yes) + len(labels.no)} answers, on "
        f"events of {view.diameter_px:g} px in frames {duration(view.interval_s)} apart"
        + (f", from {' + '.join(channels)}." if channels and channels[1:] else ".")
    )
    return Card(
        model="convolutional network on the last six frames",
        trained_on=tuple(map(printable, names)),
        figures={"recall": held_out.recall, "estimated precision": held_out.precision},
        validation="marks held out of two trial networks",
        seed=seed,
        notes=(printable(note)[:_LONGEST_NOTE],),
    )


def _frame_ms(bundle: Bundle, movie: Movie) -> float:
    pipeline, times_ms = Pipeline(bundle), []
    for frame in filter(None, map(movie.frame, range(len(movie)))):
        start_s = time.perf_counter()
        pipeline.process(frame)
        times_ms.append(1000 * (time.perf_counter() - start_s))
        if len(times_ms) == _TIMED_FRAMES:
            break
    return statistics.median(times_ms)


def _warnings(footage: Footage, labels: Labels, held_out: HeldOut, lost_count: int) -> list[str]:
    warnings = []
    if lost_count:
        warnings.append(
            f"{lost_count} marks or answers were left out: their frames are flawed, have other "
            "channels, or did not fit in memory."
        )
    if len(labels.marks) < _ADVISED_MARKS:
        warnings.append(
            f"With {len(labels.marks)} marks, the threshold and the figures are rough: "
            f"mark {_ADVISED_MARKS} or more."
        )
    if min(held_out.recall, held_out.precision) < _POOR_SHARE:
        warnings.append(
            "The event is hard to tell: mark more, or answer questions with "
            "`cellcue-trainer label --event`, before you rely on it."
        )
    sources = [footage.sources[int(tick)] for tick in labels.marks[:, 0]]
    if np.ptp([source.seq / len(source.movie) for source in sources]) < _NARROW_SHARE:
        warnings.append(
            "All marks come from one stretch of time: mark events early and late in the movie too."
        )
    return warnings
