"""Event and detection scores of the shipped bundle with default settings."""

from collections.abc import Callable, Iterable, Iterator

import cv2
import numpy as np
import tifffile

from benchmarks.figures import Figure, data_folder
from benchmarks.movies import HELA_INTERVAL_S, planes_of
from cellcue.bundle import load_bundle
from cellcue.config import PipelineSettings
from cellcue.core.frame import Frame
from cellcue.core.results import Trigger
from cellcue.pipeline import Pipeline
from cellcue.rules.schema import Rule
from cellcue.scoring.counts import Counts
from cellcue.scoring.ctc import ChallengeTruth
from cellcue.scoring.events import Event, Tolerance, match_events
from cellcue.sim import Specimen

HELA_OFFSET = 32768
# Model-labelled, give or take two frames.
DROSOPHILA_ONSETS = [Event("", 19, 483, 220), Event("", 20, 143, 88), Event("", 21, 288, 60)]
SIMULATED_FRAMES = {10: 180, 60: 80, 300: 50}
SIMULATOR_SEEDS = (11, 12)
ARM = PipelineSettings(rules=(Rule(name="arm", enter=("metaphase", "misaligned")),))
WARNING_WINDOW_S = 7200.0


def triggers_of(
    planes: Iterable[np.ndarray], interval_s: float, settings: PipelineSettings | None = None
) -> list[Trigger]:
    pipeline = Pipeline(load_bundle(None), settings)
    frames = (Frame("", seq, seq * interval_s, plane) for seq, plane in enumerate(planes))
    return [trigger for frame in frames for trigger in pipeline.process(frame).triggers]


def other_cameras(count: int, shape: tuple[int, ...]) -> dict[str, Callable]:
    """Ways to change plane `seq`, given as counts above the camera's offset."""
    y, x = np.mgrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    shading = 1 - 0.4 * (x**2 + y**2) / 2
    hot = np.random.default_rng(0).random(shape) < 0.001
    return {
        "gain x10, no offset": lambda light, seq: np.uint16(10 * light),
        "8-bit": lambda light, seq: np.uint8(light / 16.1),
        "float32 from 0 to 1": lambda light, seq: np.float32(light / 4096),
        "int16 below zero": lambda light, seq: np.int16(light - 20000),
        "bleaching to 40%": lambda light, seq: np.uint16(light * 0.4 ** (seq / (count - 1))),
        "40% shading": lambda light, seq: np.uint16(light * shading),
        "40% shading of the offset too": lambda light, seq: np.uint16(
            (light + HELA_OFFSET) * shading
        ),
        "0.1% hot pixels": lambda light, seq: np.uint16(np.where(hot, 65535, light)),
        "clipped at a third of the range": lambda light, seq: np.uint16(light.clip(0, 1300)),
        "2x zoom": lambda light, seq: cv2.resize(np.uint16(light), None, fx=2, fy=2),
    }


def warnings(name: str, armed: list[Trigger], events: list, shape, interval_s) -> Iterator[Figure]:
    """An arming is right if that place divides within the next two hours."""
    window = Tolerance(frames_early=round(WARNING_WINDOW_S / interval_s), frames_late=0)
    score = match_events(events, armed, shape, window)
    yield Figure(f"Arm at metaphase, {name}: precision", score.counts.precision)
    yield Figure(f"Arm at metaphase, {name}: divisions announced", score.counts.recall)
    lead_min = -np.median(score.delays_frames) * interval_s / 60
    yield Figure(f"Arm at metaphase, {name}: median lead", lead_min, "min")


def hela() -> Iterator[Figure]:
    planes, truth = planes_of("movies/hela/02"), ChallengeTruth(data_folder() / "movies/hela/02_GT")
    events, shape = truth.divisions(""), planes[0].shape
    score = match_events(events, triggers_of(planes, HELA_INTERVAL_S), shape)
    yield Figure("hela/02: event F1", score.counts.f1, at_least=0.93)
    yield Figure("hela/02: misses", score.counts.misses)
    yield Figure("hela/02: unmatched triggers", score.counts.false_alarms)
    yield Figure("hela/02: share in the exact frame", score.exact_share, at_least=0.95)
    for name, change in other_cameras(len(planes), shape).items():
        changed = (change(plane - float(HELA_OFFSET), seq) for seq, plane in enumerate(planes))
        zoom = 2 if "zoom" in name else 1
        fired = [
            Event("", t.seq, t.x_px / zoom, t.y_px / zoom)
            for t in triggers_of(changed, HELA_INTERVAL_S)
        ]
        f1 = match_events(events, fired, shape).counts.f1
        # Clipping destroys what the other changes only disguise, and has no target.
        least = None if "clipped" in name else round(score.counts.f1 - 0.03, 3)
        yield Figure(f"hela/02, {name}: event F1", f1, at_least=least)
    # Played backwards, nothing divides, but every shape of mitosis is there.
    backwards = triggers_of(planes[::-1], HELA_INTERVAL_S)
    yield Figure("hela/02 played backwards: triggers", len(backwards))
    armed = triggers_of(planes, HELA_INTERVAL_S, ARM)
    yield from warnings("hela/02", armed, events, shape, HELA_INTERVAL_S)


def other_real_data() -> Iterator[Figure]:
    movie = tifffile.imread(data_folder() / "movies/drosophila.tif")
    score = match_events(
        DROSOPHILA_ONSETS, triggers_of(movie, 7.0), movie.shape[1:], Tolerance(3, 3)
    )
    yield Figure("drosophila: nuclei triggered within 3 frames", score.counts.hits, at_least=3)
    yield Figure(
        "drosophila: other triggers away from the edge", len(score.false_alarms), at_most=0
    )

    planes, truth = (
        planes_of("movies/gowt1/01"),
        ChallengeTruth(data_folder() / "movies/gowt1/01_GT"),
    )
    score = match_events(truth.divisions(""), triggers_of(planes, 300.0), planes[0].shape)
    yield Figure("gowt1/01: false triggers", len(score.false_alarms), at_most=1)


def simulator() -> Iterator[Figure]:
    for interval_s, count in SIMULATED_FRAMES.items():
        counts, delays_s, name = Counts(), [], f"simulator at {interval_s} s"
        for seed in SIMULATOR_SEEDS:
            within_s = interval_s * count - 120
            specimen = Specimen(
                *(seed, (700, 700), 130, 22, interval_s),
                position="",
                dividing_share=0.4,
                dividing_within_s=within_s,
            )
            planes, events = [f.pixels for f in specimen.frames(count)], specimen.divisions(count)
            tolerance = Tolerance.after_onset(interval_s)
            score = match_events(events, triggers_of(planes, interval_s), specimen.shape, tolerance)
            counts += score.counts
            delays_s += list(score.delays_frames * interval_s)
        yield Figure(
            f"{name}: event F1 over {counts.hits + counts.misses}", counts.f1, at_least=0.97
        )
        yield Figure(f"{name}: median delay", np.median(delays_s), "s", at_most=max(20, interval_s))
        if interval_s == 60:
            # The last hour's plates would divide after the movie ends, so its future counts too.
            armed, events = triggers_of(planes, interval_s, ARM), specimen.divisions(count + 120)
            events = [event for event in events if event.metaphase_s < count * interval_s]
            yield from warnings(name, armed, events, specimen.shape, interval_s)


def measure() -> Iterator[Figure]:
    yield from hela()
    yield from other_real_data()
    yield from simulator()
