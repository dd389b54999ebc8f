"""Mitotic entry and death: a nucleus that was at rest condenses, and is classed accordingly.

Neither sign suffices. Small or grainy nuclei can be misclassed all their lives, and an outline
shrinks whenever a segmenter cuts it otherwise.
"""

import numpy as np

from cellcue.bundle.roles import DEATH, MITOTIC_ENTRY, ClassRoles
from cellcue.compute.jit import brief_kernel, kernel
from cellcue.core.frame import Frame
from cellcue.core.results import Event
from cellcue.events.detector import SURE
from cellcue.tracking.tracker import Step
from cellcue.vision.sizes import principal_variances

# A nucleus's look is the logs of these. Its texture is its pixels' deviation over their mean.
_AREA, _INTENSITY, _TEXTURE = range(3)
# The probabilities of the classes that show entry, any mitosis, and death.
_ENTERING, _MITOTIC, _DYING = range(3)
_MEMORY = np.dtype(
    [
        ("track", np.int64),
        ("first_seen_s", float),
        ("seen_s", float),
        ("resting_look", float, 3),
        ("rested_frames", np.int64),
        ("dying_since_s", float),  # NaN unless it now looks dying.
        ("entered", bool),
        ("died", bool),
    ],
    align=True,
)
_MOST_SHARE_AT_REST = 0.3
# The resting look follows the nucleus with this delay; with the longer one while it condenses.
_RESTING_MEMORY_S, _CONDENSING_MEMORY_S = 900.0, 3 * 3600.0
# A daughter's chromatin is still spreading for this long, and for so many frames.
_NEWBORN_S, _NEWBORN_FRAMES = 600.0, 3
# Entry's log odds are its classes', with this offset and this much for each unit of log change.
_ENTRY_OFFSET, _ODDS_OF_CHANGE = -1.5, 7.0
_LEAST_CONDENSATION, _MOST_CONDENSATION, _MOST_COARSENING = 0.1, 0.6, 0.5
# A thick or saturated plate looks like a small nucleus, so no classifier is trusted beyond this.
_LEAST_SHARE = 0.02
# Chromatin condenses before death too, but into a round mass that is far from any mitotic class.
_LEAST_SHARE_IF_ROUND, _LEAST_PLATE_ASPECT = 0.04, 1.35
# Longer than a healthy prometaphase, which can look like fragments.
_DYING_S = 1500.0
_LEAST_DEATH_SHRINKING = 0.3
_FRAGMENT_REACH_DIAMETERS = 1.0
_TINY = 1e-12


class FateDetector:
    """Finds `mitotic_entry` and `death`, each once a track, for any classes that have the `roles`.

    A cell that is already condensed when it is first seen has no event: its start was missed.
    """

    needs_classes = True

    def __init__(self, roles: ClassRoles) -> None:
        # Where the classes tell, a cell that is already in anaphase is not entering.
        entering = roles.before_anaphase if roles.before_anaphase.any() else roles.mitotic
        self._masks = np.array([entering, roles.mitotic, roles.dying], np.float32).T.copy()
        self._events = roles.events
        self._memory = np.zeros(0, _MEMORY)

    def detect(self, frame: Frame, step: Step) -> list[Event]:
        if not (self._events and step.matching):
            return []
        cells, nuclei = step.cells, step.matching.nuclei
        measures = np.array([cells.area_px, cells.intensity, nuclei.texture], float)
        self._memory = _carried_over(self._memory, step.sources, cells.track, float(frame.time_s))
        confidences = _advance(
            self._memory,
            cells.parent,
            cells.on_edge,
            np.log(np.maximum(measures, _TINY)),
            nuclei.spread_px2,
            cells.probabilities @ self._masks,
            float(frame.time_s),
        )
        _drop_fragments(self._memory, cells.x_px, cells.y_px, float(step.diameter_px), confidences)
        return [
            Event(
                name,
                int(cells.track[row]),
                float(cells.x_px[row]),
                float(cells.y_px[row]),
                float(confidences[row, kind]),
                "condensed",
            )
            for row, kind in zip(*(axis.tolist() for axis in confidences.nonzero()), strict=True)
            if (name := (MITOTIC_ENTRY, DEATH)[kind]) in self._events
        ]

    def forget(self) -> None:
        self._memory = self._memory[:0]


@brief_kernel
def _carried_over(
    before: np.ndarray, sources: np.ndarray, tracks: np.ndarray, time_s: float
) -> np.ndarray:
    """The memory for `sources`. A daughter or a fragment starts without a past."""
    memory = np.zeros(len(sources), _MEMORY)
    for row, source in enumerate(sources):
        hidden, cell = row >= len(tracks), memory[row]
        if 0 <= source < len(before) and (hidden or before[source]["track"] == tracks[row]):
            memory[row] = before[source]
        elif not hidden:
            cell["track"], cell["first_seen_s"], cell["dying_since_s"] = tracks[row], time_s, np.nan
    return memory


@brief_kernel
def _advance(
    memory: np.ndarray,
    parents: np.ndarray,
    on_edge: np.ndarray,
    looks: np.ndarray,
    spreads_px2: np.ndarray,
    shares: np.ndarray,
    time_s: float,
) -> np.ndarray:
    """`looks` (3, N), `shares` (N, 3) -> (N, 2) confidences of entry and death, or 0 for none."""
    confidences = np.zeros((len(parents), 2))
    for row in range(len(parents)):
        if on_edge[row]:  # What the edge hides would pass for shrinking.
            continue
        cell, condensation = memory[row], 0.0
        resting = cell["resting_look"]
        if cell["rested_frames"]:
            # The same light in less room. A new outline or a brighter lamp gives only one of them.
            shrinking = resting[_AREA] - looks[_AREA, row]
            condensation = min(shrinking, looks[_INTENSITY, row] - resting[_INTENSITY])
            if not _is_newborn(cell, parents[row], time_s):
                coarsening = looks[_TEXTURE, row] - resting[_TEXTURE]
                may_enter = shares[row, _ENTERING] >= _LEAST_SHARE_IF_ROUND
                if condensation >= _LEAST_CONDENSATION and (
                    may_enter or _is_long(spreads_px2[row])
                ):
                    confidences[row, 0] = _entry(cell, shares[row], condensation, coarsening)
                confidences[row, 1] = _death(cell, shares[row, _DYING], shrinking, time_s)
        if shares[row, _MITOTIC] + shares[row, _DYING] < _MOST_SHARE_AT_REST:
            steady = condensation < _LEAST_CONDENSATION
            memory_s = _RESTING_MEMORY_S if steady else _CONDENSING_MEMORY_S
            kept = np.exp(-abs(time_s - cell["seen_s"]) / memory_s)
            kept = min(kept, 1 - 1 / (cell["rested_frames"] + 1))
            for measure in range(len(resting)):
                resting[measure] = kept * resting[measure] + (1 - kept) * looks[measure, row]
            cell["rested_frames"] += 1
        cell["seen_s"] = time_s
    return confidences


@kernel
def _is_newborn(cell: np.void, parent: int, time_s: float) -> bool:
    young = time_s - cell["first_seen_s"] < _NEWBORN_S or cell["rested_frames"] < _NEWBORN_FRAMES
    return parent != 0 and young


@kernel
def _is_long(spread_px2: np.ndarray) -> bool:
    least, greatest = principal_variances(spread_px2[0], spread_px2[1], spread_px2[2])
    return greatest >= _LEAST_PLATE_ASPECT**2 * least


@kernel
def _entry(cell: np.void, shares: np.ndarray, condensation: float, coarsening: float) -> float:
    share = shares[_ENTERING]
    rival = shares[_MITOTIC] - share + shares[_DYING]
    if cell["entered"] or cell["died"] or rival > max(share, _MOST_SHARE_AT_REST):
        return 0.0
    change = min(condensation, _MOST_CONDENSATION) + min(max(coarsening, 0), _MOST_COARSENING)
    odds = max(share, _LEAST_SHARE) / max(1 - share, _LEAST_SHARE)
    odds *= np.exp(_ENTRY_OFFSET + _ODDS_OF_CHANGE * change)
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


@brief_kernel
def _drop_fragments(
    memory: np.ndarray,
    x_px: np.ndarray,
    y_px: np.ndarray,
    diameter_px: float,
    confidences: np.ndarray,
) -> None:
    """A death right beside an earlier one is a piece of the same nucleus."""
    for row in np.flatnonzero(confidences[:, 1]):
        for other in range(len(x_px)):
            earlier = memory[other]["died"] and (other < row or confidences[other, 1] == 0)
            gap_px = (
                np.hypot(x_px[other] - x_px[row], y_px[other] - y_px[row]) if earlier else np.inf
            )
            if other != row and gap_px < _FRAGMENT_REACH_DIAMETERS * diameter_px:
                confidences[row, 1] = 0
