"""What the two kinds of score share: the counts, and the strip that is not annotated."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

# The Cell Tracking Challenge does not annotate this strip of its HeLa movies.
EDGE_PX = 25.0


@dataclass(frozen=True)
class Counts:
    """Counts add up over frames or movies. A share of nothing is NaN."""

    hits: int = 0
    misses: int = 0
    false_alarms: int = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.hits + other.hits,
            self.misses + other.misses,
            self.false_alarms + other.false_alarms,
        )

    @property
    def precision(self) -> float:
        return share(self.hits, self.hits + self.false_alarms)

    @property
    def recall(self) -> float:
        return share(self.hits, self.hits + self.misses)

    @property
    def f1(self) -> float:
        return share(2 * self.hits, 2 * self.hits + self.misses + self.false_alarms)


def share(part: float, whole: float) -> float:
    return part / whole if whole else math.nan


def away_from_edge(xy_px: np.ndarray, shape: tuple[int, ...], edge_px: float) -> np.ndarray:
    """Which of the `(N, 2)` points lie at least `edge_px` inside an image of `(H, W)` pixels."""
    last_px = np.array([shape[-1], shape[-2]]) - 1
    return (np.minimum(xy_px, last_px - xy_px) >= edge_px).all(axis=1)
