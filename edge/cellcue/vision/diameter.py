"""The diameter of a typical nucleus, from the pixels alone."""

import cv2
import numpy as np

from cellcue.core.limits import MAX_DIAMETER_PX, MIN_DIAMETER_PX
from cellcue.vision.padding import without_padding
from cellcue.vision.segment import Nuclei, find_nuclei
from cellcue.vision.smoothing import smooth_plane

_CHECK_EVERY_FRAMES = 4
_PATIENCE_FRAMES = 3
_LEAST_AGREEING_RATIO = 0.5
_MOST_AGREEING_RATIO = 1.3
_ROUNDS = 5
_DIAMETER_PER_DEVIATION = 3.4  # 4 for a disc, less for a nucleus's usual elongation.
_SPECK_MASS_SHARE = 0.2
_SETTLED_SHARE = 0.08
_SMALLEST_LEVEL_PX = 12
_DIAMETER_PER_LEVEL_PX = 5.0  # A disc of this width stands out most from a level's own blur.


class AutoDiameter:
    """Segments the frames of one position with a diameter that it estimates and keeps checking.

    The first field may hold nothing, or only debris, so an estimate that the nuclei keep
    contradicting is made again. Otherwise it stands, because a new one disturbs the tracks.
    """

    def __init__(self) -> None:
        self.diameter_px: float | None = None
        self._frames = 0
        self._doubtful_frames = 0

    def segment(self, plane: np.ndarray) -> Nuclei:
        if self.diameter_px is None or self._doubtful_frames >= _PATIENCE_FRAMES:
            self.diameter_px = estimate_diameter(plane) or self.diameter_px
            self._doubtful_frames = 0
        if self.diameter_px is None:
            return Nuclei.none(plane.shape, MIN_DIAMETER_PX)
        nuclei = find_nuclei(plane, self.diameter_px)
        self._frames += 1
        if self._doubtful_frames or self._frames % _CHECK_EVERY_FRAMES == 0:
            ratio = (typical_diameter(nuclei) or 0) / self.diameter_px
            # Nuclei shrink in mitosis, and a small field may hold no others.
            agrees = _LEAST_AGREEING_RATIO <= ratio <= _MOST_AGREEING_RATIO
            self._doubtful_frames = 0 if agrees else self._doubtful_frames + 1
        return nuclei


def estimate_diameter(plane: np.ndarray) -> float | None:
    """The diameter of a typical nucleus, or None if the field is empty."""
    guess_px = _strongest_blob_size_px(without_padding(plane)[0])
    for _ in range(_ROUNDS):
        diameter_px = typical_diameter(find_nuclei(plane, guess_px))
        if diameter_px is None:  # To a guess that is too large, nuclei look like specks.
            guess_px /= 2
            if guess_px < 2 * MIN_DIAMETER_PX:
                break
        elif abs(diameter_px - guess_px) < _SETTLED_SHARE * guess_px:
            break
        else:
            guess_px = diameter_px
    return diameter_px


def typical_diameter(nuclei: Nuclei) -> float | None:
    """The median diameter of whole nuclei, leaving out specks however many they are."""
    if not len(nuclei):
        return None
    whole = ~nuclei.on_edge if not nuclei.on_edge.all() else nuclei.on_edge
    masses = (nuclei.area_px * nuclei.intensity)[whole]
    ascending = np.sort(masses)
    running = np.cumsum(ascending)
    typical_mass = ascending[np.searchsorted(running, running[-1] / 2)]
    var_x, cov_xy, var_y = nuclei.spread_px2[whole][masses >= _SPECK_MASS_SHARE * typical_mass].T
    # From the long axis, which a nucleus keeps in mitosis: a plate is as long as it was wide.
    greatest = (var_x + var_y) / 2 + np.hypot((var_x - var_y) / 2, cov_xy)
    diameter_px = round(_DIAMETER_PER_DEVIATION * float(np.sqrt(np.median(greatest))), 1)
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
