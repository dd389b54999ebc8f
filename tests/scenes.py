"""Tiny scenes of ellipses, for tests that need to know exactly what is in a frame."""

import functools
from typing import NamedTuple

import cv2
import numpy as np

from cellcue.bundle import load_bundle
from cellcue.config import PipelineSettings
from cellcue.core.frame import Frame
from cellcue.pipeline import Pipeline

DIAMETER_PX = 24
HALF_HOUR_S = 1800.0
shipped_bundle = functools.cache(lambda: load_bundle(None))


class Blob(NamedTuple):
    """An upright ellipse that holds `mass` times the light of a typical nucleus."""

    x: float
    y: float
    half_width: float = 12
    half_height: float = 12
    mass: float = 1.0


def plate(x, y, mass=1.0):
    return Blob(x, y, 4, 12, mass)


def sisters(x, y, apart_px=30):
    return [Blob(x + side * apart_px / 2, y, 4, 10, 0.5) for side in (-1, 1)]


def parting(resting_frames=12, px_a_frame=1.1, frames=30):
    """A plate at rest, whose halves then move apart."""
    gaps_px = [0] * resting_frames + [min(px_a_frame * k, 30) for k in range(1, frames)]
    return [sisters(128, 128, gap_px) for gap_px in gaps_px]


BYSTANDERS = [Blob(x, y, mass=0.7 + x / 400) for x in (35, 95, 160, 222) for y in (35, 220)]


def draw(blobs, shape=(256, 256), seed=0, noise=5.0, shift=(0, 0), blur=0.8):
    y, x = np.mgrid[: shape[0], : shape[1]]
    light = np.zeros(shape)
    for b in blobs:
        reach = np.hypot((x - b.x - shift[0]) / b.half_width, (y - b.y - shift[1]) / b.half_height)
        inside = np.clip((1 - reach) * min(b.half_width, b.half_height) + 0.5, 0, 1)
        light += inside * 600 * b.mass * 144 / (b.half_width * b.half_height)
    light = cv2.GaussianBlur(light, (0, 0), blur)
    return np.uint16(200 + light + np.random.default_rng(seed).normal(0, noise, shape))


def new_pipeline(**settings):
    return Pipeline(shipped_bundle(), PipelineSettings(**{"diameter": DIAMETER_PX} | settings))


def play(planes, interval_s=HALF_HOUR_S, **settings):
    """The results for `planes`. None stands for a frame that never arrives."""
    pipeline = new_pipeline(**settings)
    frames = [Frame("A1", k, k * interval_s, p) for k, p in enumerate(planes) if p is not None]
    return [pipeline.process(frame) for frame in frames]


def film(scenes):
    """Each scene among bystanders."""
    return [draw([*BYSTANDERS, *blobs], seed=seq) for seq, blobs in enumerate(scenes)]


def triggers(results):
    return [trigger for result in results for trigger in result.triggers]
