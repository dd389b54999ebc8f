"""The tracks of one position, advanced a frame at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from cellcue.bundle.roles import ClassRoles
from cellcue.compute.jit import brief_kernel, kernel
from cellcue.core.results import Cells, Event
from cellcue.tracking.association import decide, propose
from cellcue.tracking.continuation import carry_over
from cellcue.tracking.field import field_shift, nearest, step_and_gain
from cellcue.tracking.lineage import record_division
from cellcue.tracking.phases import filter_phases, given_lineage
from cellcue.tracking.records import TRACK, observe, rescale
from cellcue.vision.nuclei import Nuclei

_MOST_MISSED_FRAMES = 3
_SURE_LINK = 0.9


@dataclass(frozen=True, eq=False)
class Matching:
    """How one frame's nuclei were matched with the tracks.

    `before` and `rows` are `TRACK` records: those up to the last frame, moved and brightened as
    the whole field was, and one for each nucleus. `sources` has the entry of `before` whose past
    each row shares, or -1, and `used` marks the entries that are accounted for.
    """

    nuclei: Nuclei
    before: np.ndarray
    phases_before: np.ndarray
    roles: ClassRoles
    hypotheses: np.ndarray
    rows: np.ndarray
    sources: np.ndarray
    used: np.ndarray
    gain: float

    def unsure_rows(self) -> np.ndarray:
        """The nuclei that may well have been handed a neighbour's track."""
        links = self.hypotheses
        return links["row"][links["chosen"] & (links["probability"] < _SURE_LINK)]


@dataclass(frozen=True, eq=False)
class Step:
    """One frame's tracks.

    `sources` has an entry for each of `cells`, then for each track that is out of sight. It is
    the entry of the previous step whose past this one shares, or -1. `matching` is None if no
    nuclei were looked for.
    """

    cells: Cells
    sources: np.ndarray
    diameter_px: float
    shift_px: tuple[float, float]
    matching: Matching | None = None


class Tracker:
    def __init__(self) -> None:
        self._tracks = np.zeros(0, TRACK)
        self._phases = np.zeros((0, 0), np.float32)
        self._classes: tuple[str, ...] = ()
        self._diameter_px = 1.0
        self._last_id = 0

    def advance(
        self,
        nuclei: Nuclei,
        classes: tuple[str, ...],
        roles: ClassRoles,
        time_s: float,
        shift_px: tuple[float, float] | None = None,
    ) -> Step:
        """Follow the tracks into a frame. Its cells have no classes until the step is concluded.

        `shift_px` is roughly how far the field has moved, where that is known.
        """
        self._adopt(nuclei.diameter_px, classes)
        seen, scale_px = observe(nuclei, time_s), nuclei.diameter_px
        known_x, known_y = (shift / scale_px for shift in shift_px or (0.0, 0.0))
        before, near, x, y, usual_step, gain = _align(self._tracks, seen, known_x, known_y)
        hypotheses = propose(before, seen, *near, usual_step)
        decide(hypotheses, len(before), len(seen))
        rows, sources, used = carry_over(before, seen, hypotheses)
        found = Matching(nuclei, before, self._phases, roles, hypotheses, rows, sources, used, gain)
        return self._step(found, (x * scale_px, y * scale_px))

    def divide(self, step: Step, divisions: Iterable[Event]) -> Step:
        """Amend `step`, so that the events' `daughters` descend from their `track`."""
        found, families = step.matching, [(e.track, e.daughters) for e in divisions if e.daughters]
        if not (found and families):
            return step
        for family in families:
            record_division(found.before, found.rows, found.sources, found.used, *family)
        return self._step(found, step.shift_px)

    def conclude(self, step: Step, probabilities: np.ndarray, time_s: float) -> Step:
        """Filter the nuclei's class `probabilities` along the tracks, and remember the step."""
        found = step.matching
        assert found
        informed = given_lineage(probabilities, found.rows, found.roles.before_anaphase)
        believed_s, unseen = found.before["seen_s"].copy(), step.sources[len(found.rows) :]
        phases = filter_phases(self._phases, believed_s, found.sources, informed, float(time_s))
        self._tracks = _with_unseen(found.rows, found.before, unseen)
        self._phases = np.concatenate([phases, self._phases[unseen]])
        return replace(step, cells=replace(step.cells, probabilities=phases))

    def forget(self) -> None:
        """End every track. Later ones still get new ids."""
        self._tracks, self._phases = self._tracks[:0], self._phases[:0]

    def _step(self, found: Matching, shift_px: tuple[float, float]) -> Step:
        track, parent, sources, self._last_id = _number(
            found.rows, found.before, found.sources, found.used, self._last_id
        )
        nuclei = found.nuclei
        measured = nuclei.x_px, nuclei.y_px, nuclei.area_px, nuclei.intensity
        unclassified = np.empty((len(nuclei), 0), np.float32)
        cells = Cells(self._classes, track, parent, *measured, unclassified, nuclei.on_edge)
        return Step(cells, sources, nuclei.diameter_px, shift_px, found)

    def _adopt(self, diameter_px: float, classes: tuple[str, ...]) -> None:
        """Keep the tracks through a new estimate of the diameter, or a new bundle."""
        if diameter_px != self._diameter_px:
            rescale(self._tracks, self._diameter_px / diameter_px)
            self._diameter_px = diameter_px
        if classes != self._classes:
            self._phases = np.full((len(self._tracks), len(classes)), 1 / len(classes), np.float32)
            self._classes = classes


@kernel
def _align(
    tracks: np.ndarray, seen: np.ndarray, known_x: float, known_y: float
) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray], float, float, float, float]:
    """A copy of `tracks`, moved and brightened as the whole field was.

    Also returns the nuclei near each and the tracks near each nucleus, the whole shift, the usual
    step, and the gain.
    """
    before = np.empty(len(tracks), TRACK)
    for index in range(len(tracks)):
        before[index] = tracks[index]
        before[index]["x"] += known_x
        before[index]["y"] += known_y
    rest_x, rest_y = field_shift(before, seen)
    for track in before:
        track["x"] += rest_x
        track["y"] += rest_y
    near_rows = nearest(before["x"], before["y"], seen)
    usual_step, gain = step_and_gain(before, seen, near_rows)
    for track in before:
        track["mass"] *= gain
        track["resting_mass"] *= gain
    near = near_rows, nearest(seen["x"], seen["y"], before)
    return before, near, known_x + rest_x, known_y + rest_y, usual_step, gain


@brief_kernel
def _number(
    rows: np.ndarray, before: np.ndarray, sources: np.ndarray, used: np.ndarray, last_id: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Give the new `rows` ids. Return all ids and parents, a step's sources, and the last id."""
    ids, parents = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    entries, count = np.empty(len(rows) + len(before), np.int64), len(rows)
    for row, track in enumerate(rows):
        if track["id"] == 0:
            last_id += 1
            track["id"] = last_id
        ids[row], parents[row], entries[row] = track["id"], track["parent"], sources[row]
    for index in range(len(before)):
        if (
            not used[index]
            and before[index]["missed_frames"] + (len(rows) > 0) <= _MOST_MISSED_FRAMES
        ):
            entries[count] = index
            count += 1
    return ids, parents, entries[:count], last_id


@brief_kernel
def _with_unseen(rows: np.ndarray, before: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    tracks = np.empty(len(rows) + len(unseen), TRACK)
    for row in range(len(rows)):
        tracks[row] = rows[row]
    for row, index in enumerate(unseen, len(rows)):
        tracks[row] = before[index]
        # A blank frame is the lamp's or the shutter's fault, so no track ages in it.
        tracks[row]["missed_frames"] += len(rows) > 0
    return tracks
