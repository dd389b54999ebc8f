"""Running a taught network over a whole frame, and reading off where it sees its event."""

from collections.abc import Sequence

import cv2
import numpy as np

from cellcue.compute.graph import Graph
from cellcue.compute.pool import run_in_chunks
from cellcue.events.memory import Snapshot
from cellcue.events.taught.images import corner_of, stacked_window

# The network gives a score and an (x, y) offset, in strides, for each square of `SIGHT_PX`.
STRIDE_PX, SIGHT_PX = 4, 24
MOST_PEAKS = 256
_MARGIN_PX = (SIGHT_PX - STRIDE_PX) // 2
_STRIP_ROWS = 60  # Each strip is scored with a margin of five rows, so thin ones waste work.
_EDGE_SLACK_PX = 2
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def find_peaks(graph: Graph, frames: Sequence[Snapshot], least_score: float) -> np.ndarray:
    """`(N, 3)` x, y (working pixels) and score of the last frame's peaks, the highest first."""
    scores = _score_frame(graph, frames)
    logits = scores[0]
    rows, columns = np.nonzero(
        (logits >= least_score) & (logits == cv2.dilate(logits, _NEIGHBOURS))
    )
    best = np.argsort(-logits[rows, columns], kind="stable")[:MOST_PEAKS]
    rows, columns = rows[best], columns[best]
    cells = np.column_stack([columns, rows]) + np.clip(scores[1:, rows, columns].T, -1, 1)
    size = np.array(frames[-1].codes.shape[:0:-1])
    places = np.clip((cells + 0.5) * STRIDE_PX - 0.5, 0, size - 1) + corner_of(frames[-1])
    # What the stage has just brought into view would seem to have appeared from nothing.
    corners = np.array([corner_of(snapshot) for snapshot in frames])
    first, stop = corners.max(axis=0) - _EDGE_SLACK_PX, corners.min(axis=0) + size + _EDGE_SLACK_PX
    always_seen = ((first <= places) & (places < stop)).all(axis=1)
    return np.column_stack([places, logits[rows, columns]])[always_seen]


def _score_frame(graph: Graph, frames: Sequence[Snapshot]) -> np.ndarray:
    left, top = (first - _MARGIN_PX for first in corner_of(frames[-1]))
    rows, columns = (-(-side // STRIDE_PX) for side in frames[-1].codes.shape[1:])
    scores = np.empty((3, rows, columns), np.float32)

    def score_strip(first: int, stop: int) -> None:
        height, width = (count * STRIDE_PX + 2 * _MARGIN_PX for count in (stop - first, columns))
        window = stacked_window(frames, left, top + first * STRIDE_PX, height, width)
        scores[:, first:stop] = graph(window[np.newaxis])[0]

    strip_count = 2 * max(1, round(rows / (2 * _STRIP_ROWS)))  # Even, to share well.
    run_in_chunks(score_strip, rows, -(-rows // strip_count))
    return scores
