"""What a feature group is, and the precursors from which every group starts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cellcue.features.central import central_masks


@dataclass(frozen=True, eq=False)
class Precursor:
    """Work that several groups share: `compute(*inputs)`, run once for a chunk of vignettes.

    It may return anything, which its users must not change. It is computed for each channel that
    needs it, unless `per_channel` is false: its inputs then come from channel 0.
    """

    name: str
    inputs: tuple["Precursor", ...]
    compute: Callable[..., Any]
    per_channel: bool = True


@dataclass(frozen=True, eq=False)
class Group:
    """One entry of the table: `kernel(*inputs)` returns `(N, len(outputs))` finite values.

    Raise `version` whenever the values change, so that a bundle trained on the old ones is refused.
    """

    name: str
    inputs: tuple[Precursor, ...]
    outputs: tuple[str, ...]
    kernel: Callable[..., np.ndarray]
    description: str
    version: int = 1
    min_side_px: int = 8
    max_side_px: int = 2048
    max_area_px: int = 2048 * 2048

    @property
    def size(self) -> int:
        return len(self.outputs)


def numbered(count: int) -> tuple[str, ...]:
    """Names for outputs that are known by their position alone."""
    return tuple(map(str, range(count)))


def _packed(array: np.ndarray, dtype: type) -> np.ndarray:
    # numba compiles a kernel anew for arrays that are strided, read-only or unaligned.
    packed: np.ndarray = np.ascontiguousarray(array, dtype)
    return packed if packed.flags.carray else packed.copy()


def _mask(given: np.ndarray | None, plane: np.ndarray) -> np.ndarray:
    if given is None:
        return central_masks(_packed(plane, np.float32))
    return _packed(given, np.bool_)


# The extractor supplies these three as they were given to it: any dtype, any strides.
GIVEN_VIGNETTES = Precursor("given vignettes", (), np.asarray, per_channel=False)
GIVEN_MASKS = Precursor("given masks", (), np.asarray, per_channel=False)
GIVEN_PLANE = Precursor("given plane", (), np.asarray)

# (N, H, W) pixels of the group's channel, not rescaled.
IMAGE_32 = Precursor("float32 image", (GIVEN_PLANE,), lambda plane: _packed(plane, np.float32))
IMAGE_64 = Precursor("float64 image", (GIVEN_PLANE,), lambda plane: _packed(plane, np.float64))
# (N, C, H, W) float32, for groups that look at every channel at once.
ALL_CHANNELS = Precursor(
    "all channels", (GIVEN_VIGNETTES,), lambda stack: _packed(stack, np.float32), per_channel=False
)
# (N, H, W) bool: the caller's masks, or else the central object of channel 0.
MASK = Precursor("mask", (GIVEN_MASKS, GIVEN_PLANE), _mask, per_channel=False)
