"""Anaphase onset: a network looks where the tracker found change, and the tracks back it up."""

from dataclasses import dataclass

import numpy as np

from cellcue.compute.graph import Graph
from cellcue.core.frame import Frame
from cellcue.core.results import Event
from cellcue.events.changes import changed_places
from cellcue.events.detector import ANAPHASE_ONSET, SURE
from cellcue.events.evidence import weigh_evidence
from cellcue.events.families import families_of
from cellcue.events.looking import PLACE, SAME_DIVISION_DIAMETERS, Looks
from cellcue.events.memory import FrameMemory, Snapshot
from cellcue.tracking.lineage import PARTING_FRAMES, PARTING_S
from cellcue.tracking.tracker import Matching, Step
from cellcue.vision.working import WorkingImage

LEAST_CONFIDENCE = 0.1  # Weaker evidence of an onset is not even reported.
_DOUBTS = (0.08, 0.93)  # Between these confidences, a place is looked at again.
_FAST = 0.5  # Up to this slowness, a later frame can still add to a division's confidence.
_WANDERING_DIAMETERS = 0.8
_FOLLOWED = 1.3  # Diameters from the middle, within which a followed cell's division is looked for.
# The range that is remembered, in units of the frame's noise and contrast.
_NOISES_BELOW, _CONTRASTS_ABOVE = 4, 8


@dataclass
class _Division:
    """One that was sure, and may become surer until its sisters are apart."""

    mother_id: int
    place_px: complex
    time_s: float
    frames: int = 0
    confidence: float = 0.0
    is_apart: bool = False


class AnaphaseDetector:
    needs_classes = False

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.forget()

    def forget(self) -> None:
        self._memory = FrameMemory()
        self._watched_px = np.empty((0, 2))
        self._divisions: dict[int, _Division] = {}

    def detect(self, frame: Frame, step: Step) -> list[Event]:
        found = step.matching
        if found is None:
            return []
        now = _snapshot(frame.time_s, found.nuclei.image)
        frames = self._memory.advance(now, step.shift_px, found.gain)
        if frames is None:
            return []
        looks = Looks(self._graph, frames, step.diameter_px, closely=bool(frame.follow))
        slowness, watched = looks.slowness, (self._watched_px + step.shift_px) / step.diameter_px
        tracks = found.before, found.rows, found.sources, found.used, found.hypotheses
        places = changed_places(*tracks, watched, slowness)
        if frame.follow:  # No other cell can fire.
            places = places[np.hypot(*(places - frame.middle_px / step.diameter_px).T) < _FOLLOWED]
        answers = looks.near(places)
        families = families_of(answers, found)
        confidences, are_late = weigh_evidence(answers, families, slowness)
        is_open = ~families["has_divided"]
        doubtful = np.flatnonzero(is_open & (confidences > _DOUBTS[0]) & (confidences < _DOUBTS[1]))
        if len(doubtful):
            answers = looks.again(answers, doubtful)
            families = families_of(answers, found)
            confidences, are_late = weigh_evidence(answers, families, slowness)
        # What is sure and in two pieces needs no more watching.
        is_known = (confidences > _DOUBTS[1]) | families["has_divided"] & (slowness > _FAST)
        is_settled = is_known & (families["first"] != families["second"])
        self._watched_px = answers[~is_settled, PLACE] * step.diameter_px
        self._age_divisions(frame.time_s, complex(*step.shift_px))
        # A frame later, the sisters of a known division may have wandered.
        reaches = SAME_DIVISION_DIAMETERS + _WANDERING_DIAMETERS * slowness * are_late
        return self._sightings(families, confidences, reaches, found, frame.time_s)

    def _sightings(
        self,
        families: np.ndarray,
        confidences: np.ndarray,
        reaches: np.ndarray,
        found: Matching,
        time_s: float,
    ) -> list[Event]:
        """The surest first. A nucleus is in one division only, and a newborn in no new one."""
        events, scale_px = [], found.nuclei.diameter_px
        taken_rows: set[int] = set()
        seen = zip(confidences.tolist(), reaches.tolist(), families.tolist(), strict=True)
        for confidence, reach, family in sorted(seen, key=lambda each: -each[0]):
            mother_id, first, second, x, y, has_divided, *_ = family
            place_px = complex(x, y) * scale_px
            if not mother_id or confidence < LEAST_CONFIDENCE or taken_rows & {first, second}:
                continue
            known = self._known(mother_id, place_px, reach * scale_px)
            if has_divided and not known:
                continue
            daughters = None
            if confidence >= SURE and not (known and known.is_apart):
                daughters = first, second
                if not known:
                    known = self._divisions[mother_id] = _Division(mother_id, place_px, time_s)
                known.is_apart = first != second
            elif known and confidence <= known.confidence:
                continue
            if known:
                mother_id, known.confidence = known.mother_id, max(confidence, known.confidence)
            taken_rows |= {first, second}
            evidence = "plate_parting" if first == second else "sisters_apart"
            sighting = mother_id, place_px.real, place_px.imag, confidence, evidence
            events.append(Event(ANAPHASE_ONSET, *sighting, daughters=daughters))
        return events

    def _known(self, mother_id: int, place_px: complex, reach_px: float) -> _Division | None:
        """The division under way that has this mother, or else this place."""
        if mother_id not in self._divisions and len(self._places_px):
            distances_px = abs(self._places_px - place_px)
            if distances_px.min() < reach_px:
                mother_id = self._mother_ids[distances_px.argmin()]
        return self._divisions.get(mother_id)

    def _age_divisions(self, time_s: float, shift_px: complex) -> None:
        for mother_id, division in list(self._divisions.items()):
            division.frames += 1
            division.place_px += shift_px
            if time_s - division.time_s > PARTING_S and division.frames >= PARTING_FRAMES:
                del self._divisions[mother_id]
        self._mother_ids = list(self._divisions)
        self._places_px = np.array([each.place_px for each in self._divisions.values()])


def _snapshot(time_s: float, image: WorkingImage) -> Snapshot:
    low = min(image.background - _NOISES_BELOW * image.noise, float(image.block_means.min()))
    high = min(image.background + _CONTRASTS_ABOVE * image.contrast, float(image.pixels.max()))
    step_px = image.step_px, image.step_px
    return Snapshot.of(time_s, image.pixels[None], np.array([[low, high]]), step_px)
