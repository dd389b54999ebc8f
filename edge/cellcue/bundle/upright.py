"""The view of a vignette that a learned group sees: shrunk, and turned upright.

With the long axis of the chromatin always across the view, a small network need not learn every
rotation.
"""

import functools

import numpy as np

from cellcue.compute.bilinear import bilinear_scratch, sample_bilinear
from cellcue.compute.jit import brief_kernel, kernel

VIEW_PX = 32
_AXIS_SIGMA_SHARE = 1 / 7
# Levels of a normalised vignette: noise below the first and hot spots above the second are ignored.
_AXIS_FLOOR, _AXIS_CEILING = 0.3, 1.3


def upright_views(vignettes: np.ndarray) -> np.ndarray:
    """Normalised float32 `(N, C, S, S)` vignettes -> `(N, C, VIEW_PX, VIEW_PX)`."""
    return posed_views(vignettes, poses_along(elongations(vignettes)))


def elongations(vignettes: np.ndarray) -> np.ndarray:
    """`(N,)` complex: twice the angle of each long axis, with a modulus of 0 (round) to 1."""
    side = vignettes.shape[-1]
    out = np.empty(len(vignettes), np.complex128)
    _elongations(vignettes, _moment_weights(side), out)
    return out


@brief_kernel
def poses_along(elongation: np.ndarray) -> np.ndarray:
    """`(N, 2, 3)` affine maps from view to vignette, in pixels about their centres."""
    poses = np.zeros((len(elongation), 2, 3), np.float32)
    for cell, twice in enumerate(elongation):
        angle = np.arctan2(twice.imag, twice.real) / 2
        poses[cell, 0, 0] = poses[cell, 1, 1] = np.cos(angle)
        poses[cell, 1, 0], poses[cell, 0, 1] = np.sin(angle), -np.sin(angle)
    return poses


def posed_views(vignettes: np.ndarray, poses: np.ndarray) -> np.ndarray:
    views = np.empty((*vignettes.shape[:2], VIEW_PX, VIEW_PX), np.float32)
    _sample(vignettes, poses, _grid_px(vignettes.shape[-1]), views)
    return views


@functools.cache
def _moment_weights(side_px: int) -> np.ndarray:
    """`(3, side)`: a Gaussian, times the offset to the powers 0, 1 and 2."""
    offsets = np.arange(side_px) - (side_px - 1) / 2
    gaussian = np.exp(-0.5 * (offsets / (side_px * _AXIS_SIGMA_SHARE)) ** 2)
    return np.array([gaussian * offsets**power for power in range(3)], np.float32)


@functools.cache
def _grid_px(side_px: int) -> np.ndarray:
    """`(2, VIEW_PX**2)`: the x and y from the vignette's centre at which each view pixel looks."""
    offsets = (np.arange(VIEW_PX) - (VIEW_PX - 1) / 2) * side_px / VIEW_PX
    return np.array(np.meshgrid(offsets, offsets), np.float32).reshape(2, -1)


@brief_kernel
def _elongations(vignettes: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    side = vignettes.shape[-1]
    plain, by_y, by_yy = np.empty((3, side), np.float32)
    floor, ceiling = np.float32(_AXIS_FLOOR), np.float32(_AXIS_CEILING)
    for cell in range(len(vignettes)):
        plain[:], by_y[:], by_yy[:] = 0, 0, 0
        for y in range(side):
            row = vignettes[cell, 0, y]
            weight, weight_y, weight_yy = weights[0, y], weights[1, y], weights[2, y]
            for x in range(side):
                mass = min(max(row[x], floor), ceiling) - floor
                plain[x] += weight * mass
                by_y[x] += weight_y * mass
                by_yy[x] += weight_yy * mass
        xx, xy, yy = 0.0, 0.0, 0.0
        for x in range(side):
            xx += weights[2, x] * plain[x]
            xy += weights[1, x] * by_y[x]
            yy += weights[0, x] * by_yy[x]
        out[cell] = complex(xx - yy, 2 * xy) / (xx + yy + 1e-9)


@kernel
def _sample(vignettes: np.ndarray, poses: np.ndarray, grid: np.ndarray, views: np.ndarray) -> None:
    """Bilinear samples of the means of 2 x 2 pixels, which are 0 outside the vignette."""
    side = vignettes.shape[-1]
    stride, points = side + 2, grid.shape[1]
    means = np.zeros(stride * stride, np.float32)
    corners = np.empty(points, np.uint32)
    across, down = np.empty(points, np.float32), np.empty(points, np.float32)
    centre, last, zero = np.float32(side / 2), np.float32(side), np.float32(0)
    grid_x, grid_y, scratch = grid[0], grid[1], bilinear_scratch()
    for cell in range(len(vignettes)):
        (xx, xy, x0), (yx, yy, y0) = poses[cell, 0], poses[cell, 1]
        for point in range(points):
            x = min(max(xx * grid_x[point] + xy * grid_y[point] + x0 + centre, zero), last)
            y = min(max(yx * grid_x[point] + yy * grid_y[point] + y0 + centre, zero), last)
            column, row = np.floor(x), np.floor(y)
            corners[point] = np.int32(row * np.float32(stride) + column)
            across[point], down[point] = x - column, y - row
        for channel in range(vignettes.shape[1]):
            _fill_means(vignettes[cell, channel], means)
            view = views[cell, channel].reshape(-1)
            sample_bilinear(means, stride, corners, across, down, scratch, view)


@kernel
def _fill_means(plane: np.ndarray, means: np.ndarray) -> None:
    """`plane` (S, S) -> the inside of flat `(S + 2, S + 2)`, whose border stays 0."""
    side = len(plane)
    for y in range(1, side):
        upper, lower, target = plane[y - 1], plane[y], means[y * (side + 2) + 1 :]
        for x in range(side - 1):
            target[x] = np.float32(0.25) * ((upper[x] + lower[x]) + (upper[x + 1] + lower[x + 1]))
