"""The size and form of a compartment, as scikit-image's `regionprops` defines them."""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.features.group import Group
from cellcue.features.profiling.regions import COMPARTMENTS, EDGE, OUTSIDE

OUTPUTS = (
    "area",
    "equivalent diameter",
    "extent",
    "perimeter",
    "form factor",
    "euler number",
    "major axis",
    "minor axis",
    "eccentricity",
    "convex area",
    "solidity",
    "max feret",
)
_SIZE = len(OUTPUTS)
_NOWHERE = 1 << 30
# The length of outline through an edge pixel, by how many of its sides and corners meet another.
_STEP_LENGTHS = np.zeros((5, 5))
_STEP_LENGTHS[2:4, 0:3] = 1
_STEP_LENGTHS[0, 2] = _STEP_LENGTHS[1, 3] = np.sqrt(2)
_STEP_LENGTHS[1, 1:3] = (1 + np.sqrt(2)) / 2


@kernel
def _outline(kinds: np.ndarray) -> tuple[float, int]:
    """The perimeter and the 8-connected Euler number of a region with an empty border."""
    perimeter, euler = 0.0, 0
    for y in range(len(kinds) - 2):
        above, row, below = kinds[y], kinds[y + 1], kinds[y + 2]
        for x in range(len(row) - 2):
            if row[x + 1] != EDGE:
                continue
            sides = corners = 0
            for kind in (above[x + 1], row[x], row[x + 2], below[x + 1]):
                sides += kind == EDGE
            for kind in (above[x], above[x + 2], below[x], below[x + 2]):
                corners += kind == EDGE
            perimeter += _STEP_LENGTHS[sides, corners]
            # Each run of pixels adds one, and each contact with a run above takes one away.
            if row[x] == OUTSIDE:
                euler += above[x] == OUTSIDE and above[x + 1] == OUTSIDE
        for x in range(len(row) - 2):
            starts_above = above[x + 2] != OUTSIDE and above[x + 1] == OUTSIDE
            euler -= starts_above and row[x + 1] != OUTSIDE
    return perimeter, euler


@kernel
def _axes(kinds: np.ndarray, area: int, ends: np.ndarray) -> tuple[float, float]:
    """The variances along the two principal axes. Also fills `ends`, as `_hull` takes them."""
    sum_x = sum_y = sum_xx = sum_xy = sum_yy = 0
    for y in range(len(kinds) - 2):
        row = kinds[y + 1]
        count = row_x = 0
        first = minus_last = _NOWHERE
        for x in range(len(row)):
            if row[x] != OUTSIDE:
                count, row_x, sum_xx = count + 1, row_x + x, sum_xx + x * x
                first, minus_last = min(first, x), -x
        ends[0, y], ends[1, y] = first, minus_last
        sum_x, sum_xy = sum_x + row_x, sum_xy + row_x * y
        sum_y, sum_yy = sum_y + count * y, sum_yy + count * y * y
    mean_x, mean_y = sum_x / area, sum_y / area
    xx, yy = sum_xx / area - mean_x * mean_x, sum_yy / area - mean_y * mean_y
    half_gap = np.hypot((xx - yy) / 2, sum_xy / area - mean_x * mean_y)
    return max((xx + yy) / 2 + half_gap, 0.0), max((xx + yy) / 2 - half_gap, 0.0)


@kernel
def _hull(ends: np.ndarray, corners: np.ndarray) -> int:
    """One side of the convex hull of the midpoints of the pixels' sides.

    `ends` is each row's least x (of -x, for the right side). `corners` receives (y, x) in half
    pixels, so that all arithmetic is exact. Returns their count.
    """
    count = 0
    for y in range(-1, 2 * len(ends)):
        if y % 2:
            x = 2 * min(ends[max(y // 2, 0)], ends[min(y // 2 + 1, len(ends) - 1)])
        else:
            x = 2 * ends[y // 2] - 1
        if x >= _NOWHERE:
            continue
        while count >= 2:
            y0, x0 = corners[count - 2, 0], corners[count - 2, 1]
            if (corners[count - 1, 1] - x0) * (y - y0) < (x - x0) * (corners[count - 1, 0] - y0):
                break
            count -= 1
        corners[count, 0], corners[count, 1] = y, x
        count += 1
    return count


@kernel
def _convex_measures(ends: np.ndarray, height: int, corners: np.ndarray) -> tuple[int, float]:
    """How many pixel centres the hull holds, and the longest line across those pixels."""
    area = height
    for side in range(2):
        _hull(ends[side, :height], corners[side])
        corner = 0
        for y in range(height):
            while corners[side, corner + 1, 0] < 2 * y:
                corner += 1
            y0, x0 = corners[side, corner, 0], corners[side, corner, 1]
            rise, run = corners[side, corner + 1, 0] - y0, corners[side, corner + 1, 1] - x0
            ends[side, y] = -(-(x0 * rise + run * (2 * y - y0)) // (2 * rise))
            area -= ends[side, y]
    left_count = _hull(ends[0, :height], corners[0])
    right_count = _hull(ends[1, :height], corners[1])
    longest = 0
    for left in range(left_count):
        for right in range(right_count):
            down = corners[0, left, 0] - corners[1, right, 0]
            across = corners[0, left, 1] + corners[1, right, 1]
            longest = max(longest, down * down + across * across)
    return area, np.sqrt(longest) / 2


@kernel
def _measure(kinds: np.ndarray, boxes: np.ndarray, areas_px: np.ndarray) -> np.ndarray:
    out = np.zeros((len(kinds), _SIZE))
    ends = np.empty((2, kinds.shape[1]), np.int64)
    corners = np.empty((2, 2 * kinds.shape[1], 2), np.int64)
    for n in range(len(kinds)):
        area = areas_px[n]
        if area == 0:
            continue
        top, bottom, left, right = boxes[n]
        region = kinds[n, top : bottom + 2, left : right + 2]
        perimeter, euler = _outline(region)
        major, minor = _axes(region, area, ends)
        convex_area, feret = _convex_measures(ends, bottom - top, corners)
        out[n, 0], out[n, 1] = area, np.sqrt(4 / np.pi * area)
        out[n, 2], out[n, 3] = area / ((bottom - top) * (right - left)), perimeter
        out[n, 4], out[n, 5] = 4 * np.pi * area / perimeter**2 if perimeter else 0, euler
        out[n, 6], out[n, 7] = 4 * np.sqrt(major), 4 * np.sqrt(minor)
        out[n, 8] = np.sqrt(1 - minor / major) if major else 0
        out[n, 9], out[n, 10], out[n, 11] = convex_area, area / convex_area, feret
    return out


GROUPS = tuple(
    Group(
        f"{compartment.name.title()} Shape",
        (compartment,),
        OUTPUTS,
        lambda regions: _measure(*regions),
        f"Area, perimeter, axes, solidity and holes of the {compartment.name}'s mask.",
    )
    for compartment in COMPARTMENTS
)
