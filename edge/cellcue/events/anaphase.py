"""Anaphase onset: a network looks where the tracker found change, and the tracks back it up."""

from dataclasses import dataclass

import numpy as np

from cellcue.compute.graph import Graph
from cellcue.core.frame import Frame
from cellcue.core.results import Event
from cellcue.events import patches as net
from cellcue.events.changes import changed_places
from cellcue.events.detector import ANAPHASE_ONSET, SURE
from cellcue.events.families import families_of
from cellcue.events.looking import PLACE, look_for_divisions
from cellcue.events.memory import FrameMemory, Snapshot
from cellcue.tracking.field import nearest
from cellcue.tracking.lineage import PARTING_FRAMES, PARTING_S
from cellcue.tracking.records import NONE
from cellcue.tracking.tracker import Matching, Step
from cellcue.vision.working import WorkingImage

LEAST_CONFIDENCE = 0.1  # Weaker evidence of an onset is not even reported.
# Log-odds that are added to the network's. They were chosen on real movies.
_FAST_ODDS, _SLOW_ODDS = -0.5, -1.5
_SPLIT_ODDS, _STRANGER_ODDS, _UNPARTED_ODDS, _LATE_ODDS = 1.5, -1.5, -2.0, -2.0
# The range that is remembered, in units of the frame's noise and contrast.
_NOISES_BELOW, _CONTRASTS_ABOVE = 4, 8


@dataclass
class _Division:
    """One that was sure, and may become surer until its sisters are apart."""

    confidence: float
    time_s: float
    frames: int = 0


class AnaphaseDetector:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.forget()

    def forget(self) -> None:
        self._memory = FrameMemory()
        self._watched_px = np.empty((0, 2))
        self._by_mother: dict[int, _Division] = {}

    def detect(self, frame: Frame, step: Step) -> list[Event]:
        found = step.matching
        if found is None:
            return []
        now = _snapshot(frame.time_s, found.nuclei.image)
        frames = self._memory.advance(now, step.shift_px, found.gain)
        if frames is None:
            return []
        slowness = float(net.slowness(frame.time_s - frames[1].time_s))
        places = changed_places(
            *(found.before, found.rows, found.sources, found.used, found.hypotheses),
            nearest(found.rows[found.sources == NONE], found.rows),
            (self._watched_px + step.shift_px) / step.diameter_px,
            slowness,
        )
        answers = look_for_divisions(self._graph, frames, places, step.diameter_px)
        self._watched_px = answers[:, PLACE] * step.diameter_px
        families = families_of(answers, found)
        self._age_divisions(frame.time_s)
        return self._sightings(families, _confidences(answers, families, slowness), found)

    def _age_divisions(self, time_s: float) -> None:
        for mother_id, division in list(self._by_mother.items()):
            division.frames += 1
            if time_s - division.time_s > PARTING_S and division.frames >= PARTING_FRAMES:
                del self._by_mother[mother_id]

    def _sightings(
        self, families: np.ndarray, confidences: np.ndarray, found: Matching
    ) -> list[Event]:
        """The surest first. A nucleus is in one division only, and a newborn in no new one."""
        events, taken_rows, scale_px = [], set(), found.nuclei.diameter_px
        for index in np.argsort(-confidences, kind="stable"):
            mother, first, second, x, y, *_ = families[index].tolist()
            confidence, daughters = float(confidences[index]), None
            if mother == NONE or confidence < LEAST_CONFIDENCE or taken_rows & {first, second}:
                continue
            past = found.before[mother]
            has_divided = not np.isnan(past["divided_s"])
            mother_id = int(past["parent" if has_divided and not past["dividing"] else "id"])
            if known := self._by_mother.get(mother_id):
                if confidence <= known.confidence:
                    continue
                known.confidence = confidence
            elif has_divided:
                continue
            elif confidence >= SURE:
                time_s = float(found.rows[first]["seen_s"])
                self._by_mother[mother_id] = _Division(confidence, time_s)
                daughters = first, second
            taken_rows |= {first, second}
            evidence = "plate_parting" if first == second else "sisters_apart"
            sighting = mother_id, x * scale_px, y * scale_px, confidence, evidence
            events.append(Event(ANAPHASE_ONSET, *sighting, daughters=daughters))
        return events


def _confidences(answers: np.ndarray, families: np.ndarray, slowness: float) -> np.ndarray:
    """The network's odds, weighed with the tracks'.

    Sisters that parted a frame ago still count. Between slow frames a plate can turn over, so
    one object is weak evidence there.
    """
    odds = np.maximum(
        answers[:, net.ONSET] + _STRANGER_ODDS * families["strangers"],
        answers[:, net.LATE] + _LATE_ODDS,
    )
    unparted = families["first"] == families["second"]
    odds += _SPLIT_ODDS * families["split"] + slowness * _UNPARTED_ODDS * unparted
    odds += _FAST_ODDS + slowness * (_SLOW_ODDS - _FAST_ODDS)
    return 0.5 + 0.5 * np.tanh(odds / 2)


def _snapshot(time_s: float, image: WorkingImage) -> Snapshot:
    low = min(image.background - _NOISES_BELOW * image.noise, float(image.block_means.min()))
    high = min(image.background + _CONTRASTS_ABOVE * image.contrast, float(image.pixels.max()))
    step_px = image.step_px, image.step_px
    return Snapshot.of(time_s, image.pixels[None], np.array([[low, high]]), step_px)
