"""The diameter of a typical nucleus, from the pixels of one frame."""

import math

import cv2
import numpy as np

from cellcue.core.limits import MAX_DIAMETER_PX, MIN_DIAMETER_PX
from cellcue.vision.given import DIAMETER_OF_DISC
from cellcue.vision.nuclei import Nuclei
from cellcue.vision.segment import Segmenter
from cellcue.vision.tiles import busy_regions
from cellcue.vision.working import BLOCK_PX, WORKING_DIAMETER_PX, WorkingImage, resample

_DIAMETER_PER_DEVIATION = 3.4  # 4 for a disc, less for a nucleus's usual elongation.
_SPECK_MASS_SHARE = 0.2
_SURE_RIGHT_SIZE = 0.5

_SURVEY_SIDE_PX = 512
_FIRST_TRIED_PX, _TRIED_RATIO = 8.5, math.sqrt(2)
# Sides of the windows that are segmented, in working pixels.
_TRIAL_SIDE_PX, _FINAL_SIDE_PX = 224, 560
_REFINEMENTS = 2
_SETTLED_SHARE = 0.1


def estimate_diameter(segmenter: Segmenter, plane: np.ndarray) -> float | None:
    """The diameter of a typical nucleus in `(H, W)` pixels, or None if they show no nuclei.

    The plane is segmented at a ladder of scales. The one at which nuclei of the right size cover
    the most area wins, and its nuclei are measured.

    >>> from cellcue.bundle import load_bundle
    >>> from cellcue.sim import Specimen
    >>> plane = Specimen(nuclei=12, diameter_px=40).frame(0).pixels
    >>> 35 < estimate_diameter(load_bundle().segmenter, plane) < 45
    True
    """
    survey = resample(plane, float(math.ceil(math.sqrt(plane.size) / _SURVEY_SIDE_PX)))
    if not busy_regions(survey).any():
        return None
    light = _Light(survey)
    best_px, most_px2 = None, 0.0
    tried_px = _FIRST_TRIED_PX
    while tried_px <= min(MAX_DIAMETER_PX, *plane.shape):
        window, share = light.brightest_window(plane, tried_px, _TRIAL_SIDE_PX)
        nuclei = segmenter.find_nuclei(window, tried_px)
        if (evidence := _evidence(nuclei) / share) > most_px2:
            best_px, most_px2 = tried_px, evidence
        tried_px *= _TRIED_RATIO
    if best_px is None:
        return None
    for _ in range(_REFINEMENTS):
        window, _ = light.brightest_window(plane, best_px, _FINAL_SIDE_PX)
        tried_px, best_px = (
            best_px,
            typical_diameter(segmenter.find_nuclei(window, best_px)) or best_px,
        )
        if abs(best_px - tried_px) < _SETTLED_SHARE * tried_px:
            break
    return round(best_px, 1)


def right_area_px(nuclei: Nuclei) -> float:
    """The area of the nuclei, as far as the segmenter believes in them at this scale."""
    return float(nuclei.area_px @ nuclei.right_size**3)


def _evidence(nuclei: Nuclei) -> float:
    if not (nuclei.right_size > _SURE_RIGHT_SIZE).any():
        return 0.0
    return float((nuclei.area_px**0.75 * nuclei.intensity) @ nuclei.right_size**8)


def typical_diameter(nuclei: Nuclei) -> float | None:
    """The median diameter of whole nuclei, leaving out specks however many they are."""
    believed = nuclei.right_size >= nuclei.right_size.max(initial=0) / 2
    whole = believed & ~nuclei.on_edge
    kept = whole if whole.any() else believed
    area_px = nuclei.area_px[kept]
    return median_diameter(area_px, area_px * nuclei.intensity[kept], nuclei.spread_px2[kept])


def median_diameter(area_px: np.ndarray, mass: np.ndarray, spread_px2: np.ndarray) -> float | None:
    if not len(mass):
        return None
    ascending = np.sort(mass)
    running = np.cumsum(ascending)
    kept = mass >= _SPECK_MASS_SHARE * ascending[np.searchsorted(running, running[-1] / 2)]
    var_x, cov_xy, var_y = spread_px2[kept].T
    # From the long axis, which a nucleus keeps in mitosis: a plate is as long as it was wide.
    greatest = (var_x + var_y) / 2 + np.hypot((var_x - var_y) / 2, cov_xy)
    by_length = _DIAMETER_PER_DEVIATION * np.sqrt(greatest)
    by_area = DIAMETER_OF_DISC * 2 * np.sqrt(area_px[kept] / np.pi)
    diameter_px = round(float(np.median(np.maximum(by_length, by_area))), 1)
    return min(max(diameter_px, MIN_DIAMETER_PX), MAX_DIAMETER_PX)


class _Light:
    """Where a plane has bright detail, so that a window of it can stand for the whole."""

    def __init__(self, survey: WorkingImage) -> None:
        blocks, self._block_px = survey.block_means, BLOCK_PX * survey.step_px
        detail = blocks - cv2.blur(blocks, (9, 9))
        self._sums = cv2.integral((detail > survey.log_scale).astype(np.uint8))

    def brightest_window(
        self, plane: np.ndarray, diameter_px: float, side_px: int
    ) -> tuple[np.ndarray, float]:
        """The window of `side_px` working pixels with the most detail, and its share of it all."""
        side = math.ceil(side_px * diameter_px / WORKING_DIAMETER_PX / self._block_px)
        sums = self._sums
        down, across = (min(side, count - 1) for count in sums.shape)
        within = (
            sums[down:, across:]
            - sums[:-down, across:]
            - sums[down:, :-across]
            + sums[:-down, :-across]
        )
        y, x = np.unravel_index(within.argmax(), within.shape)
        top, left, bottom, right = (round(k * self._block_px) for k in (y, x, y + down, x + across))
        return plane[top:bottom, left:right], (within[y, x] + 1) / (sums[-1, -1] + 1)
