"""Carrying tracks into a new frame, by the hypotheses that were chosen."""

import numpy as np

from cellcue.compute.jit import brief_kernel, kernel
from cellcue.tracking.lineage import age_lineage, make_daughter
from cellcue.tracking.records import NONE, least_variance

_RESTING_MEMORY_S = 6 * 3600.0
_SHAPE_MEMORY_S = 40.0
_FIRST_JITTER, _JITTER_MEMORY_FRAMES = 0.15, 10


@kernel
def _continue(past: np.void, seen: np.void, rows: np.ndarray, row: int) -> None:
    """Make `rows[row]` the track `past`, now seen as `seen`."""
    rows[row] = past
    track, elapsed_s = rows[row], abs(seen["seen_s"] - past["seen_s"])
    track["x"], track["y"], track["area"] = seen["x"], seen["y"], seen["area"]
    track["var_x"], track["cov_xy"], track["var_y"] = seen["var_x"], seen["cov_xy"], seen["var_y"]
    track["mass"], track["on_edge"], track["seen_s"] = seen["mass"], seen["on_edge"], seen["seen_s"]
    track["missed_frames"], track["age_frames"] = 0, past["age_frames"] + 1
    fading = np.exp(-elapsed_s / _RESTING_MEMORY_S)
    track["resting_mass"] = max(fading * past["resting_mass"], seen["mass"])
    track["thickening"] = np.log(
        least_variance(seen["var_x"], seen["cov_xy"], seen["var_y"])
        / least_variance(past["recent_var_x"], past["recent_cov_xy"], past["recent_var_y"])
    )
    share = max(1 / track["age_frames"], 1 / _JITTER_MEMORY_FRAMES)
    latest = abs(past["thickening"]) if past["age_frames"] else _FIRST_JITTER
    # The start of a lasting change must not pass for jitter.
    latest = min(latest, max(2 * past["jitter"], _FIRST_JITTER * share * 4))
    track["jitter"] += share * (latest - past["jitter"])
    share = min(elapsed_s / _SHAPE_MEMORY_S, 1.0)
    track["recent_var_x"] += share * (seen["var_x"] - past["recent_var_x"])
    track["recent_cov_xy"] += share * (seen["cov_xy"] - past["recent_cov_xy"])
    track["recent_var_y"] += share * (seen["var_y"] - past["recent_var_y"])
    age_lineage(track)


@kernel
def _follow_merger(a: np.void, b: np.void, seen: np.ndarray, row: int, rows: np.ndarray) -> None:
    """The heavier track `a` carries on, and holds the lighter one's id until they come apart."""
    _continue(a, seen[row], rows, row)
    track = rows[row]
    track["absorbed_id"], track["absorbed_parent"] = b["id"], b["parent"]


@kernel
def _follow_split(past: np.void, seen: np.ndarray, row: int, second: int, rows: np.ndarray) -> None:
    """Both pieces share the past. The heavier keeps the id; the other takes any that it held."""
    for part in (row, second):
        _continue(past, seen[part], rows, part)
        piece = rows[part]
        piece["resting_mass"] = piece["mass"]
        piece["absorbed_id"] = piece["absorbed_parent"] = 0
    lighter = rows[second if seen[second]["mass"] <= seen[row]["mass"] else row]
    lighter["id"], lighter["parent"] = past["absorbed_id"], past["absorbed_parent"]
    if not lighter["id"]:
        lighter["first_seen_s"], lighter["age_frames"] = lighter["seen_s"], 0


@brief_kernel
def carry_over(
    tracks: np.ndarray, seen: np.ndarray, hypotheses: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Apply the chosen hypotheses.

    Returns the track of each nucleus (id 0 if it needs a new one), the row of `tracks` whose
    past it shares (or `NONE`), and which of `tracks` were accounted for.
    """
    rows, sources = seen.copy(), np.full(len(seen), NONE)
    used = np.zeros(len(tracks), np.bool_)
    for entry in hypotheses:
        if not entry["chosen"]:
            continue
        source, row, second = entry["track"], entry["row"], entry["second_row"]
        used[source] = True
        if entry["second_track"] != NONE:
            other = entry["second_track"]
            used[other] = True
            if tracks[other]["mass"] > tracks[source]["mass"]:
                source, other = other, source
            _follow_merger(tracks[source], tracks[other], seen, row, rows)
            sources[row] = source
        elif second == NONE:
            _continue(tracks[source], seen[row], rows, row)
            sources[row] = source
        elif tracks[source]["dividing"] and not tracks[source]["absorbed_id"]:
            make_daughter(rows[row], tracks[source]["id"])
            make_daughter(rows[second], tracks[source]["id"])
        else:
            _follow_split(tracks[source], seen, row, second, rows)
            sources[row] = sources[second] = source
    return rows, sources, used
