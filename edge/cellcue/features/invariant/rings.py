"""Brightness, angular harmonics and edges, pooled over six rings about the crop's centre."""

import numpy as np

from cellcue.features.group import Group
from cellcue.features.invariant.grids import (
    HALF,
    HALF_AREA,
    RING_COUNT,
    TINY,
    derivatives,
    f32,
    pool,
    soft_log,
    soft_root,
    stencil_count,
    vector_kernel,
)
from cellcue.features.invariant.levels import CELL, LEVELS, SCALED, Level

HARMONICS = 4
# Keeps the noise of an empty ring from looking like structure.
DARK_RING = 0.05
_ANGLES = np.arctan2(HALF.y, HALF.x)
_WAVES = np.array(
    [np.ones(HALF_AREA)]
    + [wave(order * _ANGLES) for order in range(1, HARMONICS + 1) for wave in (np.cos, np.sin)],
    f32,
)


def _by_ring(*measures: str, first_ring: int = 0) -> tuple[str, ...]:
    rings = range(first_ring, RING_COUNT)
    return tuple(f"ring {ring} {measure}" for ring in rings for measure in measures)


@vector_kernel
def _profile(halves: np.ndarray, cells: np.ndarray, rings: np.ndarray) -> np.ndarray:
    out = np.empty((len(halves), RING_COUNT, 3), f32)
    maps, sums = np.empty((3, HALF_AREA), f32), np.empty((3, RING_COUNT), f32)
    for n in range(len(halves)):
        for i in range(HALF_AREA):
            value = halves[n, i]
            maps[0, i], maps[1, i], maps[2, i] = value, value * value, value - cells[n, i]
        pool(maps, rings, sums)
        for ring in range(RING_COUNT):
            mean = sums[0, ring]
            out[n, ring, 0] = soft_root(mean)
            out[n, ring, 1] = soft_root(sums[1, ring] - mean * mean)
            out[n, ring, 2] = soft_root(sums[2, ring])
    return out.reshape(len(halves), -1)


@vector_kernel
def _harmonics(
    halves: np.ndarray, axes: np.ndarray, waves: np.ndarray, rings: np.ndarray
) -> np.ndarray:
    out = np.empty((len(halves), RING_COUNT - 1, HARMONICS + 1), f32)
    weights, sums = np.empty_like(rings), np.empty((len(waves), RING_COUNT), f32)
    for n in range(len(halves)):
        for ring in range(RING_COUNT):
            for i in range(HALF_AREA):
                weights[ring, i] = rings[ring, i] * halves[n, i]
        pool(waves, weights, sums)
        # The innermost ring has too few samples to hold an angle.
        for ring in range(1, RING_COUNT):
            brightness = sums[0, ring] + DARK_RING
            for order in range(HARMONICS):
                cosine, sine = sums[2 * order + 1, ring], sums[2 * order + 2, ring]
                amplitude = np.sqrt(cosine * cosine + sine * sine)
                out[n, ring - 1, order] = soft_root(amplitude / brightness)
            along = sums[3, ring] * axes[n, 0] + sums[4, ring] * axes[n, 1]
            out[n, ring - 1, HARMONICS] = along / brightness
    return out.reshape(len(halves), -1)


@vector_kernel
def _edges(images: np.ndarray, axes: np.ndarray, side: int, rings: np.ndarray) -> np.ndarray:
    out = np.empty((len(images), RING_COUNT, 4), f32)
    maps, sums = np.zeros((4, side * side), f32), np.empty((4, RING_COUNT), f32)
    slopes, bends = maps[0, side + 1 :], maps[1, side + 1 :]
    cosines, sines = maps[2, side + 1 :], maps[3, side + 1 :]
    for n in range(len(images)):
        image = images[n]
        for i in range(stencil_count(side)):
            dx, dy, laplacian, _, _ = derivatives(image, side, i)
            slope = np.sqrt(dx * dx + dy * dy + TINY)
            slopes[i], bends[i] = slope, abs(laplacian)
            cosines[i], sines[i] = (dx * dx - dy * dy) / slope, f32(2) * dx * dy / slope
        pool(maps, rings, sums)
        for ring in range(RING_COUNT):
            slope, cosine, sine = sums[0, ring] + f32(1e-3), sums[2, ring], sums[3, ring]
            out[n, ring, 0] = soft_log(sums[0, ring])
            out[n, ring, 1] = soft_log(sums[1, ring])
            out[n, ring, 2] = np.sqrt(cosine * cosine + sine * sine) / slope
            out[n, ring, 3] = (cosine * axes[n, 0] + sine * axes[n, 1]) / slope
    return out.reshape(len(images), -1)


def _edge_group(level: Level) -> Group:
    return Group(
        f"Ring Edges ({level.name})",
        (level.images, CELL),
        _by_ring("gradient", "curvature", "coherence", "alignment"),
        lambda images, cell: _edges(images, cell.axis, level.grid.side, level.grid.rings),
        f"Gradient and curvature energy, and the direction of edges, by ring: {level.name} scale.",
    )


GROUPS = (
    Group(
        "Ring Profile",
        (SCALED, CELL),
        _by_ring("mean", "deviation", "neighbours"),
        lambda scaled, cell: _profile(scaled.half, cell.alone, HALF.rings),
        "Brightness, its spread, and the light of other objects, by distance from the centre.",
    ),
    Group(
        "Ring Harmonics",
        (SCALED, CELL),
        _by_ring(*(f"order {k + 1}" for k in range(HARMONICS)), "alignment", first_ring=1),
        lambda scaled, cell: _harmonics(scaled.half, cell.axis, _WAVES, HALF.rings),
        "One-, two-, three- and four-fold patterns around each ring.",
    ),
    *(_edge_group(level) for level in LEVELS[2:]),
)
