"""The tracks of one position, advanced a frame at a time."""

from dataclasses import dataclass

import numpy as np

from cellcue.core.results import Cells
from cellcue.tracking.association import decide, propose
from cellcue.tracking.field import field_shift, nearest, unrest_and_gain
from cellcue.tracking.lineage import LEAST_CONFIDENCE, carry_over
from cellcue.tracking.phases import filter_phases, given_lineage
from cellcue.tracking.records import TRACK, observe, rescale
from cellcue.tracking.second_look import broken_tracks, look_again
from cellcue.vision.segment import Nuclei

_MOST_MISSED_FRAMES = 3


@dataclass(frozen=True, eq=False)
class Step:
    """One frame's tracks.

    `sources` has an entry for each of `cells`, then for each track that is out of sight. It is
    the entry of the previous step whose past this one shares, or -1.
    `onsets` are `ONSET` records, placed in pixels.
    """

    cells: Cells
    sources: np.ndarray
    onsets: np.ndarray
    diameter_px: float
    shift_px: tuple[float, float]


class Tracker:
    def __init__(self) -> None:
        self._tracks = np.zeros(0, TRACK)
        self._broken = np.zeros(0, TRACK)
        self._phases = np.zeros((0, 0), np.float32)
        self._classes: tuple[str, ...] = ()
        self._diameter_px = 1.0
        self._last_id = 0

    def advance(
        self, nuclei: Nuclei, probabilities: np.ndarray, classes: tuple[str, ...], time_s: float
    ) -> Step:
        """Follow the tracks into the frame in which `nuclei` have these class probabilities."""
        self._adopt(nuclei.diameter_px, classes)
        tracks, seen = self._tracks, observe(nuclei, probabilities, classes, time_s)
        shift = field_shift(tracks, seen)
        for moved in (tracks, self._broken):
            moved["x"] += shift[0]
            moved["y"] += shift[1]
        near_rows = nearest(tracks, seen)
        unrest, gain = unrest_and_gain(tracks, seen, near_rows)
        for name in ("mass", "resting_mass", "plate_mass"):
            tracks[name] *= gain

        hypotheses = propose(tracks, seen, near_rows, nearest(seen, tracks), unrest)
        decide(hypotheses, len(tracks), len(seen))
        rows, sources, used, onsets = carry_over(tracks, seen, hypotheses)
        still_broken, late_onsets = look_again(self._broken, rows, time_s, unrest)
        new = np.flatnonzero(rows["id"] == 0)
        rows["id"][new] = self._last_id + 1 + np.arange(len(new))
        self._last_id += len(new)
        self._broken = broken_tracks(still_broken, tracks, rows, sources)
        probabilities = given_lineage(probabilities, rows, classes)
        phases = filter_phases(
            self._phases, tracks["seen_s"].copy(), sources, probabilities, time_s
        )

        # A blank frame is the lamp's or the shutter's fault, so no track ages in it.
        tracks["missed_frames"] += len(seen) > 0
        unseen = np.flatnonzero(~used & (tracks["missed_frames"] <= _MOST_MISSED_FRAMES))
        self._tracks = _joined(rows, tracks.take(unseen))
        self._phases = np.concatenate([phases, self._phases[unseen]])

        onsets = _joined(onsets, late_onsets)
        onsets = onsets[onsets["confidence"] >= LEAST_CONFIDENCE]
        diameter_px = nuclei.diameter_px
        onsets["x"] *= diameter_px
        onsets["y"] *= diameter_px
        places = nuclei.x_px, nuclei.y_px, nuclei.area_px, nuclei.intensity
        cells = Cells(
            classes, rows["id"].copy(), rows["parent"].copy(), *places, phases, nuclei.on_edge
        )
        shift_px = shift[0] * diameter_px, shift[1] * diameter_px
        return Step(cells, np.concatenate([sources, unseen]), onsets, diameter_px, shift_px)

    def forget(self) -> None:
        """End every track. Later ones still get new ids."""
        self._tracks, self._phases = self._tracks[:0], self._phases[:0]
        self._broken = self._broken[:0]

    def _adopt(self, diameter_px: float, classes: tuple[str, ...]) -> None:
        """Keep the tracks through a new estimate of the diameter, or a new bundle."""
        if diameter_px != self._diameter_px:
            rescale(self._tracks, self._diameter_px / diameter_px)
            rescale(self._broken, self._diameter_px / diameter_px)
            self._diameter_px = diameter_px
        if classes != self._classes:
            self._phases = np.full((len(self._tracks), len(classes)), 1 / len(classes), np.float32)
            self._classes = classes


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """As bytes, because numpy joins records field by field, which takes ten times as long."""
    return np.concatenate([first.view(np.uint8), second.view(np.uint8)]).view(first.dtype)
