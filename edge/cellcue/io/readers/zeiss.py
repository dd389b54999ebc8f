"""Zeiss CZI files."""

import contextlib
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from cellcue.errors import import_extra
from cellcue.io.readers.stack import (
    Index,
    MissingPlaneError,
    Source,
    Stack,
    micrometres,
    point,
    seconds,
)

_AXES = "TCZ"
_DIMENSIONS = "Metadata/Information/Image/Dimensions"


def open_czi(path: Path, resources: contextlib.ExitStack) -> Source:
    czi = import_extra("pylibCZIrw.czi", "formats")
    file = resources.enter_context(czi.open_czi(str(path)))
    metadata = ElementTree.fromstring(file.raw_metadata or "<none/>")
    regions = file.scenes_bounding_rectangle or {None: file.total_bounding_rectangle}
    return Source("CZI", [_scene_stack(file, metadata, *entry) for entry in regions.items()])


def _scene_stack(file: Any, metadata: ElementTree.Element, scene: int | None, region: Any) -> Stack:
    bounds = [file.total_bounding_box.get(axis, (0, 1)) for axis in _AXES]
    is_colour = any(kind.startswith("Bgr") for kind in file.pixel_types.values())

    def read(index: Index) -> np.ndarray:
        plane = {axis: bounds[k][0] + index[k] for k, axis in enumerate(_AXES)}
        if not _has_pixels(file, plane, region):
            raise MissingPlaneError
        samples = file.read(roi=region, plane=plane, scene=scene)
        return samples[..., -1 - index[-1] if samples.shape[-1] > 1 else 0]  # Blue comes first.

    times = f"{_DIMENSIONS}/T/Positions"
    offsets = metadata.findtext(f"{times}/List/Offsets", "").split()
    channels = metadata.iterfind(f"{_DIMENSIONS}/Channels/Channel")
    pixel_size = metadata.findtext("Metadata/Scaling/Items/Distance[@Id='X']/Value")
    name, stage_um = _scene_notes(metadata, scene)
    return Stack(
        f"{_AXES}S",
        (*(stop - start for start, stop in bounds), 3 if is_colour else 1),
        (region.h, region.w),
        read,
        positions=[name] if name else [],
        channels=[channel.get("Name", "") for channel in channels],
        interval_s=seconds(metadata.findtext(f"{times}/Interval/Increment"), "s"),
        pixel_size_um=micrometres(pixel_size, "m"),
        time_s_at=lambda index: (
            seconds(offsets[index[0]], "s") if index[0] < len(offsets) else None
        ),
        stage_um_at=lambda index: stage_um,
    )


def _has_pixels(file: Any, plane: dict[str, int], region: Any) -> bool:
    """The library would return black for a plane that was never acquired."""
    found = []

    def note(number: int, block: object) -> bool:
        found.append(number)
        return False  # One is enough.

    file.enumerate_subblocks_subset(note, plane, region)
    return bool(found)


def _scene_notes(
    metadata: ElementTree.Element, scene: int | None
) -> tuple[str, tuple[float, float] | None]:
    """The scene's name, after that of its well if it has one, and its place on the stage."""
    element = metadata.find(f"{_DIMENSIONS}/S/Scenes/Scene[@Index='{scene}']")
    if element is None:
        return "", None
    names = dict.fromkeys((element.findtext("ArrayName"), element.get("Name")))
    x, _, y = element.findtext("CenterPosition", "").partition(",")
    return "_".join(filter(None, names)), point(micrometres(x, "um"), micrometres(y, "um"))
