"""A CSV table of named features for vignette files."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cellcue.errors import CellcueError
from cellcue.features import Extractor
from cellcue.features.catalogue import expand_sets
from cellcue.features.extractor import check_pixels
from cellcue.io.tables import table_writer
from cellcue.vision.vignette_files import VignetteFile, raise_faults, read_image, read_images

# Files are read this many pixels at a time, so that memory does not grow with their number.
BATCH_PX = 2**21


class _Vignette(NamedTuple):
    file: VignetteFile
    planes: np.ndarray
    mask: np.ndarray | None


def write_feature_table(
    files: Sequence[VignetteFile],
    groups: Sequence[str],
    out: Path,
    mask_folder: Path | None = None,
    advance: Callable[[int], object] = lambda count: None,
) -> int:
    """Write one row a file, in order, and return the number of features. Nothing is rescaled.

    `groups` names groups, or sets of them, which then apply to every channel. If any file is
    unusable, one error lists them all and `out` is left as it was.
    """
    first = next((image for image in read_images(files, []) if image is not None), None)
    channel_count = 1 if first is None else len(first)
    extractor = Extractor(expand_sets(groups, channel_count))
    faults: list[str] = []
    with table_writer(out, ["path", "label", "group", *extractor.names]) as table:
        for batch in _batches(_usable(files, channel_count, extractor, mask_folder, faults)):
            if not faults:
                table.write(
                    [file.name, file.label, file.group, *row.tolist()]
                    for (file, _, _), row in zip(batch, _extract(batch, extractor), strict=True)
                )
            advance(len(batch))
        raise_faults(faults)
    return len(extractor.names)


def _usable(
    files: Sequence[VignetteFile],
    channel_count: int,
    extractor: Extractor,
    mask_folder: Path | None,
    faults: list[str],
) -> Iterator[_Vignette]:
    for file, planes in zip(files, read_images(files, faults), strict=True):
        if planes is None:
            continue
        try:
            if len(planes) != channel_count:
                raise CellcueError(
                    f"It has {len(planes)} channel(s), but the first file has {channel_count}: "
                    "make a table for each kind."
                )
            extractor.check_shape(*planes.shape)
            check_pixels(planes[None])
            mask = None if mask_folder is None else _read_mask(mask_folder, file, planes.shape[1:])
        except CellcueError as error:
            faults.append(f"{file.path}: {error}")
        else:
            yield _Vignette(file, planes, mask)


def _read_mask(folder: Path, file: VignetteFile, shape: tuple[int, ...]) -> np.ndarray:
    relative = Path(file.name.replace("\\", "/"))
    path = folder / relative
    if path.resolve() == file.path.resolve():
        raise CellcueError(
            "It would be its own mask: give masks their own folder, and list relative paths."
        )
    mask = read_image(path).any(axis=0)
    if mask.shape != shape:
        raise CellcueError(f"Its mask {path} has another size: cut both alike.")
    return np.asarray(mask)


def _batches(vignettes: Iterator[_Vignette]) -> Iterator[list[_Vignette]]:
    batch, pixel_count = [], 0
    for vignette in vignettes:
        batch.append(vignette)
        pixel_count += vignette.planes.size
        if pixel_count >= BATCH_PX:
            yield batch
            batch, pixel_count = [], 0
    yield batch


def _extract(batch: list[_Vignette], extractor: Extractor) -> np.ndarray:
    """Vignettes of one size are computed together."""
    rows_of_shape: dict[tuple[int, ...], list[int]] = {}
    for row, vignette in enumerate(batch):
        rows_of_shape.setdefault(vignette.planes.shape, []).append(row)
    features = np.empty((len(batch), len(extractor.names)))
    for rows in rows_of_shape.values():
        masks = [mask for row in rows if (mask := batch[row].mask) is not None]
        features[rows] = extractor([batch[row].planes for row in rows], masks=masks or None)
    return features
