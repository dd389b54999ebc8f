"""The diameter of a typical nucleus, from the pixels of one frame."""

import math

import cv2
import numpy as np

from cellcue.core.limits import MAX_DIAMETER_PX
from cellcue.vision.nuclei import Nuclei
from cellcue.vision.segment import Segmenter
from cellcue.vision.sizes import FEW_NUCLEI, sizes_px, typical_diameter
from cellcue.vision.tiles import busy_regions
from cellcue.vision.working import BLOCK_PX, WORKING_DIAMETER_PX, WorkingImage, resample

_BELIEVABLE, _LIKELY, _CERTAIN = 0.68, 0.8, 0.86  # Of `Nuclei.right_size`.
_LEAST_INTENSITY_OF_MOTTLE, _UNCLEAR_SHARE = 2.5, 0.3
_CROWD, _MOST_CHROMOSOMES_ACROSS = 12, 7
_BELIEF_POWER, _MISFIT_WIDTH = 8, 0.5
# A nucleus of more pixels than this has an edge, where haze has none. A smaller one may be a blur.
_LEAST_RESOLVED_PX, _LEAST_STEEPNESS = 30.0, 1.2

_SURVEY_SIDE_PX = 512
_FIRST_TRIED_PX, _TRIED_RATIO = 8.5, math.sqrt(2)
# Sides of the windows that are segmented, in working pixels.
_TRIAL_SIDE_PX, _FINAL_SIDE_PX = 224, 560
_REFINEMENTS = 2
_SETTLED_SHARE = 0.1


def estimate_diameter(segmenter: Segmenter, plane: np.ndarray) -> float | None:
    """The diameter of a typical nucleus in `(H, W)` pixels, or None if they show no nuclei.

    The plane is segmented at a ladder of scales. The one at which nuclei of the right size hold
    the most light wins, and its nuclei are measured.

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
    best_px = _best_scale_px(segmenter, plane, light)
    if best_px is None:
        return None
    for _ in range(_REFINEMENTS):
        window, _ = light.brightest_window(plane, best_px, _FINAL_SIDE_PX)
        tried_px = best_px
        best_px = typical_diameter(segmenter.find_nuclei(window, tried_px)) or tried_px
        if abs(best_px - tried_px) < _SETTLED_SHARE * tried_px:
            break
    return round(best_px, 1)


def _best_scale_px(segmenter: Segmenter, plane: np.ndarray, light: "_Light") -> float | None:
    best_px, best_evidence, colony_px = None, 0.0, math.inf
    tried_px = _FIRST_TRIED_PX
    while tried_px <= min(MAX_DIAMETER_PX, *plane.shape):
        window, share = light.brightest_window(plane, tried_px, _TRIAL_SIDE_PX)
        nuclei = segmenter.find_nuclei(window, tried_px)
        clear = _are_clear(nuclei)
        # From afar, a whole colony or embryo can pass for one nucleus.
        if clear.sum() >= (FEW_NUCLEI if tried_px > colony_px else 1):
            evidence = float(_evidence(nuclei) @ np.where(clear, 1, _UNCLEAR_SHARE)) / share
            if evidence > best_evidence:
                best_px, best_evidence = tried_px, evidence
        if np.count_nonzero(nuclei.right_size > _LIKELY) >= _CROWD:
            colony_px = min(colony_px, tried_px)
        elif clear.sum() >= _CROWD:  # These could also be the chromosomes of a few cells.
            colony_px = min(colony_px, _MOST_CHROMOSOMES_ACROSS * tried_px)
        tried_px *= _TRIED_RATIO
    return best_px


def _are_clear(nuclei: Nuclei) -> np.ndarray:
    """Which objects are beyond doubt, or believable and brighter than the field's own mottle."""
    clear = nuclei.right_size > _BELIEVABLE
    if clear.any():
        darkest, median = np.quantile(nuclei.image.block_means, (0.01, 0.5))
        stand_out = nuclei.intensity > _LEAST_INTENSITY_OF_MOTTLE * (median - darkest)
        clear &= stand_out | (nuclei.right_size > _CERTAIN)
    if clear.any() and nuclei.diameter_px > _LEAST_RESOLVED_PX:
        clear &= _edge_steepness(nuclei) >= _LEAST_STEEPNESS
    return clear


def _evidence(nuclei: Nuclei) -> np.ndarray:
    """Each one's light, as far as it is believable and of the size that was tried."""
    misfit = np.log(sizes_px(nuclei.area_px, nuclei.spread_px2)[0] / nuclei.diameter_px)
    belief = nuclei.right_size**_BELIEF_POWER * np.exp(-((misfit / _MISFIT_WIDTH) ** 2))
    return nuclei.area_px * nuclei.intensity * belief / (1 + nuclei.on_edge)


def _edge_steepness(nuclei: Nuclei) -> np.ndarray:
    """The steepest slope in each, in its peak light a radius. A Gaussian glow has about 1."""
    pixels = nuclei.image.pixels
    slopes = cv2.magnitude(
        *(cv2.Sobel(pixels, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    )
    steepest = np.zeros(len(nuclei) + 1)
    np.maximum.at(steepest, nuclei.labels.ravel(), slopes.ravel().astype(float))
    radius_px = np.sqrt(nuclei.area_px / np.pi) / nuclei.image.step_px
    return steepest[1:] * radius_px / (nuclei.intensity * nuclei.peak_ratio)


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
