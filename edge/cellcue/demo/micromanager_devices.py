"""A microscope for pymmcore-plus whose camera and stage look at a simulated specimen."""

import math
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from pymmcore_plus.experimental.unicore import (
    SimpleCameraDevice,
    StageDevice,
    UniMMCore,
    XYStageDevice,
)

from cellcue.client.micromanager.experiment import Clock
from cellcue.sim import Specimen

ORIENTATIONS = range(8)
STAGE_MOVE_S = 0.5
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


class SimulatedMicroscope:
    """The camera is turned by `orientation` quarter turns, and from 4 on mirrored as well.

    At stage position (0, 0) it sees the specimen's unmoved field. Each of the specimen's channels
    is a preset of the group `Channel`. Focus does not change the picture.
    """

    def __init__(self, specimen: Specimen, orientation: int = 0) -> None:
        self.specimen, self._orientation = specimen, orientation
        self.clock = SkippingClock()
        # Given a folder of device adapters, it does not complain that none are installed.
        self.core = core = UniMMCore(mm_path=str(Path(__file__).parent))
        self._stage = _Stage(self.clock)
        self._camera = _Camera(self)
        for label, device in (("Camera", self._camera), ("XY", self._stage), ("Z", _Focus())):
            core.loadPyDevice(label, device)
            core.initializeDevice(label)
        core.setCameraDevice("Camera")
        core.setXYStageDevice("XY")
        core.setFocusDevice("Z")
        core.setAutoShutter(False)
        for channel in specimen.channels:
            core.defineConfig("Channel", channel, "Camera", "Filter", channel)

    def view(self, channel: str) -> np.ndarray:
        planes = self.specimen.render(self.clock.now_s(), self._offset_px)
        plane = planes[self.specimen.channels.index(channel)] if planes.ndim == 3 else planes
        return self.orient(plane)

    def orient(self, plane: np.ndarray) -> np.ndarray:
        return np.rot90(plane.T if self._orientation >= 4 else plane, self._orientation)

    def division_off_centre_um(self) -> float:
        """From the middle of the field to the nearest true midpoint of two parting sisters."""
        cells = self.specimen.cells_at(self.clock.now_s(), self._offset_px)
        height, width = self.specimen.shape
        places_px = np.column_stack([cells.x_px - (width - 1) / 2, cells.y_px - (height - 1) / 2])
        mothers = set(cells.parent[np.isin(cells.phase, _DIVIDING_PHASES)].tolist())
        offsets_px = (math.hypot(*places_px[cells.parent == m].mean(axis=0)) for m in mothers)
        return min(offsets_px, default=math.inf) * self.specimen.pixel_size_um

    @property
    def _offset_px(self) -> tuple[float, float]:
        x_um, y_um = self._stage.get_position_um()
        return x_um / self.specimen.pixel_size_um, y_um / self.specimen.pixel_size_um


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
        buffer[:] = self._microscope.view(self.get_property_value("Filter"))
        return {}


class _Stage(XYStageDevice):
    def __init__(self, clock: SkippingClock) -> None:
        super().__init__()
        self._clock, self._position_um = clock, (0.0, 0.0)

    def set_position_um(self, x: float, y: float) -> None:
        if (x, y) != self._position_um:
            self._clock.idle(STAGE_MOVE_S)
        self._position_um = (x, y)

    def get_position_um(self) -> tuple[float, float]:
        return self._position_um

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
