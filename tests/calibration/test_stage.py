import numpy as np
import pytest

from cellcue.calibration.stage import StageCalibration
from cellcue.core.frame import Frame
from cellcue.errors import CellcueError
from cellcue.io.toml import check

QUARTER_TURN = {"um_per_px": [[0, -0.5], [0.5, 0]], "frame_px": [201, 101]}


def frame(shape=(101, 201), stage_um=(1000, -50), pixel_size_um=None):
    return Frame("A1", 0, 0, np.empty(shape), stage_um=stage_um, pixel_size_um=pixel_size_um)


def test_middle_of_the_frame_is_the_stage_position():
    calibration = StageCalibration(**QUARTER_TURN)
    assert calibration.to_stage_um(100, 50, frame()) == (1000, -50)
    assert calibration.to_stage_um(110, 54, frame((2, 101, 201))) == (998, -45)


def test_offset_is_added():
    calibration = StageCalibration(**QUARTER_TURN, offset_um=(3, -4))
    assert calibration.to_stage_um(100, 50, frame()) == (1003, -54)


def test_binning_and_roi_follow_the_senders_pixel_size():
    calibration = StageCalibration(**QUARTER_TURN, pixel_size_um=0.52)
    assert calibration.to_stage_um(55, 27, frame((51, 101), pixel_size_um=1.04)) == (998, -45)
    assert calibration.to_stage_um(60, 29, frame((51, 101), pixel_size_um=0.52)) == (998, -45)


@pytest.mark.parametrize(
    "unfit", [{"stage_um": None}, {"shape": (51, 101)}, {"shape": (201, 101)}, {"pixel_size_um": 1}]
)
def test_nothing_is_guessed(unfit):
    assert StageCalibration(**QUARTER_TURN).to_stage_um(5, 5, frame(**unfit)) is None


def test_travel_is_limited_on_the_axes_given():
    calibration = StageCalibration(**QUARTER_TURN, x_travel_um=(-10, 10))
    assert calibration.within_travel(10, 1e9)
    assert not calibration.within_travel(-10.1, 0)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"version": 2}, "newer cellcue"),
        ({"um_per_px": [[1, 2], [2, 4]]}, "onto a line"),
        ({"y_travel_um": [5, -5]}, "lowest position first"),
    ],
)
def test_bad_table_is_explained(change, complaint):
    with pytest.raises(CellcueError, match=complaint):
        check(StageCalibration, QUARTER_TURN | change, "cellcue.toml")
