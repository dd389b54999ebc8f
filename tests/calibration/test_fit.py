import dataclasses
import math
import tomllib

import cv2
import numpy as np
import pytest
import tifffile

from cellcue.calibration.fit import fit_calibration
from cellcue.calibration.shift import measure_shift
from cellcue.core.frame import Frame
from cellcue.errors import CellcueError
from cellcue.replay.calibrating import fit_recording
from cellcue.service.config import load_config
from cellcue.sim import Specimen
from tests.support import run

MOVES_UM = [(0, 0), (30, 0), (0, 30), (-30, 5), (12.3, -28.7)]
SIZE = (240, 200)


@pytest.fixture(scope="module")
def dish():
    return Specimen(3, (512, 512), nuclei=70).render(0)


def matrix(degrees=0.0, mirrored=False, um_per_px=0.5):
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return um_per_px * np.array([[cos, -sin], [sin, cos]]) @ np.diag([1, -1 if mirrored else 1])


def photograph(dish, um_per_px, moves_um=MOVES_UM):
    """Frames of a dish of 0.5 um pixels, with fresh noise, hot pixels and uneven light."""
    random, frames = np.random.default_rng(0), []
    hot = random.random(SIZE[::-1]) < 0.002
    for seq, move_um in enumerate(moves_um):
        corner_um = np.array(move_um) - um_per_px @ (np.array(SIZE) - 1) / 2
        to_dish = np.column_stack(
            [um_per_px / 0.5, corner_um / 0.5 + np.array(dish.shape[::-1]) / 2]
        )
        seen = cv2.warpAffine(dish, to_dish, SIZE, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)
        pixels = seen * np.linspace(0.7, 1, SIZE[0]) + random.normal(50, 5, seen.shape) + 9000 * hot
        frames.append(Frame("A1", seq, seq, pixels.astype(np.uint16), stage_um=move_um))
    return frames


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270, 33])
def test_any_rotation_and_mirror_is_recovered(dish, degrees, mirrored):
    truth = matrix(degrees, mirrored)
    fit = fit_calibration(photograph(dish, truth))
    np.testing.assert_allclose(fit.calibration.um_per_px, truth, atol=0.003)
    assert fit.rms_um < 0.1
    assert ("not mirrored" not in fit.report()) == mirrored


def test_real_cells(data):
    movie = data / "movies/hela/02"
    dish = tifffile.imread(sorted(movie.glob("*.tif"))[40])
    fit = fit_calibration(photograph(dish, matrix(92, True)))
    np.testing.assert_allclose(fit.calibration.um_per_px, matrix(92, True), atol=0.003)


def test_long_shift_in_a_large_frame(dish):
    large = cv2.resize(dish, (2600, 2600))
    shift_px = measure_shift(large[:1601, 901:2500], large[100:1701, :1599])
    np.testing.assert_allclose(shift_px, (901, -100), atol=1)


def relabelled(frames, moves_um):
    return [dataclasses.replace(f, stage_um=m) for f, m in zip(frames, moves_um, strict=True)]


def test_frames_that_cannot_give_a_calibration_are_explained(dish):
    good = photograph(dish, matrix())
    noise = np.random.default_rng(1).poisson(100, SIZE[::-1])
    cases = {
        "3 frames or more": good[:2],
        "where the stage was": relabelled(good, [None] * 5),
        "one line": photograph(dish, matrix(), [(0, 0), (10, 10), (20, 20)]),
        "hardly moves": relabelled([good[0]] * 5, MOVES_UM),
        "do not fit": relabelled(good, MOVES_UM[1:] + MOVES_UM[:1]),
        "as long as wide": relabelled(good, [(2 * x, y) for x, y in MOVES_UM]),
        "Frame 5 does not match": [*good[:4], dataclasses.replace(good[4], pixels=noise)],
        "Frame 2 does not match": [dataclasses.replace(f, pixels=0 * noise) for f in good],
        "one size": [*good[:4], dataclasses.replace(good[4], pixels=dish)],
    }
    for complaint, frames in cases.items():
        with pytest.raises(CellcueError, match=complaint):
            fit_calibration(frames)


@pytest.mark.parametrize(("stated_um", "kept"), [(0.51, 0.51), (1.0, None)])
def test_stated_pixel_size_is_kept_only_if_it_agrees(dish, stated_um, kept):
    frames = [dataclasses.replace(f, pixel_size_um=stated_um) for f in photograph(dish, matrix())]
    fit = fit_calibration(frames)
    assert fit.calibration.pixel_size_um == kept
    assert ("recording says" in fit.report()) == (kept is None)


def test_table_may_name_the_files_in_any_order(dish, tmp_path):
    rows = ["File;X (um);Y (um)"]
    for name, frame in zip("ebcad", photograph(dish, matrix(90)), strict=True):
        tifffile.imwrite(tmp_path / f"{name}.tif", frame.pixels)
        rows.append(
            "{}.tif;{};{}".format(name, *(str(um).replace(".", ",") for um in frame.stage_um))
        )
    (tmp_path / "stage.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    np.testing.assert_allclose(
        fit_recording(tmp_path).calibration.um_per_px, matrix(90), atol=0.003
    )


def test_command_adds_the_table_to_a_configuration_and_overwrites_nothing(dish, tmp_path):
    stack, table, config = tmp_path / "steps.tif", tmp_path / "moves.csv", tmp_path / "cellcue.toml"
    tifffile.imwrite(stack, np.stack([frame.pixels for frame in photograph(dish, matrix(180))]))
    table.write_text("x_um,y_um\n" + "".join(f"{x},{y}\n" for x, y in MOVES_UM))
    config.write_text("diameter = 22")
    done = run("cellcue", "calibrate", stack, "--stage", table, "--out", config)
    assert done.returncode == 0 and "Residual over 5 frames" in done.stderr
    settings, written = load_config(config), config.read_text()
    assert settings.diameter == 22 and "calibration" in tomllib.loads(done.stdout)
    np.testing.assert_allclose(settings.calibration.um_per_px, matrix(180), atol=0.003)
    again = run("cellcue", "calibrate", stack, "--stage", table, "--out", config)
    assert again.returncode == 1 and "already has" in again.stderr
    assert config.read_text() == written
