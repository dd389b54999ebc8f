"""Nuclei at the plane's own resolution, as runs of pixels along rows."""

import math
from typing import NamedTuple

import numpy as np

from cellcue.compute.jit import kernel, kernel_with
from cellcue.compute.lanes import LANES, first_bit, lane_bits, larger_lanes, load, store, widened
from cellcue.compute.ordering import within


class Runs(NamedTuple):
    """Nucleus `k` has `spans[starts[k] : starts[k + 1]]`, each a (y, first x, stop x)."""

    spans: np.ndarray
    starts: np.ndarray

    @classmethod
    def none(cls) -> "Runs":
        return cls(np.empty((0, 3), np.uint32), np.zeros(1, np.int64))

    def paint(self, shape: tuple[int, ...]) -> np.ndarray:
        """An int32 image with `k + 1` on the pixels of nucleus `k`."""
        masks = np.zeros(shape, np.int32)
        _paint(self.spans, self.starts, masks)
        return masks


def trace_runs(
    labels: np.ndarray,
    cover: np.ndarray,
    edge_cover: float,
    boxes: np.ndarray,
    step_px: float,
    shape: tuple[int, ...],
) -> Runs:
    """Enlarge working `labels`, with smooth outlines where the `cover` crosses `edge_cover`."""
    maps = widened(labels), widened(cover), labels.shape[1]
    return Runs(*_trace(*maps, np.float32(edge_cover), boxes, float(step_px), *shape))


def runs_of_labels(labels: np.ndarray, count: int) -> Runs:
    """Labels 1 to `count`, exactly as they are."""
    return Runs(*_scan(labels, count))


@kernel
def _paint(spans: np.ndarray, starts: np.ndarray, masks: np.ndarray) -> None:
    for index in range(len(starts) - 1):
        for run in range(starts[index], starts[index + 1]):
            masks[spans[run, 0], spans[run, 1] : spans[run, 2]] = index + 1


@kernel
def _scan(labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    starts = np.zeros(count + 2, np.int64)
    for y in range(labels.shape[0]):
        previous = 0
        for label in labels[y]:
            if label != previous and label:
                starts[label + 1] += 1
            previous = label
    for label in range(1, count + 1):
        starts[label + 1] += starts[label]
    spans = np.empty((starts[-1], 3), np.uint32)
    for y in range(labels.shape[0]):
        previous = first = 0
        for x in range(labels.shape[1] + 1):
            label = labels[y, x] if x < labels.shape[1] else 0
            if label != previous:
                if previous:
                    run = starts[previous]
                    spans[run, 0], spans[run, 1], spans[run, 2] = y, first, x
                    starts[previous] += 1
                previous, first = label, x
    return spans, starts[:-1]


@kernel
def _pixel_after(place: float, step_px: float, side_px: int) -> int:
    """The plane's first pixel whose centre is not before `place`, which is in working pixels."""
    # The small offset keeps rounding from giving a pixel on a border to both neighbours.
    return min(max(math.ceil((place + 0.5) * step_px - 0.501), 0), side_px)


@kernel
def _trace(
    labels: np.ndarray,
    cover: np.ndarray,
    width: int,
    edge_cover: float,
    boxes: np.ndarray,
    step_px: float,
    height_px: int,
    width_px: int,
) -> tuple[np.ndarray, np.ndarray]:
    """A pixel is inside where the interpolated depth is positive.

    That is the cover's distance from the edge's, negative outside the nucleus's own label. The
    depths of two nuclei never add up to more than zero, so they cannot overlap.
    """
    height = len(labels)
    capacity = most_rows = most_columns = 0
    for index in range(len(boxes)):
        rows, columns = boxes[index, 2] - boxes[index, 0] + 2, boxes[index, 3] - boxes[index, 1] + 2
        capacity += (int(rows * step_px) + 2) * (columns // 2 + 1)
        most_rows, most_columns = max(most_rows, rows), max(most_columns, columns)
    spans, starts = np.empty(3 * capacity + 3, np.uint32), np.zeros(len(boxes) + 1, np.int64)
    stride = np.uint64(most_columns + 2 * LANES)
    margined = np.zeros(most_rows * np.int64(stride) + LANES, np.float32)
    depths, filled = margined[LANES:], np.uint64(0)
    one, per_px = np.uint64(1), 1 / step_px
    for index in range(len(boxes)):
        top, left = max(boxes[index, 0] - 1, 0), max(boxes[index, 1] - 1, 0)
        bottom, right = min(boxes[index, 2] + 1, height), min(boxes[index, 3] + 1, width)
        columns = np.uint64(right - left)
        for wanted in range(left, right, LANES):
            x = min(wanted, labels.shape[1] - LANES)
            for y in range(top, bottom):
                above_edge = load(cover, y * cover.shape[1] + x) - edge_cover
                sign = 2 * (load(labels, y * labels.shape[1] + x) == index + 1) - 1
                depth = sign * larger_lanes(above_edge, 0 - above_edge)
                store(margined, (y - top) * np.int64(stride) + LANES + x - left, depth)
        first_y = _pixel_after(top, step_px, height_px) if top else 0
        stop_y = _pixel_after(bottom - 1, step_px, height_px) if bottom < height else height_px
        for y in range(first_y, stop_y):
            place = within((y + 0.5) * per_px - 0.5 - top, 0.0, bottom - top - 1.0)
            above = np.uint64(int(place)) * stride
            below = np.uint64(min(int(place) + 1, bottom - top - 1)) * stride
            down, was_inside = np.float32(place - int(place)), np.uint64(0)
            for start in range(np.uint64(0), columns + one, np.uint64(LANES)):
                upper = load(depths, above + start)
                inside = lane_bits(upper + down * (load(depths, below + start) - upper) > 0)
                inside &= (one << min(columns - start, np.uint64(LANES))) - one
                changes = (inside ^ (inside << one | was_inside)) & np.uint64(2**LANES - 1)
                was_inside = inside >> np.uint64(LANES - 1)
                while changes:
                    lane = np.uint64(first_bit(changes))
                    changes, column = changes & (changes - one), start + lane
                    if column == 0 or column == columns:  # The image's edge cuts the nucleus.
                        x = width_px if column else 0
                    else:
                        here = _blend(depths, above + column, below + column, down)
                        before = _blend(depths, above + column - one, below + column - one, down)
                        crossing = left + np.int64(column) - here / (here - before)
                        x = _pixel_after(crossing, step_px, width_px)
                    # Changes come in pairs: the first writes y and x, the second x alone.
                    begins = (inside >> lane) & one
                    spans[filled], spans[filled + begins] = y, x
                    filled += one + begins
        is_empty = True
        for run in range(starts[index], np.int64(filled) // 3):
            is_empty &= spans[3 * run + 2] <= spans[3 * run + 1]
        if is_empty:  # A faint speck can slip between the pixels.
            filled = np.uint64(3 * starts[index])
            _one_pixel(
                labels, boxes[index], index + 1, step_px, height_px, width_px, spans[filled:]
            )
            filled += np.uint64(3)
        starts[index + 1] = filled // np.uint64(3)
    return spans[:filled].reshape(-1, 3), starts


@kernel
def _one_pixel(
    labels: np.ndarray,
    box: np.ndarray,
    label: int,
    step_px: float,
    height_px: int,
    width_px: int,
    span: np.ndarray,
) -> None:
    for row in range(box[0], box[2]):
        for column in range(box[1], box[3]):
            if labels[row, column] == label:
                span[0] = min(int((row + 0.5) * step_px), height_px - 1)
                span[1] = min(int((column + 0.5) * step_px), width_px - 1)
                span[2] = span[1] + 1


@kernel_with(inline="always")
def _blend(depths: np.ndarray, above: int, below: int, down: float) -> float:
    return depths[above] + down * (depths[below] - depths[above])
