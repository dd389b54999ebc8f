"""A ring of cytoplasm around each nucleus, which keeps away from its neighbours."""

from typing import NamedTuple

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.compute.lanes import LANES, first_bit, lane_bits, last_bit, load, widened

# In working pixels, which are a twelfth of a diameter. The gap keeps the nucleus's blur out.
GAP_PX, REACH_PX = 1, 3
# How far the ring reaches along a row, by the row's distance from a pixel of the nucleus.
_REACH_BY_ROW_PX = (3, 3, 2, 1)
# With fewer pixels of its own, as in a crowd, a ring takes those that it shares with other rings.
_LEAST_OWN_PX = 12
# What a pixel of the map of claims holds. Two rings' claims add up to `_SHARED`.
_CLAIMED, _SHARED, _NUCLEAR = 1, 2, 3


class Rings(NamedTuple):
    """Ring `k` has the working pixels `places[starts[k] : starts[k + 1]]`, each a (y, x)."""

    places: np.ndarray
    starts: np.ndarray


def find_rings(labels: np.ndarray, boxes: np.ndarray, field: tuple[int, int, int, int]) -> Rings:
    """`boxes` and the image's `field` are each a (top, left, bottom, right) in working `labels`."""
    extents, firsts = _extents(widened(labels), boxes)
    claims = np.zeros(labels.shape, np.uint8)
    return Rings(*_rings(extents, firsts, boxes, field, claims))


@kernel
def _extents(labels: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row near each nucleus: where its reach starts, its gap starts and stops, and its
    reach stops. The rows of nucleus `k` begin at `firsts[k]`, `REACH_PX` above its box."""
    firsts = np.zeros(len(boxes) + 1, np.int64)
    for index in range(len(boxes)):
        firsts[index + 1] = firsts[index] + boxes[index, 2] - boxes[index, 0] + 2 * REACH_PX
    total = firsts[-1]
    # A margin of empty rows lets one loop widen all nuclei, each of which has its own margin too.
    lows = np.full(total + 2 * REACH_PX, 2**30, np.int32)
    highs = np.full(total + 2 * REACH_PX, -(2**30), np.int32)
    width = labels.shape[1]
    for index in range(len(boxes)):
        origin = firsts[index] + 2 * REACH_PX - boxes[index, 0]
        for start in range(boxes[index, 1], boxes[index, 3], LANES):
            x = min(start, width - LANES)
            for y in range(boxes[index, 0], boxes[index, 2]):
                own = lane_bits(load(labels, y * width + x) == index + 1)
                if own:
                    lows[origin + y] = min(lows[origin + y], x + first_bit(own))
                    highs[origin + y] = x + last_bit(own) + 1
    extents = np.empty((4, total), np.int32)
    extents[:2], extents[2:] = 2**30, -(2**30)
    for step in range(2 * REACH_PX + 1):
        away, low_of, high_of = abs(step - REACH_PX), lows[step:], highs[step:]
        _widen(low_of, high_of, _REACH_BY_ROW_PX[away], extents[0], extents[3])
        if away <= GAP_PX:
            _widen(low_of, high_of, GAP_PX, extents[1], extents[2])
    return extents, firsts


@kernel
def _widen(
    lows: np.ndarray, highs: np.ndarray, by_px: int, starts: np.ndarray, stops: np.ndarray
) -> None:
    for row in range(len(starts)):
        starts[row] = min(starts[row], lows[row] - by_px)
        stops[row] = max(stops[row], highs[row] + by_px)


@kernel
def _rings(
    extents: np.ndarray,
    firsts: np.ndarray,
    boxes: np.ndarray,
    field: tuple[int, int, int, int],
    claims: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    top, left, bottom, right = field
    capacity, one = 1, np.uint64(1)
    for row in range(extents.shape[1]):
        capacity += max(extents[3, row] - extents[0, row], 0)
    places, starts = np.empty((capacity, 2), np.uint32), np.zeros(len(boxes) + 1, np.int64)
    count = np.uint64(0)
    for index in range(len(boxes)):
        origin = boxes[index, 0] - REACH_PX - firsts[index]
        for row in range(max(firsts[index], top - origin), min(firsts[index + 1], bottom - origin)):
            y, stop = np.uint64(origin + row), max(min(extents[3, row], right), left)
            start = min(max(extents[0, row], left), stop)
            gap_start = min(max(extents[1, row], start), stop)
            gap_stop = max(min(extents[2, row], stop), gap_start)
            for x in range(np.uint64(gap_start), np.uint64(gap_stop)):
                claims[y, x] = _NUCLEAR
            for first, last in ((start, gap_start), (gap_stop, stop)):
                for x in range(np.uint64(first), np.uint64(last)):
                    claims[y, x] += claims[y, x] < _SHARED
                    places[count, 0], places[count, 1] = y, x
                    count += one
        starts[index + 1] = count
    _keep_unclaimed(places, starts, claims)
    return places[: starts[-1]], starts


@kernel
def _keep_unclaimed(places: np.ndarray, starts: np.ndarray, claims: np.ndarray) -> None:
    kept = first = np.uint64(0)
    for index in range(1, len(starts)):
        stop, own = np.uint64(starts[index]), 0
        for row in range(first, stop):
            own += claims[places[row, 0], places[row, 1]] == _CLAIMED
        most = _CLAIMED if own >= _LEAST_OWN_PX else _SHARED
        for row in range(first, stop):
            y, x = places[row, 0], places[row, 1]
            places[kept, 0], places[kept, 1] = y, x
            kept += np.uint64(claims[y, x] <= most)
        starts[index], first = kept, stop
