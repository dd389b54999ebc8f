"""Reasons to hold back the triggers of a frame that is itself sound."""

from cellcue.bundle import Bundle
from cellcue.core.frame import Frame
from cellcue.core.results import Event
from cellcue.events.taught.detector import EVIDENCE
from cellcue.vision.quality.judge import Verdict

UNTIMED = "untimed"
NOT_NUCLEI = "not_nuclei"
NOT_NUCLEI_WARNING = (
    "the images do not look like fluorescent nuclei, so triggers are held back: choose the "
    "chromatin channel, or mark a few events and run cellcue-trainer teach"
)


def hold_of_cells(frame: Frame, bundle: Bundle, lacks_nuclei: bool) -> str | None:
    """Why no rule on classes or measurements may fire. A user's own parts may know such images."""
    is_lost = lacks_nuclei and frame.labels is None and bundle.sees_cells_as_shipped
    return NOT_NUCLEI if is_lost else None


def hold_doubtful(events: list[Event], verdict: Verdict, lacks_nuclei: bool) -> list[Event]:
    """`events`, each with the reason why it must not fire, if there is one."""
    if not (lacks_nuclei or verdict.overdue or verdict.new_look):
        return events
    untimed = UNTIMED if verdict.overdue or verdict.new_look else None
    # A taught detector knows the light that it was taught in.
    return [
        event._replace(
            held_back=NOT_NUCLEI if lacks_nuclei and event.evidence != EVIDENCE else untimed
        )
        for event in events
    ]
