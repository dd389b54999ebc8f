"""How a taught detector looks at frames: at what scale, pace and brightness."""

from typing import Self

from pydantic import Field, model_validator

from cellcue.core.frame import Frame
from cellcue.core.limits import MAX_CHANNELS, MAX_DIAMETER_PX, MIN_DIAMETER_PX
from cellcue.io.toml import Settings


class ChannelScale(Settings):
    """`lowest` and `highest` are the grey levels kept, above a frame's own background.

    With a `lamp_level`, they grow with that background, as in transmitted light, and hold as
    they stand when it is at this level.
    """

    lowest: float = Field(allow_inf_nan=False)
    highest: float = Field(allow_inf_nan=False)
    lamp_level: float | None = Field(None, gt=0, allow_inf_nan=False)

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if not self.lowest <= 0 < self.highest:
            raise ValueError("the range of grey levels must include the background")
        return self


class TaughtView(Settings):
    """Events are about `diameter_px` wide, and the frames compared are `interval_s` apart.

    `pixel_size_um` is None if the recording did not state it.
    """

    diameter_px: float = Field(ge=MIN_DIAMETER_PX, le=MAX_DIAMETER_PX)
    interval_s: float = Field(gt=0, allow_inf_nan=False)
    channels: tuple[ChannelScale, ...] = Field(min_length=1, max_length=MAX_CHANNELS)
    pixel_size_um: float | None = Field(None, gt=0, allow_inf_nan=False)

    def diameter_in(self, frame: Frame) -> float:
        """At another binning or magnification too, if both pixel sizes are known."""
        if not (self.pixel_size_um and frame.pixel_size_um):
            return self.diameter_px
        diameter_px = self.diameter_px * self.pixel_size_um / frame.pixel_size_um
        return min(max(diameter_px, MIN_DIAMETER_PX), MAX_DIAMETER_PX)
