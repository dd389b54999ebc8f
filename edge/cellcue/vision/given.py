"""Nuclei from a label image that another program made. Each label is one cell, as it is given."""

import functools

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.vision.measuring import measure
from cellcue.vision.nuclei import Nuclei, nearest_pixels
from cellcue.vision.outlines import runs_of_labels
from cellcue.vision.sizes import DIAMETER_OF_DISC, within_limits
from cellcue.vision.working import working_image


def renumber(labels: np.ndarray) -> np.ndarray:
    """Int32 labels from 1 without a gap, in the order of the given ones; 0 for any below 1."""
    flat = labels.ravel()
    starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
    values = np.maximum(flat[starts], 0)
    numbers = np.searchsorted(np.unique(values[values > 0]), values, side="right").astype(np.int32)
    return np.repeat(numbers, np.diff(starts, append=len(flat))).reshape(labels.shape)


def mask_diameter_px(labels: np.ndarray) -> float | None:
    """The diameter of a typical whole nucleus in a label image, or None if it is empty."""
    labels = renumber(labels)
    areas_px = np.bincount(labels[labels > 0], minlength=1)
    whole_px = areas_px.copy()
    whole_px[np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])] = 0
    areas_px = whole_px if whole_px.any() else areas_px
    if not areas_px.any():
        return None
    diameter_px = DIAMETER_OF_DISC * 2 * float(np.sqrt(np.median(areas_px[areas_px > 0]) / np.pi))
    return within_limits(diameter_px)


def nuclei_from_labels(plane: np.ndarray, labels: np.ndarray, diameter_px: float) -> Nuclei:
    """Measure the objects that whole-numbered `labels`, of the shape of `plane`, mark in it."""
    image, masks = working_image(plane, diameter_px), renumber(labels)
    count = int(masks.max())
    boxes = _bounding_boxes(masks, count)
    table = measure(np.array(plane, np.float32, order="C"), masks, boxes, 1.0, image)
    rows, columns = nearest_pixels(image.pixels.shape, plane.shape, image.step_px)
    sampled, beliefs = masks[rows].take(columns, axis=1), np.ones((count, 2))
    working_boxes = np.minimum(
        (boxes / image.step_px).astype(np.int64) + np.array([0, 0, 1, 1]), sampled.shape * 2
    )
    runs = functools.partial(runs_of_labels, masks, count)
    return Nuclei(plane.shape, diameter_px, image, sampled, working_boxes, runs, table, beliefs)


@kernel
def _bounding_boxes(labels: np.ndarray, count: int) -> np.ndarray:
    """`(count, 4)`: the (top, left, bottom, right) of labels 1 to `count`, which all occur."""
    height, width = labels.shape
    boxes = np.zeros((count + 1, 4), np.int64)
    boxes[:, 1] = width
    for y in range(height):
        row, any_label = labels[y], 0
        for x in range(width):
            any_label |= row[x]
        previous, first = 0, 0
        for x in range(width + 1 if any_label else 0):
            label = row[np.uint64(x)] if x < width else 0
            if label != previous:
                box = boxes[np.uint64(previous)]
                box[0] = box[0] if box[2] else y
                box[1], box[2], box[3] = min(box[1], first), y + 1, max(box[3], x)
                previous, first = label, x
    return boxes[1:]
