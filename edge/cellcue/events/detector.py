"""What the pipeline asks of an event detector."""

from typing import Protocol

from cellcue.core.frame import Frame
from cellcue.core.results import Event
from cellcue.tracking.tracker import Step

ANAPHASE_ONSET = "anaphase_onset"
# A sighting at this confidence counts for lineages and tables, and for a rule by default.
SURE = 0.5


class Detector(Protocol):
    """Watches one position. It is shown each sound frame once, in order, and no flawed one.

    Unless it `needs_classes`, it runs while the frame's cells are still being classified.
    """

    needs_classes: bool

    def detect(self, frame: Frame, step: Step) -> list[Event]:
        """The events that `frame` shows, given the tracks up to it."""
        ...

    def forget(self) -> None:
        """The next frame has nothing to do with the earlier ones."""
        ...
