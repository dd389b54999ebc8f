"""`cells.csv`, whose measurements differ with the channels of each position and frame."""

import csv
import io
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cellcue.io.tables import TableWriter


class CellRows:
    """One position's rows, without a header. A column that turns up later goes at the end."""

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        path.touch()
        self.columns = list(columns)
        self.has_short_rows = False
        self._path = path
        self._has_rows = False

    def add(self, columns: dict[str, list[Any]]) -> None:
        new = [name for name in columns if name not in self.columns]
        self.columns += new
        self.has_short_rows |= bool(new) and self._has_rows
        count = len(columns["track"])
        self._has_rows |= count > 0
        unknown = dict.fromkeys(self.columns, [None] * count)
        # Opened for each frame, because a screen has more positions than a process has files.
        with self._path.open("a", encoding="utf-8", newline="") as file:
            TableWriter(file, self.columns).write_columns(unknown | columns)


def copy_rows(source: Path, joined: io.TextIOWrapper) -> None:
    joined.flush()
    with source.open("rb") as rows:
        shutil.copyfileobj(rows, joined.buffer)


def rearrange_rows(
    source: Path, columns: Sequence[str], joined: io.TextIOWrapper, all_columns: Sequence[str]
) -> None:
    """Copy rows of `columns` into a table of `all_columns`."""
    with source.open(encoding="utf-8", newline="") as rows:
        csv.DictWriter(joined, all_columns).writerows(csv.DictReader(rows, columns))
