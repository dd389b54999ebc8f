"""Carrying tracks into a new frame, and noting the divisions among them."""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.tracking.association import NONE
from cellcue.tracking.parting import learn_plate, parting_confidence
from cellcue.tracking.records import ONSET, TRACK, unite

LEAST_CONFIDENCE = 0.1  # Weaker evidence of an onset is not even reported.
SURE = 0.5
_ONSET_LASTS_S = 120.0  # Until then, further parting still adds to the same onset's confidence.
_PIECE_S = 180.0
_RESTING_MEMORY_S = 6 * 3600.0
_DYING_MEMORY_S = 3600.0
# A newborn cannot divide until all three have passed: a time, some frames, and its swelling.
_NEWBORN_S = 300.0
_NEWBORN_FRAMES = 6
_NEWBORN_SWELLING = 1.3
_NEWBORN_AT_MOST_S = 3 * 3600.0


@kernel
def _continue(past: np.void, seen: np.void, rows: np.ndarray, row: int) -> None:
    """Make `rows[row]` the track `past`, now seen as `seen`."""
    rows[row] = past
    track, elapsed_s = rows[row], abs(seen["seen_s"] - past["seen_s"])
    track["x"], track["y"], track["area"] = seen["x"], seen["y"], seen["area"]
    track["var_x"], track["cov_xy"], track["var_y"] = seen["var_x"], seen["cov_xy"], seen["var_y"]
    track["mass"], track["on_edge"], track["seen_s"] = seen["mass"], seen["on_edge"], seen["seen_s"]
    track["mitotic"], track["dying"], track["missed_frames"] = seen["mitotic"], seen["dying"], 0
    track["clarity"], track["focus"] = seen["clarity"], seen["focus"]
    track["in_clump"] = seen["in_clump"]
    fading = np.exp(-elapsed_s / _RESTING_MEMORY_S)
    track["resting_area"] = max(fading * past["resting_area"], seen["area"])
    track["resting_mass"] = max(fading * past["resting_mass"], seen["mass"])
    share = -np.expm1(-elapsed_s / _DYING_MEMORY_S)
    track["resting_dying"] += share * (seen["dying"] - past["resting_dying"])
    if np.isnan(track["divided_s"]):
        return
    track["frames_since_division"] += 1
    track["least_area"] = min(track["least_area"], track["area"])
    age_s = track["seen_s"] - track["divided_s"]
    swollen = not track["parted"] and track["area"] > _NEWBORN_SWELLING * track["least_area"]
    old_enough = age_s > _NEWBORN_S and track["frames_since_division"] >= _NEWBORN_FRAMES
    if old_enough and (swollen or age_s > _NEWBORN_AT_MOST_S):
        track["divided_s"], track["parted"] = np.nan, False


@kernel
def mark_division(track: np.void, parted: bool) -> None:
    track["divided_s"], track["frames_since_division"] = track["seen_s"], 0
    track["least_area"], track["parted"] = track["area"], parted


@kernel
def _may_divide(track: np.void, time_s: float) -> bool:
    still_parting = track["parted"] and time_s - track["divided_s"] <= _ONSET_LASTS_S
    return still_parting or np.isnan(track["divided_s"])


@kernel
def note_onset(onset: np.void, mother: np.void, x: float, y: float, apart: bool) -> None:
    onset["mother"], onset["apart"] = mother["id"], apart
    onset["x"], onset["y"] = x, y


@kernel
def _follow_link(
    past: np.void, seen: np.ndarray, row: int, rows: np.ndarray, onset: np.void
) -> None:
    _continue(past, seen[row], rows, row)
    track, elapsed_s = rows[row], seen[row]["seen_s"] - past["seen_s"]
    if _may_divide(past, track["seen_s"]):
        onset["confidence"] = parting_confidence(past, track, elapsed_s)
        note_onset(onset, past, track["x"], track["y"], False)
    if np.isnan(track["divided_s"]):
        if onset["confidence"] >= SURE:
            mark_division(track, True)
        elif track["plate_frames"] or track["seen_s"] > track["piece_until_s"]:
            learn_plate(track, elapsed_s)


@kernel
def _follow_merger(a: np.void, b: np.void, seen: np.ndarray, row: int, rows: np.ndarray) -> None:
    """The heavier track `a` carries on, and holds the lighter one's id until they come apart."""
    _continue(a, seen[row], rows, row)
    track = rows[row]
    track["absorbed_id"], track["absorbed_parent"] = b["id"], b["parent"]
    if np.isnan(track["divided_s"]) and not np.isnan(b["divided_s"]):
        mark_division(track, False)


@kernel
def _follow_break(past: np.void, seen: np.ndarray, row: int, second: int, rows: np.ndarray) -> None:
    """Both pieces share the past. The heavier keeps the id; the other takes any that it held."""
    mass = seen[row]["mass"] + seen[second]["mass"]
    for part in (row, second):
        _continue(past, seen[part], rows, part)
        piece = rows[part]
        piece["resting_area"] = max(past["resting_area"] * piece["mass"] / mass, piece["area"])
        piece["resting_mass"] = piece["mass"]
        piece["absorbed_id"] = piece["absorbed_parent"] = 0
        piece["piece_until_s"] = piece["seen_s"] + _PIECE_S
    lighter = rows[second if seen[second]["mass"] <= seen[row]["mass"] else row]
    lighter["id"], lighter["parent"] = past["absorbed_id"], past["absorbed_parent"]
    lighter["plate_frames"] = 0


@kernel
def _weigh_pair(entry: np.void, past: np.void, seen: np.ndarray, onset: np.void) -> float:
    """Note a pair's onset, and return the belief that the pair are sisters."""
    a, b = seen[entry["row"]], seen[entry["second_row"]]
    both = np.zeros(1, TRACK)[0]
    unite(a, b, both)
    parting = parting_confidence(past, both, a["seen_s"] - past["seen_s"])
    belief = max(entry["division_share"], parting)
    if _may_divide(past, a["seen_s"]):
        onset["confidence"] = entry["probability"] * belief
        note_onset(onset, past, (a["x"] + b["x"]) / 2, (a["y"] + b["y"]) / 2, True)
    elif not past["parted"]:
        return 0.0
    return belief


@kernel
def carry_over(
    tracks: np.ndarray, seen: np.ndarray, hypotheses: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Apply the chosen hypotheses.

    Returns the track of each nucleus (id 0 if it needs a new one), the row of `tracks` whose
    past it shares (or `NONE`), which of `tracks` were accounted for, and the onsets.
    """
    rows, sources = seen.copy(), np.full(len(seen), NONE)
    used = np.zeros(len(tracks), np.bool_)
    onsets = np.zeros(len(hypotheses), ONSET)
    for index, entry in enumerate(hypotheses):
        source, row, second = entry["track"], entry["row"], entry["second_row"]
        belief = 0.0
        if second != NONE and (entry["chosen"] or entry["probability"] >= LEAST_CONFIDENCE):
            belief = _weigh_pair(entry, tracks[source], seen, onsets[index])
        if not entry["chosen"]:
            continue
        used[source] = True
        if entry["second_track"] != NONE:
            other = entry["second_track"]
            used[other] = True
            if tracks[other]["mass"] > tracks[source]["mass"]:
                source, other = other, source
            _follow_merger(tracks[source], tracks[other], seen, row, rows)
            sources[row] = source
        elif second == NONE:
            _follow_link(tracks[source], seen, row, rows, onsets[index])
            sources[row] = source
        elif belief >= SURE:
            for daughter in (row, second):
                rows[daughter]["parent"] = tracks[source]["id"]
                mark_division(rows[daughter], False)
        else:
            _follow_break(tracks[source], seen, row, second, rows)
            sources[row] = sources[second] = source
    return rows, sources, used, onsets
