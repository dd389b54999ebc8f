"""What a bundle says about its segmenter, and the loaded part."""

import numpy as np
from pydantic import Field

from cellcue.bundle.part import Card, OtherVersionError, Part
from cellcue.io.toml import Settings
from cellcue.vision.segment import Segmenter
from cellcue.vision.tiles import STRIDE_PX, run_network

# Raise it when the working image or the meaning of the scores changes.
SEGMENTER_VERSION = 1


class SegmenterEntry(Settings):
    """The segmenter reads the first plane of a frame."""

    version: int = SEGMENTER_VERSION
    channel_count: int = Field(1, ge=1, le=1)
    card: Card = Card()


class SegmenterPart(Part[SegmenterEntry], Segmenter):
    """A bundle's segmenter, whose graph has been seen to give scores of the right shape."""

    def __init__(self, entry: SegmenterEntry, model: bytes) -> None:
        if entry.version != SEGMENTER_VERSION:
            raise OtherVersionError(
                f"its segmenter has version {entry.version}, and this cellcue runs version "
                f"{SEGMENTER_VERSION}: train it again, or install the cellcue that trained it"
            )
        super().__init__(entry, model)
        run_network(self.graph, np.zeros((STRIDE_PX, 2 * STRIDE_PX), np.float32))
