"""Gathering labels from folders, lists, points and label projects into one set of cells."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cellcue.bundle.manifest import MAX_CLASS_NAME_LENGTH
from cellcue.errors import CellcueError
from cellcue.features.central import central_diameter
from cellcue.io.readers.options import ReadOptions
from cellcue.vision import vignette_files
from cellcue.vision.vignette_files import tidy_class_name
from cellcue_trainer.data.cells import CROP_PX, DIAMETER_PX, LabelledCells, stack_images
from cellcue_trainer.data.points.markers import Marker, read_markers
from cellcue_trainer.labelling.export import ProjectCells, exported_cells, labelled_cells
from cellcue_trainer.labelling.project import is_project

_DIAMETER_SAMPLE = 200
_STRAY_POINT_SHARE = 0.1


@dataclass
class _Images:
    """Centred `(C, H, W)` images that share a scale."""

    images: list[np.ndarray] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    diameter_px: float | None = None

    def add(self, image: np.ndarray, label: str, group: str, name: str) -> None:
        self.images.append(image)
        self.labels.append(label)
        self.groups.append(group)
        self.names.append(name)


def load_cells(
    sources: Sequence[Path],
    *,
    diameter_px: float | None = None,
    crop_px: int = CROP_PX,
    channel_count: int | None = None,
    recording: Path | None = None,
    read_options: ReadOptions | None = None,
) -> LabelledCells:
    """Read every source, or raise one error that lists every fault in them.

    `diameter_px` is that of a typical nucleus in the labelled images or recordings; without it, it
    is estimated. `channel_count` keeps only the first channels.
    """
    faults: list[str] = []
    warnings: list[str] = []
    markers: list[Marker] = []
    parts = [_Images(diameter_px=diameter_px)]
    for source in sources:
        try:
            if is_project(source):
                _add_project(labelled_cells(source), source, parts)
            elif (points := _points_in(source, faults)) is not None:
                if recording or read_options not in (None, ReadOptions()):
                    markers += points
                else:
                    for cells in exported_cells(points, markers):
                        _add_project(cells, source, parts)
            else:
                _add_files(source, parts[0], faults, warnings)
        except CellcueError as error:
            faults.append(str(error))
    parts = [part for part in parts if part.images]
    _settle_channels(parts, channel_count, faults)

    # The first images set the scale, and the rest are brought to it.
    stacks, step_px, scale_px = [], 1.0, DIAMETER_PX * crop_px / CROP_PX
    if parts and not faults:
        first, step_px = stack_images(parts[0].images, crop_px)
        stacks = [first]
        scale_px = (parts[0].diameter_px or _typical_diameter(parts[0])) / step_px
    if markers:
        from cellcue_trainer.data.points.cutting import PointCutter

        options = read_options or ReadOptions()
        cutter = PointCutter(crop_px, scale_px, recording, options, diameter_px)
        cut = list(cutter.cut(markers, faults))
        parts.append(_Images(diameter_px=scale_px))
        for point in cut:
            parts[-1].add(point.vignette, point.marker.label, point.group, point.marker.where)
        warnings += _stray_points([point.marker for point in cut if not point.on_nucleus], len(cut))
        if not faults:
            _settle_channels(parts, channel_count, faults)
    vignette_files.raise_faults(faults)
    if not parts:
        raise CellcueError(f"No labelled cell is in {', '.join(map(str, sources))}.")
    for part in parts[len(stacks) :]:
        part_step_px = (part.diameter_px or scale_px) / scale_px
        stacks.append(vignette_files.fit_images(part.images, crop_px, part_step_px))
    return LabelledCells(
        np.concatenate(stacks),
        _one_spelling([label for part in parts for label in part.labels], warnings),
        [group for part in parts for group in part.groups],
        [name for part in parts for name in part.names],
        round(scale_px, 2),
        step_px,
        tuple(map(_source_name, sources)),
        tuple(warnings),
    )


def _points_in(source: Path, faults: list[str]) -> list[Marker] | None:
    if not source.exists():
        raise CellcueError(f"{source} does not exist.")
    if source.is_dir() or source.suffix.lower() in vignette_files.IMAGE_SUFFIXES:
        return None
    return read_markers(source, faults)


def _add_project(cells: ProjectCells, path: Path, parts: list[_Images]) -> None:
    if cells.diameter_px is not None:
        parts.append(_Images(diameter_px=cells.diameter_px))
    part = parts[0 if cells.diameter_px is None else -1]
    for number, cell in enumerate(zip(cells.images, cells.labels, cells.groups, strict=True), 1):
        part.add(*cell, f"{path.name} cell {number}")


def _add_files(source: Path, part: _Images, faults: list[str], warnings: list[str]) -> None:
    files = vignette_files.list_vignettes(source, warnings.append)
    if not any(file.label for file in files):
        raise CellcueError(
            f"{source} has no labels: give a folder with one sub-folder a class, "
            "or a CSV file with the columns path and label."
        )
    if loose := [file.name for file in files if not (file.label or file.where)]:
        warnings.append(f"{len(loose)} image(s) in no class folder were left out ({loose[0]}).")
    files = [file for file in files if file.label or file.where]
    for file, image in zip(files, vignette_files.read_images(files, faults), strict=True):
        if not file.label:
            faults.append(f"{file.where}: label is empty.")
        elif image is not None:
            part.add(image, file.label, file.group, file.name)


def _settle_channels(parts: list[_Images], wanted: int | None, faults: list[str]) -> None:
    counts = Counter(len(image) for part in parts for image in part.images)
    usual = wanted or max(counts, key=counts.__getitem__, default=1)
    for part in parts:
        part.images = [image[:wanted] for image in part.images]
        for image, name in zip(part.images, part.names, strict=True):
            if len(image) != usual:
                faults.append(f"{name} has {len(image)} channel(s), not {usual} (--channel-count).")


def _typical_diameter(part: _Images) -> float:
    """That of interphase, which is what most nuclei of a field are in, or else of all cells."""
    pairs = zip(part.images, part.labels, strict=True)
    images = [image for image, label in pairs if label.casefold().startswith("inter")]
    images = images or part.images
    sample = images[:: len(images) // _DIAMETER_SAMPLE + 1]
    if (diameter_px := central_diameter(image[0] for image in sample)) is None:
        raise CellcueError("No nucleus was found in the labelled images: give --diameter.")
    return diameter_px


def _stray_points(strays: Sequence[Marker], point_count: int) -> list[str]:
    if len(strays) <= _STRAY_POINT_SHARE * point_count:
        return []
    return [
        f"{len(strays)} of {point_count} points lie on no nucleus ({strays[0].where}). Check that "
        "x and y are in pixels and not swapped, and that frames count from 0."
    ]


def _one_spelling(labels: Sequence[str], warnings: list[str]) -> list[str]:
    """Labels that differ only in letter case or spacing take their commonest spelling."""
    spellings: dict[str, list[str]] = defaultdict(list)
    for label, _ in Counter(labels).most_common():
        spellings[tidy_class_name(label).casefold()].append(label)
    chosen: dict[str, str] = {}
    for variants in spellings.values():
        name = tidy_class_name(variants[0])
        if len(name) > MAX_CLASS_NAME_LENGTH or not name.isprintable():
            raise CellcueError(
                f"The class name {name[:MAX_CLASS_NAME_LENGTH]!r} must be printable text of at "
                f"most {MAX_CLASS_NAME_LENGTH} characters."
            )
        if variants[1:]:
            warnings.append(f"{', '.join(map(repr, variants))} were taken as one class, {name!r}.")
        chosen |= dict.fromkeys(variants, name)
    return [chosen[label] for label in labels]


def _source_name(source: Path) -> str:
    """No more of the path than tells the data apart: a bundle may be handed on."""
    whole = source.resolve()
    return whole.name if source.is_dir() else f"{whole.parent.name}/{whole.name}"
