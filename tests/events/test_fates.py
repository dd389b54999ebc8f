import numpy as np
import pytest

from cellcue.bundle.roles import ClassRoles
from cellcue.core.frame import Frame
from cellcue.core.results import Cells
from cellcue.events.fates import FateDetector
from cellcue.tracking.tracker import Step

CLASSES = ("resting", "rosette", "shards")
ROLES = ClassRoles(CLASSES, {"rosette": "before_anaphase", "shards": "dying"})
REST, ROSETTE, SHARDS = ("resting", 400), ("rosette", 240), ("shards", 150)


def events_of(life, interval_s=600, parent=0, on_edge=False, roles=ROLES):
    """The (frame, name) of each event of one track, given its (class, area) in each frame."""
    detector, found = FateDetector(roles), []
    for seq, (label, area_px) in enumerate(life):
        probabilities = np.float32([[0.96 if name == label else 0.02 for name in CLASSES]])
        columns = np.array([[50.0], [60.0], [area_px], [1.0]])
        ids = np.array([7]), np.array([parent])
        cells = Cells(CLASSES, *ids, *columns, probabilities, np.array([on_edge]))
        step = Step(cells, np.array([0 if seq else -1]), 22.0, (0.0, 0.0))
        frame = Frame("", seq, seq * interval_s, np.zeros((1, 1)))
        found += [(seq, event.name) for event in detector.detect(frame, step)]
    return found


def test_entry_is_found_once_in_the_first_condensed_frame():
    assert events_of([REST] * 3 + [ROSETTE, REST, ROSETTE, ROSETTE]) == [(3, "mitotic_entry")]


@pytest.mark.parametrize(
    "life",
    [
        [ROSETTE] * 6,
        [SHARDS] * 6,
        [REST] * 3 + [("rosette", 400)] * 5,
        [REST] * 3 + [("shards", 400)] * 5,
        [REST] * 3 + [("resting", 200)] * 5,
    ],
    ids=["mitotic_from_the_start", "dead_from_the_start", "grainy", "speckled", "cut_otherwise"],
)
def test_an_event_needs_a_class_and_a_change(life):
    assert events_of(life) == []


def test_newborn_daughters_and_cut_nuclei_have_no_event():
    assert events_of([REST, ROSETTE, ROSETTE], parent=3) == []
    assert events_of([REST] * 5 + [ROSETTE], parent=3) == [(5, "mitotic_entry")]
    assert events_of([REST] * 3 + [ROSETTE] * 2 + [SHARDS] * 6, on_edge=True) == []


def test_death_lasts_longer_than_a_prometaphase_and_may_follow_entry():
    assert events_of([REST] * 3 + [SHARDS] * 16 + [ROSETTE], 60) == [(19, "mitotic_entry")]
    assert events_of([REST] * 3 + [SHARDS] * 9) == [(6, "death")]
    assert events_of([REST, ROSETTE] + [SHARDS] * 9) == [(1, "mitotic_entry"), (5, "death")]


def test_classes_without_roles_give_no_event():
    assert events_of([REST, ROSETTE] + [SHARDS] * 9, roles=ClassRoles(CLASSES)) == []
