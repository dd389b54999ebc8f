"""OME-Zarr 0.4 and 0.5: an image, a plate, a well, or the series that bioformats2raw writes."""

import functools
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cellcue.errors import CellcueError, import_extra
from cellcue.io.readers.names import natural_key
from cellcue.io.readers.stack import (
    Index,
    MissingPlaneError,
    Source,
    Stack,
    micrometres,
    plane_of,
    point,
    seconds,
    split_axes,
)

_AXIS_OF = {"time": "T", "channel": "C", "t": "T", "c": "C", "z": "Z", "y": "Y", "x": "X", "p": "P"}


def is_zarr(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def open_zarr(folder: Path) -> Source:
    zarr = import_extra("zarr", "formats")
    root = zarr.open(zarr.storage.LocalStore(folder, read_only=True), mode="r")
    stacks = [] if isinstance(root, zarr.Array) else list(_stacks(root, ""))
    if not stacks:
        raise CellcueError("it has no OME metadata: give the folder of an OME-Zarr image or plate.")
    return Source("OME-Zarr", stacks)


def _stacks(group: Any, name: str) -> Iterator[Stack]:
    metadata = group.attrs.get("ome", group.attrs)
    if "multiscales" in metadata:
        yield _image_stack(group, metadata, name)
    elif "plate" in metadata:
        for well in metadata["plate"]["wells"]:
            yield from _stacks(group[well["path"]], well["path"].replace("/", ""))
    elif "well" in metadata:
        paths = [image["path"] for image in metadata["well"]["images"]]
        for path in paths:
            yield from _stacks(group[path], f"{name}_{path}".lstrip("_") if paths[1:] else name)
    elif not name:
        for key in sorted(group.group_keys(), key=natural_key):
            yield from _stacks(group[key], key)


def _image_stack(group: Any, metadata: Any, name: str) -> Stack:
    pyramid = metadata["multiscales"][0]
    full_size = pyramid["datasets"][0]
    array = group[full_size["path"]]
    # Before 0.4 an axis is a bare name, or they are not listed at all.
    listed = [{"name": a} if isinstance(a, str) else a for a in pyramid.get("axes", "tczyx")]
    axes = "".join(
        _AXIS_OF.get(a.get("type", "")) or _AXIS_OF.get(a["name"].lower(), "?") for a in listed
    )
    units = {axis: entry.get("unit") or "" for axis, entry in zip(axes, listed, strict=True)}
    steps = [
        step for o in (full_size, pyramid) for step in o.get("coordinateTransformations") or []
    ]

    def values(kind: str, axis: str) -> list[float]:
        return [step[kind][axes.index(axis)] for step in steps if kind in step and axis in axes]

    def scale(axis: str) -> float | None:
        return math.prod(values("scale", axis)) if values("scale", axis) else None

    def origin_um(axis: str) -> float | None:
        shifts = values("translation", axis)
        return micrometres(sum(shifts), units[axis]) if shifts else None

    return Stack(
        *split_axes(axes, array.shape),
        read=_plane_reader(array, axes),
        positions=[name] if name else [],
        channels=[c.get("label", "") for c in metadata.get("omero", {}).get("channels", [])],
        interval_s=seconds(scale("T"), units.get("T", "")),
        pixel_size_um=micrometres(scale("X"), units["X"]),
        stage_um_at=lambda index: point(origin_um("X"), origin_um("Y")),
    )


def _plane_reader(array: Any, axes: str) -> Callable[[Index], np.ndarray]:
    """Zarr gives its fill value for what was never written, as after a cancelled run."""
    letters, sizes, _ = split_axes(axes, array.shape)
    fill = np.array(array.fill_value or 0, array.dtype)

    def is_blank(plane: np.ndarray) -> bool:
        return all(np.array_equal(row, np.full_like(row, fill), equal_nan=True) for row in plane)

    @functools.lru_cache(maxsize=2)
    def frame_is_blank(start: Index) -> bool:
        spans = [size if axis in "CZ" else 1 for axis, size in zip(letters, sizes, strict=True)]
        indices = (tuple(np.add(start, step).tolist()) for step in np.ndindex(*spans))
        return all(is_blank(plane_of(array, axes, index)) for index in indices)

    def was_never_written(index: Index) -> bool:
        """A blank slice may be padding, unless its frame is blank or is the last one begun."""
        start = tuple(0 if a in "CZ" else k for a, k in zip(letters, index, strict=True))
        following = tuple(k + (a == "T") for a, k in zip(letters, start, strict=True))
        has_next = all(np.less(following, sizes))
        return frame_is_blank(start) or (has_next and frame_is_blank(following))

    def read(index: Index) -> np.ndarray:
        plane = plane_of(array, axes, index)
        if is_blank(plane) and was_never_written(index):
            raise MissingPlaneError
        return plane

    return read
