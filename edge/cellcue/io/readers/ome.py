"""The metadata of an OME-TIFF.

It is read leniently: ome-types refuses a whole file for a unit spelt `um`, as scripts often do.
"""

import dataclasses
from collections.abc import Sequence
from xml.etree import ElementTree

from cellcue.io.readers.stack import Index, Stack, micrometres, point, seconds, step_along


def with_ome_metadata(stacks: Sequence[Stack], xml: str) -> list[Stack]:
    """Give each stack what the `Image` element at its place says."""
    root = ElementTree.fromstring(xml)
    images = root.findall("{*}Image")
    if len(images) != len(stacks):
        return list(stacks)
    wells = _well_names(root)
    described = []
    for stack, image in zip(stacks, images, strict=True):
        label = image.find("{*}StageLabel")
        own_name = (image if label is None else label).get("Name") if len(images) > 1 else None
        described.append(_describe(stack, image, wells.get(image.get("ID")) or own_name))
    return described


def linked_files(xml: str) -> set[str]:
    """The names of the files that hold this recording's planes."""
    links = ElementTree.fromstring(xml).iterfind(".//{*}TiffData/{*}UUID")
    return {link.get("FileName", "") for link in links}


def _well_names(root: ElementTree.Element) -> dict[str | None, str]:
    """Such as `B03_2` for the second field of a plate's well, by the id of its image."""
    names = {}
    for well in root.iterfind("{*}Plate/{*}Well"):
        row, column = int(well.get("Row", 0)), int(well.get("Column", 0))
        name = f"{'A' * (row // 26)}{chr(ord('A') + row % 26)}{column + 1:02}"
        fields = well.findall("{*}WellSample/{*}ImageRef")
        for number, image in enumerate(fields, 1):
            names[image.get("ID")] = f"{name}_{number}" if len(fields) > 1 else name
    return names


def _length_um(element: ElementTree.Element, name: str) -> float | None:
    return micrometres(element.get(name), element.get(f"{name}Unit", "um"))


def _duration_s(element: ElementTree.Element, name: str) -> float | None:
    return seconds(element.get(name), element.get(f"{name}Unit", "s"))


def _describe(stack: Stack, image: ElementTree.Element, name: str | None) -> Stack:
    pixels = image.find("{*}Pixels")
    if pixels is None:
        return stack
    label = image.find("{*}StageLabel")
    stage_um = None if label is None else point(_length_um(label, "X"), _length_um(label, "Y"))
    times_s, stages_um = {}, {}
    for plane in pixels.iterfind("{*}Plane"):
        key = tuple(int(plane.get(f"The{axis}", 0)) for axis in "TZC")
        times_s[key] = _duration_s(plane, "DeltaT")
        stages_um[key] = point(_length_um(plane, "PositionX"), _length_um(plane, "PositionY"))

    def key_of(index: Index) -> Index:
        return tuple(step_along(stack.axes, index, axis) for axis in "TZC")

    return dataclasses.replace(
        stack,
        positions=[name] if name else [],
        channels=[c.get("Name") or c.get("Fluor", "") for c in pixels.iterfind("{*}Channel")],
        interval_s=_duration_s(pixels, "TimeIncrement"),
        pixel_size_um=_length_um(pixels, "PhysicalSizeX"),
        time_s_at=lambda index: times_s.get(key_of(index)),
        stage_um_at=lambda index: stages_um.get(key_of(index)) or stage_um,
        time_may_be_misnamed=pixels.get("PhysicalSizeZ") is None,
    )
