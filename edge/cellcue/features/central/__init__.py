"""The central object of a vignette, by a threshold and a watershed.

The profiling groups are defined on these masks, so stored bundles depend on every pixel of them.
"""

from collections.abc import Iterable

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.features.central.clumps import cut_clump
from cellcue.features.central.foreground import find_foreground
from cellcue.features.central.smoothing import BLOCK_PX, smooth_plane
from cellcue.vision.sizes import median_diameter
from cellcue.vision.vignettes import normalise_vignettes

DIAMETERS_A_SIDE = 3
# A crop has too little background to measure noise on, so a share of the cell's level stands in.
_NOISE_OF_LEVEL = 0.08
_WORKING_SIDE_PX = 48  # Crops are binned until they are between this wide and twice this wide.
_LEAST_AREA_SHARE = 0.15  # Of a typical nucleus.
_CENTRE_SIGMA_DIAMETERS = 0.3


def central_masks(images: np.ndarray) -> np.ndarray:
    """Mark the object nearest the centre of each of `(N, H, W)` images. A flat one has none."""
    count, height, width = images.shape
    binning = max(1, min(height, width) // _WORKING_SIDE_PX)
    diameter_px = min(height, width) / binning / DIAMETERS_A_SIDE
    # The crops are segmented as one tall plane, with gaps that no filter reaches across.
    gap = max(BLOCK_PX, round(diameter_px / 4) + 2)
    pitch, span = -(-height // binning) + gap, -(-width // binning) + 2 * gap
    sheet = np.zeros((count * pitch + gap, binning, span * binning), np.float32)
    tiles = sheet[gap:].reshape(count, pitch * binning, -1)
    tiles[:, :height, gap * binning : gap * binning + width] = normalise_vignettes(images)
    smooth, blocks = smooth_plane(sheet.reshape(-1, span * binning), binning)
    foreground = find_foreground(smooth, np.zeros_like(blocks), _NOISE_OF_LEVEL, diameter_px)
    masks = np.zeros((count, pitch, span), np.bool_)
    centre = ((height / binning - 1) / 2 + gap // 2, (width / binning - 1) / 2 + gap)
    _mark_central(*foreground[1:], gap - gap // 2, centre, diameter_px, masks)
    masks = masks[:, gap // 2 :, gap:]
    if binning > 1:
        masks = masks.repeat(binning, axis=1).repeat(binning, axis=2)
    return np.ascontiguousarray(masks[:, :height, :width])


def central_diameter(crops: Iterable[np.ndarray]) -> float | None:
    """The typical diameter of the central objects of `(H, W)` crops of any size, if any has one.

    It is measured as in a frame, so that a bundle and a recording agree on their scales.
    """
    rows = []
    for crop in crops:
        light = np.maximum(normalise_vignettes(crop), 0) * central_masks(crop[None])[0]
        if light.any():
            y, x = np.nonzero(light)
            (var_x, cov_xy), (_, var_y) = np.cov([x, y], aweights=light[y, x], bias=True)
            rows.append((len(x), light.sum(), var_x, cov_xy, var_y))
    table = np.reshape(rows, (-1, 5))
    return median_diameter(table[:, 0], table[:, 1], table[:, 2:])


@kernel
def _mark_central(
    weight: np.ndarray,
    runs: np.ndarray,
    starts: np.ndarray,
    first_row: int,
    centre: tuple[float, float],
    diameter_px: float,
    masks: np.ndarray,
) -> None:
    """In each tile of `masks`, draw the part of a clump that best covers `centre` (y, x)."""
    count, pitch, span = masks.shape
    sigma_px = _CENTRE_SIGMA_DIAMETERS * diameter_px
    by_row = np.exp(-0.5 * ((np.arange(pitch) - centre[0]) / sigma_px) ** 2)
    by_column = np.exp(-0.5 * ((np.arange(span) - centre[1]) / sigma_px) ** 2)
    left_of = np.concatenate((np.zeros(1), np.cumsum(by_column)))
    best = np.zeros(count)
    for clump in range(len(starts) - 1):
        own_runs = runs[starts[clump] : starts[clump + 1]]
        tile = (own_runs[0, 0] - first_row) // pitch
        origin, area, cover = first_row + tile * pitch, 0, 0.0
        for run in own_runs:
            area += run[2] - run[1]
            cover += by_row[run[0] - origin] * (left_of[run[2]] - left_of[run[1]])
        if cover <= best[tile] or area < _LEAST_AREA_SHARE * np.pi / 4 * diameter_px**2:
            continue
        parts, part_count, top, left = cut_clump(own_runs, weight, diameter_px)
        top -= origin
        covers = np.zeros(part_count + 1)
        for y in range(1, len(parts) - 1):
            for x in range(1, parts.shape[1] - 1):
                covers[parts[y, x]] += by_row[top + y] * by_column[left + x]
        part = 1 + np.argmax(covers[1:])
        if covers[part] > best[tile]:
            best[tile] = covers[part]
            masks[tile] = False
            for y in range(1, len(parts) - 1):
                for x in range(1, parts.shape[1] - 1):
                    masks[tile, top + y, left + x] = parts[y, x] == part
