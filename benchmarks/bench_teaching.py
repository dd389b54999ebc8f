"""Teaching a new event: F1 on a part of the field that it did not see, its time, and a frame's.

It teaches on the top half of each movie and replays the bottom half, with default settings.
`python -m benchmarks.bench_teaching time` takes the two timings alone, and a row's name that row.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.figures import Figure, data_folder
from cellcue.bundle import Bundle, load_bundle
from cellcue.core.frame import Frame
from cellcue.io.tables import write_table
from cellcue.pipeline import Pipeline
from cellcue.replay import replay
from cellcue.scoring.counts import EDGE_PX
from cellcue.scoring.events import Event, Tolerance, match_events
from cellcue_trainer.teaching.course import teach
from cellcue_trainer.teaching.material import EventMark, Movie
from cellcue_trainer.teaching.questions import ANSWERS_A_ROUND, Questioner

_INTERVAL_S = 900.0
_POSITION = "array"
_HIT = Tolerance(frames_early=3, frames_late=3, distance_px=10, edge_px=0)
_SEEDS = (0, 1, 2)
# The movie, its marks (None for all), the answers that follow, and the least F1.
_ROWS = {
    "phase-30": ("phase", 30, 0, 0.90),
    "psc-50": ("psc", 50, 0, 0.75),
    "psc-20-answers": ("psc", 20, 100, 0.80),
    "psc-all": ("psc", None, 0, 0.82),
}


def measure() -> Iterator[Figure]:
    yield from timings()
    yield from map(accuracy, _ROWS)


def accuracy(row: str) -> Figure:
    worst = min(f1_of(row, seed) for seed in _SEEDS)
    return Figure(f"{row}: F1 at the worst of three seeds", worst, at_least=_ROWS[row][-1])


def f1_of(row: str, seed: int) -> float:
    name, mark_count, answer_count, _ = _ROWS[row]
    (seen, events), (unseen, unseen_events) = _halves(name)
    times_s = _INTERVAL_S * np.arange(len(seen))
    movie = Movie(name, _POSITION, times_s, lambda k: Frame(_POSITION, k, times_s[k], seen[k]))
    marks = _some_marks(name, events, mark_count, seed)
    marks = _with_answers(movie, marks, events, answer_count, seed)
    taught = teach([movie], marks, "mitosis", seed=seed)
    results = replay(unseen, bundle=taught.bundle, interval_s=_INTERVAL_S)
    triggers = [trigger for result in results for trigger in result.triggers]
    counts = match_events(unseen_events, triggers, unseen.shape, _HIT).counts
    # The lineages of `psc` leave out the strip along the edge of the field.
    inner = match_events(unseen_events, triggers, unseen.shape, replace(_HIT, edge_px=EDGE_PX))
    print(
        f"{row}, seed {seed}: F1 {counts.f1:.3f} ({inner.counts.f1:.3f} away from the edge); "
        f"recall {counts.recall:.2f} (reported {taught.held_out.recall:.2f}), "
        f"precision {counts.precision:.2f} (reported {taught.held_out.precision:.2f})",
        file=sys.stderr,
    )
    return counts.f1


def timings() -> Iterator[Figure]:
    """The command on all of `psc`, and its bundle on that movie's last frames, tiled."""
    planes, events = _movie("psc")
    with tempfile.TemporaryDirectory() as scratch:
        table, out = Path(scratch, "marks.csv"), Path(scratch, "psc.cue")
        marks = _some_marks("psc", events, 50, seed=0)
        write_table(table, ("seq", "x", "y"), ((m.seq, m.x_px, m.y_px) for m in marks))
        arguments = [data_folder() / "movies/psc/psc.tif", table, "--out", out]
        arguments += ["--event", "mitosis", "--interval", str(_INTERVAL_S)]
        start_s = time.perf_counter()
        command = [sys.executable, "-m", "cellcue_trainer", "teach", *arguments]
        subprocess.run(command, check=True, capture_output=True)
        yield Figure("teach, psc with 50 marks", time.perf_counter() - start_s, "s", at_most=120)
        tiled = np.tile(planes[-40:], (1, 2, 4))[:, :700, :1100].copy()
        frame_ms = _frame_ms(load_bundle(out), tiled)
    yield Figure("A taught bundle's frame of 1100 x 700", frame_ms, "ms", at_most=10)


def _movie(name: str) -> tuple[np.ndarray, list[Event]]:
    folder = data_folder() / "movies" / name
    rows = np.loadtxt(folder / "mitoses.csv", delimiter=",", skiprows=1).tolist()
    events = [Event(_POSITION, int(seq), x_px, y_px) for seq, x_px, y_px in rows]
    return tifffile.imread(folder / f"{name}.tif"), events


def _halves(name: str) -> Iterator[tuple[np.ndarray, list[Event]]]:
    planes, events = _movie(name)
    middle = planes.shape[1] // 2
    for top, bottom in ((0, middle), (middle, planes.shape[1])):
        inside = [replace(e, y_px=e.y_px - top) for e in events if top <= e.y_px < bottom]
        yield planes[:, top:bottom], inside


def _some_marks(name: str, events: list[Event], count: int | None, seed: int) -> list[EventMark]:
    chosen = (events[row] for row in np.random.default_rng(seed).permutation(len(events))[:count])
    return [EventMark(name, _POSITION, event.seq, event.x_px, event.y_px) for event in chosen]


def _with_answers(
    movie: Movie, marks: list[EventMark], truth: Sequence[Event], count: int, seed: int
) -> list[EventMark]:
    """Answer the page's questions, with a yes for each that would be a hit."""
    questioner, marks = Questioner([movie], None, seed), list(marks)
    for _ in range(count // ANSWERS_A_ROUND):
        for question in questioner.learn(marks)[:ANSWERS_A_ROUND]:
            is_hit = match_events(truth, [question], (1, 1), _HIT).hits
            marks.append(replace(question, kind="yes" if is_hit else "no"))
    return marks


def _frame_ms(bundle: Bundle, planes: np.ndarray) -> float:
    pipeline, times_ms = Pipeline(bundle), []
    pipeline.warm_up()
    for seq, plane in enumerate(planes):
        start_s = time.perf_counter()
        result = pipeline.process(Frame(_POSITION, seq, seq * _INTERVAL_S, plane))
        times_ms += [] if result.flaw else [1000 * (time.perf_counter() - start_s)]
    return statistics.median(times_ms)


if __name__ == "__main__":
    for part in sys.argv[1:]:
        print(*(timings() if part == "time" else [accuracy(part)]), sep="\n", flush=True)
