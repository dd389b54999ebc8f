"""The diameter of a typical nucleus, from the pixels alone."""

import cv2
import numpy as np

from cellcue.limits import MAX_DIAMETER_PX, MIN_DIAMETER_PX
from cellcue.vision.segment import Nuclei, find_nuclei
from cellcue.vision.smoothing import smooth_plane

_ROUNDS = 4
_SETTLED_SHARE = 0.08
_SMALLEST_LEVEL_PX = 12
_DIAMETER_PER_LEVEL_PX = 5.0  # A disc of this width stands out most from a level's own blur.


def estimate_diameter(plane: np.ndarray) -> float | None:
    """The equivalent-circle diameter of a typical nucleus, or None if the field is empty."""
    diameter_px = _strongest_blob_size_px(plane)
    for _ in range(_ROUNDS):
        guess_px, measured_px = diameter_px, typical_diameter(find_nuclei(plane, diameter_px))
        if measured_px is None:
            return None
        diameter_px = measured_px
        if abs(diameter_px - guess_px) < _SETTLED_SHARE * guess_px:
            break
    return diameter_px


def typical_diameter(nuclei: Nuclei) -> float | None:
    """The median diameter by mass, in which specks count for little however many they are."""
    if not len(nuclei):
        return None
    whole = ~nuclei.on_edge if not nuclei.on_edge.all() else nuclei.on_edge
    areas_px = nuclei.area_px[whole]
    order = np.argsort(areas_px, kind="stable")
    mass = np.cumsum((areas_px * nuclei.intensity[whole])[order])
    area_px = areas_px[order[np.searchsorted(mass, mass[-1] / 2)]]
    diameter_px = round(float(np.sqrt(4 / np.pi * area_px)), 1)
    return min(max(diameter_px, MIN_DIAMETER_PX), MAX_DIAMETER_PX)


def _strongest_blob_size_px(plane: np.ndarray) -> float:
    """A first guess, good to a factor of two: the level of a pyramid with the brightest blobs."""
    level, _ = smooth_plane(plane, 2) if min(plane.shape) > 1 else (plane, None)
    strengths = [0.0]
    while min(level.shape) >= _SMALLEST_LEVEL_PX:
        coarser = cv2.pyrDown(level)
        detail = (level - cv2.pyrUp(coarser, dstsize=level.shape[::-1]))[2:-2, 2:-2]
        bright = np.maximum(detail, 0, dtype=np.float64)
        strengths.append(float(np.mean(bright * bright * bright)))
        level = coarser
    return _DIAMETER_PER_LEVEL_PX * 2.0 ** max(1, int(np.argmax(strengths)))
