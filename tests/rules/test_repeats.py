"""One event or cell gets one trigger, and its neighbours get their own."""

import pytest

from cellcue.rules.history import RunHistory
from cellcue.rules.places import NOT_FOUND, Places, Window
from cellcue.rules.schema import Rule
from tests.rules.field import DIAMETER_PX, Field, cell, onset

ONSET = Rule(name="onset", event="anaphase_onset")


def outcomes(sightings, interval_s, rule=ONSET):
    field = Field(rule)
    decided = [t for k, events in enumerate(sightings) for t in field.see(k * interval_s, events)]
    return [(t.seq, t.held_back) if t.held_back else t.seq for t in decided]


def tiles(rule):
    """Pixel x of the second shows what pixel x + 100 of the first does."""
    run = RunHistory()
    return [Field(rule, position=str(x), run=run, stage_um=(x, 0.0)) for x in (0.0, 100.0)]


def test_an_anaphase_that_drifts_and_flickers_for_four_minutes_fires_once():
    sightings = [[onset(50 + k * DIAMETER_PX / 48, track=k)] * (k % 8 == 0) for k in range(25)]
    assert outcomes(sightings, 10) == [0]


def test_at_slow_rates_two_frames_apart_is_one_division_and_three_is_two():
    assert outcomes([[onset(50)], [], [onset(55)], [], [], [onset(50)]], 1800) == [0, 5]


def test_crowded_neighbours_fire_each_in_every_wave():
    row = [onset(20 + k * DIAMETER_PX) for k in range(8)]
    faint = [event._replace(confidence=0.2) for event in row]
    wave = [row[::2], *[row] * 7, *[faint] * 12]
    fired = [seq for seq in outcomes(wave * 2, 30) if isinstance(seq, int)]
    assert fired == [seq for seq in (0, 1, 20, 21) for _ in range(4)]


def test_a_faint_sighting_is_reported_once_and_fires_when_clear():
    sightings = [[onset(50, confidence=sure)] for sure in (0.2, 0.3, 0.8, 0.3, 0.9)]
    assert outcomes(sightings, 10) == [(0, "min_confidence"), 2]


def test_a_taught_event_fires_once_in_a_broken_run_of_frames_without_cells():
    sightings = [[onset(50, name="Budding")] * (k in (0, 1, 5, 13)) for k in range(14)]
    assert outcomes(sightings, 900, Rule(name="r", event="budding")) == [0, 13]


def test_an_event_that_its_detector_holds_back_never_fires():
    sightings = [[onset(50)._replace(held_back="untimed")], [onset(50)]]
    assert outcomes(sightings, 10) == [(0, "untimed")]


def test_an_event_is_followed_through_a_jump_of_the_field():
    field = Field(ONSET)
    assert field.see(0, [onset(50)])
    assert not field.see(10, [onset(130)], shift_px=(80.0, 0.0))


@pytest.mark.parametrize("late_frames", [0, 1, 2])
@pytest.mark.parametrize("first", [0, 1])
def test_overlapping_tiles_fire_once_for_a_division(first, late_frames):
    both, reasons = tiles(ONSET), []
    for seq in range(8):
        for k, tile in enumerate(both):
            sees = seq == 4 + late_frames * (k != first)
            triggers = tile.see(1800.0 * seq + 400 * k, [onset(150 - 97 * k)] * sees)
            reasons += [trigger.held_back for trigger in triggers]
    assert reasons == [None, "fired_elsewhere"]


def test_a_tile_fires_for_what_another_held_back():
    left, right = tiles(Rule(name="r", event="anaphase_onset", edge_margin_px=20))
    assert [t.held_back for t in left.see(0, [onset(190)])] == ["edge_margin_px"]
    assert [t.held_back for t in right.see(1, [onset(90), onset(110)])] == [None, None]


def test_a_cell_that_walks_into_another_tile_does_not_fire_again():
    both, reasons = tiles(Rule(name="r", enter="metaphase")), []
    for seq, x_px in enumerate(range(20, 280, 4)):
        for k, tile in enumerate(both):
            cells = [cell(1, x_px - 100.0 * k, "m")] * (0 <= x_px - 100 * k < 200)
            reasons += [trigger.held_back for trigger in tile.see(600.0 * seq, cells=cells)]
    assert reasons == [None, "fired_elsewhere"]


def test_only_the_oldest_places_make_room():
    places = Places(6)
    for x in range(9):
        places.add((x, 0), 0.5, 0.0)
    known = [places.find((x, 0), 0.5, Window(0, 0)) != NOT_FOUND for x in range(9)]
    assert known == [False] * 3 + [True] * 6


@pytest.mark.parametrize(
    ("condition", "expected"),
    [({"enter": "metaphase"}, [2]), ({"measure": "mean_gfp", "falls_by": 2}, [])],
)
def test_a_nucleus_that_comes_out_of_a_merger_is_still_itself(condition, expected):
    field, host, guest = (
        Field(Rule(name="r", **condition)),
        cell(1, value=900),
        cell(2, None, "m", 50),
    )
    fired = [t for k in range(4) for t in field.see(900.0 * k, cells=[host, guest][: 2 - k // 3])]
    field.host = 1
    fired += field.see(3600.0, cells=[host, guest])
    assert [trigger.track for trigger in fired] == expected
