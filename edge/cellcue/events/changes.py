"""Where the tracker found change, and so where the anaphase network has to look."""

import numpy as np

from cellcue.compute.jit import brief_kernel, kernel
from cellcue.tracking.field import nearest
from cellcue.tracking.lineage import is_newborn
from cellcue.tracking.records import NONE, distance

# With so few nuclei there is time to look at all, whatever the tracker makes of them.
_FEW_TRACKS = 16
_LEAST_SPLIT_PROBABILITY = 0.05
_MOST_MASS_KEPT = 0.75
# The growth in variance along some axis that is worth a look, between fast and slow frames.
_FAST_STRETCH, _SLOW_STRETCH = 1.15, 3.0
_FARTHEST_SISTERS = 2.2
_SAME_PLACE = 0.45


@kernel
def _stretch(past: np.void, now: np.void) -> float:
    """The most by which the variance along any axis exceeds its recent value."""
    xx, xy, yy = past["recent_var_x"], past["recent_cov_xy"], past["recent_var_y"]
    determinant = max(xx * yy - xy * xy, 1e-12)
    mean = (yy * now["var_x"] - 2 * xy * now["cov_xy"] + xx * now["var_y"]) / (2 * determinant)
    product = (now["var_x"] * now["var_y"] - now["cov_xy"] ** 2) / determinant
    return mean + np.sqrt(max(mean * mean - product, 0.0))


@brief_kernel
def changed_places(
    before: np.ndarray,
    rows: np.ndarray,
    sources: np.ndarray,
    used: np.ndarray,
    hypotheses: np.ndarray,
    watched: np.ndarray,
    slowness: float,
) -> np.ndarray:
    """`(N, 2)` places in diameters, with the `watched` ones; a near repeat is left out."""
    places = [(x, y) for x, y in watched]
    for entry in hypotheses:
        likely = entry["chosen"] or entry["probability"] > _LEAST_SPLIT_PROBABILITY
        if likely and entry["second_row"] != NONE:
            a, b = rows[entry["row"]], rows[entry["second_row"]]
            places.append(((a["x"] + b["x"]) / 2, (a["y"] + b["y"]) / 2))
    least_stretch = _FAST_STRETCH * (_SLOW_STRETCH / _FAST_STRETCH) ** slowness
    continuations = np.bincount(sources + 1, minlength=len(before) + 1)[1:]
    new = rows[sources == NONE]
    near_rows, new_count = nearest(new["x"], new["y"], rows), 0
    for row, now in enumerate(rows):
        if sources[row] == NONE:
            other = near_rows[new_count, 1]
            new_count += 1
            if other != NONE and distance(now, rows[other]) < _FARTHEST_SISTERS:
                places.append(
                    ((now["x"] + rows[other]["x"]) / 2, (now["y"] + rows[other]["y"]) / 2)
                )
            continue
        past = before[sources[row]]
        shrank = now["mass"] < _MOST_MASS_KEPT * past["mass"] and not now["on_edge"]
        stretched = not (shrank or is_newborn(past)) and _stretch(past, now) > least_stretch
        if shrank and continuations[sources[row]] == 1:
            places.append((past["x"], past["y"]))
        elif len(before) <= _FEW_TRACKS or stretched:
            places.append((now["x"], now["y"]))
    for index, past in enumerate(before):
        if not (used[index] or past["missed_frames"] or past["on_edge"]):
            places.append((past["x"], past["y"]))
    listed = np.empty((len(places), 2))
    for index, (x, y) in enumerate(places):
        listed[index, 0], listed[index, 1] = x, y
    return listed[first_within(listed, _SAME_PLACE)]


@kernel
def first_within(places: np.ndarray, radius: float) -> np.ndarray:
    """Mark those of `(N, 2)` places that have no earlier marked one within `radius`."""
    order = np.argsort(places[:, 1].copy(), kind="mergesort")
    ys, kept = places[:, 1][order], np.zeros(len(places), np.bool_)
    for index in range(len(places)):
        x, y, alone = places[index, 0], places[index, 1], True
        for other in order[np.searchsorted(ys, y - radius) : np.searchsorted(ys, y + radius)]:
            if (
                kept[other]
                and (places[other, 0] - x) ** 2 + (places[other, 1] - y) ** 2 < radius**2
            ):
                alone = False
        kept[index] = alone
    return kept
