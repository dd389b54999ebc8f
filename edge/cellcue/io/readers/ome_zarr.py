"""OME-Zarr 0.4 and 0.5: an image, a plate, a well, or the series that bioformats2raw writes."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cellcue.errors import CellcueError, import_extra
from cellcue.io.readers.names import natural_key
from cellcue.io.readers.stack import (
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
        read=lambda index: plane_of(array, axes, index),
        positions=[name] if name else [],
        channels=[c.get("label", "") for c in metadata.get("omero", {}).get("channels", [])],
        interval_s=seconds(scale("T"), units.get("T", "")),
        pixel_size_um=micrometres(scale("X"), units["X"]),
        stage_um_at=lambda index: point(origin_um("X"), origin_um("Y")),
    )
