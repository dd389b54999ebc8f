"""Anaphase onset with the shipped bundle and default settings, on real movies and simulated."""

import csv
from collections.abc import Iterable, Iterator

import numpy as np
import tifffile

from benchmarks.figures import Figure, data_folder
from benchmarks.movies import HELA_INTERVAL_S, planes_of, results_of, triggers_of
from cellcue.config import PipelineSettings
from cellcue.core.results import FrameResult, Trigger
from cellcue.scoring.counts import Counts
from cellcue.scoring.ctc import ChallengeTruth
from cellcue.scoring.events import Event, Tolerance, match_events
from cellcue.sim import Specimen

# Model-labelled, give or take two frames.
DROSOPHILA_ONSETS = [Event("", 19, 483, 220), Event("", 20, 143, 88), Event("", 21, 288, 60)]
DROSOPHILA_DIAMETERS_PX = (None, 32, 35, 40, 45, 54)
SIMULATED_FRAMES = {10: 180, 60: 80, 300: 50}
SIMULATOR_SEEDS = (11, 12)
CONFIDENCE_BINS = (0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
# The top of the embryo is blurred, and does not all divide.
EMBRYO_TOP_PX, EMBRYO_EDGE_PX, EMBRYO_DISTANCE_PX = 100, 10, 12


def table(name: str) -> list[dict[str, float]]:
    with (data_folder() / "movies" / name).open() as file:
        return [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]


def offered(results: Iterable[FrameResult]) -> list[Trigger]:
    """Each track's surest candidate, whether it fired or was too faint to."""
    every = [trigger for r in results for trigger in (*r.triggers, *r.held_back)]
    return list({t.track: t for t in sorted(every, key=lambda t: t.confidence)}.values())


def clips() -> Iterator[Figure]:
    movies = planes_of("movies/clips")
    counts = np.array([len(triggers_of(movie, 900)) for movie in movies])
    yield Figure("clips: fire exactly once", 100 * np.mean(counts == 1), "%", at_least=88)
    yield Figure("clips: fire more than once", 100 * np.mean(counts > 1), "%")
    backwards = [bool(triggers_of(movie[::-1], 900)) for movie in movies]
    yield Figure("clips played backwards: any trigger", 100 * np.mean(backwards), "%", at_most=5)


def hela(verdicts: list[tuple[float, bool]]) -> Iterator[Figure]:
    planes, truth = planes_of("movies/hela/02"), ChallengeTruth(data_folder() / "movies/hela/02_GT")
    events, results = truth.divisions(""), results_of(planes, HELA_INTERVAL_S)
    score = match_events(events, [t for r in results for t in r.triggers], planes[0].shape)
    yield Figure("hela/02: event F1", score.counts.f1, at_least=0.93)
    yield Figure("hela/02: misses", score.counts.misses)
    yield Figure("hela/02: unmatched triggers", score.counts.false_alarms)
    yield Figure("hela/02: share in the exact frame", score.exact_share, at_least=0.95)
    # Played backwards, nothing divides, but every shape of mitosis is there.
    backwards = triggers_of(planes[::-1], HELA_INTERVAL_S)
    yield Figure("hela/02 played backwards: triggers", len(backwards))
    score = match_events(events, offered(results), planes[0].shape)
    verdicts += [(t.confidence, True) for _, t in score.hits]
    verdicts += [(t.confidence, False) for t in score.false_alarms]


def embryo_score(triggers: list[Trigger], shape: tuple[int, ...]) -> tuple[list, int, list]:
    """The triggers that hit, the number of mothers missed, and the false triggers."""

    def counts(x_px: float, y_px: float) -> bool:
        margin_px = min(x_px, shape[1] - 1 - x_px, shape[0] - 1 - y_px)
        return y_px >= EMBRYO_TOP_PX and margin_px >= EMBRYO_EDGE_PX

    mothers = [row for row in table("embryo/mothers.csv") if counts(row["x"], row["y"])]
    hits = []
    for first, last in {(int(row["first_frame"]), int(row["last_frame"])) for row in mothers}:
        wave = [Event("", first, m["x"], m["y"]) for m in mothers if m["first_frame"] == first]
        tolerance = Tolerance(0, last - first, EMBRYO_DISTANCE_PX)
        hits += [trigger for _, trigger in match_events(wave, triggers, shape, tolerance).hits]
    false = [t for t in triggers if t not in hits and counts(t.x_px, t.y_px)]
    return hits, len(mothers) - len(hits), false


def embryo(verdicts: list[tuple[float, bool]]) -> Iterator[Figure]:
    movie = tifffile.imread(data_folder() / "movies/embryo/embryo.tif")
    results = results_of(movie, 30)
    hits, misses, false = embryo_score([t for r in results for t in r.triggers], movie.shape[1:])
    yield Figure("embryo: event F1", Counts(len(hits), misses, len(false)).f1, at_least=0.85)
    yield Figure("embryo: misses", misses)
    yield Figure("embryo: unmatched triggers", len(false))
    hits, _, false = embryo_score(offered(results), movie.shape[1:])
    verdicts += [(t.confidence, t in hits) for t in hits + false]


def small_movies() -> Iterator[Figure]:
    movie = tifffile.imread(data_folder() / "movies/hacat/hacat.ome.tif")[:, 0]
    events = [Event("", int(r["frame"]), r["x"], r["y"]) for r in table("hacat/divisions.csv")]
    score = match_events(events, triggers_of(movie, 900), movie.shape[1:], Tolerance(edge_px=0))
    yield Figure("hacat: divisions found, of 4", score.counts.hits, at_least=4)
    yield Figure("hacat: false triggers", score.counts.false_alarms, at_most=0)

    movie = tifffile.imread(data_folder() / "movies/drosophila.tif")
    for diameter_px in DROSOPHILA_DIAMETERS_PX:
        fired = triggers_of(movie, 7, PipelineSettings(diameter=diameter_px))
        counts = match_events(DROSOPHILA_ONSETS, fired, movie.shape[1:], Tolerance(3, 3)).counts
        name = f"drosophila, diameter {diameter_px or 'estimated'}"
        yield Figure(f"{name}: found within 3 frames, of 3", counts.hits, at_least=3)
        yield Figure(f"{name}: others, away from the edge", counts.false_alarms, at_most=0)

    planes = planes_of("movies/gowt1/01")
    events = ChallengeTruth(data_folder() / "movies/gowt1/01_GT").divisions("")
    score = match_events(events, triggers_of(planes, 300), planes[0].shape)
    yield Figure("gowt1/01: false triggers", score.counts.false_alarms, at_most=1)


def simulator() -> Iterator[Figure]:
    for interval_s, count in SIMULATED_FRAMES.items():
        counts, delays_s, name = Counts(), [], f"simulator at {interval_s} s"
        for seed in SIMULATOR_SEEDS:
            specimen = Specimen(
                *(seed, (700, 700), 130, 22, interval_s),
                position="",
                dividing_share=0.4,
                dividing_within_s=interval_s * count - 120,
            )
            fired = triggers_of((frame.pixels for frame in specimen.frames(count)), interval_s)
            tolerance = Tolerance.after_onset(interval_s)
            score = match_events(specimen.divisions(count), fired, specimen.shape, tolerance)
            counts += score.counts
            delays_s += list(score.delays_frames * interval_s)
        total = counts.hits + counts.misses
        yield Figure(f"{name}: event F1 over {total}", counts.f1, at_least=0.97)
        yield Figure(f"{name}: median delay", np.median(delays_s), "s", at_most=max(20, interval_s))


def reliability(verdicts: list[tuple[float, bool]]) -> Iterator[Figure]:
    confidences, right = np.array(verdicts).T
    bins = np.digitize(confidences, CONFIDENCE_BINS[1:-1])
    for index in np.unique(bins):
        low, high, count = *CONFIDENCE_BINS[index : index + 2], np.sum(bins == index)
        name = f"hela/02 and embryo, confidence {low} to {high}: matched, of {count}"
        yield Figure(name, 100 * right[bins == index].mean(), "%")


def measure() -> Iterator[Figure]:
    verdicts: list[tuple[float, bool]] = []
    yield from clips()
    yield from hela(verdicts)
    yield from embryo(verdicts)
    yield from reliability(verdicts)
    yield from small_movies()
    yield from simulator()
