"""The height at which a nucleus is sharpest."""

from collections.abc import Sequence

import cv2
import numpy as np

_RADIUS_DIAMETERS = 0.6
# Chromatin's detail lies between these scales; finer is noise, and coarser never leaves focus.
_FINE_DIAMETERS, _COARSE_DIAMETERS = 0.04, 0.1
_LEAST_SIGMA_PX = 0.7


def sharpest_z_um(
    stack: np.ndarray, z_um: Sequence[float], x_px: float, y_px: float, diameter_px: float
) -> float:
    """Where, between the slices of `stack` (Z, H, W), the nucleus at (x, y) has most detail."""
    heights_um, slices = np.unique(z_um, return_index=True)
    if len(slices) == 1:
        return float(heights_um[0])
    radius_px = _RADIUS_DIAMETERS * diameter_px
    reach_px = round(radius_px + 2 * _COARSE_DIAMETERS * diameter_px)
    rows, columns = (
        np.arange(max(centre - reach_px, 0), min(centre + reach_px + 1, side))
        for at_px, side in zip((y_px, x_px), stack.shape[1:], strict=True)
        for centre in [min(max(round(at_px), 0), side - 1)]
    )
    window = stack[slices, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].astype(np.float32)
    inside = np.hypot(rows[:, np.newaxis] - y_px, columns - x_px) <= radius_px
    fine_px = max(_FINE_DIAMETERS * diameter_px, _LEAST_SIGMA_PX)
    coarse_px = fine_px * _COARSE_DIAMETERS / _FINE_DIAMETERS
    details = (
        cv2.GaussianBlur(plane, (0, 0), fine_px) - cv2.GaussianBlur(plane, (0, 0), coarse_px)
        for plane in window
    )
    energies = np.array([np.square(detail[inside], dtype=float).sum() for detail in details])
    return _peak(heights_um, energies)


def _peak(heights_um: np.ndarray, energies: np.ndarray) -> float:
    """The top of the Gaussian through the best slice and the two nearest, kept within the stack."""
    if np.ptp(energies) == 0:
        return float(heights_um[[0, -1]].mean())
    best = int(energies.argmax())
    start = min(max(best - 1, 0), len(energies) - 3)
    if start < 0 or not (near := energies[start : start + 3]).all():
        return float(heights_um[best])
    offsets_um = heights_um[start : start + 3] - heights_um[best]
    curvature, slope, _ = np.polyfit(offsets_um, np.log(near), 2)
    top_um = -slope / (2 * curvature) if curvature < 0 else 0.0
    return float(heights_um[best] + np.clip(top_um, offsets_um[0], offsets_um[-1]))
