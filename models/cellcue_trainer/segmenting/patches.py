"""What the network learns from: compressed patches, each with the answers that it should give."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cellcue.vision.scores import CELL_PX
from cellcue.vision.working import WorkingImage
from cellcue_trainer.segmenting.answers import COUNT, answers_for, mirror, mirroring
from cellcue_trainer.segmenting.camera import add_clutter, photograph
from cellcue_trainer.segmenting.examples import SCENE_ZOOM, Example
from cellcue_trainer.segmenting.scenes import (
    PATCH_PX,
    Cast,
    Scene,
    compose,
    distant_view,
    hazy_scene,
    window_on,
)
from cellcue_trainer.segmenting.sprites import log_uniform

BATCH_SIZE = 16
# Some scenes are far off scale, so that the network can tell which scale is right: the share of
# the patches in each range of zooms. The rest are about right.
_OFF_SCALE = {(0.04, 0.3): 0.035, (0.33, 0.65): 0.05, (1.55, 4): 0.09, (4, 10): 0.025}
_LEAST_LABELLED_ZOOM = 0.3
_EMPTY_SHARE = 0.06


class Patches(NamedTuple):
    """`log_zoom` says how much larger than the working diameter each patch's nuclei are."""

    images: np.ndarray
    answers: np.ndarray
    log_zoom: np.ndarray


class Stock(NamedTuple):
    """`example_share` of the patches show one of the `examples`, picked by its `chances`."""

    examples: Sequence[Example]
    chances: np.ndarray
    cast: Cast
    example_share: float


def make_patches(
    stock: Stock, count: int, random: np.random.Generator, advance: Callable[[float], None]
) -> Patches:
    patches = Patches(
        np.empty((count, PATCH_PX, PATCH_PX), np.float16),
        np.empty((count, PATCH_PX // CELL_PX, PATCH_PX // CELL_PX, COUNT), np.uint8),
        np.empty(count, np.float32),
    )
    for index in range(count):
        zoom = _pick_zoom(random)
        (_, labels, known), image = _photograph_a_scene(stock, zoom, random)
        pixels = _with_other_levels(image, bool(labels.any()), random).compressed()
        _cut_short(pixels, labels, random)
        patches.images[index], patches.answers[index] = pixels, answers_for(labels, known)
        patches.log_zoom[index] = np.log(zoom)
        advance(1 / count)
    return patches


def batches(
    patches: Patches, random: np.random.Generator
) -> Iterator[tuple[np.ndarray, tuple[np.ndarray, ...]]]:
    """Endless batches of images, and of (answers, their `mirroring`, log zooms)."""
    while True:
        picks, ways = (
            random.integers(len(patches.images), size=BATCH_SIZE),
            (random.random(3) < 0.5).tolist(),
        )
        gain = 1 + 0.08 * random.standard_normal((BATCH_SIZE, 1, 1), np.float32)
        images, answers = (
            mirror(gain * patches.images[picks], *ways),
            mirror(patches.answers[picks], *ways),
        )
        yield images[:, None].copy(), (answers.copy(), mirroring(*ways), patches.log_zoom[picks])


def _pick_zoom(random: np.random.Generator) -> float:
    draw = random.random()
    for zooms, share in _OFF_SCALE.items():
        if (draw := draw - share) < 0:
            return log_uniform(random, *zooms)
    return float(np.exp(np.clip(random.normal(0, 0.19), -0.5, 0.5)))


def _photograph_a_scene(
    stock: Stock, zoom: float, random: np.random.Generator
) -> tuple[Scene, WorkingImage]:
    kind, noise = random.random(), log_uniform(random, 0.002, 0.12)
    harshness, blur_px = 1.0, log_uniform(random, 0.4, 2.8)
    if kind < stock.example_share or zoom < _LEAST_LABELLED_ZOOM:
        example = stock.examples[random.choice(len(stock.examples), p=stock.chances)]
        scene = (distant_view if zoom < _LEAST_LABELLED_ZOOM else window_on)(example, zoom, random)
        harshness, blur_px = 0.5, log_uniform(random, 0.7, 3) * (random.random() < 0.12)
        noise *= random.choice([0.05, 0.7])
    elif kind > 1 - _EMPTY_SHARE:
        scene, noise = hazy_scene(random), log_uniform(random, 0.01, 1.5)
    else:
        scene = compose(stock.cast, zoom, random.random() < 0.2, random)
        # Noise and clutter must not drown a nucleus that the answers ask for.
        inside = scene.light[::3, ::3][scene.labels[::3, ::3] > 0]
        scene.light[:] /= np.clip(1.6 * np.percentile(inside, 15), 0.15, 1) if len(inside) else 1
    light = (
        cv2.GaussianBlur(scene.light, (0, 0), blur_px * min(zoom, 1.5)) if blur_px else scene.light
    )
    return scene, photograph(add_clutter(light, zoom, harshness, random), noise, random)


def _with_other_levels(
    image: WorkingImage, has_nuclei: bool, random: np.random.Generator
) -> WorkingImage:
    """The levels of a whole frame differ from those of a patch."""
    contrast = image.contrast * log_uniform(
        random, *((0.6, 1.7) if random.random() < 0.8 else (0.15, 7))
    )
    if not has_nuclei and random.random() < 0.3:
        contrast = max(contrast, 1.0)
    lowering = image.contrast * log_uniform(random, 0.01, 0.7) * (random.random() < 0.15)
    return dataclasses.replace(
        image, background=image.background - lowering, contrast=contrast + lowering
    )


def _cut_short(pixels: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> None:
    """Images end anywhere, and are padded with zeros; some are smaller than a patch."""
    most_px = 76 if random.random() < 0.06 else 8
    for axis in range(2):
        if most_px > 8 or random.random() < 0.3:
            end = PATCH_PX - random.integers(1, most_px)
            pixels.swapaxes(0, axis)[end:] = labels.swapaxes(0, axis)[SCENE_ZOOM * end :] = 0
