"""Anaphase onset."""

from cellcue.core.frame import Frame
from cellcue.core.results import Event
from cellcue.events.detector import ANAPHASE_ONSET
from cellcue.tracking.tracker import Step


class AnaphaseDetector:
    def detect(self, frame: Frame, step: Step) -> list[Event]:
        return [
            Event(ANAPHASE_ONSET, mother, x, y, sure, "sisters_apart" if apart else "plate_parting")
            for mother, x, y, sure, apart in step.onsets.tolist()
        ]
