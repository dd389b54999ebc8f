"""The affine from pixels to microns, fitted to frames taken at known stage positions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cellcue.calibration.shift import measure_shift
from cellcue.calibration.stage import StageCalibration
from cellcue.core.frame import Frame
from cellcue.errors import CellcueError

MIN_FRAMES = 3
MAX_FRAMES = 100
MIN_SIDE_PX = 32
LEAST_SPREAD_PX = 3.0
MAX_RESIDUAL_PX = 2.0
MAX_RESIDUAL_SHARE = 0.02
MAX_ASPECT = 1.1
_ADVICE = "Move the stage in x and in y, by about a quarter of the field."


@dataclass(frozen=True)
class Fit:
    """`residuals_um` is how far each frame's stage position is from the fitted one."""

    calibration: StageCalibration
    residuals_um: np.ndarray
    stated_pixel_size_um: float | None

    @property
    def rms_um(self) -> float:
        return float(np.sqrt(np.mean(self.residuals_um**2)))

    def report(self) -> str:
        (xx, xy), (yx, yy) = self.calibration.um_per_px
        angle = round(math.degrees(math.atan2(yx, xx)), 1) % 360
        lines = [
            f"{self.calibration.measured_pixel_size_um:.4g} um a pixel; image x is at {angle:.1f} "
            f"degrees to stage x, {'mirrored' if xx * yy < xy * yx else 'not mirrored'}.",
            f"Residual over {len(self.residuals_um)} frames: {self.rms_um:.2f} um rms, "
            f"{self.residuals_um.max():.2f} um at worst.",
        ]
        if len(self.residuals_um) == MIN_FRAMES:
            lines.append("Three frames always fit exactly: take five to learn the real residual.")
        if self.stated_pixel_size_um and not self.calibration.pixel_size_um:
            lines.append(
                f"The recording says {self.stated_pixel_size_um:.4g} um a pixel. Check that the "
                "stage positions are in microns, or correct the microscope's pixel size: frames "
                "sent with this one get no stage coordinates."
            )
        return "\n".join(lines)

    def toml(self) -> str:
        calibration = self.calibration
        rows = [[float(f"{value:.7g}") for value in row] for row in calibration.um_per_px]
        lines = [
            "[calibration]",
            f"version = {calibration.version}",
            f"um_per_px = {rows}",
            f"frame_px = {list(calibration.frame_px)}",
        ]
        if calibration.pixel_size_um:
            lines.append(f"pixel_size_um = {calibration.pixel_size_um:.7g}")
        lines += [f"# {axis}_travel_um = [-10000.0, 10000.0]" for axis in "xy"]
        return "\n".join(lines) + "\n"


def fit_calibration(frames: Sequence[Frame]) -> Fit:
    """Fit frames of one still specimen, each with `stage_um` and overlapping the first."""
    _check_frames(frames)
    stage_um = np.array([frame.stage_um for frame in frames])
    shifts_px = _shifts_px(frames)
    moves_um, shifts_px = stage_um - stage_um.mean(axis=0), shifts_px - shifts_px.mean(axis=0)
    spread_um, spread_px = (np.linalg.svd(each, compute_uv=False) for each in (moves_um, shifts_px))
    if spread_um[1] <= 0.05 * spread_um[0]:
        raise CellcueError(f"The stage positions lie on one line. {_ADVICE}")
    if spread_px[1] < LEAST_SPREAD_PX * math.sqrt(len(frames)):
        raise CellcueError(f"The picture hardly moves along one of the axes. {_ADVICE}")
    # To centre a cell, the picture must shift by minus the cell's offset.
    solution = np.linalg.lstsq(-shifts_px, moves_um)[0]
    height, width = frames[0].pixels.shape[-2:]
    calibration = StageCalibration(um_per_px=solution.T.tolist(), frame_px=(width, height))
    stated_um = frames[0].pixel_size_um
    if stated_um and calibration.agrees_with(stated_um):
        calibration = calibration.model_copy(update={"pixel_size_um": stated_um})
    fit = Fit(calibration, np.linalg.norm(moves_um + shifts_px @ solution, axis=1), stated_um)
    _check_fit(fit, np.abs(shifts_px).max())
    return fit


def _check_frames(frames: Sequence[Frame]) -> None:
    if len(frames) < MIN_FRAMES:
        raise CellcueError(f"A calibration needs {MIN_FRAMES} frames or more, not {len(frames)}.")
    sizes = {frame.pixels.shape[-2:] for frame in frames}
    if len(sizes) > 1 or min(sizes.pop()) < MIN_SIDE_PX:
        raise CellcueError(f"The frames must all have one size, of {MIN_SIDE_PX} px or more.")
    if any(frame.stage_um is None for frame in frames):
        raise CellcueError(
            "The recording does not say where the stage was: give --stage FILE.csv, "
            "with the columns x_um and y_um and a row for each frame."
        )


def _shifts_px(frames: Sequence[Frame]) -> np.ndarray:
    shifts_px = [np.zeros(2)]
    for number, frame in enumerate(frames[1:], start=2):
        shift_px = measure_shift(frames[0].planes[0], frame.planes[0])
        if shift_px is None:
            raise CellcueError(
                f"Frame {number} does not match the first. Use a still specimen in focus, and "
                "keep each frame within half a field of the first."
            )
        shifts_px.append(shift_px)
    return np.array(shifts_px)


def _check_fit(fit: Fit, reach_px: float) -> None:
    advice = "Check that the stage positions are in the frames' order, and the stage's backlash."
    allowed_px = max(MAX_RESIDUAL_PX, MAX_RESIDUAL_SHARE * reach_px)
    if fit.rms_um > allowed_px * fit.calibration.measured_pixel_size_um:
        raise CellcueError(
            f"The frames do not fit their stage positions: the residual is {fit.rms_um:.3g} um, "
            f"and worst at frame {fit.residuals_um.argmax() + 1}. {advice}"
        )
    if (aspect := np.linalg.cond(fit.calibration.um_per_px)) > MAX_ASPECT:
        raise CellcueError(f"The fit makes pixels {aspect:.2f} times as long as wide. {advice}")
