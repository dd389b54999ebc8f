"""What a bundle says about one of its event detectors."""

from typing import Self

from pydantic import Field, model_validator

from cellcue.bundle.part import Card, Name
from cellcue.bundle.taught_view import TaughtView
from cellcue.core.limits import MAX_CHANNELS
from cellcue.io.toml import Settings


class DetectorEntry(Settings):
    """The detector finds `event` in the first `channel_count` planes of a frame.

    Unless it `needs_nuclei`, it works from pixels alone, as its `view` says.
    """

    event: Name
    needs_nuclei: bool = True
    channel_count: int = Field(1, ge=1, le=MAX_CHANNELS)
    view: TaughtView | None = None
    card: Card = Card()

    @model_validator(mode="after")
    def _check_view(self) -> Self:
        if self.needs_nuclei == bool(self.view):
            raise ValueError("a detector needs either nuclei or a view")
        if self.view and len(self.view.channels) != self.channel_count:
            raise ValueError("a detector's view must scale each of its channels")
        return self
