"""A second look at nuclei that broke in two without looking like sisters.

Sisters caught at the very start of anaphase, and a prometaphase that segmentation has cut in two,
look alike. Only the former go on to move apart, so the pieces are watched for a short while.

A broken track is its last `TRACK` in one piece. Its `id` and `absorbed_id` are the two pieces'.
"""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.tracking.association import likely_step
from cellcue.tracking.evidence import not_sisters, sisters
from cellcue.tracking.lineage import SURE, mark_division, note_onset
from cellcue.tracking.records import ONSET, TRACK, unite

_WATCH_S = 300.0  # And always one frame.


@kernel
def broken_tracks(
    earlier: np.ndarray, tracks: np.ndarray, rows: np.ndarray, sources: np.ndarray
) -> np.ndarray:
    """`earlier`, then those of `tracks` that two `rows` continue, unless they were two before."""
    broken = np.empty(len(earlier) + len(rows), TRACK)
    for count in range(len(earlier)):
        broken[count] = earlier[count]
    count = len(earlier)
    for row, source in enumerate(sources):
        if source < 0 or rows[row]["id"] == tracks[source]["id"]:
            continue
        if not tracks[source]["absorbed_id"]:
            broken[count] = tracks[source]
            broken[count]["absorbed_id"] = rows[row]["id"]
            count += 1
    return broken[:count]


@kernel
def look_again(
    broken: np.ndarray, rows: np.ndarray, time_s: float, unrest: float
) -> tuple[np.ndarray, np.ndarray]:
    """Make daughters of the pieces among `rows` that are sisters after all.

    Returns the broken tracks that are still worth watching, and the onsets.
    """
    watched, onsets = np.zeros(len(broken), np.bool_), np.zeros(len(broken), ONSET)
    both = np.zeros(1, TRACK)[0]
    ids = rows["id"].copy()
    for index in range(len(broken)):
        whole, first, second = broken[index], -1, -1
        for row in range(len(ids)):
            first = row if ids[row] == whole["id"] else first
            second = row if ids[row] == whole["absorbed_id"] else second
        if first < 0 or second < 0:
            continue
        a, b = rows[first], rows[second]
        unite(a, b, both)
        step = likely_step(whole, time_s, unrest)
        rival = not_sisters(whole, a, b, both, step)
        belief = 1 / (1 + np.exp(rival - sisters(whole, a, b, both, step)))
        if np.isnan(a["divided_s"]) and np.isnan(b["divided_s"]):
            onsets[index]["confidence"] = belief
            note_onset(onsets[index], whole, (a["x"] + b["x"]) / 2, (a["y"] + b["y"]) / 2, True)
        elif not (a["parted"] and b["parted"]):
            continue
        if belief >= SURE:
            for daughter in (a, b):
                daughter["id"], daughter["parent"] = 0, whole["id"]
                mark_division(daughter, False)
        watched[index] = belief < SURE and time_s - whole["seen_s"] < _WATCH_S
    return broken[watched], onsets
