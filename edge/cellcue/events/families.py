"""Tying a division that the network saw to a mother's track and to her daughters' nuclei."""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.events import patches as net
from cellcue.events.looking import PLACE
from cellcue.tracking.field import nearest
from cellcue.tracking.lineage import is_new
from cellcue.tracking.records import NONE
from cellcue.tracking.tracker import Matching

_POINT = np.dtype([("x", float), ("y", float)])
# `mother` is an entry of the tracks before the frame, or `NONE` if no nucleus or track is in
# sight. `first` and `second` are rows of nuclei, and equal while the sisters are one object.
# `strangers` counts those of them that continue another, older track, and `split` is the
# tracker's belief that one nucleus came apart into them.
FAMILY = np.dtype(
    [
        *((name, int) for name in ("mother", "first", "second")),
        *((name, float) for name in ("x", "y", "split")),
        ("strangers", int),
    ],
    align=True,
)

_SISTER_REACH = 0.75
_MOTHER_STEP, _MOTHER_MASS = 0.5, 0.4


def families_of(answers: np.ndarray, found: Matching) -> np.ndarray:
    """A `FAMILY` for each of the network's answers."""
    middles = answers[:, PLACE].copy().view(_POINT)[:, 0]
    near = nearest(middles, found.rows), nearest(middles, found.before)
    splits = found.hypotheses[found.hypotheses["second_row"] != NONE]
    return _find_families(answers, *near, found.before, found.rows, found.sources, splits)


@kernel
def _nearest_row(rows: np.ndarray, near: np.ndarray, x: float, y: float) -> int:
    best, least = NONE, _SISTER_REACH**2
    for row in near:
        if row == NONE:
            break
        square = (rows[row]["x"] - x) ** 2 + (rows[row]["y"] - y) ** 2
        if square < least:
            best, least = row, square
    return best


@kernel
def _find_families(
    answers: np.ndarray,
    near_rows: np.ndarray,
    near_tracks: np.ndarray,
    before: np.ndarray,
    rows: np.ndarray,
    sources: np.ndarray,
    splits: np.ndarray,
) -> np.ndarray:
    families = np.zeros(len(answers), FAMILY)
    for index, answer in enumerate(answers):
        family, x, y = families[index], answer[net.DX], answer[net.DY]
        axis = complex(answer[net.AXIS_COS], answer[net.AXIS_SIN])
        half = np.sqrt(axis * abs(axis)) / 2
        first = _nearest_row(rows, near_rows[index], x + half.real, y + half.imag)
        second = _nearest_row(rows, near_rows[index], x - half.real, y - half.imag)
        first, second = first if first != NONE else second, second if second != NONE else first
        family["mother"], family["first"], family["second"] = NONE, first, second
        if first == NONE:
            continue
        family["x"] = (rows[first]["x"] + rows[second]["x"]) / 2 if first != second else x
        family["y"] = (rows[first]["y"] + rows[second]["y"]) / 2 if first != second else y
        mass = rows[first]["mass"] + (second != first) * rows[second]["mass"]
        least = np.inf
        for track in near_tracks[index]:
            if track == NONE:
                break
            past = before[track]
            cost = ((past["x"] - x) ** 2 + (past["y"] - y) ** 2) / _MOTHER_STEP**2
            cost += min((np.log(past["mass"] / mass) / _MOTHER_MASS) ** 2, 4.0)
            cost += 2 * is_new(past) + past["missed_frames"]
            cost -= 2 * (int(sources[first] == track) + int(sources[second] == track))
            if cost < least:
                family["mother"], least = track, cost
        for row in (first, second):
            source = sources[row]
            if source != NONE and source != family["mother"] and not is_new(before[source]):
                family["strangers"] += 1
        for entry in splits:
            low, high = (
                min(entry["row"], entry["second_row"]),
                max(entry["row"], entry["second_row"]),
            )
            if low == min(first, second) and high == max(first, second):
                family["split"] += entry["probability"]
    return families
