"""The size and shape of nuclei from their moments, and the diameter that is typical of a field."""

import numpy as np

from cellcue.compute.jit import brief_kernel, kernel
from cellcue.compute.ordering import ranked
from cellcue.core.limits import MAX_DIAMETER_PX, MIN_DIAMETER_PX
from cellcue.vision.nuclei import Nuclei

# cellcue's diameter, over that of a disc with the area of a typical mask.
DIAMETER_OF_DISC = 0.93
FEW_NUCLEI = 3

_DIAMETER_PER_DEVIATION = 3.4  # 4 for a disc, less for a nucleus's usual elongation.
_SPECK_MASS_SHARE = 0.12
_NUCLEUS_PER_SISTER = 1.3  # Two thin objects alone are sisters, shorter than their plate was.
_THIN_ASPECT, _MOST_LENGTH_OF_AREA = 2.1, 1.1


def within_limits(diameter_px: float, digits: int = 1) -> float:
    return min(max(round(diameter_px, digits), MIN_DIAMETER_PX), MAX_DIAMETER_PX)


def typical_diameter(nuclei: Nuclei) -> float | None:
    """The median diameter of the believable nuclei. Among few, those that are cut do not count."""
    right_size, area_px = nuclei.right_size, nuclei.area_px
    believed = right_size >= right_size.max(initial=0) / 2
    whole = believed & ~nuclei.on_edge
    rows = np.flatnonzero(whole if 0 < np.count_nonzero(whole) <= FEW_NUCLEI else believed)
    spread_px2 = nuclei.spread_px2.take(rows, axis=0)
    diameter_px = median_diameter(area_px[rows], (area_px * nuclei.intensity)[rows], spread_px2)
    if diameter_px and len(rows) == 2 and sizes_px(area_px[rows], spread_px2)[1].all():
        return within_limits(_NUCLEUS_PER_SISTER * diameter_px)
    return diameter_px


def median_diameter(area_px: np.ndarray, mass: np.ndarray, spread_px2: np.ndarray) -> float | None:
    """Specks are left out, however many they are."""
    if not len(mass):
        return None
    sizes, _ = sizes_px(*map(np.ascontiguousarray, (area_px, spread_px2)))
    return within_limits(_median_size_px(sizes, mass.copy(), np.sort(mass)))


@kernel
def principal_variances(var_x: float, cov_xy: float, var_y: float) -> tuple[float, float]:
    """Along the short axis, and along the long one."""
    mean, half_range = (var_x + var_y) / 2, np.sqrt(((var_x - var_y) / 2) ** 2 + cov_xy**2)
    return mean - half_range, mean + half_range


@brief_kernel
def sizes_px(area_px: np.ndarray, spread_px2: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each object's diameter, and whether it is thin.

    A thin one is measured by its length, since a plate is as long as a nucleus.
    """
    sizes, are_thin = np.empty(len(area_px)), np.empty(len(area_px), np.bool_)
    for row, spread in enumerate(spread_px2):
        least, greatest = principal_variances(spread[0], spread[1], spread[2])
        by_area = DIAMETER_OF_DISC * 2 * np.sqrt(area_px[row] / np.pi)
        sizes[row] = max(_DIAMETER_PER_DEVIATION * np.sqrt(greatest), by_area)
        are_thin[row] = greatest > _THIN_ASPECT**2 * least
        if not are_thin[row]:
            sizes[row] = min(sizes[row], _MOST_LENGTH_OF_AREA * by_area)
    return sizes, are_thin


@brief_kernel
def _median_size_px(sizes: np.ndarray, mass: np.ndarray, ascending: np.ndarray) -> float:
    """Of those that are no specks beside the object which holds the middle of all the light."""
    rest, middle = ascending.sum() / 2 - ascending[0], 0
    while rest > 0 and middle < len(ascending) - 1:
        middle += 1
        rest -= ascending[middle]
    count = 0
    for row in range(len(sizes)):
        sizes[count] = sizes[row]
        count += not mass[row] < _SPECK_MASS_SHARE * ascending[middle]
    return (ranked(sizes[:count], (count - 1) // 2) + ranked(sizes[:count], count // 2)) / 2
