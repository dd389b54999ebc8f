"""Vignette files with or without labels: a folder with one sub-folder a class, or a CSV file."""

import os
import re
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile

from cellcue.core.limits import MAX_CHANNELS
from cellcue.errors import CellcueError
from cellcue.io.tables import read_table
from cellcue.vision.vignettes import cut_vignettes

MAX_VIGNETTE_SIDE_PX = 2048
MAX_FAULTS_SHOWN = 200
# A folder that holds this file takes its groups from it.
LABELS_FILE = "labels.csv"

_TIFF_SUFFIXES = (".tif", ".tiff")
_DECODERS: dict[str, Callable[[bytes], np.ndarray]] = {
    ".png": imagecodecs.png_decode,
    ".jpg": imagecodecs.jpeg_decode,
    ".jpeg": imagecodecs.jpeg_decode,
    ".bmp": imagecodecs.bmp_decode,
}
# As CellCognition, Cellpose and most scripts name an image and its mask.
_IMAGE_ENDING = re.compile(r"[_\-. ]+(?:img|image|raw)$")
_MASK_ENDING = re.compile(r"[_\-. ]+(?:msk|(?:cp_)?masks?|seg|labels?)$")
IMAGE_SUFFIXES = (*_TIFF_SUFFIXES, *_DECODERS)
COLUMN_ALIASES = {"file": "path", "filename": "path", "file name": "path", "class": "label"}


@dataclass(frozen=True, slots=True)
class VignetteFile:
    """`name` is the path as the CSV gives it, or from the folder. `label` and `group` may be "".

    `where` starts a message about the file, and is "" for a file found in a folder.
    """

    path: Path
    name: str
    label: str = ""
    group: str = ""
    where: str = ""


def tidy_class_name(name: str) -> str:
    """One spelling for names that differ only in spacing, or in how accents are stored."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def _warn(text: str) -> None:
    print(f"Warning: {text}", file=sys.stderr)


def list_vignettes(source: Path, warn: Callable[[str], object] = _warn) -> list[VignetteFile]:
    """The rows of a CSV file in their order, or the images of a folder in order of name.

    A mask that lies beside its image in a folder is left out, and `warn` is told.
    """
    if source.is_dir():
        files = _without_masks(_list_folder(source), warn)
    elif source.suffix.lower() in IMAGE_SUFFIXES:
        files = [VignetteFile(source, source.name)]
    else:
        files = _list_table(source)
    if not files:
        raise CellcueError(f"{source} holds no vignettes ({', '.join(IMAGE_SUFFIXES)}).")
    return files


def read_images(files: Sequence[VignetteFile], faults: list[str]) -> Iterator[np.ndarray | None]:
    """Each file as `(C, H, W)`; None, and a line added to `faults`, if it cannot be read."""
    for file in files:
        try:
            yield read_image(file.path)
        except CellcueError as error:
            faults.append(_fault(file, error))
            yield None


def load_images(files: Sequence[VignetteFile]) -> list[np.ndarray]:
    """Each file as `(C, H, W)`, or else one error that lists every bad file."""
    faults: list[str] = []
    images = [image for image in read_images(files, faults) if image is not None]
    raise_faults(faults)
    return images


def raise_faults(faults: Sequence[str]) -> None:
    if faults:
        hidden = len(faults) - MAX_FAULTS_SHOWN
        more = [f"... and {hidden} more."] if hidden > 0 else []
        raise CellcueError("\n".join([*faults[:MAX_FAULTS_SHOWN], *more]))


def files_read(source: Path, files: Sequence[VignetteFile]) -> list[Path]:
    """All that `files`, listed from `source`, are read from."""
    return [source, source / LABELS_FILE, *(file.path for file in files)]


def read_image(path: Path, most_px: int = MAX_VIGNETTE_SIDE_PX) -> np.ndarray:
    """One vignette as `(C, H, W)`, in its own dtype. Grey saved as colour is one channel."""
    suffix = path.suffix.lower()
    if not os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises on an overlong name)
        raise CellcueError(f"{path} does not exist.")
    if suffix not in IMAGE_SUFFIXES:
        raise CellcueError(f"{path} is not one of {', '.join(IMAGE_SUFFIXES)}: convert it.")
    try:
        planes = (_read_tiff if suffix in _TIFF_SUFFIXES else _read_picture)(path, most_px)
    except CellcueError:
        raise
    except Exception as error:  # Each decoder has error types of its own.
        raise CellcueError(f"{path} cannot be read as an image ({error}).") from error
    if planes.dtype.kind not in "buif" or not np.isfinite(planes).all():
        raise CellcueError(f"{path} holds NaN, infinite or complex pixels: replace them.")
    return planes


def fit_images(images: Sequence[np.ndarray], crop_px: int, step_px: float = 1.0) -> np.ndarray:
    """Raw float32 `(N, C, crop_px, crop_px)` vignettes from centred `(C, H, W)` images of any size.

    They are cut as from a live frame: never stretched to fit, and padded with background.
    """
    vignettes = np.empty((len(images), len(images[0]), crop_px, crop_px), np.float32)
    for index, image in enumerate(images):
        y_px, x_px = (np.array(image.shape[1:])[:, None] - 1) / 2
        vignettes[index] = cut_vignettes(image, x_px, y_px, crop_px, step_px)[0]
    return vignettes


def _fault(file: VignetteFile, error: CellcueError) -> str:
    if not file.where:
        return str(error)
    if not file.name:
        return f"{file.where}: path is empty."
    if not os.path.exists(file.path):  # noqa: PTH110
        return f"{file.where}: {file.name} does not exist (paths are relative to the CSV file)."
    return f"{file.where}: {error}"


def _list_table(path: Path) -> list[VignetteFile]:
    return [
        VignetteFile(
            path.parent / row["path"].replace("\\", "/"),
            row["path"],
            row["label"],
            row["group"],
            row.where,
        )
        for row in read_table(path, ["path"], ["label", "group"], COLUMN_ALIASES)
    ]


def _list_folder(folder: Path) -> list[VignetteFile]:
    table = folder / LABELS_FILE
    group_of = {file.path: file.group for file in _list_table(table)} if table.is_file() else {}
    found = [*folder.iterdir(), *(p for top in folder.iterdir() for p in top.rglob("*"))]
    files = []
    for path in sorted(found):
        parts = path.relative_to(folder).parts
        hidden = any(part.startswith((".", "__MACOSX")) for part in parts)
        if path.suffix.lower() in IMAGE_SUFFIXES and not hidden and not path.is_dir():
            label = parts[0].strip() if len(parts) > 1 else ""
            files.append(VignetteFile(path, "/".join(parts), label, group_of.get(path, "")))
    return files


def _without_masks(files: list[VignetteFile], warn: Callable[[str], object]) -> list[VignetteFile]:
    stems = [file.name.rpartition(".")[0].casefold() for file in files]
    images = {_IMAGE_ENDING.sub("", stem) for stem in stems}
    masks = {
        file.name
        for file, stem in zip(files, stems, strict=True)
        if (ending := _MASK_ENDING.search(stem)) and stem[: ending.start()] in images
    }
    if masks:
        warn(f"Masks beside their images were left out: {len(masks)}, such as {min(masks)}.")
    return [file for file in files if file.name not in masks]


def _read_tiff(path: Path, most_px: int) -> np.ndarray:
    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        *_, short_side, long_side = sorted(series.shape)
        _check_size(path, series.size // (short_side * long_side), long_side, most_px)
        pixels = series.asarray()
    # Channels come last in a colour picture, and in an (H, W, C) array saved without axes.
    if pixels.ndim == 3 and pixels.shape[2] < min(pixels.shape[0], MAX_CHANNELS + 1):
        pixels = np.moveaxis(pixels, -1, 0)
    planes = pixels.reshape(-1, *pixels.shape[-2:])
    is_colour = series.keyframe.photometric == tifffile.PHOTOMETRIC.RGB and planes.dtype == np.uint8
    return _without_copies(planes) if is_colour else planes


def _read_picture(path: Path, most_px: int) -> np.ndarray:
    pixels = _DECODERS[path.suffix.lower()](path.read_bytes())
    _check_size(path, 1, max(pixels.shape), most_px)
    return pixels[None] if pixels.ndim == 2 else _without_copies(np.moveaxis(pixels, -1, 0))


def _without_copies(colours: np.ndarray) -> np.ndarray:
    """Drop alpha, and keep one plane of a picture that is grey or of one pure colour."""
    colours = colours[:3] if len(colours) > 2 else colours[:1]
    lit = colours[colours.any(axis=(1, 2))]
    return colours if (lit != lit[:1]).any() else colours.max(axis=0, keepdims=True)


def _check_size(path: Path, planes: int, side_px: int, most_px: int) -> None:
    if side_px > most_px or planes > MAX_CHANNELS:
        kind = (
            "a vignette, which shows one cell in"
            if most_px == MAX_VIGNETTE_SIDE_PX
            else "one image of"
        )
        raise CellcueError(
            f"{path} is too large for {kind} at most "
            f"{most_px} px a side and {MAX_CHANNELS} channels."
        )
