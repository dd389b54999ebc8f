"""Choosing, among all the ways to explain a frame, those that fit together best.

A hypothesis uses tracks and nuclei, each of which can be used once. Belief propagation gives each
hypothesis its probability given its rivals, in time proportional to their number.
"""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.tracking.evidence import came_apart, same_chromatin, same_nucleus
from cellcue.tracking.field import NEIGHBOURS
from cellcue.tracking.records import NONE, TRACK, mass_change, unite

# A link has one track and one row. A split has a second row, and a merger a second track.
HYPOTHESIS = np.dtype(
    [
        *((name, int) for name in ("track", "second_track", "row", "second_row")),
        ("odds", float),
        ("probability", float),
        ("chosen", bool),
    ],
    align=True,
)

_LEAST_STEP = 0.04
_STEP_PER_ROOT_HOUR = 0.06  # How far, in diameters, a nucleus wanders at the least.
_MISSED_FRAME_ODDS = 2.0
_BEYOND_DOUBT_ODDS = 12.0  # Most tracks fit their nearest nucleus this well, and need no rivals.
_MOST_MASS_CHANGE = 0.4
_MOST_CENTRE_STEP = 0.7
_ROUNDS = 12


@kernel
def _add(table: np.ndarray, count: int, members: tuple[int, int, int, int], odds: float) -> int:
    if not odds > 0:
        return count
    entry = table[count]
    entry["track"], entry["second_track"], entry["row"], entry["second_row"] = members
    entry["odds"], entry["chosen"] = np.exp(odds), False
    return count + 1


@kernel
def _could_hold(one: np.void, a: np.void, b: np.void, usual_step: float) -> bool:
    """A quick test that spares most triples the logarithms: is `one` about where both are?"""
    mass = a["mass"] + b["mass"]
    dx = (a["mass"] * a["x"] + b["mass"] * b["x"]) / mass - one["x"]
    dy = (a["mass"] * a["y"] + b["mass"] * b["y"]) / mass - one["y"]
    is_near = dx * dx + dy * dy < (_MOST_CENTRE_STEP + 2 * usual_step) ** 2
    return is_near and abs(mass_change(one, mass)) < _MOST_MASS_CHANGE


@kernel
def _likely_step(track: np.void, time_s: float, usual_step: float) -> float:
    hours = abs(time_s - track["seen_s"]) / 3600
    return max(_LEAST_STEP + _STEP_PER_ROOT_HOUR * np.sqrt(hours), usual_step)


@kernel
def propose(
    tracks: np.ndarray,
    seen: np.ndarray,
    near_rows: np.ndarray,
    near_tracks: np.ndarray,
    usual_step: float,
) -> np.ndarray:
    """Every plausible `HYPOTHESIS`. The `near` tables list neighbours in the other frame."""
    table = np.empty((len(tracks) + len(seen)) * NEIGHBOURS * (NEIGHBOURS + 1) // 2, HYPOTHESIS)
    both = np.zeros(1, TRACK)[0]
    count = 0
    for index in range(len(tracks)):
        track = tracks[index]
        absence = _MISSED_FRAME_ODDS * track["missed_frames"]
        for slot in range(NEIGHBOURS):
            row = near_rows[index, slot]
            if row == NONE:
                break
            a = seen[row]
            step = _likely_step(track, a["seen_s"], usual_step)
            odds = same_nucleus(track, a, step) - absence
            count = _add(table, count, (index, NONE, row, NONE), odds)
            if slot == 0 and odds > _BEYOND_DOUBT_ODDS:
                break
            for other in near_rows[index, :slot]:
                b = seen[other]
                if not _could_hold(track, a, b, usual_step):
                    continue
                unite(a, b, both)
                odds = came_apart(track, a, b, both, step) - absence
                count = _add(table, count, (index, NONE, row, other), odds)
    for row in range(len(seen)):
        for slot in range(1, NEIGHBOURS):
            index = near_tracks[row, slot]
            if index == NONE:
                break
            for other in near_tracks[row, :slot]:
                a, b = tracks[index], tracks[other]
                if (
                    a["missed_frames"]
                    or b["missed_frames"]
                    or not _could_hold(seen[row], a, b, usual_step)
                ):
                    continue
                unite(a, b, both)
                odds = same_chromatin(
                    seen[row], a, b, both, _likely_step(a, seen[row]["seen_s"], usual_step)
                )
                count = _add(table, count, (index, other, row, NONE), odds)
    return table[:count]


@kernel
def decide(hypotheses: np.ndarray, track_count: int, row_count: int) -> None:
    """Fill in each hypothesis's probability, and choose the likeliest that do not collide."""
    spare = track_count + row_count  # Stands for the third member that a link lacks.
    uses = np.full((len(hypotheses), 3), spare)
    for index, entry in enumerate(hypotheses):
        uses[index, 0], uses[index, 1] = entry["track"], track_count + entry["row"]
        if entry["second_track"] != NONE:
            uses[index, 2] = entry["second_track"]
        elif entry["second_row"] != NONE:
            uses[index, 2] = track_count + entry["second_row"]
    claims = np.zeros(spare + 1, np.int64)
    for member in uses.ravel():
        claims[member] += member != spare
    contested, count = np.empty(len(hypotheses), np.int64), 0
    for index, entry in enumerate(hypotheses):
        most = max(claims[uses[index, 0]], claims[uses[index, 1]], claims[uses[index, 2]])
        entry["probability"], entry["chosen"] = 1 - 1 / (1 + entry["odds"]), most == 1
        contested[count] = index
        count += most > 1
    bids, totals = np.zeros(uses.shape), np.zeros(spare + 1)
    rivals, doubts = np.ones(3), np.empty(count)
    for _ in range(_ROUNDS):
        for rank in range(count):
            index = contested[rank]
            members = 2 if uses[index, 2] == spare else 3
            rivalry = 1.0
            for member in range(members):
                rivals[member] = 1 + max(totals[uses[index, member]] - bids[index, member], 0.0)
                rivalry *= rivals[member]
            odds = hypotheses[index]["odds"] / rivalry
            for member in range(members):
                bid = odds * rivals[member]
                totals[uses[index, member]] += bid - bids[index, member]
                bids[index, member] = bid
            doubts[rank] = 1 / (1 + odds)
    taken = np.zeros(spare + 1, np.bool_)
    for rank in np.argsort(doubts, kind="mergesort"):
        index = contested[rank]
        entry = hypotheses[index]
        entry["probability"] = 1 - doubts[rank]
        if not (taken[uses[index, 0]] or taken[uses[index, 1]] or taken[uses[index, 2]]):
            entry["chosen"] = True
            for member in uses[index]:
                taken[member] = member != spare
