"""The tracks of one position, advanced a frame at a time."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cellcue.bundle.roles import ClassRoles
from cellcue.compute.jit import kernel
from cellcue.core.results import Cells, Event
from cellcue.tracking.association import decide, propose
from cellcue.tracking.continuation import carry_over
from cellcue.tracking.field import field_shift, nearest, step_and_gain
from cellcue.tracking.lineage import record_division
from cellcue.tracking.phases import filter_phases, given_lineage
from cellcue.tracking.records import TRACK, observe, rescale
from cellcue.vision.nuclei import Nuclei

_MOST_MISSED_FRAMES = 3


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
        probabilities: np.ndarray,
        classes: tuple[str, ...],
        roles: ClassRoles,
        time_s: float,
        shift_px: tuple[float, float] | None = None,
    ) -> Step:
        """Follow the tracks into the frame in which `nuclei` have these class probabilities.

        `shift_px` is roughly how far the field has moved, where that is known.
        """
        self._adopt(nuclei.diameter_px, classes)
        tracks, seen, scale_px = self._tracks, observe(nuclei, time_s), nuclei.diameter_px
        known_x, known_y = (0.0, 0.0) if shift_px is None else np.divide(shift_px, scale_px)
        _move(tracks, known_x, known_y)
        rest_x, rest_y = field_shift(tracks, seen)
        _move(tracks, rest_x, rest_y)
        near_rows = nearest(tracks, seen)
        usual_step, gain = step_and_gain(tracks, seen, near_rows)
        _brighten(tracks, gain)

        hypotheses = propose(tracks, seen, near_rows, nearest(seen, tracks), usual_step)
        decide(hypotheses, len(tracks), len(seen))
        rows, sources, used = carry_over(tracks, seen, hypotheses)
        phases = filter_phases(
            self._phases,
            tracks["seen_s"].copy(),
            sources,
            given_lineage(probabilities, rows, roles.before_anaphase),
            float(time_s),
        )
        matching = Matching(
            nuclei, tracks, self._phases, roles, hypotheses, rows, sources, used, gain
        )
        moved_px = float(scale_px * (known_x + rest_x)), float(scale_px * (known_y + rest_y))
        return self._settle(matching, phases, moved_px)

    def divide(self, step: Step, divisions: Iterable[Event]) -> Step:
        """Amend the latest step, so that the events' `daughters` descend from their `track`."""
        found, amended = step.matching, False
        for event in divisions:
            if found and event.daughters:
                parts = found.before, found.rows, found.sources, found.used
                record_division(*parts, event.track, event.daughters)
                amended = True
        if not (found and amended):
            return step
        phases = step.cells.probabilities
        born = found.sources != step.sources[: len(phases)]
        phases[born] = given_lineage(phases, found.rows, found.roles.before_anaphase)[born]
        return self._settle(found, phases, step.shift_px)

    def forget(self) -> None:
        """End every track. Later ones still get new ids."""
        self._tracks, self._phases = self._tracks[:0], self._phases[:0]

    def _settle(self, found: Matching, phases: np.ndarray, shift_px: tuple[float, float]) -> Step:
        self._tracks, unseen, self._last_id = _with_unseen(
            found.rows, found.before, found.used, self._last_id
        )
        self._phases = np.concatenate([phases, found.phases_before[unseen]])
        nuclei, ids = found.nuclei, (found.rows["id"].copy(), found.rows["parent"].copy())
        measured = nuclei.x_px, nuclei.y_px, nuclei.area_px, nuclei.intensity
        cells = Cells(self._classes, *ids, *measured, phases, nuclei.on_edge)
        sources = np.concatenate([found.sources, unseen])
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
def _move(tracks: np.ndarray, x: float, y: float) -> None:
    for track in tracks:
        track["x"] += x
        track["y"] += y


@kernel
def _brighten(tracks: np.ndarray, gain: float) -> None:
    for track in tracks:
        track["mass"] *= gain
        track["resting_mass"] *= gain


@kernel
def _with_unseen(
    rows: np.ndarray, before: np.ndarray, used: np.ndarray, last_id: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Number the new `rows`. Return them with the tracks that still wait, and where those were."""
    tracks, unseen = np.empty(len(rows) + len(before), TRACK), np.empty(len(before), np.int64)
    for row in range(len(rows)):
        if rows[row]["id"] == 0:
            last_id += 1
            rows[row]["id"] = last_id
        tracks[row] = rows[row]
    count = 0
    for index in range(len(before)):
        # A blank frame is the lamp's or the shutter's fault, so no track ages in it.
        missed_frames = before[index]["missed_frames"] + (len(rows) > 0)
        if not used[index] and missed_frames <= _MOST_MISSED_FRAMES:
            tracks[len(rows) + count], unseen[count] = before[index], index
            tracks[len(rows) + count]["missed_frames"] = missed_frames
            count += 1
    return tracks[: len(rows) + count].copy(), unseen[:count], last_id
