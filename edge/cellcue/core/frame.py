"""One acquisition of one field of view: the pipeline's input."""

import functools
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class FollowedCell:
    """The cell on which a frame is centred: its `track` in the survey's `position`.

    `diameter_px` is the survey's typical nucleus, in the pixels of this frame.
    """

    position: str
    track: int
    diameter_px: float


@dataclass(frozen=True, eq=False)
class Frame:
    """What the camera saw at one place and time. An optional field is None if it is not known.

    - `position` names the field of view, and `seq` counts its frames. `run` names the experiment.
    - `time_s` is on the sender's clock.
    - `pixels` is `(H, W)` or `(C, H, W)`, of any real dtype, and may be read-only.
    - `z_um` has the height of each slice. With it, `pixels` may be `(Z, H, W)` or `(C, Z, H, W)`.
    - `stage_um` is the stage's (x, y) when the frame was taken.
    - `rules` names the rules that apply to this frame, if not all do.
    - With `pulse_on_request`, its triggers pulse only when the sender asks.
    - With `follow`, only that cell can fire.
    - `following` names the positions of the run's cells that are still followed.
    - `labels` is your own segmentation: `(H, W)` whole numbers, one for each cell and 0 elsewhere.

    >>> stack = Frame("A1", 0, 0.0, np.zeros((3, 64, 80)), z_um=(-2.0, 0.0, 2.0))
    >>> stack.stack.shape, stack.planes.shape
    ((1, 3, 64, 80), (1, 64, 80))
    """

    position: str
    seq: int
    time_s: float
    pixels: np.ndarray
    run: str | None = None
    channels: tuple[str, ...] | None = None
    pixel_size_um: float | None = None
    stage_um: tuple[float, float] | None = None
    z_um: tuple[float, ...] | None = None
    rules: tuple[str, ...] | None = None
    pulse_on_request: bool = False
    follow: FollowedCell | None = None
    following: tuple[str, ...] | None = None
    labels: np.ndarray | None = None

    @property
    def stack(self) -> np.ndarray:
        """The pixels as `(C, Z, H, W)`."""
        pixels = self.pixels
        if pixels.ndim == 3 and not self._has_slices:
            return pixels[:, np.newaxis]
        return pixels[(np.newaxis,) * (4 - pixels.ndim)]

    @functools.cached_property
    def planes(self) -> np.ndarray:
        """The pixels as `(C, H, W)`: of a stack, the maximum over z."""
        stack = self.stack
        planes = stack[:, 0] if stack.shape[1] == 1 else stack.max(axis=1)
        planes.flags.writeable = self.pixels.flags.writeable  # One array type, for numba.
        return planes

    @property
    def middle_px(self) -> np.ndarray:
        """The (x, y) on which a followed cell is centred."""
        return (np.array(self.pixels.shape[:-3:-1]) - 1) / 2

    @property
    def axes_fault(self) -> str | None:
        """Why the axes of `pixels` do not fit `z_um`, `channels` and `labels`, if they do not."""
        shape = list(self.pixels.shape)
        channel_count, slice_count = self.stack.shape[:2]
        if slice_count != (1 if self.z_um is None else len(self.z_um)):
            return f"shape {shape} has {slice_count} slices: give z_um, with the height of each"
        if self.channels and len(self.channels) < channel_count:
            return (
                f"shape {shape} has {channel_count} planes, but channels names "
                f"{len(self.channels)}: name them all, or give z_um if they are a z-stack"
            )
        return self.labels_fault

    @property
    def labels_fault(self) -> str | None:
        """Why `labels` is no label image of this frame, if it is not."""
        labels, shape = self.labels, self.pixels.shape[-2:]
        if labels is None or (labels.shape == shape and labels.dtype.kind in "ui"):
            return None
        return (
            f"labels must be whole numbers of shape {shape}, not {labels.dtype} of {labels.shape}"
        )

    @property
    def size_bytes(self) -> int:
        return self.pixels.nbytes + (0 if self.labels is None else self.labels.nbytes)

    @property
    def _has_slices(self) -> bool:
        return self.z_um is not None and len(self.z_um) > 1
