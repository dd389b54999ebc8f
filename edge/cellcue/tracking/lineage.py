"""Mothers and daughters. A detector says that a cell has divided; this keeps the books."""

import numpy as np

from cellcue.compute.jit import brief_kernel, kernel
from cellcue.tracking.records import NONE

# A daughter is newborn for this long and this many frames, or else for the longest time.
_NEWBORN_S, _NEWBORN_FRAMES, _NEWBORN_AT_MOST_S = 330.0, 10, 6 * 3600.0
# Sisters are apart within this time, or two frames.
PARTING_S, PARTING_FRAMES = 240.0, 2


@kernel
def is_newborn(track: np.void) -> bool:
    return not np.isnan(track["divided_s"]) and not track["dividing"]


@kernel
def just_divided(track: np.void) -> bool:
    """So lately that no evidence could make it a mother again."""
    if np.isnan(track["divided_s"]):
        return False
    age_s = track["seen_s"] - track["divided_s"]
    return age_s <= _NEWBORN_S or track["frames_since_division"] <= PARTING_FRAMES


@kernel
def is_new(track: np.void) -> bool:
    """Whether it is so young that it may be a sister which was not recognised at first."""
    return track["age_frames"] < 1 or track["seen_s"] - track["first_seen_s"] < PARTING_S


@kernel
def mark_division(track: np.void, dividing: bool) -> None:
    track["divided_s"], track["frames_since_division"] = track["seen_s"], 0
    track["dividing"] = dividing


@kernel
def make_daughter(track: np.void, mother_id: int) -> None:
    if track["age_frames"]:
        track["id"], track["first_seen_s"], track["age_frames"] = 0, track["seen_s"], 0
    track["parent"], track["resting_mass"] = mother_id, track["mass"]
    track["absorbed_id"] = track["absorbed_parent"] = 0
    mark_division(track, False)


@kernel
def age_lineage(track: np.void) -> None:
    """Count a frame since the track's division, and forget one that is long past."""
    if np.isnan(track["divided_s"]):
        return
    track["frames_since_division"] += 1
    age_s = track["seen_s"] - track["divided_s"]
    grown = age_s > _NEWBORN_S and track["frames_since_division"] >= _NEWBORN_FRAMES
    if grown or age_s > _NEWBORN_AT_MOST_S:
        track["divided_s"], track["dividing"] = np.nan, False


@brief_kernel
def record_division(
    before: np.ndarray,
    rows: np.ndarray,
    sources: np.ndarray,
    used: np.ndarray,
    mother_id: int,
    daughters: tuple[int, int],
) -> None:
    """Amend what `carry_over` made of `before`. Equal `daughters` are still one object."""
    if daughters[0] == daughters[1]:
        if not just_divided(rows[daughters[0]]):
            mark_division(rows[daughters[0]], True)
        return
    displaced = NONE
    for row in daughters:
        if rows[row]["parent"] == mother_id and is_newborn(rows[row]):
            continue
        source = sources[row]
        # A neighbour that had been taken for this daughter is out of sight after all.
        if source != NONE and before[source]["id"] != mother_id and not is_new(before[source]):
            displaced = source
        make_daughter(rows[row], mother_id)
        sources[row] = NONE
    for index in range(len(before)):
        used[index] |= before[index]["id"] == mother_id
    for track in rows:
        if displaced != NONE and track["id"] == before[displaced]["id"]:
            displaced = NONE
    for row, track in enumerate(rows):
        if track["id"] == mother_id:  # She had been taken for that neighbour, or for a third piece.
            track["id"], track["parent"], sources[row] = 0, 0, displaced
            if displaced != NONE:
                track["id"], track["parent"] = before[displaced]["id"], before[displaced]["parent"]
            displaced = NONE
    if displaced != NONE:
        used[displaced] = False
