"""Rules on a measurement."""

import numpy as np
import pytest

from cellcue.rules.schema import Rule
from tests.rules.field import Field, cell


def fired(frames, interval_s=60.0, **condition):
    """`frames` has each frame's cells, or the value of a single cell."""
    field = Field(Rule(name="r", measure="Mean_GFP", **condition))
    frames = [cells if isinstance(cells, list) else [cell(1, value=cells)] for cells in frames]
    decided = [t for k, cells in enumerate(frames) for t in field.see(k * interval_s, cells=cells)]
    return [(t.seq, t.track) for t in decided]


def test_a_level_fires_again_only_after_going_back_past_the_hysteresis():
    assert fired([100, 210, 190, 210, 150, 210], above=200) == [(1, 1), (5, 1)]
    assert fired([100, 40, 55, 40, 70, 40], below=50) == [(1, 1), (5, 1)]
    assert fired([100, 210, 190, 210], above=200, hysteresis=0) == [(1, 1), (3, 1)]


def test_a_duration_survives_a_flicker_and_a_frame_without_the_channel():
    assert fired([210, 100, 210, 190, np.nan, 210], above=200, for_s=180) == [(5, 1)]


def test_a_class_is_a_further_condition_whose_flicker_fires_nothing_again():
    frames = [[cell(1, None, letter, 300), cell(2, None, letter, 100)] for letter in "iimam"]
    assert fired(frames, above=200, in_class="metaphase") == [(2, 1)]


@pytest.mark.parametrize("interval_s", [10, 900, 7200])
def test_a_change_by_a_factor_fires_once_at_any_rate(interval_s):
    values = [100, 101, 99, 100, 60, 40, 38, 41, 40, 39]
    assert fired(values[:4] + values[5:], interval_s, falls_by=2) == [(4, 1)]
    assert fired([4000 / v for v in values[:4] + values[5:]], interval_s, rises_by=2) == [(4, 1)]
    assert fired(values, interval_s, falls_by=3) == []


def test_slow_bleaching_and_one_bright_frame_are_no_fall():
    assert fired([1000 * 0.97**k for k in range(80)], 900, falls_by=2) == []
    assert fired([100, 100, 100, 100, 400, 100, 100], 900, falls_by=2) == []


def test_a_leap_as_the_cell_rounds_up_does_not_hide_the_fall():
    assert fired([*[800, 820] * 4, 2200, 3800, 850, 60], 900, falls_by=4) == [(11, 1)]


def test_a_change_that_waits_out_its_duration_keeps_its_baseline():
    assert fired([100] * 4 + [30] * 12, 900, falls_by=2, for_s=7200) == [(12, 1)]


def test_noise_around_the_background_changes_by_no_factor():
    noise = np.random.default_rng(0).normal(1, 3, (100, 30))
    frames = [[cell(k + 1, value=value) for k, value in enumerate(row)] for row in noise]
    assert fired(frames, 900, falls_by=2) == fired(frames, 900, rises_by=2) == []


@pytest.mark.parametrize("late_frames", [0, 2])
def test_daughters_are_compared_with_their_mother(late_frames):
    def born(parent):
        return [
            cell(2, value=20, parent=parent),
            cell(3, value=90, parent=parent),
            cell(4, value=9),
        ]

    frames = [100, 101, 100, 99, *[born(0)] * late_frames, born(1), born(1)]
    assert fired(frames, 300, falls_by=2) == [(4 + late_frames, 2)]


def test_daughters_do_not_repeat_their_mothers_trigger():
    daughters = [cell(track, value=20, parent=1) for track in (2, 3)]
    assert fired([100, 101, 100, 99, 30, daughters, daughters], 300, falls_by=2) == [(4, 1)]
