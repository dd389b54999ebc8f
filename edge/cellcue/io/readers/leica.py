"""Leica LIF files."""

import contextlib
import math
from pathlib import Path
from typing import Any

import numpy as np

from cellcue.errors import CellcueError, import_extra
from cellcue.io.readers.stack import Index, Source, Stack, micrometres, point, step_along

# The steps of an emission or excitation sweep are channels; a mosaic's tiles are positions.
_AXIS_OF = {"\N{GREEK SMALL LETTER LAMDA}": "C", "\N{GREEK CAPITAL LETTER LAMDA}": "C", "M": "P"}


def open_lif(path: Path, resources: contextlib.ExitStack) -> Source:
    file = resources.enter_context(import_extra("liffile", "formats").LifFile(path))
    images, others = [], []
    for image in file.images:
        if (scan := _scan_kind(image)) == "XY":
            images.append(image)
        else:
            others.append((scan, image.path))
    kinds = " and ".join(dict.fromkeys(scan for scan, _ in others))
    if others and not images:
        raise CellcueError(f"it holds only {kinds} scans, and cellcue reads XY images.")
    left_out = f"Left out, as {kinds} scans: {', '.join(name for _, name in others)}."
    return Source("LIF", [_image_stack(image) for image in images], [left_out] if others else [])


def _scan_kind(image: Any) -> str:
    """The axes of one stored plane, such as `XY` or `XZ`."""
    if image.is_flim:
        return "FLIM"
    return "".join(sorted([name for name in image.dims if name != "S"][-2:], key="XYZ".find))


def _image_stack(image: Any) -> Stack:
    dimensions = [name for name in image.dims if name not in ("Y", "X")]
    letters = (
        _AXIS_OF.get(name, name if name in ("T", "Z", "C", "S") else "?") for name in dimensions
    )
    axes = "".join(letters)
    sizes = tuple(image.sizes[name] for name in dimensions)
    frame_sizes = sizes[:-1] if axes.endswith("S") else sizes
    stamps, tiles = image.timestamps, image.tilescan

    def read(index: Index) -> np.ndarray:
        steps = dict(zip(dimensions, index, strict=True))
        sample = steps.pop("S", None)
        frame = image.frame(**steps)
        return frame if sample is None else frame[..., sample]

    def time_s_at(index: Index) -> float | None:
        if "T" not in axes or stamps is None or len(stamps) != math.prod(frame_sizes):
            return None
        stamp = stamps.reshape(frame_sizes)[index[: len(frame_sizes)]]
        return float((stamp - stamps[0]) / np.timedelta64(1, "s"))

    def stage_um_at(index: Index) -> tuple[float, float] | None:
        step = step_along(axes, index, "P")
        if tiles is None or step >= len(tiles.tiles):
            return None
        return point(*(micrometres(tiles.tiles[step][key], "m") for key in ("pos_x", "pos_y")))

    def spacing(dimension: str) -> float | None:
        steps = image.coords.get(dimension, ())
        return float(steps[1] - steps[0]) if len(steps) > 1 else None

    tile_count = image.sizes.get("M", 0)
    return Stack(
        axes,
        sizes,
        (image.sizes["Y"], image.sizes["X"]),
        read,
        positions=[f"{image.path}_{k + 1}" for k in range(tile_count)] or [image.path],
        channels=_channel_names(image),
        interval_s=spacing("T"),
        pixel_size_um=micrometres(spacing("X"), "m"),
        time_s_at=time_s_at,
        stage_um_at=stage_um_at,
    )


def _channel_names(image: Any) -> list[str]:
    """The wavelengths of a sweep, or else the colours in which LAS X shows the channels."""
    for name in image.dims:
        if _AXIS_OF.get(name) == "C":
            return [f"{metres * 1e9:.0f}nm" for metres in image.coords[name]]
    found = image.xml_element.iterfind("Data/Image/ImageDescription/Channels/ChannelDescription")
    return [channel.get("LUTName", "") for channel in found]
