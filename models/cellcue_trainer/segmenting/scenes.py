"""Training scenes before the camera: a window on an example, or sprites laid out afresh."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from cellcue.compute.jit import kernel
from cellcue_trainer.segmenting.examples import SCENE_ZOOM, Example
from cellcue_trainer.segmenting.sprites import (
    RADIUS_PX,
    SIDE_PX,
    half_width_px,
    log_uniform,
    round_cell,
    smooth_noise,
)

PATCH_PX = 96
SCENE_PX = SCENE_ZOOM * PATCH_PX
_MOST_NUCLEI = 500


class Scene(NamedTuple):
    """`known` is False where the masks cannot be trusted."""

    light: np.ndarray
    labels: np.ndarray
    known: np.ndarray


@dataclass(frozen=True)
class Cast:
    """Sprites: `families` of interphase nuclei that look alike, mitotic or dying `figures`, and
    `sisters`, which are single anaphase masses."""

    families: Sequence[Sequence[np.ndarray]]
    figures: Sequence[np.ndarray]
    sisters: Sequence[np.ndarray]


def _turn(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def window_on(example: Example, zoom: float, random: np.random.Generator) -> Scene:
    """A turned and slightly stretched part of `example`, which is mirrored where it ends."""
    angle = random.uniform(0, 2 * np.pi) if random.random() < 0.6 else 0.0
    stretch = log_uniform(random, 0.87, 1.15)
    linear = _turn(angle) * [zoom * stretch, zoom / stretch]
    size_px, reach_px = np.array(example.labels.shape[::-1]), SCENE_PX / 2 / zoom
    centre_px = random.random(2) * size_px
    rows, columns = np.nonzero(example.labels[::6, ::6])
    if len(rows) and random.random() < 0.85:
        pick = random.integers(len(rows))
        centre_px = 6 * np.array([columns[pick], rows[pick]]) + reach_px * random.uniform(
            -0.7, 0.7, 2
        )
    margin_px = np.minimum(reach_px, size_px / 2)
    centre_px = np.clip(centre_px, margin_px, size_px - margin_px)
    matrix = np.column_stack([linear, SCENE_PX / 2 - linear @ centre_px])

    def view(image: np.ndarray, interpolation: int, border: int) -> np.ndarray:
        return cv2.warpAffine(image, matrix, (SCENE_PX,) * 2, None, interpolation, border)

    light = view(example.light, cv2.INTER_LINEAR, cv2.BORDER_REFLECT)
    labels = view(example.labels, cv2.INTER_NEAREST, cv2.BORDER_REFLECT)
    mirrored = labels != view(example.labels, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)
    if not mirrored.any():
        return Scene(light, labels, ~mirrored)
    # A nucleus that meets its own mirror image is neither one nor two.
    labels = _number_pieces(labels)
    sides = [
        np.bincount(labels[side], minlength=labels.max() + 1) for side in (mirrored, ~mirrored)
    ]
    return Scene(light, labels, (sides[0] * sides[1] == 0)[labels])


def _number_pieces(labels: np.ndarray) -> np.ndarray:
    """Tell apart the mirror images of each label."""
    _, clumps = cv2.connectedComponents((labels > 0).astype(np.uint8))
    numbered, lit = np.zeros_like(labels), labels > 0
    numbered[lit] = 1 + np.unique(clumps[lit] * 2**16 + labels[lit], return_inverse=True)[1]
    return numbered


def empty_scene() -> Scene:
    shape = (SCENE_PX, SCENE_PX)
    return Scene(np.zeros(shape, np.float32), np.zeros(shape, np.uint16), np.ones(shape, bool))


def hazy_scene(random: np.random.Generator) -> Scene:
    """No nuclei: only mottle of any grain, or nothing but the camera's noise."""
    scene = empty_scene()
    for _ in range(random.integers(3)):
        grain_px = log_uniform(random, 3, 120)
        mottle = cv2.GaussianBlur(
            smooth_noise(random, grain_px / 2, SCENE_PX), (0, 0), min(grain_px / 3, 8)
        )
        scene.light[:] += random.uniform(0.1, 0.4) * np.exp(
            random.uniform(0.1, 0.5) * mottle / mottle.std()
        )
    return scene


def distant_view(example: Example, zoom: float, random: np.random.Generator) -> Scene:
    """From so far that colonies look like nuclei, which they are not."""
    size = tuple(max(2, round(zoom * side_px)) for side_px in example.light.shape[::-1])
    small = cv2.resize(example.light, size, interpolation=cv2.INTER_AREA)
    return window_on(Example(small, np.zeros(small.shape, np.uint16)), 1.0, random)


def compose(cast: Cast, zoom: float, packed: bool, random: np.random.Generator) -> Scene:
    """Nuclei that are `packed` in a sheet, or else scattered and in colonies."""
    scene, depths = empty_scene(), np.zeros((SCENE_PX, SCENE_PX), np.float32)
    family = cast.families[int(random.integers(len(cast.families)))]
    diameter_px = 2 * RADIUS_PX * zoom
    uniform = packed and random.random() < 0.7
    size_spread = random.uniform(0.02, 0.08) if uniform else random.uniform(0.05, 0.25)
    light_spread = random.uniform(0.02, 0.2) if uniform else random.uniform(0.1, 0.75)
    dim_share = random.uniform(0.05, 0.4) * (not packed and random.random() < 0.35)
    dividing_share = random.choice([0, random.uniform(0, 0.35), 1], p=[0.35, 0.55, 0.1])
    seam, piling = random.uniform(0, 0.6) * (random.random() < 0.7), random.random() ** 2
    most_overlap = 0.5 if packed else log_uniform(random, 0.04, 0.3)
    clinging = 0.0 if packed else random.choice([0.2, 0.6, 0.95])
    places = _sheet(diameter_px, random) if packed else _scatter(diameter_px, random)
    placed: list[np.ndarray] = []
    label = 0
    for place in places[:_MOST_NUCLEI]:
        if placed and random.random() < clinging:
            way_px = diameter_px * random.uniform(0.7, 1.15)
            place = placed[random.integers(len(placed))] + way_px * _turn(random.uniform(0, 7))[0]
        size = zoom * np.exp(size_spread * random.normal())
        gain = np.exp(np.clip(light_spread * random.normal(), -1.5, 1.3))
        if random.random() < dim_share:
            gain = log_uniform(random, 0.04, 0.3)
        if random.random() < dividing_share:
            parts, gain = _mitosis(cast, random), gain * random.uniform(1, 2.3)
            if random.random() < 0.3:  # Free marker lights up the whole rounded cell.
                parts.insert(
                    0, (round_cell(random.uniform(1.0, 1.8), random.uniform(0.08, 0.35)), 0.0, 1.0)
                )
            size = zoom * (size / zoom) ** 0.5
        else:
            parts = [(family[int(random.integers(len(family)))], 0.0, 1.0)]
            if not uniform and random.random() < 0.07:
                size *= random.choice([0.5, 0.65, 1.4, 1.7])
        turn = _turn(random.uniform(0, 2 * np.pi))
        poses = [
            (sprite, place + size * aside_px * turn[:, 1], size * turn * [1, flip])
            for sprite, aside_px, flip in parts
        ]
        if all(_overlap(*pose, depths) <= most_overlap for pose in poses):
            placed.append(place)
            for pose in poses:
                label += 1
                _paste(*pose, gain, seam, piling, label, scene.light, scene.labels, depths)
    return scene


def _mitosis(cast: Cast, random: np.random.Generator) -> list[tuple[np.ndarray, float, float]]:
    """Each part's sprite, its offset across its long axis, and its scale in that direction."""
    if random.random() < 0.5:
        return [
            (cast.figures[int(random.integers(len(cast.figures)))], 0.0, random.uniform(0.85, 1.15))
        ]
    sister, thinning = (
        cast.sisters[int(random.integers(len(cast.sisters)))],
        random.uniform(0.75, 1.2),
    )
    aside_px = thinning * half_width_px(sister) + log_uniform(random, 0.5, 10) - 0.5
    return [(sister, side * aside_px, side * thinning) for side in (-1, 1)]


def _scatter(diameter_px: float, random: np.random.Generator) -> np.ndarray:
    count = 1 + int((SCENE_PX / diameter_px) ** 2 * log_uniform(random, 0.04, 2.0))
    return random.uniform(-diameter_px / 4, SCENE_PX + diameter_px / 4, (count, 2))


def _sheet(diameter_px: float, random: np.random.Generator) -> np.ndarray:
    """A jittered honeycomb, as in an embryo or an epithelium."""
    spacing = random.uniform(0.92, 1.3) if random.random() < 0.65 else random.uniform(1.3, 2.4)
    reach = int(SCENE_PX / (spacing * diameter_px)) + 2
    rows, columns = np.mgrid[-reach:reach, -reach:reach].reshape(2, -1)
    grid = np.column_stack([columns + rows % 2 / 2, rows * np.sqrt(0.75)]) + random.random(2)
    grid += random.normal(0, random.uniform(0.04, 0.14), grid.shape)
    places = grid @ _turn(random.uniform(0, 7)) * spacing * diameter_px
    in_view = np.abs(places).max(axis=1) < (SCENE_PX + diameter_px) / 2
    return random.permutation(places[in_view & (random.random(len(grid)) > 0.04)]) + SCENE_PX / 2


@kernel
def _sample(sprite: np.ndarray, linear: np.ndarray, dx: float, dy: float) -> tuple[float, float]:
    """The light and depth at an offset from the place of a sprite that `linear` has mapped."""
    determinant = linear[0, 0] * linear[1, 1] - linear[0, 1] * linear[1, 0]
    u = (linear[1, 1] * dx - linear[0, 1] * dy) / determinant + (SIDE_PX - 1) / 2
    v = (linear[0, 0] * dy - linear[1, 0] * dx) / determinant + (SIDE_PX - 1) / 2
    if not (0 <= u < SIDE_PX - 1 and 0 <= v < SIDE_PX - 1) or sprite[int(v), int(u), 1] < -6:
        return 0.0, -1.0
    x, y, light, depth = int(u), int(v), 0.0, 0.0
    for row in range(y, y + 2):
        for column in range(x, x + 2):
            weight = (1 - abs(v - row)) * (1 - abs(u - column))
            light += weight * sprite[row, column, 0]
            depth += weight * sprite[row, column, 1]
    return light, depth


@kernel
def _span(centre_px: float, linear: np.ndarray) -> tuple[int, int]:
    reach_px = SIDE_PX / 2 * np.hypot(linear[0, 0], linear[1, 0])
    return max(0, int(centre_px - reach_px)), min(SCENE_PX, int(centre_px + reach_px) + 1)


@kernel
def _overlap(
    sprite: np.ndarray, place: np.ndarray, linear: np.ndarray, depths: np.ndarray
) -> float:
    """The share of the sprite that would lie on other nuclei; 1 if it would bury a core."""
    own = shared = 0
    (top, bottom), (left, right) = _span(place[1], linear), _span(place[0], linear)
    for y in range(top, bottom, 2):
        for x in range(left, right, 2):
            depth = _sample(sprite, linear, x - place[0], y - place[1])[1]
            if depth > RADIUS_PX / 2 and depths[y, x] > 1:
                return 1.0
            own += depth > 0
            shared += depth > 0 and depths[y, x] > 0
    return shared / max(own, 1)


@kernel
def _paste(
    sprite: np.ndarray,
    place: np.ndarray,
    linear: np.ndarray,
    gain: float,
    seam: float,
    piling: float,
    label: int,
    light: np.ndarray,
    labels: np.ndarray,
    depths: np.ndarray,
) -> None:
    """A pixel in two nuclei goes to the one in which it lies deeper.

    It gets the share `piling` of the other's light, and a `seam` darkens the line between them.
    """
    (top, bottom), (left, right) = _span(place[1], linear), _span(place[0], linear)
    for y in range(top, bottom):
        for x in range(left, right):
            new, depth = _sample(sprite, linear, x - place[0], y - place[1])
            new, old = gain * new, np.float64(light[y, x])
            if depth > 0 and depths[y, x] > 0:
                over, under = (new, old) if depth > depths[y, x] else (old, new)
                darkening = seam * (1 - piling) * np.exp(-(((depth - depths[y, x]) / 2.5) ** 2))
                light[y, x] = (over + piling * under) * (1 - darkening)
            else:
                light[y, x] = max(new, old) + piling * min(new, old)
            if depth > depths[y, x]:
                labels[y, x], depths[y, x] = label, depth
