import numpy as np
import pytest

from cellcue.sim import Specimen
from cellcue.tracking.phases import filter_phases
from tests.scenes import BYSTANDERS, Blob, draw, film, parting, plate, play, sisters, triggers

MOTHER = Blob(128, 128)
DAUGHTERS = [Blob(111, 128, 8, 10, 0.5), Blob(145, 128, 8, 10, 0.5)]
DIVISION = [[MOTHER], [plate(128, 128)], sisters(128, 128), DAUGHTERS, DAUGHTERS]


def test_a_division_fires_once_and_gives_a_lineage():
    results = play(film(DIVISION))
    (trigger,) = triggers(results)
    assert (trigger.seq, trigger.evidence) == (2, "sisters_apart")
    assert (trigger.x_px, trigger.y_px) == pytest.approx((128, 128), abs=1)
    first, last = results[0].cells, results[-1].cells
    assert trigger.track == first.track[np.hypot(first.x_px - 128, first.y_px - 128).argmin()]
    assert (last.parent == trigger.track).sum() == 2
    assert trigger.track not in last.track


def test_newborn_daughters_are_not_taken_for_metaphase():
    specimen = Specimen(1, interval_s=120, dividing_share=0.5, dividing_within_s=900)
    results = play([frame.pixels for frame in specimen.frames(24)], 120)
    rows = [result.cell_columns() for result in results]
    seen = [
        (parent > 0, label)
        for r in rows
        for parent, label in zip(r["parent"], r["label"], strict=True)
    ]
    assert seen.count((False, "metaphase")) > 20
    assert seen.count((True, "anaphase")) > 20
    assert seen.count((True, "metaphase")) == 0


def test_mother_never_seen_in_metaphase():
    assert [t.seq for t in triggers(play(film([[MOTHER], [MOTHER], sisters(128, 128)])))] == [2]


def test_division_of_the_only_nucleus():
    assert [t.seq for t in triggers(play([draw(scene) for scene in DIVISION]))] == [2]


@pytest.mark.parametrize("gap", [None, draw([])], ids=["dropped_frame", "empty_frame_between"])
def test_tracks_survive(gap):
    planes = film(DIVISION)
    results = play([*planes[:2], gap, *planes[2:]])
    assert len(triggers(results)) == 1
    assert len(set(results[0].cells.track) & set(results[-1].cells.track)) == len(BYSTANDERS)


@pytest.mark.parametrize("shift", [(24, 0), (-17, 17)])
def test_stage_shift_of_a_diameter(shift):
    shifts = [(0, 0), (0, 0), shift, shift]
    results = play([draw(BYSTANDERS + DIVISION[k], shift=s) for k, s in enumerate(shifts)])
    assert results[2].shift_px == pytest.approx(shift, abs=1)
    assert [t.seq for t in triggers(results)] == [2]
    assert len(set(results[0].cells.track) & set(results[-1].cells.track)) == len(BYSTANDERS)


def test_exposure_doubles():
    planes = film(DIVISION)
    results = play(planes[:2] + [plane * 2 for plane in planes[2:]])
    assert [t.seq for t in triggers(results)] == [2]


def pair(apart_px):
    return [Blob(128 - apart_px / 2, 128), Blob(128 + apart_px / 2, 128)]


FRAGMENTS = [Blob(122, 124, 6, 6, 0.65), Blob(138, 134, 5, 5, 0.15), Blob(126, 141, 5, 5, 0.1)]
NO_DIVISION = {
    "touching_nuclei_drift_apart": [pair(gap_px) for gap_px in (14, 14, 18, 26, 32, 36)],
    "apoptotic_fragments": [[MOTHER], [Blob(128, 128, 8, 8)], FRAGMENTS, FRAGMENTS],
    "neighbour_appears": [[MOTHER], [MOTHER], [MOTHER, Blob(156, 128)]],
    "nucleus_leaves_field": [[Blob(x, 128)] for x in (238, 246, 254, 262, 270)],
    "metaphase_arrest": [[MOTHER]] + [[plate(128 + k % 2, 128)] for k in range(12)],
}


@pytest.mark.parametrize("interval_s", [10, 1800])
@pytest.mark.parametrize("scenes", NO_DIVISION.values(), ids=NO_DIVISION)
def test_nothing_fires(scenes, interval_s):
    assert not triggers(play(film(scenes), interval_s))


def test_joined_neighbours_get_their_ids_back():
    results = play(film([pair(gap_px) for gap_px in (25, 10, 10, 25)]), 60)
    assert [len(result.cells) - len(BYSTANDERS) for result in results] == [2, 1, 1, 2]
    assert set(results[0].cells.track) == set(results[-1].cells.track)


def test_parting_plate_fires_before_it_is_two_objects_and_not_again():
    results = play(film(parting()), 10)
    (trigger,) = triggers(results)
    assert trigger.evidence == "plate_parting"
    assert 12 <= trigger.seq <= 14
    assert len(results[trigger.seq].cells) == len(BYSTANDERS) + 1
    assert (results[-1].cells.parent == trigger.track).sum() == 2


def test_plate_that_loses_focus_does_not_fire():
    blurs = [0.8] * 10 + [1.5, 2.2, 2.2, 0.8]
    planes = [draw([*BYSTANDERS, plate(128, 128)], seed=k, blur=b) for k, b in enumerate(blurs)]
    assert not triggers(play(planes, 10))


def labels_after_filter(metaphase_probabilities, interval_s):
    belief, labels = np.array([[0.9, 0.1]], np.float32), []
    for seq, chance in enumerate(metaphase_probabilities, start=1):
        seen = np.array([[1 - chance, chance]], np.float32)
        before_s = np.array([(seq - 1.0) * interval_s])
        belief = filter_phases(belief, before_s, np.array([0]), seen, float(seq * interval_s))
        labels.append(int(belief.argmax()))
    return labels


def test_phase_filter_works_in_seconds():
    blip = [0.05, 0.05, 0.9, 0.05]
    assert labels_after_filter(blip, 10) == [0, 0, 0, 0]
    assert labels_after_filter(blip, 1800) == [0, 0, 1, 0]
    assert labels_after_filter([0.95] * 6, 10)[-1] == 1


def test_slippage_does_not_fire():
    assert not triggers(play(film([[MOTHER], *[[plate(128, 128)]] * 2, *[[MOTHER]] * 3])))
