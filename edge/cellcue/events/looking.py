"""Asking the anaphase network about chosen places of three frames."""

import numpy as np

from cellcue.compute.graph import Graph
from cellcue.compute.pool import even_chunk, run_in_chunks
from cellcue.events import patches as net
from cellcue.events.changes import first_within
from cellcue.events.memory import Snapshot

# An answer is the network's outputs, with DX and DY turned into a place in diameters.
PLACE = slice(net.DX, net.DY + 1)

_FEWEST_PATCHES_A_CHUNK, _MOST_PATCHES_A_CHUNK = 4, 32
_WORTH_A_SECOND_LOOK = -2.5  # A logit.
_SAME_DIVISION_DIAMETERS = 0.55


def look_for_divisions(
    graph: Graph, frames: tuple[Snapshot, ...], places: np.ndarray, diameter_px: float
) -> np.ndarray:
    """An answer for each division that may have begun near `(N, 2)` places, likeliest first.

    A promising place is looked at again, centred on what the first look found. That look turns
    the patch upside down, so that the two make different mistakes.
    """
    first = _distinct(_look(graph, frames, places, diameter_px, False))
    second = _look(graph, frames, first[:, PLACE], diameter_px, True)
    return _distinct((first + 2 * second) / 3)


def _look(
    graph: Graph,
    frames: tuple[Snapshot, ...],
    places: np.ndarray,
    diameter_px: float,
    upside_down: bool,
) -> np.ndarray:
    answers = np.empty((len(places), net.OUTPUT_COUNT))
    sign, slowness = -1 if upside_down else 1, net.slowness(frames[2].time_s - frames[1].time_s)
    centres_px, step_px = places * diameter_px, sign * diameter_px / net.PATCH_DIAMETER_PX

    def look(start: int, stop: int) -> None:
        patches = np.empty((stop - start, net.PLANE_COUNT, net.PATCH_PX, net.PATCH_PX), np.float32)
        for plane, snapshot in enumerate(frames):
            snapshot.cut(centres_px[start:stop], step_px, patches[:, plane : plane + 1])
        patches[:, net.FRAME_COUNT] = slowness
        net.normalise_patches(patches)
        answers[start:stop] = graph(patches)[:, :, 0, 0]

    chunk = max(even_chunk(len(places), _MOST_PATCHES_A_CHUNK), _FEWEST_PATCHES_A_CHUNK)
    run_in_chunks(look, len(places), chunk)
    answers[:, PLACE] = places + sign * answers[:, PLACE]
    return answers


def _distinct(answers: np.ndarray) -> np.ndarray:
    odds = np.maximum(answers[:, net.ONSET], answers[:, net.LATE])
    order = np.argsort(-odds, kind="stable")
    ranked = answers[order[odds[order] > _WORTH_A_SECOND_LOOK]]
    return ranked[first_within(ranked[:, PLACE].copy(), _SAME_DIVISION_DIAMETERS)]
