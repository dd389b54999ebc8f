"""Single nuclei to compose scenes from: cut from images, or drawn.

A sprite is `(SIDE_PX, SIDE_PX, 2)` float32: its light, which averages 1 inside it, and its depth,
the distance to its outline, which is negative outside. Its long axis lies along x.
"""

import cv2
import numpy as np
from scipy import ndimage

from cellcue.vision.given import DIAMETER_OF_DISC
from cellcue_trainer.segmenting.examples import SCENE_DIAMETER_PX, Example, solid

SIDE_PX = 64
RADIUS_PX = SCENE_DIAMETER_PX / DIAMETER_OF_DISC / 2
_Y, _X = np.mgrid[:SIDE_PX, :SIDE_PX].astype(np.float32) - (SIDE_PX - 1) / 2
_RIM_PX = 4


def log_uniform(random: np.random.Generator, least: float, most: float) -> float:
    return float(least * (most / least) ** random.random())


def smooth_noise(random: np.random.Generator, grain_px: float, side_px: int) -> np.ndarray:
    """A square of random hills of about `grain_px`, with a deviation near 1."""
    knots = int(side_px / grain_px) + 2
    coarse = random.standard_normal((knots, knots), np.float32)
    return cv2.resize(coarse, (side_px, side_px), interpolation=cv2.INTER_CUBIC)


def cut_sprite(light: np.ndarray, mask: np.ndarray, zoom: float = 1.0) -> np.ndarray:
    moments = cv2.moments(mask.astype(np.uint8), binaryImage=True)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    angle = np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
    matrix = cv2.getRotationMatrix2D(tuple(centre), np.degrees(angle), zoom)
    matrix[:, 2] += (SIDE_PX - 1) / 2 - centre
    layers = np.dstack([np.maximum(light, 0) / max(light[mask].mean(), 1e-6), mask])
    moved = cv2.warpAffine(layers.astype(np.float32), matrix, (SIDE_PX, SIDE_PX))
    depth = _depth(moved[..., 1] > 0.5)
    return np.dstack([moved[..., 0] * np.clip(1.2 + 1.2 * depth / _RIM_PX, 0, 1), depth])


def _depth(mask: np.ndarray) -> np.ndarray:
    inside, outside = (
        cv2.distanceTransform(side.astype(np.uint8), cv2.DIST_L2, 5) for side in (mask, ~mask)
    )
    return cv2.GaussianBlur(np.where(mask, inside - 0.5, 0.5 - outside), (3, 3), 0.7)


def free_nuclei(example: Example, most: int) -> list[np.ndarray]:
    """Sprites of up to `most` whole nuclei of usual size that touch no other."""
    sprites: list[np.ndarray] = []
    for label, box in enumerate(ndimage.find_objects(example.labels), 1):
        if box is None or len(sprites) == most:
            continue
        window = tuple(slice(side.start - _RIM_PX, side.stop + _RIM_PX) for side in box)
        labels = example.labels[window]
        if labels.shape != tuple(side.stop - side.start for side in window):
            continue
        mask, light = labels == label, example.light[window]
        near = labels[cv2.dilate(mask.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0]
        is_usual = 0.5 < mask.sum() / (np.pi * RADIUS_PX**2) < 1.7 and max(mask.shape) < SIDE_PX
        if is_usual and not near[near != label].any() and light[mask].mean() > 0.15:
            floor = max(np.percentile(light[labels == 0], 20), 0)
            sprites.append(cut_sprite(light - min(floor, light[mask].mean() / 2), mask))
    return sprites


def central_sprite(
    crop: np.ndarray, zoom: float, scattered: bool = False, least_solidity: float = 0.93
) -> np.ndarray | None:
    """The object in the middle of a crop without a mask, if it is plainly one and whole."""
    light = crop.astype(np.float32) - np.percentile(crop, 20)
    smooth = cv2.GaussianBlur(light, (0, 0), 0.9)
    y, x = np.array(crop.shape) // 2
    lit = smooth > 0.36 * np.percentile(smooth[y - 7 : y + 7, x - 7 : x + 7], 88)
    reach = np.ones((5, 5) if scattered else (1, 1), np.uint8)
    _, pieces = cv2.connectedComponents(cv2.dilate(lit.astype(np.uint8), reach))
    mask = solid(lit & (pieces == pieces[y, x]), scattered)
    area_px = int(mask.sum())
    if not pieces[y, x] or not 40 < area_px < 1000 or mask[3:-3, 3:-3].sum() < area_px:
        return None
    hull_px = cv2.contourArea(cv2.convexHull(np.argwhere(mask).astype(np.int32)))
    return cut_sprite(light, mask, zoom) if area_px > least_solidity * hull_px else None


def drawn_family(random: np.random.Generator, count: int = 10) -> list[np.ndarray]:
    """Interphase nuclei of one made-up cell type and stain."""
    elongation = 1 + log_uniform(random, 0.05, 1.6)
    lobes, dome = random.uniform(0, 0.09), 0.7 * random.random() ** 2
    rim = random.uniform(0, 0.9) * (random.random() < 0.25)
    mottle, grain_px = 0.35 * random.random() ** 1.5, log_uniform(random, 2, 8)
    nucleoli = random.integers(1, 5) * (random.random() < 0.5)
    foci = random.integers(3, 16) * (random.random() < 0.35)
    focus_light = log_uniform(random, 0.4, 3)
    family = []
    for _ in range(count):
        stretch = np.sqrt(random.uniform(1 + (elongation - 1) / 3, elongation))
        u = _X / (RADIUS_PX * stretch)
        v = _Y * stretch / RADIUS_PX + random.normal(0, 2.5 * lobes) * (u * u - 0.3)  # A bean.
        bearing = np.arctan2(v, u)
        waves = (np.cos(k * bearing + random.uniform(0, 7)) * random.random() for k in (3, 4, 5))
        reach = np.hypot(u, v) / (1 + 0.7 * lobes * sum(waves))
        light = (1 - dome * reach**2 + rim * reach**6).clip(0, 2)
        light *= np.exp(mottle * smooth_noise(random, grain_px, SIDE_PX))
        for _ in range(nucleoli):
            x, y = random.uniform(-6, 6, 2)
            hole = _spot(x, y, random.uniform(1.4, 3.2))
            light *= 1 - random.uniform(0.3, 0.85) * np.minimum(1.6 * hole, 1)
        for x, y in random.uniform(-11, 11, (foci, 2)):
            light += focus_light * random.uniform(0.4, 1) * _spot(x, y, random.uniform(0.7, 1.6))
        depth = _depth(reach < 1)
        light *= np.clip(depth + 0.5, 0, 1)
        family.append(np.dstack([light / light[depth > 0].mean(), depth]).astype(np.float32))
    return family


def drawn_chromosomes(random: np.random.Generator, length: float, width: float) -> np.ndarray:
    """A few separate chromosome arms, as in a fly, within an ellipse of these diameters."""
    light: np.ndarray = np.zeros((SIDE_PX, SIDE_PX), np.float32)
    semi_axes_px = RADIUS_PX * np.array([length, width])
    for _ in range(random.integers(7, 18)):
        bearings = random.uniform(0, 2 * np.pi) + random.normal(0, 0.7, 3)
        reaches = np.sqrt(random.random((3, 1)))
        points = reaches * np.column_stack([np.cos(bearings), np.sin(bearings)]) * semi_axes_px
        arm = np.zeros_like(light)
        cv2.polylines(arm, [np.rint(points + SIDE_PX / 2).astype(np.int32)], False, (1,), 2)
        light += arm * random.uniform(0.4, 1)
    light = cv2.GaussianBlur(np.sqrt(light), (0, 0), random.uniform(0.6, 1.3))
    return cut_sprite(light, solid(light > 0.3 * light.max(), scattered=True))


def round_cell(diameters: float, light: float) -> np.ndarray:
    """A dim disc with no depth, so that it gets no label."""
    glow = light * np.clip((diameters * RADIUS_PX - np.hypot(_X, _Y)) / 3 + 0.5, 0, 1)
    return np.dstack([glow, np.full_like(glow, -1)]).astype(np.float32)


def _spot(x: float, y: float, sigma_px: float) -> np.ndarray:
    across, down = (np.exp(-0.5 * ((_X[0] - place) / sigma_px) ** 2) for place in (x, y))
    return np.outer(down, across).astype(np.float32)


def half_width_px(sprite: np.ndarray) -> float:
    return float(sprite[..., 1].max()) + 0.5
