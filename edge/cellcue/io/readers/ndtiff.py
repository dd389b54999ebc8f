"""NDTiff data sets, as Pycro-Manager and Micro-Manager write them."""

import contextlib
import io
import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cellcue.errors import CellcueError, import_extra
from cellcue.io.readers.micromanager import with_plane_tags
from cellcue.io.readers.names import natural_key
from cellcue.io.readers.stack import Index, MissingPlaneError, Source, Stack

_AXIS_OF = {"time": "T", "z": "Z", "channel": "C"}
_FULL_RESOLUTION = "Full resolution"
_VERSION_OFFSET = 12


def is_ndtiff(folder: Path) -> bool:
    return (folder / "NDTiff.index").is_file() or (folder / _FULL_RESOLUTION).is_dir()


def open_ndtiff(folder: Path, resources: contextlib.ExitStack) -> Source:
    ndstorage = import_extra("ndstorage", "formats")
    with contextlib.redirect_stdout(io.StringIO()):  # It prints its progress.
        dataset = ndstorage.Dataset(str(_folder_to_open(folder)))
    resources.callback(dataset.close)
    steps = {name: _steps(name, values) for name, values in dataset.axes.items()}
    tiles = [name for name in ("position", "row", "column") if name in steps]

    def stored(at: Mapping[str, Any]) -> dict[str, Any] | None:
        """The image's key. A channel that is no z stack may have no z at all."""
        key = {"channel": None, **at}
        flat = [key | {"z": None}] if "z" in at and at["z"] == steps["z"][0] else []
        return next((found for found in (key, *flat) if dataset.has_image(**found)), None)

    def images(**fixed: Any) -> Iterator[dict[str, Any]]:
        choices = [[fixed[name]] if name in fixed else steps[name] for name in steps]
        places = (dict(zip(steps, place, strict=True)) for place in itertools.product(*choices))
        return filter(None, map(stored, places))

    fields = [
        field
        for place in itertools.product(*(steps[name] for name in tiles))
        if any(images(**(field := dict(zip(tiles, place, strict=True)))))
    ]
    if not fields:
        raise CellcueError("it holds no image.")
    others = [name for name in steps if name not in tiles]

    def key_at(index: Index) -> dict[str, Any]:
        at = {name: steps[name][step] for name, step in zip(others, index[1:], strict=False)}
        if (key := stored(fields[index[0]] | at)) is None:
            raise MissingPlaneError
        return key

    def read(index: Index) -> np.ndarray:
        image = dataset.read_image(**key_at(index))
        return image if image.ndim == 2 else image[..., index[-1]]

    def channel_name(step: int | str) -> str:
        if isinstance(step, str):
            return step
        return str(dataset.read_metadata(**next(images(channel=step))).get("Channel", step))

    first = dataset.read_image(**next(images()))
    stack = Stack(
        f"P{''.join(_AXIS_OF.get(name, '?') for name in others)}S",
        (len(fields), *(len(steps[name]) for name in others), (*first.shape, 1)[2]),
        first.shape[:2],
        read,
        positions=[_field_name(field) for field in fields],
        channels=[channel_name(step) for step in steps.get("channel", ())],
    )
    tagged = with_plane_tags(stack, lambda index: dataset.read_metadata(**key_at(index)))
    return Source("NDTiff", [tagged])


def _folder_to_open(folder: Path) -> Path:
    """Version 3 keeps a plain data set in `Full resolution`; older ones open only from above it."""
    full = folder if folder.name == _FULL_RESOLUTION else folder / _FULL_RESOLUTION
    if not full.is_dir():
        return folder
    if (tiff := min(full.glob("[!.]*.tif"), default=None)) is None:
        raise CellcueError(f"its folder {_FULL_RESOLUTION} holds no TIFF file.")
    with tiff.open("rb") as file:
        file.seek(_VERSION_OFFSET)
        return full if int.from_bytes(file.read(4), "little") == 3 else full.parent


def _steps(axis: str, values: Any) -> Any:
    if any(isinstance(value, str) for value in values):
        return sorted(values, key=lambda value: natural_key(str(value)))
    return range(min(values), max(values) + 1) if axis == "time" else sorted(values)


def _field_name(field: Mapping[str, Any]) -> str:
    prefixes = {"position": "Pos", "row": "r", "column": "c"}
    return "_".join(
        v if isinstance(v, str) else f"{prefixes[name]}{v}" for name, v in field.items()
    )
