"""How well `mitotic_entry` and `death` are found, with the shipped bundle and default settings."""

import csv
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tifffile

from benchmarks.figures import Figure, data_folder
from benchmarks.movies import HELA_INTERVAL_S, planes_of
from cellcue.bundle import load_bundle
from cellcue.bundle.roles import DEATH, MITOTIC_ENTRY
from cellcue.core.frame import Frame
from cellcue.pipeline import Pipeline
from cellcue.replay import replay_tables
from cellcue.scoring.counts import Counts
from cellcue.scoring.ctc import ChallengeTruth
from cellcue.scoring.events import Event, Tolerance, match_events
from cellcue.sim import Specimen

HACAT_INTERVAL_S = 900.0
# An entry announces a division that follows at the same place within this time.
WARNING_WINDOW_S = 3 * 3600.0
SIMULATED_FRAMES = {60: 110, 300: 40}
TRUTH_STEP_S = 10.0
SAME_CELL_PX = 22.0
# The (frame, x) of divisions of hela/02 whose mother never looks condensed, not even in prophase.
# Model-labelled, from pictures of the divisions that an early version of the detector missed.
UNSEEN_MITOSES = (
    *((1, 152), (1, 528), (4, 270), (6, 624), (6, 686), (7, 308), (11, 470)),
    *((13, 606), (24, 102), (24, 46), (30, 38), (33, 312), (40, 364), (66, 978)),
)


class Movie(NamedTuple):
    planes: Iterable[np.ndarray]
    interval_s: float
    divisions: list[Event]


def real_movies() -> dict[str, Movie]:
    movies = data_folder() / "movies"
    with (movies / "hacat/divisions.csv").open() as file:
        rows = list(csv.DictReader(file))
    marked = [Event("", int(row["frame"]), float(row["x"]), float(row["y"])) for row in rows]
    lineage = ChallengeTruth(movies / "hela/02_GT").divisions("")
    return {
        "hela/02": Movie(planes_of("movies/hela/02"), HELA_INTERVAL_S, lineage),
        "hacat": Movie(
            tifffile.imread(movies / "hacat/hacat.ome.tif")[:, 0], HACAT_INTERVAL_S, marked
        ),
    }


def sightings(planes: Iterable[np.ndarray], interval_s: float) -> dict[str, list[Event]]:
    pipeline = Pipeline(load_bundle())
    found: dict[str, list[Event]] = {name: [] for name in pipeline.bundle.events}
    for seq, plane in enumerate(planes):
        for event in pipeline.process(Frame("", seq, seq * interval_s, plane)).events:
            found[event.name].append(Event("", seq, event.x_px, event.y_px))
    return found


def announcements(
    name: str, movie: Movie, unseen: Container[tuple[int, int]] = (), unlinked: Sequence[Event] = ()
) -> Iterator[Figure]:
    planes = list(movie.planes)
    found, shape = sightings(planes, movie.interval_s), planes[0].shape
    window = Tolerance(round(WARNING_WINDOW_S / movie.interval_s), frames_late=-1)
    score = match_events(movie.divisions, found[MITOTIC_ENTRY], shape, window)
    missed = [event for event in score.misses if (event.seq, round(event.x_px)) not in unseen]
    # What follows an entry in the last hour is not known.
    wrong = [e for e in score.false_alarms if (len(planes) - e.seq) * movie.interval_s > 3600]
    counts = Counts(len(score.hits), len(missed), len(wrong))
    total = counts.hits + counts.misses
    yield Figure(f"{name}: share of {total} divisions announced", counts.recall, at_least=0.85)
    if unseen:
        yield Figure("  with the mothers that no frame shows in mitosis", score.counts.recall)
    yield Figure(f"{name}: precision of mitotic_entry", counts.precision, at_least=0.9)
    if unlinked:
        right = counts.hits + len(match_events(unlinked, wrong, shape, window).hits)
        share = right / (counts.hits + len(wrong))
        yield Figure("  if a new track without a mother counts as a division", share)
    yield Figure(f"{name}: deaths", len(found[DEATH]))


def unlinked_births() -> list[Event]:
    """Where tracks of hela/02 begin that are not one of a pair of sisters."""
    truth = ChallengeTruth(data_folder() / "movies/hela/02_GT")
    child_counts = Counter(track.parent for track in truth.tracks if track.parent)
    births = []
    for track in truth.tracks:
        if track.first_seq and child_counts[track.parent] < 2:
            y_px, x_px = np.argwhere(truth.markers(track.first_seq) == track.label).mean(axis=0)
            births.append(Event("", track.first_seq, x_px, y_px))
    return births


def dividing_dish(interval_s: float, count: int) -> Specimen:
    within_s = interval_s * (count - 4)
    return Specimen(
        21,
        (600, 600),
        90,
        22,
        interval_s,
        position="",
        dividing_share=0.6,
        dividing_within_s=within_s,
    )


def phase_starts_s(specimen: Specimen, phase: str, end_s: float) -> dict[int, float]:
    """When each cell first shows `phase`, unless it did so from the start."""
    starts_s: dict[int, float] = {}
    for time_s in np.arange(0, end_s, TRUTH_STEP_S):
        cells = specimen.cells_at(time_s)
        starts_s = dict.fromkeys(cells.id[cells.phase == phase].tolist(), time_s) | starts_s
    return {cell: time_s for cell, time_s in starts_s.items() if time_s > 0}


def durations(interval_s: float, count: int) -> Iterator[Figure]:
    """From envelope breakdown to anaphase onset, as `divisions.csv` gives it."""
    specimen = dividing_dish(interval_s, count)
    table = replay_tables(specimen.frames(count)).divisions.dropna(subset="duration_s")
    entries_s = phase_starts_s(specimen, "prometaphase", interval_s * count)
    true = [division for division in specimen.divisions(count) if division.mother in entries_s]
    timed = {
        Event("", int(row.onset_seq), row.x_px, row.y_px): row.duration_s
        for row in table.itertuples()
    }
    score = match_events(true, timed, specimen.shape, Tolerance(2, 3))
    errors_s = [timed[row] - (one.time_s - entries_s[one.mother]) for one, row in score.hits]
    name = f"simulator at {interval_s} s"
    yield Figure(f"{name}: share of {len(true)} mitoses timed", score.counts.recall)
    error_frames = float(np.median(np.abs(errors_s)) / interval_s)
    yield Figure(f"{name}: median error of a mitotic duration", error_frames, "frames", at_most=2)


def dying_dish(interval_s: float) -> Specimen:
    return Specimen(
        22, (600, 600), 90, 22, interval_s, position="", dividing_share=0.3, dying_share=0.5
    )


def deaths(interval_s: float = 600.0, count: int = 60) -> Iterator[Figure]:
    """A death is found if it is reported within two hours of its start."""
    specimen, late = dying_dish(interval_s), round(7200 / interval_s)
    found = sightings((frame.pixels for frame in specimen.frames(count)), interval_s)
    true, dead = [], set()
    for seq in range(count):
        cells = specimen.cells_at(seq * interval_s)
        for row in np.flatnonzero((cells.phase == "apoptosis") & ~np.isin(cells.id, list(dead))):
            dead.add(cells.id[row])
            true += [Event("", seq, cells.x_px[row], cells.y_px[row])] * (seq > 0)
    score = match_events(true, found[DEATH], specimen.shape, Tolerance(0, late, SAME_CELL_PX))
    missed = [event for event in score.misses if event.seq < count - late]
    counts = Counts(len(score.hits), len(missed), len(score.false_alarms))
    yield Figure(f"simulator: share of {counts.hits + counts.misses} deaths found", counts.recall)
    yield Figure("simulator: precision of death", counts.precision)
    entries = match_events(
        true, found[MITOTIC_ENTRY], specimen.shape, Tolerance(0, 3, SAME_CELL_PX / 2)
    )
    yield Figure("simulator: deaths taken for mitotic entry", len(entries.hits), at_most=0)


def measure() -> Iterator[Figure]:
    movies = real_movies()
    yield from announcements("hela/02", movies["hela/02"], UNSEEN_MITOSES, unlinked_births())
    yield from announcements("hacat", movies["hacat"])
    for interval_s, count in SIMULATED_FRAMES.items():
        yield from durations(interval_s, count)
    yield from deaths()
