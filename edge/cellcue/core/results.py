"""What the pipeline makes of a frame."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

Status = Literal["ok", "dropped", "rejected"]

_DECIMALS = {"x_px": 2, "y_px": 2, "confidence": 4, "area_px": 1, "intensity": None}
_DIGITS, _RATIO_DECIMALS = 6, 4
_TINY = 1e-38

CELL_COLUMNS = (
    *("position", "seq", "track", "parent", "x_px", "y_px", "label", "confidence"),
    *("time_s", "area_px", "intensity"),
)
SHARED_COLUMNS = ("position", "seq", "time_s")  # The same for all cells of a frame.
TRIGGER_COLUMNS = (
    *("id", "rule", "position", "seq", "time_s", "track", "x_px", "y_px"),
    *("confidence", "evidence", "x_um", "y_um"),
)


@dataclass(frozen=True, eq=False)
class Cells:
    """The nuclei of one frame, one row each.

    Tracks count from 1 within a position. `parent` is the mother's track, or 0 if unknown.
    `probabilities` is `(N, len(classes))`, filtered along each track.
    `intensity` is the mean above the local background, in the camera's units.
    `on_edge` marks nuclei that the edge of the frame cuts.
    `measurements` has further columns by name, such as `mean_geminin`.
    """

    classes: tuple[str, ...]
    track: np.ndarray
    parent: np.ndarray
    x_px: np.ndarray
    y_px: np.ndarray
    area_px: np.ndarray
    intensity: np.ndarray
    probabilities: np.ndarray
    on_edge: np.ndarray
    measurements: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def none(cls, classes: tuple[str, ...]) -> "Cells":
        ids, values = np.empty(0, np.int64), np.empty(0)
        probabilities = np.empty((0, len(classes)), np.float32)
        return cls(classes, ids, ids, values, values, values, values, probabilities, ids > 0)

    def __len__(self) -> int:
        return len(self.track)

    @property
    def class_index(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)

    @property
    def confidence(self) -> np.ndarray:
        return self.probabilities.max(axis=1)


class Event(NamedTuple):
    """A detector's sighting of a named event. `track` is 0 if no tracked cell is tied to it.

    One event may be sighted in several frames, as it becomes clearer. For a division, `track`
    is the mother's. `held_back` is a reason why it must not fire, if there is one.
    `daughters` are the two rows of the frame's cells that a division gave, in its first sure
    sighting; they are equal while the sisters are still one object.
    """

    name: str
    track: int
    x_px: float
    y_px: float
    confidence: float
    evidence: str
    held_back: str | None = None
    daughters: tuple[int, int] | None = None


class Sighting(NamedTuple):
    """Where a followed cell is, in the units of a trigger."""

    x_px: float
    y_px: float
    x_um: float | None
    y_um: float | None
    z_um: float | None

    def fields(self) -> dict[str, float]:
        return {name: round(v, 3) for name, v in self._asdict().items() if v is not None}


@dataclass(frozen=True)
class Trigger:
    """A rule's decision. `x_um` and `y_um` are None without a calibration.

    `z_um` is where the cell is sharpest, if the frame gave heights.
    `held_back` is None for a trigger that fires, and otherwise the reason why it does not.
    """

    rule: str
    position: str
    seq: int
    time_s: float
    track: int
    x_px: float
    y_px: float
    confidence: float
    evidence: str
    x_um: float | None = None
    y_um: float | None = None
    held_back: str | None = None
    z_um: float | None = None

    def fields(self, trigger_id: int) -> dict[str, Any]:
        """The public fields, under the id that the daemon or the replay gives it."""
        known = {name: getattr(self, name) for name in (*TRIGGER_COLUMNS[1:], "z_um")}
        return {"id": trigger_id} | {name: v for name, v in known.items() if v is not None}


class EventClip(NamedTuple):
    """What a taught detector saw of an event: `(frames, C, side, side)` levels, and its `view`."""

    event: str
    view: Mapping[str, Any]
    levels: np.ndarray


@dataclass(frozen=True, eq=False)
class FrameResult:
    """The outcome of one frame. `cells` is None, and `reason` says why, unless `status` is ok.

    `masks` is `(H, W)`, with `k + 1` on the pixels of row `k` of `cells`; it is None unless it
    was asked for. `diameter_px` is None until it is known. `shift_px` is the (x, y) by which
    the whole field moved since the position's last frame. `events` are the detectors' sightings,
    whether or not a rule asks for them. `flaw` says why the frame was not trusted, if it was not:
    it then has no cells and has changed nothing. `warning` is for what the user must put right.
    `clips` are those of the triggers of taught events, by their (x, y).
    """

    position: str
    seq: int
    time_s: float
    status: Status = "ok"
    reason: str | None = None
    cells: Cells | None = None
    triggers: tuple[Trigger, ...] = ()
    held_back: tuple[Trigger, ...] = ()
    masks: np.ndarray | None = None
    diameter_px: float | None = None
    shift_px: tuple[float, float] = (0.0, 0.0)
    events: tuple[Event, ...] = ()
    flaw: str | None = None
    warning: str | None = None
    followed: Sighting | None = None
    clips: Mapping[tuple[float, float], EventClip] = field(default_factory=dict)

    def cell_columns(self) -> dict[str, list[Any]]:
        """The rows of `cells.csv` for this frame, as a map of lists of plain Python values.

        A measurement that is not known is None.
        """
        cells = self.cells
        empty: dict[str, list[Any]] = {name: [] for name in CELL_COLUMNS}
        if cells is None:
            return empty
        table, labels = self.rounded
        rounded = dict(zip(self.rounded_names, map(_listed, table), strict=True))
        alike = {name: [getattr(self, name)] * len(cells) for name in SHARED_COLUMNS}
        ids = {"track": cells.track.tolist(), "parent": cells.parent.tolist()}
        named = {"label": [cells.classes[index] for index in labels.tolist()]}
        return empty | alike | ids | named | rounded

    @property
    def rounded_names(self) -> tuple[str, ...]:
        return (*_DECIMALS, *(self.cells.measurements if self.cells is not None else ()))

    @cached_property
    def rounded(self) -> tuple[np.ndarray, np.ndarray]:
        """The `(rounded_names, N)` numbers as they are published, and the index of each class."""
        cells = self.cells
        assert cells is not None
        labels = cells.class_index
        confidence = cells.probabilities[np.arange(len(cells)), labels]
        own = cells.x_px, cells.y_px, confidence, cells.area_px, cells.intensity
        table = np.array([*own, *cells.measurements.values()], float)
        largest = np.fmax.reduce(np.abs(table), axis=1, initial=_TINY).tolist()
        decimals = list(map(_decimals, self.rounded_names, largest))
        # Only whole powers of ten are exact.
        up, down = np.array([[[10.0 ** max(k * d, 0)] for d in decimals] for k in (1, -1)])
        return np.rint(table * up / down) / up * down, labels


def _listed(values: np.ndarray) -> list[Any]:
    unknown = np.isnan(values)
    return (np.where(unknown, None, values) if unknown.any() else values).tolist()  # type: ignore[call-overload]


def _decimals(name: str, largest: float) -> int:
    """A camera's units can be of any size, so light keeps `_DIGITS` digits of the largest value."""
    fixed = _RATIO_DECIMALS if name.startswith("ratio_") else _DECIMALS.get(name)
    return fixed or _DIGITS - 1 - math.floor(math.log10(min(largest, 1 / _TINY)))
