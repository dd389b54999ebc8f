"""Following a taught network's peaks through time, so that each event is reported once."""

import math
from collections.abc import Iterator, Set
from dataclasses import dataclass

import numpy as np

from cellcue.bundle import Part
from cellcue.bundle.detector_entry import DetectorEntry
from cellcue.core.frame import Frame
from cellcue.core.results import Event, EventClip
from cellcue.events.detector import SURE
from cellcue.events.memory import FrameMemory, Snapshot
from cellcue.events.taught.images import (
    FRAME_COUNT,
    WORKING_DIAMETER_PX,
    stacked_window,
    take_snapshot,
)
from cellcue.events.taught.peaks import MOST_PEAKS, find_peaks
from cellcue.tracking.tracker import Step

EVIDENCE = "taught"
CLIP_PX = 48
# Sightings this many intervals apart, and a diameter at most, are of one event.
SAME_EVENT_INTERVALS = 5
_LEAST_SCORE = -1.4  # A confidence of 0.2.
_LEAST_GAP_SHARE = 0.8  # Of the taught interval, for a clock that jitters.
# A clearer sighting must still look like the same event to the rules.
_CLEARER_FRAMES, _CLEARER_DIAMETERS = 3, 0.6

Place = tuple[float, float]


@dataclass
class _Episode:
    """One event. `reported` is the place of its first sure sighting, or of its clearest so far."""

    place: complex
    reported: complex
    last_s: float
    confidence: float = 0.0
    frames_sure: int = 0


class TaughtDetector:
    """With `own_scale`, it keeps to the taught diameter, whatever that of the nuclei is."""

    needs_classes = False

    def __init__(self, part: Part[DetectorEntry], own_scale: bool) -> None:
        assert part.entry.view
        self._part, self._view, self._own_scale = part, part.entry.view, own_scale
        self._episodes: list[_Episode] = []
        self.forget()

    def forget(self) -> None:
        """Drop the earlier frames. Events that are under way stay known."""
        self._memory = FrameMemory(FRAME_COUNT, _LEAST_GAP_SHARE * self._view.interval_s)
        self._frames: tuple[Snapshot, ...] | None = None
        self._reported: list[Place] = []
        self._diameter_px = math.nan

    def detect(self, frame: Frame, step: Step) -> list[Event]:
        view = self._view
        diameter_px = view.diameter_in(frame) if self._own_scale else step.diameter_px
        if not math.isclose(diameter_px, self._diameter_px, rel_tol=0.02):
            self.forget()
            self._diameter_px = diameter_px
        now = take_snapshot(frame.planes, frame.time_s, self._diameter_px, view.channels)
        self._frames = self._memory.advance(now, step.shift_px)
        self._age_episodes(frame.time_s, complex(*step.shift_px))
        if self._frames is None:
            return []
        peaks = find_peaks(self._part.graph, self._frames, _LEAST_SCORE)
        places_px = (peaks[:, :2] + 0.5) * now.step_px - 0.5
        places_px = np.clip(places_px, 0, np.array(frame.planes.shape[:0:-1]) - 1).round(1)
        confidences = 1 / (1 + np.exp(-peaks[:, 2]))
        events = [
            Event(self._part.entry.event, 0, x_px, y_px, confidence, EVIDENCE)
            for (x_px, y_px), confidence in zip(
                places_px.tolist(), confidences.tolist(), strict=True
            )
            if self._is_news(complex(x_px, y_px), confidence, frame.time_s)
        ]
        self._reported = [(event.x_px, event.y_px) for event in events]
        return events

    def clips(self, places_px: Set[Place]) -> Iterator[tuple[Place, EventClip]]:
        """What it saw around those of the places at which it has just reported an event."""
        step_px, view = self._diameter_px / WORKING_DIAMETER_PX, self._view.model_dump()
        for place in filter(places_px.__contains__, self._reported):
            left, top = (round((at_px + 0.5) / step_px - CLIP_PX / 2) for at_px in place)
            window = stacked_window(self._frames or (), left, top, CLIP_PX, CLIP_PX)
            levels = window.reshape(FRAME_COUNT, -1, CLIP_PX, CLIP_PX)
            yield place, EventClip(self._part.entry.event, view, levels)

    def _age_episodes(self, time_s: float, shift_px: complex) -> None:
        # However slowly frames come, an event is remembered for as long as it can be seen.
        since_s = time_s - (SAME_EVENT_INTERVALS + 0.5) * self._view.interval_s
        since_s = min(since_s, self._frames[0].time_s) if self._frames else since_s
        self._episodes = [episode for episode in self._episodes if episode.last_s >= since_s]
        for episode in self._episodes:
            episode.place += shift_px
            episode.reported += shift_px
            episode.frames_sure += episode.confidence >= SURE
        # With room for this frame's new ones.
        self._places = np.full(len(self._episodes) + MOST_PEAKS, math.inf, complex)
        self._places[: len(self._episodes)] = [episode.place for episode in self._episodes]

    def _is_news(self, place: complex, confidence: float, time_s: float) -> bool:
        distances_px = abs(self._places - place)
        row = int(distances_px.argmin())
        if distances_px[row] > self._diameter_px:
            row = len(self._episodes)
            self._episodes.append(_Episode(place, place, time_s))
        episode = self._episodes[row]
        was_sure = episode.confidence >= SURE
        # Faint sightings do not prolong a sure one: they could reach into a neighbour's event.
        if confidence >= SURE or not was_sure:
            self._places[row] = episode.place = place
            episode.last_s = time_s
        if confidence <= episode.confidence:
            return False
        episode.confidence = confidence
        if not was_sure:
            episode.reported = place
        is_near = abs(place - episode.reported) <= _CLEARER_DIAMETERS * self._diameter_px
        return is_near and episode.frames_sure <= _CLEARER_FRAMES
