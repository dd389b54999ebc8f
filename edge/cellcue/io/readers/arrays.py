"""Arrays already in memory, or anything that slices like one."""

from typing import Any

from cellcue.errors import CellcueError
from cellcue.io.readers.stack import Stack, plane_of, split_axes

_MAX_COLOUR_SAMPLES = 4


def array_stack(array: Any) -> Stack:
    """The last axes are Y and X, or Y, X and colour. Nothing is known of the others."""
    shape = tuple(array.shape)
    if len(shape) < 2:
        raise CellcueError(f"an array of shape {shape} is no image: it needs rows and columns.")
    picture_axes = "YXS" if len(shape) > 2 and shape[-1] <= _MAX_COLOUR_SAMPLES else "YX"
    axes = picture_axes.rjust(len(shape), "?")
    return Stack(*split_axes(axes, shape), read=lambda index: plane_of(array, axes, index))
