"""Asking the anaphase network about chosen places of three frames."""

import numpy as np

from cellcue.compute.graph import Graph
from cellcue.compute.jit import kernel
from cellcue.compute.pool import even_chunk, run_in_chunks
from cellcue.events import patches as net
from cellcue.events.changes import first_within
from cellcue.events.memory import Snapshot

# An answer is the network's outputs, with DX and DY turned into a place in diameters.
PLACE = slice(net.DX, net.DY + 1)

_FEWEST_PATCHES_A_CHUNK, _MOST_PATCHES_A_CHUNK = 3, 32
# Logits. Below the first a place is dropped, and above the second it is beyond doubt.
_PROMISING, _PLAIN = -2.5, 4.5
SAME_DIVISION_DIAMETERS = 0.55
# Each view is a factor for x and one for y. A doubtful place is shown in all of them,
# enlarged too, since cells in mitosis can be much smaller than their resting neighbours.
_VIEWS = np.array([(-1.0, -1.0), (0.8, -0.8), (-0.8, 0.8), (1.0, 1.0)])


def look_for_divisions(
    graph: Graph, frames: tuple[Snapshot, ...], places: np.ndarray, diameter_px: float
) -> np.ndarray:
    """An answer for each division that may have begun near `(N, 2)` places, likeliest first.

    A promising place is looked at again, centred on what the first look found, and mirrored so
    that the looks make different mistakes.
    """
    first = _distinct(_look(graph, frames, places, np.ones_like(places), diameter_px))
    rows, views = _second_looks(first)
    again = _look(graph, frames, first[rows, PLACE], views, diameter_px)
    return _distinct(_averaged(first, rows, again))


def _look(
    graph: Graph,
    frames: tuple[Snapshot, ...],
    places: np.ndarray,
    views: np.ndarray,
    diameter_px: float,
) -> np.ndarray:
    answers = np.empty((len(places), net.OUTPUT_COUNT))
    slowness = net.slowness(frames[2].time_s - frames[1].time_s)
    centres_px, steps_px = places * diameter_px, views * (diameter_px / net.PATCH_DIAMETER_PX)

    def look(start: int, stop: int) -> None:
        patches = np.empty((stop - start, net.PLANE_COUNT, net.PATCH_PX, net.PATCH_PX), np.float32)
        for plane, snapshot in enumerate(frames):
            snapshot.cut(centres_px[start:stop], steps_px[start:stop], patches, plane)
        patches[:, net.FRAME_COUNT] = slowness
        net.normalise_patches(patches)
        answers[start:stop] = graph(patches)[:, :, 0, 0]

    chunk = max(even_chunk(len(places), _MOST_PATCHES_A_CHUNK), _FEWEST_PATCHES_A_CHUNK)
    run_in_chunks(look, len(places), chunk)
    answers[:, PLACE] = places + views * answers[:, PLACE]
    answers[:, net.AXIS_COS] *= abs(views[:, 0])
    answers[:, net.AXIS_SIN] *= views[:, 0] * np.sign(views[:, 1])
    return answers


@kernel
def _odds(answers: np.ndarray) -> np.ndarray:
    return np.maximum(answers[:, net.ONSET], answers[:, net.LATE])


@kernel
def _distinct(answers: np.ndarray) -> np.ndarray:
    odds = _odds(answers)
    order = np.argsort(-odds, kind="mergesort")
    ranked = answers[order[odds[order] > _PROMISING]]
    return ranked[first_within(ranked[:, net.DX : net.DY + 1].copy(), SAME_DIVISION_DIAMETERS)]


@kernel
def _second_looks(answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row of `answers` that each further look is for, and its view."""
    rows = np.empty(len(answers) * len(_VIEWS), np.int64)
    views, count = np.empty_like(rows), 0
    for row, odds in enumerate(_odds(answers)):
        for view in range(1 if odds > _PLAIN else len(_VIEWS)):
            rows[count], views[count] = row, view
            count += 1
    return rows[:count], _VIEWS[views[:count]]


@kernel
def _averaged(first: np.ndarray, rows: np.ndarray, again: np.ndarray) -> np.ndarray:
    """The first look was off centre, so it counts half."""
    sums, weights = first / 2, np.full((len(first), 1), 0.5)
    for look, row in enumerate(rows):
        weights[row, 0] += 1
        for output in range(net.OUTPUT_COUNT):
            sums[row, output] += again[look, output]
    return sums / weights
