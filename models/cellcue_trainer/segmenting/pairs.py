"""A folder of images with their masks, and its split into what is learnt and what is held out."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from cellcue.core.limits import MAX_FRAME_SIDE_PX, MAX_PIXEL_VALUE
from cellcue.errors import CellcueError
from cellcue.vision.given import renumber
from cellcue.vision.vignette_files import IMAGE_SUFFIXES, raise_faults, read_image

LEAST_NUCLEI = 10
MOST_NUCLEI_AN_IMAGE = 2**16 - 1
_HELD_OUT_SHARE = 0.25
_MASK_ENDINGS = ("_cp_masks", "_masks", "_mask", "_labels")  # As Cellpose and others save them.


class Pair(NamedTuple):
    """`labels` numbers the nuclei of `plane` from 1."""

    name: str
    plane: np.ndarray
    labels: np.ndarray


def read_pairs(folder: Path) -> list[Pair]:
    """The files of `images` and `masks` that share a name, or one error that lists every fault."""
    images, masks = _files(folder, "images"), _files(folder, "masks")
    for key in [key for key in masks if key not in images]:
        stem = next((key.removesuffix(end) for end in _MASK_ENDINGS if key.endswith(end)), key)
        if stem not in masks:
            masks[stem] = masks.pop(key)
    faults = [f"{images[key]} has no mask of its name." for key in images if key not in masks]
    faults += [f"{masks[key]} has no image of its name." for key in masks if key not in images]
    pairs = []
    for key in (key for key in images if key in masks):
        try:
            pairs.append(_read_pair(images[key], masks[key]))
        except CellcueError as error:
            faults.append(str(error))
    raise_faults(faults)
    return pairs


def _files(folder: Path, name: str) -> dict[str, Path]:
    inner = [path for path in folder.glob("*") if path.name.lower() == name and path.is_dir()]
    if not inner:
        raise CellcueError(
            f"{folder} has no folder called {name}: it needs images and masks, with files of the "
            "same names."
        )
    files: dict[str, Path] = {}
    for path in sorted(inner[0].iterdir()):
        is_image = path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")
        if is_image and (twin := files.setdefault(path.stem.casefold(), path)) != path:
            raise CellcueError(f"{twin} and {path} have the same name: remove or rename one.")
    if not files:
        raise CellcueError(f"{inner[0]} holds no images ({', '.join(IMAGE_SUFFIXES)}).")
    return files


def _read_pair(image_path: Path, mask_path: Path) -> Pair:
    plane, masks = (read_image(path, MAX_FRAME_SIDE_PX) for path in (image_path, mask_path))
    if np.abs(plane[0].astype(np.float32)).max() > MAX_PIXEL_VALUE:
        raise CellcueError(f"{image_path} has pixels beyond {MAX_PIXEL_VALUE:g}: rescale it.")
    if masks.shape[1:] != plane.shape[1:]:
        sizes = ("{2} x {1}".format(*image.shape) for image in (masks, plane))
        raise CellcueError("{} is {} px, but its image is {} px.".format(mask_path, *sizes))
    if len(masks) > 1 or (masks.dtype.kind == "f" and (masks % 1).any()):
        raise CellcueError(
            f"{mask_path} is not a label image: save one plane, with a whole number for each "
            "nucleus and 0 for the background."
        )
    labels = renumber(masks[0])
    if labels.max() == 1:  # Black and white: each piece is a nucleus.
        labels = cv2.connectedComponents(labels.astype(np.uint8), connectivity=4)[1]
    if labels.max() > MOST_NUCLEI_AN_IMAGE:
        raise CellcueError(f"{mask_path} has over {MOST_NUCLEI_AN_IMAGE:,} nuclei: cut it up.")
    if labels.any() and (
        labels.all() or plane[0][labels > 0].mean() <= plane[0][labels == 0].mean()
    ):
        raise CellcueError(
            f"What {mask_path} marks is no brighter than the rest of {image_path.name}: nuclei "
            "must be bright in the first channel, and the mask 0 on the background."
        )
    return Pair(image_path.name, plane[0], labels)


def split(pairs: Sequence[Pair], random: np.random.Generator) -> tuple[list[Pair], list[Pair]]:
    """(learnt, held out), by whole images; a lone image with nuclei is cut in two."""
    count = sum(int(pair.labels.max()) for pair in pairs)
    if count < LEAST_NUCLEI:
        raise CellcueError(f"The masks mark {count} nuclei: mark at least {LEAST_NUCLEI}.")
    empty = [pair for pair in pairs if not pair.labels.any()]
    marked = [pairs[i] for i in random.permutation(len(pairs)) if pairs[i].labels.any()]
    if len(marked) > 1:
        held = max(1, math.floor(_HELD_OUT_SHARE * len(marked)))
        return marked[held:] + empty, marked[:held]
    name, plane, labels = marked[0]
    cut = max(1, int(np.quantile(np.nonzero(labels)[1], 1 - _HELD_OUT_SHARE)))
    left, right = (
        Pair(f"{name}, {side}", plane[:, part], renumber(labels[:, part]))
        for side, part in (("left part", slice(cut)), ("right part", slice(cut, None)))
    )
    return [left, *empty], [right]
