"""From a pixel of a frame to the stage position that centres it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from pydantic import PositiveFloat, PositiveInt, field_validator

from cellcue.io.toml import Settings

if TYPE_CHECKING:
    from cellcue.core.frame import Frame

CALIBRATION_VERSION = 1
PIXEL_SIZE_TOLERANCE = 0.1

Pair = tuple[float, float]


class StageCalibration(Settings):
    """The `[calibration]` table, which `cellcue calibrate` writes.

    `um_per_px` times a cell's (x, y) offset from the middle of the frame is the stage move that
    brings the cell to the middle. It was measured on frames of `frame_px` (width, height) whose
    sender gave `pixel_size_um`. `offset_um` is added to every target, for a follow-up whose
    centre is elsewhere. A travel is the (lowest, highest) position that the stage may go to.
    """

    version: PositiveInt = CALIBRATION_VERSION
    um_per_px: tuple[Pair, Pair]
    frame_px: tuple[PositiveInt, PositiveInt]
    pixel_size_um: PositiveFloat | None = None
    offset_um: Pair = (0.0, 0.0)
    x_travel_um: Pair | None = None
    y_travel_um: Pair | None = None

    @field_validator("version")
    @classmethod
    def _known_version(cls, version: int) -> int:
        if version > CALIBRATION_VERSION:
            raise ValueError("a newer cellcue wrote this calibration: upgrade, or calibrate again")
        return version

    @field_validator("um_per_px")
    @classmethod
    def _invertible(cls, matrix: tuple[Pair, Pair]) -> tuple[Pair, Pair]:
        (xx, xy), (yx, yy) = matrix
        if xx * yy == xy * yx:
            raise ValueError("it maps the frame onto a line: run cellcue calibrate")
        return matrix

    @field_validator("x_travel_um", "y_travel_um")
    @classmethod
    def _lowest_first(cls, travel: Pair | None) -> Pair | None:
        if travel is not None and travel[0] >= travel[1]:
            raise ValueError("give the lowest position first, then the highest")
        return travel

    def to_stage_um(self, x_px: float, y_px: float, frame: Frame) -> Pair | None:
        """The stage position that centres the pixel, or None if it would be a guess."""
        scale = self._scale(frame)
        if frame.stage_um is None or scale is None:
            return None
        height, width = frame.pixels.shape[-2:]
        right, down = scale * (x_px - (width - 1) / 2), scale * (y_px - (height - 1) / 2)
        (xx, xy), (yx, yy) = self.um_per_px
        # A followed cell's frames are taken through the follow-up's optics already.
        offset_um = (0.0, 0.0) if frame.follow else self.offset_um
        return (
            float(frame.stage_um[0] + xx * right + xy * down + offset_um[0]),
            float(frame.stage_um[1] + yx * right + yy * down + offset_um[1]),
        )

    def within_travel(self, x_um: float, y_um: float) -> bool:
        axes = ((x_um, self.x_travel_um), (y_um, self.y_travel_um))
        return all(travel is None or travel[0] <= at <= travel[1] for at, travel in axes)

    @property
    def measured_pixel_size_um(self) -> float:
        (xx, xy), (yx, yy) = self.um_per_px
        return math.sqrt(abs(xx * yy - xy * yx))

    def agrees_with(self, pixel_size_um: float) -> bool:
        return abs(pixel_size_um / self.measured_pixel_size_um - 1) <= PIXEL_SIZE_TOLERANCE

    def _scale(self, frame: Frame) -> float | None:
        """The size of the frame's pixels, in calibrated pixels."""
        if self.pixel_size_um and frame.pixel_size_um:
            return frame.pixel_size_um / self.pixel_size_um
        if frame.pixel_size_um and not self.agrees_with(frame.pixel_size_um):
            return None
        # Without pixel sizes, a smaller frame may be binned or cropped, and the two differ.
        height, width = frame.pixels.shape[-2:]
        return 1.0 if (width, height) == self.frame_px else None
