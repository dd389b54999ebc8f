"""One acquisition of one field of view: the pipeline's input."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Frame:
    """`pixels` is `(H, W)` or `(C, H, W)`, of any real dtype, and may be read-only.

    `time_s` is on the sender's clock. An optional field is None when the sender does not know it.
    `stage_um` is the stage's (x, y) when the frame was taken.
    """

    position: str
    seq: int
    time_s: float
    pixels: np.ndarray
    run: str | None = None
    channels: tuple[str, ...] | None = None
    pixel_size_um: float | None = None
    stage_um: tuple[float, float] | None = None

    @property
    def planes(self) -> np.ndarray:
        """The pixels as `(C, H, W)`."""
        return self.pixels if self.pixels.ndim == 3 else self.pixels[np.newaxis]
