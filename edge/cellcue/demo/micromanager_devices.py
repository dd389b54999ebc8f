"""A microscope for pymmcore-plus whose camera and stage look at a simulated specimen."""

import math
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from pymmcore_plus.experimental.unicore import (
    GenericDevice,
    SimpleCameraDevice,
    StageDevice,
    UniMMCore,
    XYStageDevice,
)

from cellcue.calibration.stage import StageCalibration
from cellcue.client.micromanager.schedule import Clock
from cellcue.sim import Specimen
from cellcue.sim.specimen import TrueCells

ORIENTATIONS = range(8)
OBJECTIVES = {"10x": 1, "20x": 2}
STAGE_SETTLING_S = 0.1
STAGE_SPEED_UM_S = 2000.0
# A dish that drifts swings by these (x, y, z) amplitudes: by up to 0.8 um a minute, and 0.1 in z.
_DRIFT_UM = np.array([9.0, 7.0, 1.2])
_DRIFT_PERIODS_S = np.array([4300.0, 3500.0, 4700.0])
_DIVIDING_PHASES = ("anaphase", "telophase")


class SkippingClock(Clock):
    """Real time, plus the waits that it skips. The daemon's delay therefore counts in full."""

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self._offset_s = -time.monotonic()

    def now_s(self) -> float:
        return time.monotonic() + self._offset_s

    def idle(self, duration_s: float) -> None:
        self._offset_s += duration_s


class SimulatedCore(UniMMCore):
    """Python devices cannot be part of a pixel size preset, so the core works it out itself."""

    pixel_size_at_10x_um = 0.0

    def getPixelSizeUm(self, cached: bool = False) -> float:
        return self.pixel_size_at_10x_um / OBJECTIVES[self.getProperty("Objective", "Label")]


class SimulatedMicroscope:
    """The camera is turned by `orientation` quarter turns, and from 4 on mirrored as well.

    At stage position (0, 0) it sees the specimen's unmoved field. Each of the specimen's channels
    is a preset of the group `Channel`, and the device `Objective` has the `Label` 10x or 20x.
    The stage has `backlash_um` of play, which its readout does not show. With `lifelike` the dish
    drifts, focus matters (flat cells are at z = 0), and the core knows the pixel size.
    """

    def __init__(
        self,
        specimen: Specimen,
        orientation: int = 0,
        *,
        backlash_um: float = 0.0,
        lifelike: bool = False,
        core_type: type[SimulatedCore] = SimulatedCore,
    ) -> None:
        self.specimen, self._orientation, self._lifelike = specimen, orientation, lifelike
        self.clock = SkippingClock()
        self.exposed_ms = 0.0
        # Given a folder of device adapters, it does not complain that none are installed.
        self.core = core = core_type(mm_path=str(Path(__file__).parent))
        core.pixel_size_at_10x_um = specimen.pixel_size_um * lifelike
        self.stage, self.camera, self._focus = (
            _Stage(self.clock, backlash_um),
            _Camera(self),
            _Focus(),
        )
        devices = {"Camera": self.camera, "XY": self.stage, "Z": self._focus}
        for label, device in (devices | {"Objective": _Objective()}).items():
            core.loadPyDevice(label, device)
            core.initializeDevice(label)
        core.setCameraDevice("Camera")
        core.setXYStageDevice("XY")
        core.setFocusDevice("Z")
        core.setAutoShutter(False)
        for channel in specimen.channels:
            core.defineConfig("Channel", channel, "Camera", "Filter", channel)

    @property
    def calibration(self) -> StageCalibration:
        """The true one, of a camera that is not turned."""
        size_um, (height, width) = self.specimen.pixel_size_um, self.specimen.shape
        return StageCalibration(
            um_per_px=((size_um, 0), (0, size_um)), frame_px=(width, height), pixel_size_um=size_um
        )

    def view(self, channel: str, shape: tuple[int, int]) -> np.ndarray:
        """What the middle of the camera's sensor sees now."""
        time_s = self.clock.now_s()
        offset_px, focus_um = self._aim(time_s)
        zoom = OBJECTIVES[self.core.getProperty("Objective", "Label")]
        height, width = self.orient(np.empty(shape, bool)).shape
        return self.orient(
            self.specimen.view(time_s, channel, offset_px, (height, width), zoom, focus_um)
        )

    def orient(self, plane: np.ndarray) -> np.ndarray:
        return np.rot90(plane.T if self._orientation >= 4 else plane, self._orientation)

    def truth(self) -> tuple[TrueCells, np.ndarray]:
        """The cells in view now, and their `(N, 3)` microns from the middle and the focus."""
        time_s = self.clock.now_s()
        offset_px, focus_um = self._aim(time_s)
        cells = self.specimen.cells_at(time_s, offset_px)
        middle_px = (np.array(self.specimen.shape[::-1]) - 1) / 2
        off_um = (
            np.column_stack([cells.x_px, cells.y_px]) - middle_px
        ) * self.specimen.pixel_size_um
        return cells, np.column_stack([off_um, cells.height_um - (focus_um or 0.0)])

    def division_off_centre_um(self) -> float:
        """From the middle of the field to the nearest true midpoint of two parting sisters."""
        cells, off_um = self.truth()
        mothers = set(cells.parent[np.isin(cells.phase, _DIVIDING_PHASES)].tolist())
        offsets_um = (math.hypot(*off_um[cells.parent == m, :2].mean(axis=0)) for m in mothers)
        return min(offsets_um, default=math.inf)

    def _aim(self, time_s: float) -> tuple[tuple[float, float], float | None]:
        """The field's offset in the dish, and the height in it that is in focus."""
        drift_um = self._lifelike * _DRIFT_UM * np.sin(2 * np.pi * time_s / _DRIFT_PERIODS_S)
        x_px, y_px = (self.stage.table_um - drift_um[:2]) / self.specimen.pixel_size_um
        focus_um = self._focus.get_position_um() - drift_um[2]
        return (x_px, y_px), focus_um if self._lifelike else None


def demo_microscope(
    seed: int = 0, side_fields: int = 2, within_s: float = 3600.0
) -> SimulatedMicroscope:
    """A lifelike one, over a dish of `side_fields` squared fields of 124 um, centred on (0, 0).

    Over half of its cells divide `within_s`, after a metaphase that is cut to 8 minutes.
    """
    specimen = Specimen(
        seed,
        (192, 192),
        nuclei=14,
        dividing_share=0.6,
        dividing_within_s=within_s,
        metaphase_s=480.0,
        channels=2,
        margin_px=96 * (side_fields - 1),
    )
    return SimulatedMicroscope(specimen, backlash_um=3.0, lifelike=True)


class _Camera(SimpleCameraDevice):
    def __init__(self, microscope: SimulatedMicroscope) -> None:
        super().__init__()
        self._microscope, self._exposure_ms = microscope, 100.0
        self._sensor = microscope.orient(np.empty(microscope.specimen.shape)).shape
        self.register_property("Filter", default_value=microscope.specimen.channels[0])

    def get_exposure(self) -> float:
        return self._exposure_ms

    def set_exposure(self, exposure: float) -> None:
        self._exposure_ms = exposure

    def sensor_shape(self) -> tuple[int, int]:
        return self._sensor[0], self._sensor[1]

    def dtype(self) -> type:
        return np.uint16

    def snap(self, buffer: np.ndarray) -> Mapping[str, object]:
        self._microscope.clock.idle(self._exposure_ms / 1000)
        self._microscope.exposed_ms += self._exposure_ms
        # Only as much around the middle as covers the region that is read out.
        left, top, width, height = self.get_roi()
        rows, columns = self._sensor
        top, left = min(top, rows - top - height), min(left, columns - left - width)
        lit = buffer[top : rows - top, left : columns - left]
        lit[:] = self._microscope.view(self.get_property_value("Filter"), lit.shape)
        return {}


class _Objective(GenericDevice):
    def __init__(self) -> None:
        super().__init__()
        self.register_property("Label", default_value="10x", allowed_values=list(OBJECTIVES))


class _Stage(XYStageDevice):
    def __init__(self, clock: SkippingClock, backlash_um: float) -> None:
        super().__init__()
        self._clock, self._play_um = clock, backlash_um / 2
        self._motor_um, self.table_um = (0.0, 0.0), np.zeros(2)

    def set_position_um(self, x: float, y: float) -> None:
        if distance_um := math.dist((x, y), self._motor_um):
            self._clock.idle(STAGE_SETTLING_S + distance_um / STAGE_SPEED_UM_S)
        self._motor_um = (x, y)
        motor_um = np.array(self._motor_um)
        self.table_um = np.clip(self.table_um, motor_um - self._play_um, motor_um + self._play_um)

    def get_position_um(self) -> tuple[float, float]:
        return self._motor_um

    def stop(self) -> None:
        """A move is over as soon as it starts, and the origin is fixed."""

    home = set_origin_x = set_origin_y = stop


class _Focus(StageDevice):
    _z_um = 0.0

    def set_position_um(self, val: float) -> None:
        self._z_um = val

    def get_position_um(self) -> float:
        return self._z_um

    def stop(self) -> None:
        """A move is over as soon as it starts, and the origin is fixed."""

    home = set_origin = stop
