"""One position's rules, fed with made-up cells and sightings."""

import itertools
from types import SimpleNamespace

import numpy as np

from cellcue.bundle.roles import ClassRoles
from cellcue.calibration.stage import StageCalibration
from cellcue.core.frame import Frame
from cellcue.core.results import Cells, Event
from cellcue.rules.firing import PositionRules
from cellcue.rules.history import PositionHistory, RunHistory

CLASSES = ("interphase", "metaphase", "anaphase")
DIAMETER_PX = 20.0
PIXELS = np.zeros((100, 200))
CALIBRATION = StageCalibration(um_per_px=((1, 0), (0, 1)), frame_px=(200, 100))


def onset(x_px, y_px=50.0, confidence=0.9, track=0, name="anaphase_onset"):
    return Event(name, track, x_px, y_px, confidence, "test")


def cell(track, x_px=None, letter="i", value=np.nan, parent=0, on_edge=False):
    """`letter` is its class's first, in capitals if it is surer. `value` is its `mean_gfp`."""
    sure = 0.95 if letter.isupper() else 0.7
    chances = [sure if name[0] == letter.lower() else (1 - sure) / 2 for name in CLASSES]
    return track, parent, 40.0 * track - 30 if x_px is None else x_px, chances, on_edge, value


class Field:
    host = None  # The track whose past a new one shares, as when two merged nuclei come apart.

    def __init__(self, *rules, position="A1", run=None, stage_um=None):
        self.rules, self.position, self.stage_um = rules, position, stage_um
        self.history = PositionHistory(RunHistory() if run is None else run)
        self._rules, self._tracks, self._seqs = PositionRules(self.history), [], itertools.count()

    def see(self, time_s, events=(), cells=(), hold=None, gate=None, shift_px=(0.0, 0.0)):
        kinds = (int, int, float, float, bool, float)
        track, parent, x_px, chances, on_edge, values = (
            np.array([row[k] for row in cells], kind) for k, kind in enumerate(kinds)
        )
        ones, measured = np.ones(len(cells)), {"mean_gfp": values}
        chances = chances.reshape(-1, len(CLASSES))
        seen = Cells(
            CLASSES, track, parent, x_px, 50 * ones, ones, ones, chances, on_edge, measured
        )
        pasts = [t if t in self._tracks else self.host for t in track]
        sources = [self._tracks.index(t) if t in self._tracks else -1 for t in pasts]
        self._tracks = track.tolist()
        step = SimpleNamespace(
            cells=seen, sources=np.array(sources, int), diameter_px=DIAMETER_PX, shift_px=shift_px
        )
        step.matching = SimpleNamespace(roles=ClassRoles(CLASSES), unsure_rows=list)
        frame = Frame(self.position, next(self._seqs), time_s, PIXELS, stage_um=self.stage_um)
        return self._rules.fire(self.rules, step, list(events), frame, CALIBRATION, hold, gate)
