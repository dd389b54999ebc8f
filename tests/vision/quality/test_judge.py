import functools
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile

from cellcue.calibration.stage import StageCalibration
from cellcue.core.frame import Frame
from cellcue.sim import Specimen
from cellcue.sim import disturbances as spoil
from cellcue.vision.quality.judge import Judge, Verdict

DISH = Specimen(1, (300, 400), 50, interval_s=60, margin_px=500)
ONE_CELL = Specimen(2, (96, 96), 1, interval_s=10, phase_mix={"metaphase": 1})
NOISE = np.random.default_rng(0)
MOVES = ("blurred", "double exposure")
FLAWS = {
    "lamp_off": (lambda p: spoil.exposed(p, 0), ["blank"]),
    "photons": (lambda p: np.uint8(NOISE.poisson(0.3, p.shape)), ["blank"]),
    "clipped_noise": (lambda p: NOISE.normal(0, 3, p.shape).clip(0), ["blank"]),
    "dim": (lambda p: spoil.exposed(p, 0.15), ["dark"]),
    "flash": (lambda p: spoil.exposed(p, 6), ["glare"]),
    "saturated": (spoil.saturated, ["saturated"]),
    "noisy": (lambda p: p + NOISE.normal(0, 300, p.shape), ["noisy"]),
    "defocused": (lambda p: spoil.defocused(p, 4), ["blurred"]),
    "smeared": (lambda p: spoil.smeared(p, (14, 14)), MOVES),
    "doubled_near": (lambda p: spoil.double_exposed(p, (8, 8)), MOVES),
    "doubled": (lambda p: spoil.double_exposed(p, (22, 0)), MOVES),
    "half_read": (spoil.half_read, ["half read"]),
    "half_read_columns": (lambda p: spoil.half_read(p.T, 0.2).T, ["half read"]),
}


@functools.cache
def film(specimen, count=12):
    return tuple(specimen.frames(count))


def judged(frames, calibration=None):
    judge = Judge()
    return [judge.judge(frame, calibration) for frame in frames]


def as_frames(planes, interval_s):
    return [Frame("A1", seq, seq * interval_s, plane) for seq, plane in enumerate(planes)]


def flawed(verdicts):
    return [seq for seq, verdict in enumerate(verdicts) if verdict.flaw]


@pytest.mark.parametrize("specimen", [DISH, ONE_CELL], ids=["dish", "one_cell"])
@pytest.mark.parametrize(("change", "names"), FLAWS.values(), ids=FLAWS)
def test_a_bad_frame_is_named_and_leaves_no_trace(specimen, change, names):
    verdicts = judged(spoil.disturb(film(specimen)[:6], {3}, change))
    assert verdicts.pop(3).flaw in names
    assert set(verdicts) == {Verdict()}


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda p: spoil.torn(p, (30, 0)), "torn"),
        (lambda p: spoil.double_exposed(p, (90, -50), 0.3), "double exposure"),
        (lambda p: DISH.render(180, (480, 400)), "moved"),
    ],
)
def test_flaws_that_take_a_field_of_cells_to_see(change, name):
    verdicts = judged(spoil.disturb(film(DISH)[:6], {3}, change))
    assert verdicts.pop(3).flaw == name
    assert set(verdicts) == {Verdict()}


@pytest.mark.parametrize("name", ["dim", "flash", "defocused", "half_read", "noisy"])
def test_a_lasting_change_becomes_normal(name):
    verdicts = judged(spoil.disturb(film(DISH), range(4, 12), FLAWS[name][0]))
    assert flawed(verdicts) == [4, 5]
    assert (verdicts[6].new_look, verdicts[6].new_place) == (True, False)


def test_a_lamp_that_stays_off_never_becomes_normal():
    verdicts = judged(spoil.disturb(film(DISH, 14), range(2, 13), spoil.exposed, gain=0))
    assert flawed(verdicts) == list(range(2, 13))
    assert verdicts[13] == Verdict(overdue=True)


def test_frames_that_never_agree_are_not_held_for_good():
    frames = [Specimen(seq, (300, 400), 50).frame(seq) for seq in range(24)]
    assert not flawed(judged(frames)[-8:])


@pytest.mark.parametrize("name", FLAWS)
def test_a_bad_first_frame_costs_at_most_one_more(name):
    verdicts = judged(spoil.disturb(film(DISH)[:5], {0}, FLAWS[name][0]))
    assert verdicts[0].flaw or any(verdict.bad_start for verdict in verdicts[:3])
    assert not verdicts[2].flaw
    assert verdicts[3:] == [Verdict()] * 2


@pytest.mark.parametrize("jump_px", [(13, 0), (60, -35), (-180, 90)])
def test_a_jump_is_measured_there_and_back(jump_px):
    verdicts = judged(DISH.frame(seq, jump_px if seq == 2 else (0, 0)) for seq in range(4))
    assert not flawed(verdicts)
    assert verdicts[2].shift_px == pytest.approx(-np.array(jump_px), abs=1.5)
    assert verdicts[3].shift_px == pytest.approx(jump_px, abs=1.5)


@pytest.mark.parametrize("border", [cv2.BORDER_CONSTANT, cv2.BORDER_WRAP, cv2.BORDER_REPLICATE])
def test_the_padding_of_a_shifted_frame_is_no_flaw(border):
    def shifted(pixels):
        matrix = np.float32([[1, 0, -70], [0, 1, 40]])
        return cv2.warpAffine(pixels, matrix, pixels.shape[::-1], borderMode=border)

    verdicts = judged(spoil.disturb(film(DISH)[:5], {2, 3}, shifted))
    assert not flawed(verdicts)
    assert verdicts[2].shift_px == pytest.approx((-70, 40), abs=1.5)


def test_another_place_for_good_starts_afresh():
    verdicts = judged(DISH.frame(seq, (480, 400) if seq >= 3 else (0, 0)) for seq in range(6))
    assert flawed(verdicts) == [3]
    assert verdicts[4:] == [Verdict(new_look=True, new_place=True), Verdict()]


@pytest.mark.parametrize("is_calibrated", [False, True])
def test_recentring_one_cell_with_backlash(is_calibrated):
    size_um, (reported_px, true_px) = ONE_CELL.pixel_size_um, np.array([(20, -12), (17, -14)])
    turned = np.array([[0, size_um], [-size_um, 0]])
    calibration = StageCalibration(um_per_px=turned.tolist(), frame_px=(96, 96))
    frames = [replace(frame, stage_um=(0, 0)) for frame in film(ONE_CELL)[:3]]
    frames.append(replace(ONE_CELL.frame(3, true_px), stage_um=tuple(turned @ reported_px)))
    verdict = judged(frames, calibration if is_calibrated else None)[-1]
    assert verdict == Verdict(shift_px=pytest.approx(-true_px, abs=1.5))


def test_the_stage_is_believed_where_the_picture_cannot_tell():
    calibration = StageCalibration(um_per_px=((1, 0), (0, 1)), frame_px=(400, 300))
    places = [(0, 0), (0, 0), (385, 0), (-400, 0)]
    frames = [
        replace(DISH.frame(seq, at), stage_um=at, pixel_size_um=None)
        for seq, at in enumerate(places)
    ]
    *_, overlapping, away = judged(frames, calibration)
    assert overlapping.shift_px == pytest.approx((-385, 0), abs=3)
    assert away == Verdict(new_look=True, new_place=True)


def test_another_objective_starts_afresh():
    first, second = film(DISH)[:2]
    assert judged([first, replace(second, pixel_size_um=0.2)])[1].new_place


def test_one_dim_nucleus_in_a_large_field_is_not_blank():
    assert not flawed(judged(Specimen(0, (1500, 1500), 1, brightness=25).frames(2)))


@pytest.mark.parametrize("interval_s", [10, 60, 600])
@pytest.mark.parametrize(("side_px", "nuclei"), [(64, 1), (256, 1), (256, 60)])
def test_divisions_are_no_flaw_even_all_at_once(interval_s, side_px, nuclei):
    specimen = Specimen(
        0, (side_px,) * 2, nuclei, 22, interval_s, dividing_share=1, dividing_within_s=60
    )
    # Later, a whole field that decondenses between two frames may pass for blurred.
    assert not flawed(judged(specimen.frames(2 + 240 // interval_s)))


@pytest.mark.parametrize(
    ("name", "interval_s"),
    [
        ("hela/02/*.tif", 1800),
        ("gowt1/01/*.tif", 300),
        ("drosophila.tif", 7),
        ("embryo/*.tif", 30),
        ("hacat/*.tif", 900),
        ("phase/*.tif", 900),
        ("psc/*.tif", 900),
    ],
)
def test_real_movies_are_sound(data, name, interval_s):
    movie = tifffile.imread(sorted((data / "movies").glob(name)))
    verdicts = judged(as_frames(movie[:, 0] if movie.ndim == 4 else movie, interval_s))
    assert {verdict._replace(shift_px=None) for verdict in verdicts} == {Verdict()}


def test_real_crops_of_one_division_are_sound(data):
    clips = [tifffile.imread(file) for file in (data / "movies/clips").iterdir()]
    names = [verdict.flaw for clip in clips for verdict in judged(as_frames(clip, 900))]
    assert [name for name in names if name] in ([], ["glare"])  # One does have a flare.
