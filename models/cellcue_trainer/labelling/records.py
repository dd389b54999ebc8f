"""The things that a label project holds."""

from dataclasses import dataclass
from typing import NamedTuple


class Place(NamedTuple):
    """A point in the image whose pixels have this digest.

    It names no file and no detection, so it outlives a move and a new segmentation.
    """

    digest: str
    x_px: float
    y_px: float


class Origin(NamedTuple):
    """Where a point's image was last seen, and how its vignette was cut.

    `source` is a path from the project's folder. Cells of one `group` may be the same cell.
    One vignette pixel spans `step_px`; `is_to_scale` says that this came from a nucleus diameter.
    """

    source: str
    image: str
    seq: int
    group: str
    step_px: float
    is_to_scale: bool
    channel_count: int


@dataclass(frozen=True)
class CellClass:
    """A class in use, with the (id, name) of each class that was merged into it."""

    id: int
    name: str
    slot: int
    merged: tuple[tuple[int, str], ...]


class Mark(NamedTuple):
    """The answer that stands for a point. `class_id` is None if the cell was skipped.

    `mode` and `guess_id` come from the point's first answer: how the cell came to be offered,
    and what the model then took it for. `is_reviewed` says that it was answered again later.
    """

    place: Place
    origin: Origin
    class_id: int | None
    guess_id: int | None
    mode: str
    made_at: str
    is_reviewed: bool
