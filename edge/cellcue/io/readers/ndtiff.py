"""NDTiff data sets, as Pycro-Manager and Micro-Manager write them."""

import contextlib
import io
from pathlib import Path
from typing import Any

import numpy as np

from cellcue.errors import import_extra
from cellcue.io.readers.micromanager import with_plane_tags
from cellcue.io.readers.names import natural_key
from cellcue.io.readers.stack import Index, MissingPlaneError, Source, Stack

_AXIS_OF = {"time": "T", "z": "Z", "channel": "C", "position": "P", "row": "P", "column": "P"}


def is_ndtiff(folder: Path) -> bool:
    return (folder / "NDTiff.index").is_file() or (folder / "Full resolution").is_dir()


def open_ndtiff(folder: Path, resources: contextlib.ExitStack) -> Source:
    ndstorage = import_extra("ndstorage", "formats")
    with contextlib.redirect_stdout(io.StringIO()):  # It prints its progress.
        dataset = ndstorage.Dataset(str(folder))
    resources.callback(dataset.close)
    steps = {name: _steps(name, values) for name, values in dataset.axes.items()}

    def coordinates(index: Index) -> dict[str, Any]:
        found = {name: steps[name][step] for name, step in zip(steps, index, strict=False)}
        if not dataset.has_image(**found):
            raise MissingPlaneError
        return found

    def read(index: Index) -> np.ndarray:
        image = dataset.read_image(**coordinates(index))
        return image if image.ndim == 2 else image[..., index[-1]]

    first = dataset.read_image(**dataset.get_image_coordinates_list()[0])
    stack = Stack(
        "".join(_AXIS_OF.get(name, "?") for name in steps) + "S",
        (*map(len, steps.values()), 1 if first.ndim == 2 else first.shape[2]),
        first.shape[:2],
        read,
        positions=[v if isinstance(v, str) else f"Pos{v}" for v in steps.get("position", ())],
        channels=[str(name) for name in steps.get("channel", ())],
    )
    tagged = with_plane_tags(stack, lambda index: dataset.read_metadata(**coordinates(index)))
    return Source("NDTiff", [tagged])


def _steps(axis: str, values: Any) -> Any:
    if any(isinstance(value, str) for value in values):
        return sorted(values, key=lambda value: natural_key(str(value)))
    return range(min(values), max(values) + 1) if axis == "time" else sorted(values)
