"""What a bundle says about one of its event detectors."""

from pydantic import Field

from cellcue.bundle.part import Card, Name
from cellcue.core.limits import MAX_CHANNELS
from cellcue.io.toml import Settings


class DetectorEntry(Settings):
    """The detector finds `event` in the first `channel_count` planes of a frame.

    Unless it `needs_nuclei`, it works from pixels alone.
    """

    event: Name
    needs_nuclei: bool = True
    channel_count: int = Field(1, ge=1, le=MAX_CHANNELS)
    card: Card = Card()
