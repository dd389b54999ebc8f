"""One connected clump of chromatin: its holes, and whether it is more than one nucleus."""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.features.central.splitting import split_clump
from cellcue.vision.sizes import principal_variances

_LARGEST_HOLE_SHARE = 0.15
# Standard deviations in diameters. A plate is thinner than any two touching nuclei.
_PLATE_THICKNESS = 0.19
_PLATE_LENGTH = 0.42
# No shape fills more of the ellipse with its own moments than an ellipse does.
_OVAL_FILL = 0.985
_PLATE_FILL = 0.9


@kernel
def cut_clump(
    runs: np.ndarray, weight: np.ndarray, diameter_px: float
) -> tuple[np.ndarray, int, int, int]:
    """Return the clump's nuclei numbered from 1 in a box, their count, and the box's corner."""
    top, left, right = runs[0, 0] - 1, runs[0, 1] - 1, runs[0, 2] + 1
    for run in range(len(runs)):
        left, right = min(left, runs[run, 1] - 1), max(right, runs[run, 2] + 1)
    box = np.zeros((runs[-1, 0] + 2 - top, right - left), np.uint8)
    for run in range(len(runs)):
        y, first = runs[run, 0], runs[run, 1]
        for x in range(first, runs[run, 2]):
            box[np.uint64(y - top), np.uint64(x - left)] = weight[np.uint64(y), np.uint64(x)]
    flat = box.reshape(-1)
    if _count_holes(runs):
        _fill_holes(flat, box.shape[1], _LARGEST_HOLE_SHARE * np.pi / 4 * diameter_px**2)
    if _is_plainly_one(box, diameter_px):
        parts, count = np.empty(len(flat), np.int32), 1
        for pixel in range(len(flat)):
            parts[pixel] = flat[pixel] > 0
    else:
        parts, count = split_clump(flat, box.shape[1], diameter_px)
    return parts.reshape(box.shape), count, top, left


@kernel
def _count_holes(runs: np.ndarray) -> int:
    """By Euler's formula: each contact between runs, beyond those of a tree, closes a loop."""
    contacts, above = 0, 0
    for run in range(len(runs)):
        y = runs[run, 0]
        while runs[above, 0] < y - 1 or (runs[above, 0] < y and runs[above, 2] <= runs[run, 1]):
            above += 1
        other = above
        while runs[other, 0] < y and runs[other, 1] < runs[run, 2]:
            contacts += 1
            other += 1
    return contacts - len(runs) + 1


@kernel
def _fill_holes(flat: np.ndarray, stride: int, largest_px: float) -> None:
    """Take in nucleoli and the middle of a rosette, but not a gap that could hold a nucleus.

    They get the least weight, so that a small gap between touching nuclei does not join them.
    """
    unvisited, region = flat == 0, np.empty(len(flat), np.int64)
    for seed in range(len(flat)):
        if not unvisited[seed]:
            continue
        unvisited[seed], region[0], done, size = False, seed, 0, 1
        while done < size:
            for step in (-stride, -1, 1, stride):
                near = region[done] + step
                if 0 <= near < len(flat) and unvisited[near]:
                    unvisited[near], region[size] = False, near
                    size += 1
            done += 1
        if seed and size < largest_px:  # The first region is the outside.
            for pixel in region[:size]:
                flat[pixel] = 1


@kernel
def _is_plainly_one(box: np.ndarray, diameter_px: float) -> bool:
    """Whether the clump is a smooth oval or a metaphase plate."""
    area = sum_x = sum_y = sum_xx = sum_xy = sum_yy = 0.0
    for y in range(len(box)):
        row, count, moment, second_moment = box[y], 0, 0, 0
        for x in range(len(row)):
            inside = int(row[x] > 0)
            count += inside
            moment += inside * x
            second_moment += inside * x * x
        area, sum_x, sum_y = area + count, sum_x + moment, sum_y + count * y
        sum_xx, sum_xy, sum_yy = sum_xx + second_moment, sum_xy + moment * y, sum_yy + count * y * y
    var_x, var_y = sum_xx / area - (sum_x / area) ** 2, sum_yy / area - (sum_y / area) ** 2
    least, greatest = principal_variances(var_x, sum_xy / area - sum_x * sum_y / area**2, var_y)
    is_thin = least < (_PLATE_THICKNESS * diameter_px) ** 2
    is_short = greatest < (_PLATE_LENGTH * diameter_px) ** 2
    fill = area / (4 * np.pi * np.sqrt(max(least, 1e-9) * greatest))
    return fill > _OVAL_FILL or (is_thin and (is_short or fill > _PLATE_FILL))
