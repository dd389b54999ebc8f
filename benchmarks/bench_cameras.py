"""The divisions of hela/02, as other cameras would have recorded them."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from benchmarks.figures import Figure, data_folder
from benchmarks.movies import HELA_INTERVAL_S, planes_of, triggers_of
from cellcue.scoring.ctc import ChallengeTruth
from cellcue.scoring.events import Event, match_events

HELA_OFFSET = 32768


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


def measure() -> Iterator[Figure]:
    planes, truth = planes_of("movies/hela/02"), ChallengeTruth(data_folder() / "movies/hela/02_GT")
    events, shape = truth.divisions(""), planes[0].shape
    score = match_events(events, triggers_of(planes, HELA_INTERVAL_S), shape)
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
