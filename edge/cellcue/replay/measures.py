"""A position's measurements in a few numbers: the rows of `measurements.csv`."""

from array import array
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from cellcue.core.results import Cells

MEASURE_COLUMNS = ("position", "measure", "nuclei", "mean", "median")


class MeasureTotals:
    """The median is that of the frames' medians, so that no cell's values need be kept."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._sums: dict[str, float] = defaultdict(float)
        self._medians: dict[str, array[float]] = defaultdict(lambda: array("d"))

    def add(self, cells: Cells) -> None:
        for name, values in cells.measurements.items():
            if count := len(known := np.sort(values[np.isfinite(values)])):
                self._counts[name] += count
                self._sums[name] += float(known.sum(dtype=float))
                self._medians[name].append((float(known[(count - 1) // 2]) + known[count // 2]) / 2)

    def rows(self, position: str) -> list[dict[str, Any]]:
        def row(name: str, count: int) -> tuple[Any, ...]:
            figures = (self._sums[name] / count, np.median(self._medians[name]))
            return position, name, count, *(float(f"{figure:.6g}") for figure in figures)

        return [
            dict(zip(MEASURE_COLUMNS, row(*item), strict=True)) for item in self._counts.items()
        ]
