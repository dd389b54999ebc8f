"""Images with masks, brought to the scale at which training scenes are drawn."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from cellcue.sim import Specimen
from cellcue.vision.given import mask_diameter_px, renumber
from cellcue.vision.working import WORKING_DIAMETER_PX, resample

# Scenes are drawn at twice the working resolution, so that edges fall between its pixels.
SCENE_ZOOM = 2
SCENE_DIAMETER_PX = SCENE_ZOOM * WORKING_DIAMETER_PX

_SIMULATED_SIDE_PX = 320
_SIMULATED_PHASES = {
    "prophase": 0.08,
    "prometaphase": 0.14,
    "metaphase": 0.14,
    "anaphase": 0.3,
    "telophase": 0.08,
    "apoptosis": 0.06,
}
_EDGE_OF_BRIGHT = 0.36
_LEAST_SISTER_DISTANCE_PX = 6.5  # Nearer sisters show no valley at the working resolution.


class Example(NamedTuple):
    """`light` is 0 on the background and about 1 in bright nuclei; `labels` is 0 off them."""

    light: np.ndarray
    labels: np.ndarray


def make_example(
    plane: np.ndarray, labels: np.ndarray, diameter_px: float | None = None
) -> Example:
    step_px = (diameter_px or mask_diameter_px(labels) or SCENE_DIAMETER_PX) / SCENE_DIAMETER_PX
    levels = resample(plane, SCENE_ZOOM * step_px)
    light = (plane.astype(np.float32) - levels.background) / max(levels.contrast, levels.log_scale)
    size = tuple(max(2, round(side_px / step_px)) for side_px in plane.shape[::-1])
    light = cv2.resize(
        light, size, interpolation=cv2.INTER_AREA if step_px > 1 else cv2.INTER_CUBIC
    )
    return Example(light.astype(np.float32), _resize_labels(labels, size))


def _resize_labels(labels: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """With the outline interpolated, or an enlarged mask would teach the steps of its pixels."""
    labels = renumber(labels).astype(np.uint16)
    cover = cv2.resize((labels > 0).astype(np.float32), size, interpolation=cv2.INTER_LINEAR)
    grown = np.where(labels > 0, labels, cv2.dilate(labels, np.ones((3, 3), np.uint8)))
    return cv2.resize(grown, size, interpolation=cv2.INTER_NEAREST_EXACT) * (cover > 0.5)


def simulated_examples(count: int, random: np.random.Generator) -> Iterator[Example]:
    """Simulator frames that are rich in mitoses, with masks grown from the true centres."""
    shape = (_SIMULATED_SIDE_PX,) * 2
    for seed in random.integers(2**20, 2**30, count).tolist():
        specimen = Specimen(seed, shape, 26, SCENE_DIAMETER_PX, phase_mix=_SIMULATED_PHASES)
        plane, cells = specimen.render(0.0), specimen.cells_at(0.0)
        light = cv2.GaussianBlur((plane - np.percentile(plane, 20)).astype(np.float32), (0, 0), 0.8)
        labels = _grow_masks(light, np.column_stack([cells.x_px, cells.y_px]), cells.phase)
        yield make_example(plane, labels, SCENE_DIAMETER_PX)


def _grow_masks(light: np.ndarray, centres_px: np.ndarray, phases: np.ndarray) -> np.ndarray:
    seeds = np.zeros(light.shape, np.int32)
    columns, rows = np.rint(centres_px).astype(int).T
    seeds[rows, columns] = np.arange(1, len(rows) + 1)
    distance_px, nearest = ndimage.distance_transform_edt(seeds == 0, return_indices=True)
    apart_px = np.linalg.norm(centres_px[:, None] - centres_px, axis=2)
    first_of_pair = np.append(0, np.argmax(apart_px < _LEAST_SISTER_DISTANCE_PX, axis=1) + 1)
    regions = first_of_pair[seeds[tuple(nearest)]] * (distance_px < 0.95 * SCENE_DIAMETER_PX)
    labels = np.zeros(light.shape, np.uint16)
    for label, window in enumerate(ndimage.find_objects(regions), 1):
        if window is not None:
            own = regions[window] == label
            core = light[window][own & (distance_px[window] < 0.4 * SCENE_DIAMETER_PX)]
            lit = own & (light[window] > _EDGE_OF_BRIGHT * np.percentile(core, 88))
            labels[window][own & solid(lit, phases[label - 1] == "apoptosis")] = label
    return labels


def solid(lit: np.ndarray, scattered: bool = False) -> np.ndarray:
    """The largest piece of a mask, once its gaps are closed and its holes filled."""
    side_px = 9 if scattered else 5
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side_px, side_px))
    closed = cv2.morphologyEx(np.pad(lit, side_px).astype(np.uint8), cv2.MORPH_CLOSE, disc)
    outlines, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    filled = np.zeros_like(closed)
    if outlines:
        cv2.fillPoly(filled, [max(outlines, key=cv2.contourArea)], (1,))
    return filled[side_px:-side_px, side_px:-side_px] > 0
