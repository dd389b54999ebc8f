"""Matching detected objects with true nuclei. Both are label images, with 0 for background."""

import numpy as np

from cellcue.scoring.counts import EDGE_PX, Counts, away_from_edge


def match_markers(markers: np.ndarray, masks: np.ndarray, edge_px: float = EDGE_PX) -> Counts:
    """Match each marker with the object that covers more than half of it, one to one.

    An object over two markers is one hit and one miss. Unmatched markers and objects whose centre
    is within `edge_px` of the edge are left out.
    """
    true, found, shared_px = _overlaps(markers, masks)
    covers = shared_px > np.bincount(markers.ravel())[true] / 2
    true, found = true[covers], found[covers]
    hit_objects, first = np.unique(found, return_index=True)
    return Counts(
        hits=len(hit_objects),
        misses=len(np.setdiff1d(_inner_labels(markers, edge_px), true[first])),
        false_alarms=len(np.setdiff1d(_inner_labels(masks, edge_px), hit_objects)),
    )


def match_masks(true_masks: np.ndarray, masks: np.ndarray) -> Counts:
    """Match full masks whose intersection over union is above 0.5, which is always one to one."""
    hits = len(matched_masks(true_masks, masks)[0])
    true_count, count = (
        int(np.count_nonzero(np.bincount(m.ravel())[1:])) for m in (true_masks, masks)
    )
    return Counts(hits=hits, misses=true_count - hits, false_alarms=count - hits)


def matched_masks(true_masks: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The true and the found label of each match of `match_masks`."""
    true, found, shared_px = _overlaps(true_masks, masks)
    true_area_px, area_px = np.bincount(true_masks.ravel()), np.bincount(masks.ravel())
    matches = 2 * shared_px > true_area_px[true] + area_px[found] - shared_px
    return true[matches], found[matches]


def label_centres(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels that occur in the image, and the `(N, 2)` x and y of their centres."""
    y_px, x_px = np.nonzero(labels)
    present, index, area_px = np.unique(labels[y_px, x_px], return_inverse=True, return_counts=True)
    sums = np.column_stack([np.bincount(index, x_px), np.bincount(index, y_px)])
    return present, sums / area_px[:, np.newaxis]


def _inner_labels(labels: np.ndarray, edge_px: float) -> np.ndarray:
    present, xy_px = label_centres(labels)
    return present[away_from_edge(xy_px, labels.shape, edge_px)]


def _overlaps(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair of labels that share pixels, and how many they share."""
    both = (first > 0) & (second > 0)
    base = int(second.max()) + 1
    pairs, shared_px = np.unique(
        first[both].astype(np.int64) * base + second[both], return_counts=True
    )
    return pairs // base, pairs % base, shared_px
