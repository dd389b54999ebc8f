"""Tying a project's points to the images that are open now."""

import itertools
from typing import NamedTuple

import numpy as np

from cellcue.errors import CellcueError
from cellcue_trainer.labelling.pool import Pool
from cellcue_trainer.labelling.project import Project, relative_path
from cellcue_trainer.labelling.records import Origin, Place
from cellcue_trainer.labelling.sources import ImageName, Source, VignetteSource, digest_of


class OpenImage(NamedTuple):
    source: Source
    name: ImageName
    planes: np.ndarray


def open_image(pool: Pool, digest: str) -> OpenImage | None:
    """None if no open source has these pixels any more."""
    if (found := pool.whereabouts(digest)) is None:
        return None
    source, name = found
    planes = source.read_if_there(name)
    if planes is None or digest_of(planes) != digest:
        return None
    return OpenImage(source, name, planes)


def cut_point(project: Project, image: OpenImage, place: Place) -> tuple[Origin, np.ndarray]:
    """What the project keeps of a point."""
    source, name, planes = image
    channel_count, height, width = planes.shape
    origin = Origin(
        relative_path(source.path, project.folder),
        *name,
        source.group(name, place.x_px / width, place.y_px / height),
        source.step_px,
        source.is_to_scale,
        channel_count,
    )
    return origin, source.cut(planes, place.x_px, place.y_px)[0]


def refresh_points(project: Project, pool: Pool) -> None:
    """Cut again the points whose image has moved, or is now read at another scale."""
    paths = {source: relative_path(source.path, project.folder) for source in pool.sources}
    marks = sorted(project.marks(), key=lambda mark: mark.place)
    with project.transaction(write=True):
        for digest, in_image in itertools.groupby(marks, lambda mark: mark.place.digest):
            own_marks = list(in_image)
            was = own_marks[0].origin
            pool.look_for(digest, ImageName(was.image, was.seq))
            if (found := pool.whereabouts(digest)) is None:
                continue
            source, name = found
            now = was._replace(
                source=paths[source],
                step_px=source.step_px,
                is_to_scale=source.is_to_scale,
                channel_count=pool.channel_count,
                **name._asdict(),
            )
            if now != was and (image := open_image(pool, digest)):
                for mark in own_marks:
                    project.keep_point(mark.place, *cut_point(project, image, mark.place))
        _check_channels(project, pool.channel_count)


def import_labels(project: Project, pool: Pool) -> int:
    """Adopt the labels that vignette files came with, where the project has none. Counts them."""
    answered = {mark.place.digest for mark in project.marks()}
    count = 0
    label_of = {
        entry: source.listed[entry.name].label
        for entry in pool.images
        if isinstance(source := pool.sources[entry.source], VignetteSource)
        and entry.digest not in answered
    }
    with project.transaction(write=True):
        class_ids = {
            name: project.class_named(name) for name in sorted({*label_of.values()} - {""})
        }
        for entry, label in label_of.items():
            if label and (image := open_image(pool, entry.digest)):
                place = pool.place(entry.start)
                project.keep_point(place, *cut_point(project, image, place))
                project.mark(place, class_ids[label], "imported")
                count += 1
    return count


def _check_channels(project: Project, channel_count: int) -> None:
    for mark in project.marks():
        if mark.origin.channel_count != channel_count:
            raise CellcueError(
                f"{project.path} has cells of {mark.origin.channel_count} channel(s) from "
                f"{mark.origin.source}, but these images have {channel_count}. Name both "
                "with the same --channel options, or start another --project."
            )
