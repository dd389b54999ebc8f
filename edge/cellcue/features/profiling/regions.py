"""The two compartments of a cell: its nucleus, and the ring that stands for its cytoplasm."""

from typing import NamedTuple

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.features.group import MASK, Precursor

# A quarter of a nucleus's diameter, in a crop that is three diameters wide.
RING_WIDTHS_A_SIDE = 12
OUTSIDE, INTERIOR, EDGE = 0, 1, 2


class Regions(NamedTuple):
    """One region in each vignette.

    `kinds` is `(N, H + 2, W + 2)`, with an empty border: `OUTSIDE`, `INTERIOR`, or `EDGE` where a
    side touches the outside. `boxes` holds top, bottom, left, right (exclusive) in the vignette.
    """

    kinds: np.ndarray
    boxes: np.ndarray
    areas_px: np.ndarray


@kernel
def _box(mask: np.ndarray, columns: np.ndarray) -> tuple[int, int, int, int]:
    height, width = mask.shape
    top, bottom, left, right = height, 0, width, 0
    columns[:] = 0
    for y in range(height):
        occupied = np.uint8(0)
        for x in range(width):
            occupied = np.uint8(occupied | mask[y, x])
            columns[x] |= mask[y, x]
        if occupied:
            top, bottom = min(top, y), y + 1
    for x in range(width):
        if columns[x]:
            left, right = min(left, x), x + 1
    return (top, bottom, left, right) if bottom else (0, 0, 0, 0)


@kernel
def _describe(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`masks` is `(N, H, W)` uint8."""
    count, height, width = masks.shape
    kinds = np.zeros((count, height + 2, width + 2), np.uint8)
    boxes, areas_px = np.empty((count, 4), np.int64), np.empty(count, np.int64)
    columns, padded = np.empty(width, np.uint8), np.empty((height + 2) * (width + 2), np.uint8)
    stride = width + 2
    for n in range(count):
        top, bottom, left, right = _box(masks[n], columns)
        boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3] = top, bottom, left, right
        padded[top * stride : (bottom + 2) * stride] = 0
        for y in range(top, bottom):
            source, target = masks[n, y], padded[(y + 1) * stride + 1 :]
            for x in range(width):
                target[x] = source[x] != 0
        first, area_px = (top + 1) * stride, 0
        here, out = padded[first:], kinds[n].reshape(-1)[first:]
        west, east = padded[first - 1 :], padded[first + 1 :]
        north, south = padded[first - stride :], padded[first + stride :]
        for i in range((bottom - top) * stride):
            out[i] = here[i] * (EDGE - (west[i] & east[i] & north[i] & south[i]))
            area_px += here[i]
        areas_px[n] = area_px
    return kinds, boxes, areas_px


@kernel
def _rings(kinds: np.ndarray, boxes: np.ndarray, width_px: int) -> np.ndarray:
    """The pixels outside each region and at most `width_px` from it, in time linear in the area."""
    count, height, width = len(kinds), kinds.shape[1] - 2, kinds.shape[2] - 2
    rings = np.zeros((count, height, width), np.uint8)
    far = width_px + 1
    # How many pixels, itself included, a pixel covers sideways, by its distance down the column.
    reaches = np.zeros(far + 1, np.int32)
    for gap in range(far):
        reaches[gap] = int(np.sqrt(width_px * width_px - gap * gap)) + 1
    gaps = np.empty((height + 2, width), np.int32)
    for n in range(count):
        top, bottom = max(boxes[n, 0] - width_px, 0), min(boxes[n, 1] + width_px, height)
        left, right = max(boxes[n, 2] - width_px, 0), min(boxes[n, 3] + width_px, width)
        gaps[top], gaps[bottom + 1] = far, far
        for y in range(top + 1, bottom + 1):
            inside, above, row = kinds[n, y, 1:], gaps[y - 1], gaps[y]
            for x in range(width):
                row[x] = 0 if inside[x] else min(above[x] + 1, far)
        for y in range(bottom, top, -1):
            below, row = gaps[y + 1], gaps[y]
            for x in range(width):
                row[x] = min(row[x], below[x] + 1)
            row, ring = row[left:right], rings[n, y - 1, left:right]
            rightward = leftward = 0
            for x in range(len(row)):
                back = np.uintp(len(row) - 1 - x)
                rightward = max(rightward - 1, reaches[np.uintp(row[x])])
                leftward = max(leftward - 1, reaches[np.uintp(row[back])])
                ring[x] |= (rightward > 0) & (row[x] > 0)
                ring[back] |= (leftward > 0) & (row[back] > 0)
    return rings


def ring_width_px(height: int, width: int) -> int:
    return max(1, min(height, width) // RING_WIDTHS_A_SIDE)


def _cytoplasm(masks: np.ndarray, nuclei: Regions) -> Regions:
    rings = _rings(nuclei.kinds, nuclei.boxes, ring_width_px(*masks.shape[1:]))
    return Regions(*_describe(rings))


NUCLEUS = Precursor(
    "nucleus", (MASK,), lambda masks: Regions(*_describe(masks.view(np.uint8))), per_channel=False
)
CYTOPLASM = Precursor("cytoplasm", (MASK, NUCLEUS), _cytoplasm, per_channel=False)
COMPARTMENTS = (NUCLEUS, CYTOPLASM)
