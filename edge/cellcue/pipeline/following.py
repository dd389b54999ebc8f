"""Telling a followed cell from its bystanders, in frames that the sender centres on it."""

from dataclasses import replace

import numpy as np

from cellcue.calibration.stage import StageCalibration
from cellcue.core.frame import Frame
from cellcue.core.results import Cells, Event, Sighting
from cellcue.tracking.tracker import Step
from cellcue.vision.focus import sharpest_z_um

# In diameters from the middle. No neighbour's centre can be as near as the first.
_ON_THE_SPOT = 0.35
_REACH = 0.75
_EVENT_REACH = 0.5
# Sisters this far apart are two cells, and the one that was followed is gone.
_PARTED = 1.0


class Follower:
    """One followed cell. It takes its track from the survey, and the others get higher ones."""

    def __init__(self) -> None:
        self._bystanders: set[int] = set()
        self._own_tracks: set[int] = set()
        self._place_px: np.ndarray | None = None

    def identify(self, frame: Frame, step: Step, events: list[Event]) -> tuple[Step, list[Event]]:
        """Give the followed cell, and the events at its place, the survey's track."""
        assert frame.follow
        own_track, cells, diameter_px = frame.follow.track, step.cells, step.diameter_px
        places_px, middle_px = np.column_stack([cells.x_px, cells.y_px]), frame.middle_px
        rows = self._own_rows(cells, (places_px - middle_px) / diameter_px)
        self._place_px = place_px = places_px[rows].mean(axis=0) if len(rows) else None
        if len(rows) or self._own_tracks:
            self._bystanders |= set(cells.track.tolist())
            self._bystanders -= set(cells.track[rows].tolist())
        track = cells.track + own_track
        parent = np.where(cells.parent, cells.parent + own_track, 0)
        if len(rows) == 1:
            self._own_tracks.add(int(cells.track[rows[0]]))
            track[rows], parent[rows] = own_track, 0
        parent[_among(cells.parent, self._own_tracks) & (track != own_track)] = own_track

        def renumbered(event: Event) -> Event:
            off_px = (event.x_px, event.y_px) - (middle_px if place_px is None else place_px)
            is_near = np.hypot(*off_px) < _EVENT_REACH * diameter_px
            if is_near and (place_px is not None or event.track not in self._bystanders):
                return event._replace(track=own_track)
            return event._replace(track=event.track and event.track + own_track)

        cells = replace(cells, track=track, parent=parent)
        return replace(step, cells=cells), [renumbered(event) for event in events]

    def sighting(self, frame: Frame, calibration: StageCalibration | None) -> Sighting | None:
        """Where `identify` has just found the cell."""
        if self._place_px is None or frame.follow is None:
            return None
        x_px, y_px = self._place_px.tolist()
        stage_um = calibration and calibration.to_stage_um(x_px, y_px, frame)
        if not (calibration and stage_um and calibration.within_travel(*stage_um)):
            stage_um = None
        z_um = None
        if frame.z_um:
            z_um = sharpest_z_um(frame.stack[0], frame.z_um, x_px, y_px, frame.follow.diameter_px)
        x_um, y_um = stage_um or (None, None)
        return Sighting(x_px, y_px, x_um, y_um, z_um)

    def _own_rows(self, cells: Cells, offsets: np.ndarray) -> np.ndarray:
        """The cell, or its two parting halves. `offsets` (N, 2) are from the middle."""
        distances = np.hypot(*offsets.T)
        is_bystander = _among(cells.track, self._bystanders)
        # The tracker may swap two ids; a cell cannot be replaced on its spot between two frames.
        reach = np.where(is_bystander, _ON_THE_SPOT * (self._place_px is not None), _REACH)
        near = np.flatnonzero(distances < reach)
        near = near[np.argsort(distances[near])][:2]
        if len(near) < 2 or np.hypot(*offsets[near].mean(axis=0)) >= distances[near[0]]:
            return near[:1]
        if np.hypot(*(offsets[near[0]] - offsets[near[1]])) < _PARTED:
            return near
        return near[: int(distances[near[0]] < _ON_THE_SPOT)]


def _among(tracks: np.ndarray, known: set[int]) -> np.ndarray:
    """For a dozen cells, quicker than `np.isin`."""
    return np.array([track in known for track in tracks.tolist()], bool)
