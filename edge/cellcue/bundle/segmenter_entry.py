"""What a bundle says about its segmenter."""

from pydantic import Field

from cellcue.bundle.part import Card
from cellcue.core.limits import MAX_CHANNELS
from cellcue.io.toml import Settings


class SegmenterEntry(Settings):
    """The segmenter reads the first `channel_count` planes of a frame."""

    channel_count: int = Field(1, ge=1, le=MAX_CHANNELS)
    card: Card = Card()
