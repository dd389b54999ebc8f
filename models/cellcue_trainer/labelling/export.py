"""Taking the labels out of a project: as a table, or as cells to train on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from cellcue.errors import CellcueError
from cellcue.io.files import atomic_path
from cellcue.io.tables import write_table
from cellcue.vision.central import central_diameter
from cellcue.vision.vignette_files import fit_images
from cellcue_trainer.data.cells import CROP_PX, DIAMETER_PX
from cellcue_trainer.labelling.project import Project, is_project, relative_path
from cellcue_trainer.labelling.records import Mark

COLUMNS = (
    *("recording", "position", "seq", "x_px", "y_px", "label", "group"),
    *("chosen_by", "labelled_at"),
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
        labelled = _labelled(project)
        images: list[Any] = [project.vignette(mark.place) for mark, _ in labelled]
    if not labelled:
        raise CellcueError(f"{path} has no labels yet: give some with `cellcue-trainer label`.")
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


def label_rows(project: Project, folder: Path) -> list[list[Any]]:
    """One row of `COLUMNS` a label, for a CSV file in `folder`."""
    return [
        [
            relative_path(project.folder / origin.source, folder),
            *(origin.image, origin.seq, place.x_px, place.y_px, name, origin.group, mode, made_at),
        ]
        for (place, origin, _, _, mode, made_at, _), name in _labelled(project)
    ]


def export_labels(path: Path, out: Path, with_vignettes: bool = False) -> int:
    """Write the labels as a table of points, or of vignette files that are saved beside it."""
    if is_project(out):
        raise CellcueError(f"{out} is a label project: give --out the name of a CSV file.")
    if not with_vignettes:
        with Project(path) as project:
            rows = label_rows(project, out.parent)
        write_table(out, COLUMNS, rows)
        return len(rows)
    cells = labelled_cells(path)
    files = [f"{out.stem}-vignettes/{number:05d}.tif" for number in range(len(cells.images))]
    for file, image in zip(files, cells.images, strict=True):
        with atomic_path(out.parent / file) as scratch:
            tifffile.imwrite(scratch, image, photometric="minisblack", metadata={"axes": "CYX"})
    write_table(
        out, ("path", "label", "group"), zip(files, cells.labels, cells.groups, strict=True)
    )
    return len(files)


def _labelled(project: Project) -> list[tuple[Mark, str]]:
    with project.transaction():
        name_of = {known.id: known.name for known in project.classes()}
        return [(mark, name_of[mark.class_id]) for mark in project.marks() if mark.class_id]
