from types import SimpleNamespace

import numpy as np
import pytest

from cellcue.bundle.roles import ClassRoles
from cellcue.core.frame import Frame
from cellcue.core.results import Cells
from cellcue.events.fates import FateDetector
from cellcue.tracking.tracker import Step

CLASSES = ("resting", "rosette", "shards")
ROLES = ClassRoles(CLASSES, {"rosette": "before_anaphase", "shards": "dying"})
# A class, an area, a texture, and a length over a width.
REST, ROSETTE, SHARDS = ("resting", 400, 0.2, 1), ("rosette", 240, 0.4, 1), ("shards", 150, 0.4, 1)


def events_of(life, interval_s=600, parent=0, on_edge=False, roles=ROLES, pieces=1, light=None):
    """The (frame, name) of each event of a nucleus, whose light is constant unless it is given."""
    detector, found, rows = FateDetector(roles), [], np.arange(pieces)
    for seq, (label, area_px, texture, aspect) in enumerate(life):
        probabilities = np.float32([[0.98 if name == label else 0.01 for name in CLASSES]] * pieces)
        intensity = (light[seq] if light else 1) / area_px
        columns = np.array([[50.0], [60.0], [area_px], [intensity]]).repeat(pieces, axis=1)
        ids = 7 + rows, np.full(pieces, parent)
        cells = Cells(CLASSES, *ids, *columns, probabilities, np.full(pieces, on_edge))
        spread_px2 = np.array([[aspect**2, 0.0, 1.0]] * pieces)
        nuclei = SimpleNamespace(texture=np.full(pieces, texture), spread_px2=spread_px2)
        step = Step(cells, rows, 22.0, (0.0, 0.0), SimpleNamespace(nuclei=nuclei))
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
        [REST] * 3 + [("rosette", 400, 0.4, 1)] * 5,
        [REST] * 3 + [("shards", 400, 0.4, 1)] * 5,
        [REST] * 3 + [("resting", 200, 0.4, 1)] * 5,
    ],
    ids=["mitotic_from_the_start", "dead_from_the_start", "grainy", "speckled", "pyknotic"],
)
def test_an_event_needs_a_class_and_a_change(life):
    assert events_of(life) == []


def test_a_plate_that_is_misclassed_enters_but_a_halved_outline_does_not():
    life = [REST] * 3 + [("resting", 200, 0.4, 1.7)]
    assert events_of(life) == [(3, "mitotic_entry")]
    assert events_of(life, light=[1, 1, 1, 0.5]) == []


def test_the_pieces_of_one_nucleus_die_once():
    assert events_of([REST] * 3 + [SHARDS] * 9, pieces=3) == [(6, "death")]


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
