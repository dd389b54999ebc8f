"""Taking the labels out of a project: as a table, or as cells to train on."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from cellcue.errors import CellcueError
from cellcue.features.central import central_diameter
from cellcue.io.outputs import ResultsFolder, check_output_file
from cellcue.io.tables import write_table
from cellcue.vision.vignette_files import fit_images
from cellcue_trainer.data.cells import CROP_PX, DIAMETER_PX
from cellcue_trainer.data.points.markers import Marker
from cellcue_trainer.labelling.project import Project, is_project, relative_path
from cellcue_trainer.labelling.records import Mark

COLUMNS = (
    *("recording", "position", "seq", "x_px", "y_px", "label", "group"),
    *("chosen_by", "labelled_at", "project"),
)


@dataclass(frozen=True, eq=False)
class ProjectCells:
    """Raw `(C, H, W)` images, with the diameter of a typical nucleus in them, if it is known."""

    images: list[np.ndarray]
    labels: list[str]
    groups: list[str]
    diameter_px: float | None


def labelled_cells(path: Path) -> ProjectCells:
    """The project's labelled cells. None of the images that they came from is needed."""
    with Project(path) as project, project.transaction():
        if not (labelled := _labelled(project)):
            raise CellcueError(f"{path} has no labels yet: give some with `cellcue-trainer label`.")
        return _cells(project, labelled)


def exported_cells(markers: Sequence[Marker], others: list[Marker]) -> Iterator[ProjectCells]:
    """The rows of an exported table that their project holds, with its pixels and their labels.

    So they are read as they were labelled, from any kind of source. The rest go to `others`.
    """
    by_project: dict[Path | None, list[Marker]] = defaultdict(list)
    for marker in markers:
        by_project[marker.project].append(marker)
    for path, rows in by_project.items():
        if path is None or not is_project(path):
            others += rows
            continue
        with Project(path) as project, project.transaction():
            mark_of = {_row_key(project, mark): mark for mark in project.marks()}
            labelled = []
            for row in rows:
                source = row.recording and row.recording.resolve()
                if mark := mark_of.get((source, row.position, row.index, row.x_px, row.y_px)):
                    origin = mark.origin._replace(group=row.group or mark.origin.group)
                    labelled.append((mark._replace(origin=origin), row.label))
                else:
                    others.append(row)
            if labelled:
                yield _cells(project, labelled)


def _row_key(project: Project, mark: Mark) -> tuple[Any, ...]:
    origin, (_, x_px, y_px) = mark.origin, mark.place
    return (project.folder / origin.source).resolve(), origin.image, origin.seq, x_px, y_px


def _cells(project: Project, labelled: list[tuple[Mark, str]]) -> ProjectCells:
    images: list[Any] = [project.vignette(mark.place) for mark, _ in labelled]
    unscaled = [row for row, (mark, _) in enumerate(labelled) if not mark.origin.is_to_scale]
    if 0 < len(unscaled) < len(images):
        crops = [images[row] for row in unscaled]
        step_px = (central_diameter(crop[0] for crop in crops) or DIAMETER_PX) / DIAMETER_PX
        for row, crop in zip(unscaled, fit_images(crops, CROP_PX, step_px), strict=True):
            images[row] = crop
    return ProjectCells(
        images,
        [name for _, name in labelled],
        [mark.origin.group for mark, _ in labelled],
        DIAMETER_PX if len(unscaled) < len(images) else None,
    )


def label_rows(project: Project, folder: Path | None) -> list[list[Any]]:
    """One row of `COLUMNS` a label, for a CSV file in `folder`; with None, in any folder."""

    def spelt(path: Path) -> str:
        return relative_path(path, folder) if folder else path.resolve().as_posix()

    return [
        [
            spelt(project.folder / origin.source),
            *(origin.image, origin.seq, place.x_px, place.y_px, name, origin.group, mode, made_at),
            spelt(project.path),
        ]
        for (place, origin, _, _, mode, made_at, _), name in _labelled(project)
    ]


def export_labels(path: Path, out: Path, with_vignettes: bool = False) -> int:
    """Write the labels as a table of points, or of vignette files that are saved beside it."""
    folder = f"{out.stem}-vignettes"
    starts = (",".join(COLUMNS), f"path,label,group\r\n{folder}/")
    check_output_file(out, "|".join(map(re.escape, starts)).encode(), [path])
    if not with_vignettes:
        with Project(path) as project:
            rows = label_rows(project, out.parent)
        write_table(out, COLUMNS, rows)
        return len(rows)
    cells = labelled_cells(path)
    names = [f"{number:05d}.tif" for number in range(len(cells.images))]
    with ResultsFolder(out.parent / folder, "export", names).writing() as scratch:
        for name, image in zip(names, cells.images, strict=True):
            tifffile.imwrite(
                scratch / name, image, photometric="minisblack", metadata={"axes": "CYX"}
            )
    files = [f"{folder}/{name}" for name in names]
    write_table(
        out, ("path", "label", "group"), zip(files, cells.labels, cells.groups, strict=True)
    )
    return len(files)


def _labelled(project: Project) -> list[tuple[Mark, str]]:
    with project.transaction():
        name_of = {known.id: known.name for known in project.classes()}
        return [(mark, name_of[mark.class_id]) for mark in project.marks() if mark.class_id]
