"""What the decision asks of a condition: the candidates that each frame offers."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np

from cellcue.core.results import Cells, Event
from cellcue.errors import CellcueError, suggest
from cellcue.rules.schema import Rule
from cellcue.tracking.tracker import Step

MAJORITY = 0.5


class Watcher(Protocol):
    """Watches one position for one rule. It is shown each of the tracker's steps."""

    def candidates(
        self, rule: Rule, step: Step, events: list[Event], time_s: float
    ) -> Iterable[Event]: ...


class TrackMemory:
    """A row of numbers for each track, which follows it from step to step."""

    def __init__(self, *blank: float) -> None:
        self._blank = np.array([blank], float)
        self.rows = self._blank[:0]

    def advance(self, step: Step) -> np.ndarray:
        """The rows of the cells in sight, to be changed in place. A new track's is blank."""
        # A rule that a reload brings has no rows yet.
        sources = np.minimum(step.sources, len(self.rows))
        self.rows = np.concatenate([self.rows, self._blank]).take(sources, axis=0)
        return self.rows[: len(step.cells)]


def class_columns(rule: Rule, names: tuple[str, ...], classes: tuple[str, ...]) -> list[int]:
    """Where the classes that `rule` calls `names`, in any letter case, are among `classes`."""
    columns = {name.lower(): column for column, name in enumerate(classes)}
    for name in names:
        if name.lower() not in columns:
            raise CellcueError(
                f"Rule {rule.name!r}: the bundle has no class {name!r}. {suggest(name, classes)}"
            )
    return sorted({columns[name.lower()] for name in names})


def class_probability(rule: Rule, names: tuple[str, ...], cells: Cells) -> np.ndarray:
    """Of each cell, that it is in any of the classes."""
    return cells.probabilities[:, class_columns(rule, names, cells.classes)].sum(axis=1)


def cell_candidates(
    cells: Cells, rows: np.ndarray, confidence: np.ndarray, evidence: str
) -> list[Event]:
    """What a rule on cells offers: sightings of no named event."""
    columns = (cells.track, cells.x_px, cells.y_px, confidence)
    return [
        Event("", track, x_px, y_px, probability, evidence)
        for track, x_px, y_px, probability in zip(*(c[rows].tolist() for c in columns), strict=True)
    ]
