"""The looks that chromatin can have, apart from its size and elongation.

A shape is a weight for each of `POINTS`, with unit sum and unit variance along both axes. So any
shape can be stretched to any size, or faded into any other, and keeps its light.
"""

from enum import IntEnum
from pathlib import Path

import cv2
import numpy as np

from cellcue.vision.vignette_files import list_vignettes, read_image

_POINT_COUNT = 360
_REACH_SIGMAS = 2.75
_INDEX = np.arange(_POINT_COUNT)
# A sunflower spiral covers the disc evenly, and has no rows to beat against the pixels.
_SPIRAL = np.sqrt((_INDEX + 0.5) / _POINT_COUNT) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * _INDEX)
POINTS = (_REACH_SIGMAS * np.stack([_SPIRAL.real, _SPIRAL.imag])).astype(np.float32)

_SIDE_PX = 64
_Y, _X = np.mgrid[:_SIDE_PX, :_SIDE_PX].astype(np.float32) - (_SIDE_PX - 1) / 2
_DRAWN_A_KIND = 400


class Kind(IntEnum):
    NUCLEUS, ROSETTE, PLATE, SISTER, DYING, SMOOTH = range(6)


_MITOCHECK_CLASSES = {
    Kind.NUCLEUS: ("interphase", "elongated", "polylobed", "binucleated"),
    Kind.ROSETTE: ("prometaphase",),
    Kind.PLATE: ("metaphase", "misaligned"),
    Kind.SISTER: ("anaphase", "metaphase"),
    Kind.DYING: ("apoptosis",),
}


class Shapes:
    """Drawn shapes of each kind and, given its folder, about as many of Mitocheck's."""

    def __init__(self, random: np.random.Generator, mitocheck: Path | None) -> None:
        files = list_vignettes(mitocheck) if mitocheck else []
        by_kind = []
        for kind in Kind:
            crops = (file for file in files if file.label in _MITOCHECK_CLASSES.get(kind, ()))
            real = [_central_object(read_image(file.path)[0], kind) for file in crops]
            pictures = [picture for picture in real if picture is not None]
            pictures += [_drawn(kind, random) for _ in range(_DRAWN_A_KIND)]
            by_kind.append([_weights(picture) for picture in pictures])
        self.weights = np.concatenate(by_kind, dtype=np.float32)
        self._starts = np.cumsum([0, *map(len, by_kind)])

    def pick(self, kinds: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A row of `weights` for each of `kinds`."""
        return random.integers(self._starts[kinds], self._starts[kinds + 1])


def _weights(picture: np.ndarray) -> np.ndarray:
    picture = cv2.GaussianBlur(picture.astype(np.float32), (0, 0), 0.8)
    moments = cv2.moments(picture)
    centre = np.array([[moments["m10"]], [moments["m01"]]]) / moments["m00"]
    spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]])
    variances, axes = np.linalg.eigh(spread / moments["m00"])
    x, y = (centre + (axes * np.sqrt(variances))[:, ::-1] @ POINTS).astype(np.float32)
    weights = cv2.remap(picture, x[None], y[None], cv2.INTER_LINEAR)[0]
    return weights / weights.sum()


def _central_object(crop: np.ndarray, kind: Kind) -> np.ndarray | None:
    """The crop's own chromatin, or None if a neighbour or the border may be part of it."""
    light = np.maximum(crop - np.percentile(crop, 20), 0).astype(np.float32)
    smooth, middle = cv2.GaussianBlur(light, (0, 0), 1), np.hypot(_X, _Y) < 7
    _, labels = cv2.connectedComponents((smooth > 0.25 * smooth[middle].max()).astype(np.uint8))
    own = np.isin(labels, labels[middle]) & (labels > 0)
    hull_area = cv2.contourArea(cv2.convexHull(np.argwhere(own).astype(np.int32)))
    is_whole = kind in (Kind.DYING, Kind.ROSETTE) or own.sum() > 0.95 * hull_area
    if not is_whole or own.sum() > own[2:-2, 2:-2].sum():
        return None
    return light * cv2.dilate(own.astype(np.uint8), np.ones((5, 5)))


def _drawn(kind: Kind, random: np.random.Generator) -> np.ndarray:
    if kind == Kind.SMOOTH or random.random() < 0.2:
        return np.exp(-((np.hypot(_X, _Y) / 16) ** random.choice([2.5, 3, 4, 6, 10, 20])))
    if kind == Kind.NUCLEUS:
        return _textured_disc(random)
    few = kind == Kind.DYING
    count = random.integers(2, 9) if few else int(np.exp(random.uniform(np.log(7), np.log(60))))
    inner = random.uniform(0, 0.7) if kind == Kind.ROSETTE else 0
    places = np.sqrt(random.uniform(inner**2, 1, count)) * np.exp(2j * np.pi * random.random(count))
    if kind == Kind.PLATE:  # A disc seen edge on, with arms to both sides.
        places = places.real + 0.5j * random.normal(size=count).clip(-2, 2)
    # Stretching to a plate squeezes y, so there the chromosomes are drawn long.
    length = random.uniform(1, 2.5) if kind in (Kind.PLATE, Kind.SISTER) else 1
    radii = random.uniform(1.8, 3.5) * np.exp(random.normal(0.3 * few, 0.2 + 0.2 * few, count))
    across = (_X[..., None] - 16 * places.real) / radii
    along = (_Y[..., None] - 16 * places.imag) / (length * radii)
    return np.exp(-0.5 * (across**2 + along**2)).sum(axis=-1) ** random.uniform(0.7, 1)


def _textured_disc(random: np.random.Generator) -> np.ndarray:
    bearing, phases = np.arctan2(_Y, _X), random.uniform(0, 2 * np.pi, 3)
    lobes = sum(random.normal(0, 0.04) * np.cos(k * bearing + phases[k - 3]) for k in (3, 4, 5))
    radius = np.hypot(_X, _Y) / (18 * (1 + lobes))
    grain_px = random.uniform(1.2, 4)
    grain = cv2.GaussianBlur(random.normal(size=_X.shape), (0, 0), grain_px)
    profile = 1 + random.uniform(-0.6, 0.3) * np.minimum(radius, 1) ** 2
    texture = np.exp(random.uniform(0, 0.35) * grain / grain.std())
    return np.clip(12 * (1 - radius), 0, 1) * profile * texture
