"""The texture of the central cell alone, in its dim rim, its body and its bright core."""

import numpy as np

from cellcue.features.group import Group
from cellcue.features.invariant.grids import (
    TINY,
    contour_bend,
    derivatives,
    f32,
    pool,
    soft_log,
    stencil_count,
    unit_clip,
    vector_kernel,
)
from cellcue.features.invariant.levels import CELL, LEVELS, Level

ZONES = ("rim", "body", "core")
PATTERNS = ("gradient", "valley", "ridge", "pit", "peak", "concave", "convex")
STATISTICS = (
    "gradient sparsity",
    "line sparsity",
    "blob sparsity",
    "blob sign",
    "edge coherence",
    "edge alignment",
    "ridge coherence",
    "ridge alignment",
)
_PATTERN_COUNT = len(PATTERNS)
_ZONED_SIZE = len(ZONES) * len(PATTERNS)
_SIZE = _ZONED_SIZE + len(STATISTICS)
# Short runs keep the pattern maps in the first-level cache.
_RUN = 320


@vector_kernel
def _fill_zones(cell: np.ndarray, window: np.ndarray, zones: np.ndarray) -> None:
    """Soft bands of the cell's own brightness: about 1/4, about 1/2, and above 2/3 of its peak."""
    for i in range(len(window)):
        value = cell[i]
        zones[0, i] = window[i] * max(f32(1) - abs(value - f32(0.25)) * f32(5), f32(0))
        zones[1, i] = window[i] * max(f32(1) - abs(value - f32(0.5)) * f32(4), f32(0))
        zones[2, i] = window[i] * unit_clip((value - f32(0.55)) * f32(4))


@vector_kernel
def _fill_patterns(image: np.ndarray, side: int, count: int, maps: np.ndarray) -> None:
    """The gradient, and each sign of both principal curvatures and of the contour's bend."""
    zero = f32(0)
    for i in range(count):
        dx, dy, laplacian, stretch, shear = derivatives(image, side, i)
        gap = np.sqrt(stretch * stretch + shear * shear)
        bend = contour_bend(dx, dy, laplacian, stretch, shear)
        maps[i] = np.sqrt(dx * dx + dy * dy)
        maps[_RUN + i] = max(laplacian + gap, zero)
        maps[2 * _RUN + i] = max(gap - laplacian, zero)
        maps[3 * _RUN + i] = max(laplacian - gap, zero)
        maps[4 * _RUN + i] = max(-laplacian - gap, zero)
        maps[5 * _RUN + i] = max(bend, zero)
        maps[6 * _RUN + i] = max(-bend, zero)


@vector_kernel
def _statistics(
    image: np.ndarray,
    cell: np.ndarray,
    side: int,
    window: np.ndarray,
    axis: np.ndarray,
    out: np.ndarray,
) -> None:
    """How sparse and how parallel the edges and ridges of the whole cell are."""
    area = slopes = gaps = blobs = slopes_2 = gaps_2 = blobs_2 = signed_blobs_2 = f32(1e-6)
    edge_cos = edge_sin = ridge_cos = ridge_sin = f32(0)
    ridges = f32(1e-4)
    for i in range(stencil_count(side)):
        weight = window[i] * unit_clip((cell[i] - f32(0.2)) * f32(1 / 0.3))
        dx, dy, laplacian, stretch, shear = derivatives(image, side, i)
        slope = np.sqrt(dx * dx + dy * dy + TINY)
        gap, blob = np.sqrt(stretch * stretch + shear * shear), abs(laplacian)
        area += weight
        slopes += weight * slope
        gaps += weight * gap
        blobs += weight * blob
        slopes_2 += weight * slope * slope
        gaps_2 += weight * gap * gap
        blobs_2 += weight * blob * blob
        signed_blobs_2 += weight * blob * laplacian
        edge_cos += weight / slope * (dx * dx - dy * dy)
        edge_sin += weight / slope * f32(2) * dx * dy
        ridges += weight * blob * gap
        ridge_cos += weight * laplacian * stretch
        ridge_sin += weight * laplacian * shear
    floor = 1e-3 * area + 1e-3
    out[0] = soft_log(slopes_2 * area / (slopes + floor) ** 2)
    out[1] = soft_log(gaps_2 * area / (gaps + floor) ** 2)
    out[2] = soft_log(blobs_2 * area / (blobs + floor) ** 2)
    out[3] = signed_blobs_2 / (blobs_2 + 1e-4)
    out[4] = np.sqrt(edge_cos * edge_cos + edge_sin * edge_sin) / (slopes + floor)
    out[5] = (edge_cos * axis[0] + edge_sin * axis[1]) / (slopes + floor)
    out[6] = np.sqrt(ridge_cos * ridge_cos + ridge_sin * ridge_sin) / ridges
    out[7] = (ridge_cos * axis[0] + ridge_sin * axis[1]) / ridges


@vector_kernel
def _texture(
    images: np.ndarray, cells: np.ndarray, axes: np.ndarray, side: int, window: np.ndarray
) -> np.ndarray:
    out = np.empty((len(images), _SIZE), f32)
    # The last map stays 1, and so measures each zone's area.
    maps, zones = np.ones((_PATTERN_COUNT + 1, _RUN), f32), np.zeros((3, _RUN), f32)
    sums, totals = np.empty((len(maps), 3), f32), np.empty((len(maps), 3), f32)
    window, count = window[side + 1 :], stencil_count(side)
    for n in range(len(images)):
        image, cell = images[n], cells[n, side + 1 :]
        totals[:] = 0
        for start in range(0, count, _RUN):
            stop = min(start + _RUN, count)
            zones[:, stop - start :] = 0
            _fill_zones(cell[start:stop], window[start:stop], zones)
            _fill_patterns(image[start:], side, stop - start, maps.reshape(-1))
            pool(maps, zones, sums)
            totals += sums
        for zone in range(3):
            area = totals[_PATTERN_COUNT, zone] + f32(0.01)
            for pattern in range(_PATTERN_COUNT):
                out[n, zone * _PATTERN_COUNT + pattern] = soft_log(totals[pattern, zone] / area)
        _statistics(image, cell, side, window, axes[n], out[n, _ZONED_SIZE:])
    return out


def _group(level: Level) -> Group:
    grid = level.grid
    return Group(
        f"Cell Texture ({level.name})",
        (level.images, level.cells, CELL),
        (*(f"{zone} {pattern}" for zone in ZONES for pattern in PATTERNS), *STATISTICS),
        lambda images, cells, cell: _texture(images, cells, cell.axis, grid.side, grid.window),
        f"Edges, ridges, spots and holes of the central cell alone: {level.name} scale.",
    )


GROUPS = tuple(_group(level) for level in LEVELS)
