"""Mitotic entry and death: a nucleus that was at rest condenses, and is classed accordingly.

Neither sign suffices. Small or grainy nuclei can be misclassed all their lives, and an outline
shrinks whenever a segmenter cuts it otherwise.
"""

import numpy as np

from cellcue.bundle.roles import DEATH, MITOTIC_ENTRY, ClassRoles
from cellcue.compute.jit import kernel
from cellcue.core.frame import Frame
from cellcue.core.results import Event
from cellcue.events.detector import SURE
from cellcue.tracking.tracker import Step

# What a track remembers. Times are those of frames; a spell that has not begun is NaN.
_MEMORY = np.dtype(
    [
        ("track", np.int64),
        ("first_seen_s", float),
        ("seen_s", float),
        ("resting_area_px", float),  # 0 until it has been seen whole and at rest.
        ("rested_frames", np.int64),
        ("dying_since_s", float),
        ("entered", bool),
        ("died", bool),
    ],
    align=True,
)
_MOST_SHARE_AT_REST = 0.3
_RESTING_MEMORY_S = 900.0
# A daughter's chromatin is still spreading for this long, and for so many frames.
_NEWBORN_S, _NEWBORN_FRAMES = 600.0, 3
# Entry's log odds are those of its classes, and these for the log of the area's fall.
_ENTRY_ODDS, _ENTRY_ODDS_OF_SHRINKING, _MOST_SHRINKING = -1.5, 7.0, 0.6
_LEAST_ENTRY_SHRINKING = 0.05
# Longer than a healthy prometaphase, which can look like fragments.
_DYING_S = 1500.0
_LEAST_DEATH_SHRINKING = 0.3
_LEAST_SHARE = 1e-3


class FateDetector:
    """Finds `mitotic_entry` and `death`, each once a track, for any classes that have the `roles`.

    A cell that is already condensed when it is first seen has no event: its start was missed.
    """

    def __init__(self, roles: ClassRoles) -> None:
        # Where the classes tell, a cell that is already in anaphase is not entering.
        entering = roles.before_anaphase if roles.before_anaphase.any() else roles.mitotic
        self._masks = np.array([entering, roles.dying, roles.mitotic | roles.dying])
        self._memory = np.zeros(0, _MEMORY)

    def detect(self, frame: Frame, step: Step) -> list[Event]:
        cells = step.cells
        self._memory, confidences = _advance(
            self._memory,
            step.sources,
            cells.track,
            cells.parent,
            cells.area_px,
            cells.on_edge,
            cells.probabilities,
            self._masks,
            float(frame.time_s),
        )
        return [
            Event(
                (MITOTIC_ENTRY, DEATH)[kind],
                int(cells.track[row]),
                float(cells.x_px[row]),
                float(cells.y_px[row]),
                float(confidences[row, kind]),
                "condensed",
            )
            for row, kind in np.argwhere(confidences)
        ]

    def forget(self) -> None:
        self._memory = self._memory[:0]


@kernel
def _advance(
    before: np.ndarray,
    sources: np.ndarray,
    tracks: np.ndarray,
    parents: np.ndarray,
    areas_px: np.ndarray,
    on_edge: np.ndarray,
    probabilities: np.ndarray,
    masks: np.ndarray,
    time_s: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The memory for `sources`, and each cell's `(entry, death)` confidence, or 0 for no event."""
    memory, confidences = np.zeros(len(sources), _MEMORY), np.zeros((len(tracks), 2))
    shares = np.empty(len(masks))
    for row, source in enumerate(sources):
        if 0 <= source < len(before) and (
            row >= len(tracks) or before[source]["track"] == tracks[row]
        ):
            memory[row] = before[source]
        if row >= len(tracks):
            continue
        cell = memory[row]
        if cell["track"] == 0:
            cell["track"], cell["first_seen_s"], cell["dying_since_s"] = tracks[row], time_s, np.nan
        if on_edge[row]:  # What the edge hides would pass for shrinking.
            continue
        shares[:] = 0
        for kind in range(len(masks)):
            for label in range(masks.shape[1]):
                shares[kind] += masks[kind, label] * probabilities[row, label]
        if cell["resting_area_px"] > 0 and not _is_newborn(cell, parents[row], time_s):
            shrinking = np.log(cell["resting_area_px"] / areas_px[row])
            confidences[row, 0] = _entry(cell, shares[0], shrinking)
            confidences[row, 1] = _death(cell, shares[1], shrinking, time_s)
        if shares[2] < _MOST_SHARE_AT_REST:
            _rest(cell, areas_px[row], time_s)
        cell["seen_s"] = time_s
    return memory, confidences


@kernel
def _is_newborn(cell: np.void, parent: int, time_s: float) -> bool:
    young = time_s - cell["first_seen_s"] < _NEWBORN_S or cell["rested_frames"] < _NEWBORN_FRAMES
    return parent != 0 and young


@kernel
def _entry(cell: np.void, share: float, shrinking: float) -> float:
    if cell["entered"] or cell["died"] or shrinking < _LEAST_ENTRY_SHRINKING:
        return 0.0
    odds = share / max(1 - share, _LEAST_SHARE)
    odds *= np.exp(_ENTRY_ODDS + _ENTRY_ODDS_OF_SHRINKING * min(shrinking, _MOST_SHRINKING))
    cell["entered"] = odds / (1 + odds) >= SURE
    return odds / (1 + odds) if cell["entered"] else 0.0


@kernel
def _death(cell: np.void, share: float, shrinking: float, time_s: float) -> float:
    if cell["died"] or share < SURE or shrinking < _LEAST_DEATH_SHRINKING:
        cell["dying_since_s"] = np.nan
        return 0.0
    if np.isnan(cell["dying_since_s"]):
        cell["dying_since_s"] = time_s
    cell["died"] = time_s - cell["dying_since_s"] >= _DYING_S
    return min(share, 1.0) if cell["died"] else 0.0


@kernel
def _rest(cell: np.void, area_px: float, time_s: float) -> None:
    kept = np.exp(-abs(time_s - cell["seen_s"]) / _RESTING_MEMORY_S)
    kept = min(kept, 1 - 1 / (cell["rested_frames"] + 1))
    cell["resting_area_px"] = kept * cell["resting_area_px"] + (1 - kept) * area_px
    cell["rested_frames"] += 1
