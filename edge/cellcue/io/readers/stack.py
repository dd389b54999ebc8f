"""What every reader returns: planes, addressed as the file stores them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cellcue.core.limits import MAX_FRAME_SIDE_PX
from cellcue.errors import CellcueError

Index = tuple[int, ...]

_SECONDS_IN = {
    **dict.fromkeys(("s", "sec", "second"), 1.0),
    **dict.fromkeys(("ms", "msec", "millisecond"), 1e-3),
    **dict.fromkeys(("us", "usec", "microsecond"), 1e-6),
    **dict.fromkeys(("m", "min", "minute"), 60.0),
    **dict.fromkeys(("h", "hr", "hour"), 3600.0),
    **dict.fromkeys(("d", "day"), 86400.0),
}
_MICROMETRES_IN = {
    **dict.fromkeys(("um", "micron", "micrometer", "micrometre"), 1.0),
    **dict.fromkeys(("nm", "nanometer"), 1e-3),
    **dict.fromkeys(("mm", "millimeter"), 1e3),
    **dict.fromkeys(("cm", "centimeter"), 1e4),
    **dict.fromkeys(("m", "meter"), 1e6),
}


class MissingPlaneError(LookupError):
    """The recording's own index has no such plane."""


def _unknown(index: Index) -> None:
    return None


@dataclass(frozen=True)
class Stack:
    """Planes of one size. `axes` has a letter, and `sizes` a length, for each other axis.

    The letters are T (time), Z, C (channel), P (position) and S (red, green, blue). Any other
    marks an axis that the file does not explain. `positions` names the steps of P, or without
    P the stack itself. `channel_numbers` are those in the names of a folder's files.
    `analysed_channels` are read unless others are asked for. `read` may raise anything for a
    damaged plane.
    """

    axes: str
    sizes: Index
    plane_shape: tuple[int, ...]
    read: Callable[[Index], np.ndarray]
    positions: Sequence[str] = ()
    channels: Sequence[str] = ()
    channel_numbers: Sequence[str] = ()
    analysed_channels: Sequence[str] = ()
    interval_s: float | None = None
    pixel_size_um: float | None = None
    time_s_at: Callable[[Index], float | None] = _unknown
    stage_um_at: Callable[[Index], tuple[float, float] | None] = _unknown
    time_may_be_misnamed: bool = False

    def __post_init__(self) -> None:
        check_plane_shape(*self.plane_shape)


@dataclass(frozen=True)
class Source:
    """An open recording: its format's name, its stacks, and what was found amiss."""

    kind: str
    stacks: Sequence[Stack]
    warnings: list[str] = field(default_factory=list)


def check_plane_shape(height: int, width: int) -> None:
    if max(height, width) > MAX_FRAME_SIDE_PX:
        raise CellcueError(
            f"its frames are {width} x {height} px, and the limit is {MAX_FRAME_SIDE_PX} px a "
            "side: cut it into tiles."
        )


def step_along(axes: str, index: Index, axis: str) -> int:
    """Where `index` is along `axis`; 0 if there is no such axis."""
    return index[axes.index(axis)] if axis in axes else 0


def split_axes(axes: str, shape: Sequence[int]) -> tuple[str, Index, Index]:
    """Part an array's axes into the letters and sizes of a stack, and the shape of its planes."""
    others = [k for k, axis in enumerate(axes) if axis not in "YX"]
    plane_shape = (shape[axes.index("Y")], shape[axes.index("X")])
    return "".join(axes[k] for k in others), tuple(shape[k] for k in others), plane_shape


def plane_of(array: Any, axes: str, index: Index) -> np.ndarray:
    """The plane at `index`, which has one step for each of `axes` but Y and X."""
    steps = iter(index)
    plane = np.asarray(array[tuple(slice(None) if a in "YX" else next(steps) for a in axes)])
    return plane if axes.index("Y") < axes.index("X") else plane.T


def seconds(value: Any, unit: str) -> float | None:
    """None if the metadata has no such value, or a unit that is not one of time."""
    return _convert(value, unit, _SECONDS_IN)


def micrometres(value: Any, unit: str) -> float | None:
    return _convert(value, unit, _MICROMETRES_IN)


def point(x_um: float | None, y_um: float | None) -> tuple[float, float] | None:
    return None if x_um is None or y_um is None else (x_um, y_um)


def _convert(value: Any, unit: str, factors: dict[str, float]) -> float | None:
    # ImageJ writes the micro sign as an escape.
    name = unit.strip().casefold().replace("\\u00b5", "u").replace("\N{GREEK SMALL LETTER MU}", "u")
    try:
        converted = float(value) * (factors.get(name) or factors[name.removesuffix("s")])
    except (KeyError, TypeError, ValueError):
        return None
    return converted if math.isfinite(converted) else None
