"""Cutting a clump of chromatin into nuclei, at its necks and its intensity valleys.

A pixel's depth is the cheapest way to it from outside, where a step costs the foreground weight.
Depth is therefore low both in a neck and along a valley, but a dark nucleolus hardly lowers it.
All images here are flat, `stride` wide, with an empty border.
"""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.features.central.foreground import FULL_WEIGHT, find_root

# Two summits are one nucleus if the pass between them is at least this share of the lower one.
_PASS_SHARE = 0.7
_STRAIGHT_STEP, _DIAGONAL_STEP = 5, 7
_STEP_TOLL = 50  # Added to every weight, so that a wide, flat valley is not free.
_LEAST_SUMMIT_DIAMETERS = 0.15
# Closer summits are chromosomes of one prometaphase, or sisters that have barely parted.
_LEAST_SPACING_DIAMETERS = 0.5
_DEPTH_LEVELS = 128


@kernel
def _sweep_depths(weight: np.ndarray, pixels: np.ndarray, stride: int, depth: np.ndarray) -> None:
    """One chamfer pass over `pixels`: forwards, or backwards if `stride` is negative."""
    along = 1 if stride > 0 else -1
    for index in range(len(pixels)):
        pixel = pixels[index if stride > 0 else len(pixels) - 1 - index]
        cost = np.int64(weight[np.uint64(pixel)]) + _STEP_TOLL
        behind = pixel - stride
        straight = min(depth[np.uint64(pixel - along)], depth[np.uint64(behind)])
        diagonal = min(depth[np.uint64(behind - 1)], depth[np.uint64(behind + 1)])
        best = min(straight + _STRAIGHT_STEP * cost, diagonal + _DIAGONAL_STEP * cost)
        depth[np.uint64(pixel)] = min(depth[np.uint64(pixel)], best)


@kernel
def _deepest_first(depth: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """`pixels` in falling order of depth, by a counting sort."""
    deepest = 0
    for pixel in pixels:
        deepest = max(deepest, depth[np.uint64(pixel)])
    scale = (_DEPTH_LEVELS - 1) / deepest
    starts = np.zeros(_DEPTH_LEVELS + 1, np.int64)
    for pixel in pixels:
        starts[np.uint64((deepest - depth[np.uint64(pixel)]) * scale + 1)] += 1
    for level in range(_DEPTH_LEVELS):
        starts[level + 1] += starts[level]
    ordered = np.empty_like(pixels)
    for pixel in pixels:
        slot = np.uint64((deepest - depth[np.uint64(pixel)]) * scale + 1) - np.uint64(1)
        ordered[np.uint64(starts[slot])] = pixel
        starts[slot] += 1
    return ordered


@kernel
def split_clump(weight: np.ndarray, stride: int, diameter_px: float) -> tuple[np.ndarray, int]:
    """Return an image that numbers the clump's nuclei from 1, and their count."""
    pixels = np.empty(len(weight), np.int64)
    depth = np.empty(len(weight), np.int32)
    count = 0
    for pixel in range(len(weight)):
        depth[pixel] = np.iinfo(np.int32).max if weight[pixel] else 0
        pixels[np.uint64(count)] = pixel
        count += weight[pixel] > 0
    pixels = pixels[:count]
    _sweep_depths(weight, pixels, stride, depth)
    _sweep_depths(weight, pixels, -stride, depth)

    least_summit = _LEAST_SUMMIT_DIAMETERS * diameter_px * _STRAIGHT_STEP * FULL_WEIGHT
    least_spacing_px = _LEAST_SPACING_DIAMETERS * diameter_px
    basin = np.zeros(len(weight), np.int32)
    parents, summits = np.empty(count + 1, np.int64), np.empty(count + 1, np.int64)
    basin_count = 0  # Basins are numbered as they appear, so the lower number is the deeper.
    for pixel in _deepest_first(depth, pixels):
        own, own_depth, here = 0, -1, depth[np.uint64(pixel)]
        for step in (-stride, -1, 1, stride):
            near = np.uint64(pixel + step)
            if basin[near] == 0:
                continue
            other = basin[near]
            if own and other != own:
                own, other = find_root(parents, own), find_root(parents, other)
                high, low = (own, other) if own < other else (other, own)
                summit = depth[summits[low]]
                dy = summits[low] // stride - summits[high] // stride
                dx = summits[low] - summits[high] - dy * stride
                too_close = dx * dx + dy * dy < least_spacing_px**2
                if here >= _PASS_SHARE * summit or summit < least_summit or too_close:
                    parents[low] = high
            if depth[near] > own_depth:
                own, own_depth = other, depth[near]
        if own == 0:
            basin_count += 1
            own, parents[basin_count], summits[basin_count] = basin_count, basin_count, pixel
        basin[np.uint64(pixel)] = own

    numbers = np.zeros(basin_count + 1, np.int32)
    nucleus_count = 0
    for own in range(1, basin_count + 1):
        root = find_root(parents, own)
        if numbers[root] == 0:
            nucleus_count += 1
            numbers[root] = nucleus_count
        numbers[own] = numbers[root]
    for index in range(len(basin)):
        basin[index] = numbers[np.uint64(basin[index])]
    return basin, nucleus_count
