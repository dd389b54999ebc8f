"""A position's cells, kept on disk for what can be drawn or written only at its end."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cellcue.core.results import Cells, FrameResult


def column_of(rows: np.ndarray, name: str) -> np.ndarray:
    """NaN in a frame that lacks it."""
    return rows[name] if name in (rows.dtype.names or ()) else np.full(len(rows), np.nan)


class CellSpool:
    """Each frame is an array of records, with the columns of `cells.csv` that are numbers."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._types: dict[tuple[str, ...], np.dtype] = {}
        self._frames: list[tuple[np.dtype, int]] = []

    def add(self, result: FrameResult, cells: Cells, labels: np.ndarray) -> None:
        """`labels` number the classes in the order of `History.counts`."""
        if not len(cells):
            return
        whole = {"track": cells.track, "parent": cells.parent, "seq": result.seq, "label": labels}
        real = {name: getattr(cells, name) for name in ("x_px", "y_px", "area_px", "intensity")}
        real |= {"confidence": cells.confidence, **cells.measurements}
        fields = [("time_s", "f8"), *((n, "i4") for n in whole), *((n, "f4") for n in real)]
        rows = np.empty(len(cells), self._types.setdefault(tuple(real), np.dtype(fields)))
        for name, values in (whole | real | {"time_s": result.time_s}).items():
            rows[name] = values
        with self._path.open("ab") as file:
            file.write(rows.data)
        self._frames.append((rows.dtype, len(rows)))

    def frames(self) -> Iterator[np.ndarray]:
        """Those that have a cell."""
        if self._frames:
            with self._path.open("rb") as file:
                for dtype, count in self._frames:
                    yield np.frombuffer(file.read(count * dtype.itemsize), dtype)

    def column(self, name: str, dtype: type = np.float32) -> np.ndarray:
        """Of all frames."""
        values: np.ndarray = np.empty(sum(count for _, count in self._frames), dtype)
        start = 0
        for rows in self.frames():
            values[start : start + len(rows)] = column_of(rows, name)
            start += len(rows)
        return values

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)
