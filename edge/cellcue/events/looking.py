"""Asking the anaphase network about chosen places of three frames."""

import numpy as np

from cellcue.compute.graph import Graph
from cellcue.compute.jit import brief_kernel
from cellcue.compute.pool import even_chunk, run_in_chunks
from cellcue.events import patches as net
from cellcue.events.changes import first_within
from cellcue.events.memory import Snapshot
from cellcue.vision.quality.cadence import is_overdue

# An answer is the network's outputs, with DX and DY turned into a place in diameters.
PLACE = slice(net.DX, net.DY + 1)
SAME_DIVISION_DIAMETERS = 0.55

_PATCHES_A_CHUNK = 12  # More would not fit in a core's cache.
# Between fast frames, a plate's thickening can speak up before the network does.
_FAST_PROMISING_LOGIT, _SLOW_PROMISING_LOGIT = -3.5, -2.5
# Each view is a factor for x and one for y. Some enlarge, since cells in mitosis can be much
# smaller than their resting neighbours.
_VIEWS = np.array([(-1.0, -1.0), (0.8, -0.8), (-0.8, 0.8), (1.0, 1.0)])
_CLOSE_VIEW = 0.85


class Looks:
    """The network's answers, likeliest first, for each division that may have begun.

    With `closely`, fast frames are enlarged, which shows a parting sooner but risks more mistakes.
    """

    def __init__(
        self, graph: Graph, frames: tuple[Snapshot, ...], diameter_px: float, closely: bool = False
    ) -> None:
        self._graph, self._cutter, self._diameter_px = graph, net.Cutter(frames), diameter_px
        self.slowness = self._cutter.slowness
        # An onset before the previous frame can be timed only if another came shortly before that.
        earlier, previous, now = frames
        after_pause = is_overdue(previous.time_s - earlier.time_s, now.time_s - previous.time_s)
        self._may_be_late = not (earlier is previous or after_pause)
        rise = self.slowness * (_SLOW_PROMISING_LOGIT - _FAST_PROMISING_LOGIT)
        self._view = _CLOSE_VIEW + self.slowness * (1 - _CLOSE_VIEW) if closely else 1.0
        self._least_logit = _FAST_PROMISING_LOGIT + rise

    def near(self, places: np.ndarray) -> np.ndarray:
        """For `(N, 2)` places in diameters."""
        return _distinct(self._look(places, np.ones(places.shape)), self._least_logit)

    def again(self, answers: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """`answers`, with `rows` seen centred and in views that make different mistakes."""
        places, views = answers[rows, PLACE].repeat(len(_VIEWS), 0), np.tile(_VIEWS, (len(rows), 1))
        others = self._look(places, views).reshape(len(rows), len(_VIEWS), net.OUTPUT_COUNT)
        # The first look was off centre, so it counts half.
        answers[rows] = (answers[rows] / 2 + others.sum(axis=1)) / (len(_VIEWS) + 0.5)
        return _distinct(answers, self._least_logit)

    def _look(self, places: np.ndarray, views: np.ndarray) -> np.ndarray:
        answers = np.empty((len(places), net.OUTPUT_COUNT))
        centres_px, views = places * self._diameter_px, views * self._view
        steps_px = views * (self._diameter_px / net.PATCH_DIAMETER_PX)

        def look(start: int, stop: int) -> None:
            patches = self._cutter.patches(centres_px[start:stop], steps_px[start:stop])
            answers[start:stop] = self._graph(patches)[:, :, 0, 0]

        run_in_chunks(look, len(places), even_chunk(len(places), _PATCHES_A_CHUNK, threads=1))
        _into_field(answers, places, views)
        if not self._may_be_late:
            answers[:, net.LATE] = -np.inf
        return answers


@brief_kernel
def _into_field(answers: np.ndarray, places: np.ndarray, views: np.ndarray) -> None:
    for row, answer in enumerate(answers):
        across, down = views[row, 0], views[row, 1]
        answer[net.DX] = places[row, 0] + across * answer[net.DX]
        answer[net.DY] = places[row, 1] + down * answer[net.DY]
        answer[net.AXIS_COS] *= abs(across)
        answer[net.AXIS_SIN] *= across * np.sign(down)


@brief_kernel
def _distinct(answers: np.ndarray, least_logit: float) -> np.ndarray:
    doubts, count = np.empty(len(answers)), 0
    for row, answer in enumerate(answers):
        doubts[row] = -max(answer[net.ONSET], answer[net.LATE])
        count += doubts[row] < -least_logit
    order = np.argsort(doubts, kind="mergesort")[:count]
    places = np.empty((count, 2))
    for rank, row in enumerate(order):
        places[rank, 0], places[rank, 1] = answers[row, net.DX], answers[row, net.DY]
    return answers[order[first_within(places, SAME_DIVISION_DIAMETERS)]]
