"""The things that a label project holds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Place(NamedTuple):
    """A point in an image. It names no detection, so it outlives any segmentation."""

    source: int
    image: str
    seq: int
    x_px: float
    y_px: float


@dataclass(frozen=True, eq=False)
class Cutout:
    """The raw `(C, H, W)` vignette around a place, one pixel of which spans `step_px`.

    Cells of one `group` may be the same cell, and must stay in one fold.
    """

    vignette: np.ndarray
    step_px: float
    group: str


@dataclass(frozen=True)
class CellClass:
    """A class in use, with the (id, name) of each class that was merged into it."""

    id: int
    name: str
    slot: int
    merged: tuple[tuple[int, str], ...]


@dataclass(frozen=True)
class Mark:
    """The answer that stands for a point. `class_id` is None if the cell was skipped.

    `mode` and `guess_id` come from the point's first answer: how the cell came to be offered,
    and what the model then took it for. `reviewed` says that it was answered again later.
    """

    point: int
    place: Place
    group: str
    step_px: float
    class_id: int | None
    guess_id: int | None
    mode: str
    made_at: str
    reviewed: bool


@dataclass(frozen=True)
class SourceEntry:
    """Where a source of images was last seen, and the settings that it was opened with."""

    id: int
    fingerprint: str
    path: Path
    settings: dict[str, Any]
