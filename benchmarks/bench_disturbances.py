"""Triggers that bad frames add to real movies, and what judging a frame costs."""

import functools
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np
import tifffile

from benchmarks.figures import Figure, data_folder, median_seconds
from benchmarks.movies import DENSE, HELA_INTERVAL_S, planes_of
from cellcue.bundle import load_bundle
from cellcue.core.frame import Frame
from cellcue.core.results import FrameResult, Trigger
from cellcue.pipeline import Pipeline
from cellcue.scoring.ctc import ChallengeTruth
from cellcue.sim import disturbances as spoil
from cellcue.vision.quality.judge import Judge

BUNDLE = load_bundle()
NOISE = np.random.default_rng(0)
HELA_FRAMES, BAD = slice(60, 70), 5
SAME_PX = 30
SPOILERS = {
    "lamp off, photon noise": [lambda p: np.uint8(NOISE.poisson(0.3, p.shape))],
    "lamp off, clipped noise": [lambda p: np.uint8(NOISE.normal(0, 3, p.shape).clip(0))],
    "0.1 to 8 times the light": [
        functools.partial(spoil.exposed, gain=g) for g in (0.1, 0.5, 2, 8)
    ],
    "saturated": [functools.partial(spoil.saturated, share=s) for s in (0.02, 0.2)],
    "double exposure": [
        functools.partial(spoil.double_exposed, shift_px=shift, share=share)
        for shift, share in (((8, 8), 0.5), ((22, 0), 0.5), ((0, 40), 0.5), ((20, 20), 0.25))
    ],
    "smeared": [functools.partial(spoil.smeared, shift_px=s) for s in ((6, 0), (20, 20))],
    "defocused": [functools.partial(spoil.defocused, sigma_px=s) for s in (1.5, 3, 6)],
    "half read or torn": [spoil.half_read, functools.partial(spoil.torn, shift_px=(20, 0))],
}


def as_frames(planes: Iterable[np.ndarray], interval_s: float) -> list[Frame]:
    return [Frame("A1", seq, seq * interval_s, plane) for seq, plane in enumerate(planes)]


def process(frames: Iterable[Frame]) -> list[FrameResult]:
    pipeline = Pipeline(BUNDLE, threads=1)
    return [pipeline.process(frame) for frame in frames]


def fired(frames: Iterable[Frame]) -> list[Trigger]:
    return [trigger for result in process(frames) for trigger in result.triggers]


def unmatched(triggers: list[Trigger], others: list[Trigger], within_s: float) -> int:
    """How many of `triggers` have none of `others` at about their place and time."""
    return sum(
        not any(
            abs(one.time_s - other.time_s) <= within_s
            and np.hypot(one.x_px - other.x_px, one.y_px - other.y_px) <= SAME_PX
            for other in others
        )
        for one in triggers
    )


def sighted(frames: list[Frame]) -> list[Trigger]:
    """The onsets of the sound movie, down to those that were too faint to fire."""
    return [t for result in process(frames) for t in (*result.triggers, *result.held_back)]


def one_bad_frame(name: str, frames: list[Frame], at: int, within_s: float) -> Iterator[Figure]:
    """A frame that is passed over leaves a gap, so the movie with that gap is sound too."""
    sound = sighted(frames) + fired(frame for frame in frames if frame.seq != at)
    for kind, changes in SPOILERS.items():
        runs = [fired(spoil.disturb(frames, {at}, change)) for change in changes]
        added = sum(unmatched(triggers, sound, within_s) for triggers in runs)
        yield Figure(f"{name}, {kind}: triggers added", added, at_most=0)


def jumps(frames: list[Frame]) -> Iterator[Figure]:
    """A window of 800 x 450 moves over the real frames, so that real cells come into view."""
    sound, added, kept = sighted(frames), 0, []
    for x, y in ((60, 0), (120, 90), (0, 250)):
        for moved in (range(BAD, BAD + 1), range(BAD, len(frames))):
            corners = [(x, y) if frame.seq in moved else (0, 0) for frame in frames]
            results = process(
                replace(frame, pixels=frame.pixels[top : top + 450, left : left + 800])
                for frame, (left, top) in zip(frames, corners, strict=True)
            )
            triggers = [
                replace(t, x_px=t.x_px + left, y_px=t.y_px + top)
                for result, (left, top) in zip(results, corners, strict=True)
                for t in result.triggers
                if t.seq >= BAD
            ]
            added += unmatched(triggers, sound, HELA_INTERVAL_S)
            before, after = results[BAD - 1].cells, results[BAD].cells
            stays = (before.x_px > x + SAME_PX) & (before.y_px > y + SAME_PX)
            kept.append(np.isin(before.track[stays], [*after.track, *after.parent]).mean())
    yield Figure("hela, 6 jumps of 60-250 px: triggers added", added, at_most=0)
    yield Figure("hela, tracks that follow the worst jump", 100 * min(kept), "%", at_least=90)


def gaps(frames: list[Frame]) -> Iterator[Figure]:
    sound = sighted(frames)
    paused = fired(spoil.paused(frames, range(4, 8)))
    dropping = fired(frame for frame in frames if frame.seq < 3 or frame.seq % 4 == 2)
    for name, triggers in (("a pause of 2.5 h", paused), ("3 of 4 frames dropped", dropping)):
        untimely = unmatched(triggers, sound, HELA_INTERVAL_S)
        yield Figure(f"hela, {name}: triggers with no onset of that time", untimely, at_most=0)


def clutter() -> Iterator[Figure]:
    hela = as_frames((plane[:500, :700] for plane in planes_of("movies/hela/02")[:40]), 1800)
    gowt1 = as_frames(planes_of("movies/gowt1/01")[:20], 300)
    drifts = {
        "hela, 200 beads drift 3 px a frame": (hela, lambda p, k: spoil.with_beads(p, 3 * k)),
        "hela, debris floats by": (hela, lambda p, k: spoil.with_debris(p, 25 * k)),
        "gowt1, haze comes and goes": (gowt1, lambda p, k: spoil.hazy(p, k % 4 / 6, seed=k)),
    }
    marked = ChallengeTruth(data_folder() / "movies/hela/02_GT").divisions("")
    for name, (frames, change) in drifts.items():
        triggers = fired(replace(f, pixels=change(f.pixels, f.seq)) for f in frames)
        sound = sighted(frames)
        added = [t for t in triggers if unmatched([t], sound, frames[1].time_s)]
        # The sound movie misses a few divisions, and clutter may tip one over.
        real = sum(
            frames is hela
            and any(
                t.seq == e.seq and np.hypot(t.x_px - e.x_px, t.y_px - e.y_px) <= SAME_PX
                for e in marked
            )
            for t in added
        )
        yield Figure(f"{name}: false triggers added", len(added) - real, at_most=0)
        if real:
            yield Figure("  and triggers added at marked divisions", real)


def real_onsets_survive(fly: list[Frame]) -> Iterator[Figure]:
    sound = fired(fly)
    changes = [spoil.half_read]
    changes += [lambda p, px=px: cv2.blur(p, (px, px)) for px in (3, 7, 13)]
    changes += [lambda p, px=px: cv2.GaussianBlur(p, (0, 0), px) for px in (3, 13)]
    runs = [fired(spoil.disturb(fly, {7}, change)) for change in changes]
    differing = sum(unmatched(run, sound, 7) + unmatched(sound, run, 7) for run in runs)
    name = "drosophila, frame 7 blurred by 3-13 px or half read: triggers added or lost"
    yield Figure(name, differing, at_most=0)


def judging_ms(planes: list[np.ndarray]) -> float:
    def judge_all() -> None:
        judge = Judge()
        for frame in as_frames(planes, HELA_INTERVAL_S):
            judge.judge(frame)

    return 1000 * median_seconds(judge_all, clock=time.thread_time) / len(planes)


def measure() -> Iterator[Figure]:
    planes = planes_of("movies/hela/02")
    dense = [planes[seq] for seq in DENSE]
    yield Figure("judging a dense frame", judging_ms(dense), "ms", at_most=0.25)
    large = [np.tile(plane, (6, 4))[:4096, :4096].copy() for plane in dense[:4]]
    yield Figure("judging a frame of 4096 x 4096", judging_ms(large), "ms")
    hela = as_frames(planes[HELA_FRAMES], HELA_INTERVAL_S)
    fly = as_frames(tifffile.imread(data_folder() / "movies/drosophila.tif")[:28], 7)
    yield from one_bad_frame("hela", hela[2:8], BAD, HELA_INTERVAL_S)
    yield from one_bad_frame("drosophila", fly[:14], 7, 14)
    yield from real_onsets_survive(fly)
    yield from jumps(hela[:8])
    yield from gaps(as_frames(planes[50:70], HELA_INTERVAL_S))
    yield from clutter()
