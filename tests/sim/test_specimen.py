import itertools

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from cellcue.errors import CellcueError
from cellcue.sim import PHASES, Specimen

DARK_LEVEL = 300
HOUR_S = 3600


def lone_dividing_cell(seed=0, **options):
    options |= {"dividing_share": 1, "dividing_within_s": 12 * HOUR_S, "dying_share": 0}
    specimen = Specimen(seed, (160, 160), 1, interval_s=600, brightness=5000, **options)
    return specimen, specimen.divisions(80)[0]


def test_a_seed_gives_the_same_pixels_in_any_order():
    forwards = [frame.pixels for frame in Specimen(3, interval_s=1800).frames(6)]
    shuffled = Specimen(3, interval_s=1800)
    for seq in (5, 0, 3):
        assert np.array_equal(shuffled.frame(seq).pixels, forwards[seq])
    assert not np.array_equal(Specimen(4).render(0), forwards[0])


def test_the_frame_interval_does_not_change_the_cells():
    slow, fast = (
        Specimen(1, interval_s=s, dividing_within_s=900, dividing_share=0.5) for s in (300, 10)
    )
    assert np.array_equal(slow.frame(4).pixels, fast.frame(120).pixels)
    onsets_s = [division.time_s for division in slow.divisions(5)]
    assert len(onsets_s) > 15
    assert onsets_s == [division.time_s for division in fast.divisions(121)]


def test_a_cell_goes_through_every_phase_in_order():
    specimen, division = lone_dividing_cell()
    times_s = division.time_s + np.arange(-75, 45) * 60
    phases = [specimen.cells_at(time_s).phase[0] for time_s in times_s]
    assert [phase for phase, _ in itertools.groupby(phases)] == [*PHASES[:6], "interphase"]
    assert specimen.cells_at(division.metaphase_s + 1).phase.tolist() == ["metaphase"]


def test_mitosis_conserves_light_and_never_jumps():
    specimen, division = lone_dividing_cell()
    middle_px = (division.x_px - 80, division.y_px - 80)
    times_s = division.time_s + np.arange(-45 * 60, 25 * 60, 10)
    movie = np.array([specimen.render(t, middle_px) for t in times_s], np.float32) - DARK_LEVEL
    light = movie.sum(axis=(1, 2))
    assert light.max() / light.min() < 1.02
    moved = np.abs(np.diff(movie, axis=0)).clip(100).sum(axis=(1, 2)) - 100 * 160 * 160
    assert (moved / light[1:]).max() < 0.15


def test_sisters_part_at_a_few_micrometres_a_minute():
    specimen, division = lone_dividing_cell()

    def distance_um(after_s):
        sisters = specimen.cells_at(division.time_s + after_s)
        assert sisters.parent.tolist() == [division.mother] * 2
        return np.hypot(np.ptp(sisters.x_px), np.ptp(sisters.y_px)) * specimen.pixel_size_um

    assert distance_um(0.01) < 0.01
    assert 2.5 < distance_um(60) < 5
    assert 13 < distance_um(600) < 22


@pytest.mark.parametrize("diameter_px", [12, 22, 44])
def test_the_truth_describes_the_pixels(diameter_px):
    specimen = Specimen(2, (900, 1000), 60, diameter_px, phase_mix={"interphase": 1})
    plane, cells = specimen.render(0).astype(np.float32) - DARK_LEVEL, specimen.cells_at(0)
    smooth = cv2.GaussianBlur(plane, (0, 0), diameter_px / 22)
    local_peak = cv2.dilate(smooth, np.ones((diameter_px // 3,) * 2))
    inside = ((smooth > 0.45 * local_peak) & (smooth > 80)).astype(np.uint8)
    _, _, stats, centres = cv2.connectedComponentsWithStats(inside)
    distance_px, nearest = KDTree(centres[1:]).query(np.column_stack([cells.x_px, cells.y_px]))
    assert len(cells) == 60
    assert np.median(distance_px) < 0.03 * diameter_px
    area_px = np.median(stats[1:, cv2.CC_STAT_AREA][nearest])
    assert 2 * np.sqrt(area_px / np.pi) == pytest.approx(diameter_px, rel=0.12)


def test_a_division_is_placed_between_the_sisters_in_their_first_frame():
    specimen = Specimen(5, interval_s=300, dividing_share=0.5)
    divisions = specimen.divisions(32)
    assert len(divisions) >= 17
    for division in divisions:
        assert division.seq == np.ceil(division.time_s / 300)
        cells = specimen.cells_at(division.seq * 300)
        sisters = cells.parent == division.mother
        assert division.mother not in cells.id
        assert division.x_px == pytest.approx(cells.x_px[sisters].mean())
        assert division.y_px == pytest.approx(cells.y_px[sisters].mean())


def test_moving_the_stage_moves_the_picture_and_the_truth():
    specimen = Specimen(1, (200, 300), 25, margin_px=100)
    home, moved = specimen.render(60).astype(int), specimen.render(60, (40, -24)).astype(int)
    assert np.abs(home[:-24, 40:] - moved[24:, :-40]).mean() < 15
    at_home, there = specimen.cells_at(60), specimen.cells_at(60, (40, -24))
    _, rows_home, rows_there = np.intersect1d(at_home.id, there.id, return_indices=True)
    assert np.allclose(at_home.x_px[rows_home] - there.x_px[rows_there], 40)
    assert set(there.id) - set(at_home.id)
    assert specimen.render(60, (5000, 0)).max() < DARK_LEVEL + 50


def test_a_confluent_dish_keeps_dividing_without_piling_up():
    specimen = Specimen(0, (256, 256), 20, interval_s=2 * HOUR_S)
    for hours in range(40, 121, 4):
        cells = specimen.cells_at(hours * HOUR_S)
        flat = np.column_stack([cells.x_px, cells.y_px])[cells.phase == "interphase"]
        assert 25 < len(cells) < 75
        assert KDTree(flat).query(flat, 2)[0][:, 1].min() > 0.75 * specimen.diameter_px
    assert sum(division.seq > 48 for division in specimen.divisions(61)) > 20


@pytest.mark.parametrize("phase", PHASES)
def test_planted_phases(phase):
    mix = {"interphase": 0.7} | {phase: 1.0 if phase == "interphase" else 0.3}
    phases = Specimen(7, nuclei=50, phase_mix=mix).cells_at(0).phase.tolist()
    cells_each = 2 if phase in ("anaphase", "telophase") else 1
    assert set(phases) == set(mix)
    assert phases.count(phase) == round(50 * mix[phase]) * cells_each


def test_a_long_metaphase_is_an_arrest():
    specimen = Specimen(dividing_share=1, dividing_within_s=20 * HOUR_S, metaphase_s=10 * HOUR_S)
    arrested_s = [division.time_s - division.metaphase_s for division in specimen.divisions(300)]
    assert min(arrested_s) > 5 * HOUR_S


def test_a_dying_cell_fades_and_never_divides():
    specimen = Specimen(0, (96, 96), 1, interval_s=HOUR_S, phase_mix={"apoptosis": 1})
    assert specimen.render(0).max() > DARK_LEVEL + 300
    assert specimen.render(6 * HOUR_S).max() < DARK_LEVEL + 50
    assert len(specimen.cells_at(6 * HOUR_S)) == 0
    assert specimen.divisions(30) == []


def test_the_second_channel_shows_a_spindle_and_leaves_the_first_alone():
    specimen, division = lone_dividing_cell(channels=2)
    frame = specimen.frame(division.seq - 1)
    assert frame.channels == ("H2B", "tubulin")
    assert np.array_equal(frame.pixels[0], lone_dividing_cell()[0].frame(frame.seq).pixels)
    assert frame.pixels[1].max() > 1.5 * specimen.frame(0).pixels[1].max()


def test_ten_thousand_nuclei():
    specimen = Specimen(shape=(4096, 4096), nuclei=10_000)
    cells, plane = specimen.cells_at(0), specimen.render(0)
    assert len(cells) == 10_000
    at_centres = plane[cells.y_px.round().astype(int), cells.x_px.round().astype(int)]
    assert (at_centres > DARK_LEVEL + 40).mean() > 0.995


@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**40),
    shape=st.tuples(st.integers(16, 130), st.integers(16, 130)),
    nuclei=st.integers(0, 1),
    diameter_px=st.floats(6, 60),
    phase=st.sampled_from(PHASES),
    time_s=st.floats(0, 2 * HOUR_S),
)
def test_any_small_specimen_renders(seed, shape, nuclei, diameter_px, phase, time_s):
    specimen = Specimen(seed, shape, nuclei, diameter_px, phase_mix={phase: 1}, channels=2)
    pixels = specimen.render(time_s)
    assert pixels.shape == (2, *shape)
    assert DARK_LEVEL - 50 < pixels.min() <= pixels.max() < 60_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nuclei": 5000}, "nuclei, in a field of this size, must be from 0 to 240"),
        ({"interval_s": float("nan")}, "interval_s"),
        ({"shape": (100_000, 16)}, "shape"),
        ({"phase_mix": {"metafase": 0.1}}, "Did you mean 'metaphase'"),
        ({"phase_mix": {"metaphase": 0.7}, "dividing_share": 0.5}, "sum"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(CellcueError, match=message):
        Specimen(**options)


def test_a_closer_view_is_centred_and_sharpest_at_its_cells_height():
    specimen = Specimen(3, (96, 96), nuclei=1, phase_mix={"metaphase": 1.0})
    cell = specimen.cells_at(0)
    offset_px = (cell.x_px[0] - 47.5, cell.y_px[0] - 47.5)
    below, at, above = (
        specimen.view(0, "H2B", offset_px, (81, 101), 2, cell.height_um[0] + off_um) - 300.0
        for off_um in (-4, 0, 4)
    )
    assert cell.height_um[0] > 2 and at.max() > 1.2 * max(below.max(), above.max())
    assert np.argwhere(at > at.max() / 3).mean(axis=0) == pytest.approx((40, 50), abs=2)
