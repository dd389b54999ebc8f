"""Reading the CSV files that cellcue itself wrote. Nothing about them is guessed."""

import csv
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from cellcue.errors import CellcueError
from cellcue.io.tables import as_typed

_REMEDY = "It is not as cellcue wrote it (saved by a spreadsheet?): replay the recording again."


def optional_float(text: str) -> float | None:
    """For a column in which what is unknown is empty."""
    return float(text) if text else None


def read_own_table(
    path: Path, columns: Mapping[str, Callable[[str], Any]]
) -> Iterator[dict[str, Any]]:
    """Yield each row's `columns`, each converted by its function, such as `str` or `int`.

    Rows are read one at a time, so the file may be of any size.
    """
    if not path.is_file():
        raise CellcueError(f"{path} does not exist: give the --out folder of cellcue replay.")
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, strict=True)
        try:
            header = next(reader, [])
            if missing := [name for name in columns if name not in header]:
                raise ValueError(f"there is no column {missing[0]}")
            fields = [(name, header.index(name), convert) for name, convert in columns.items()]
            for row in filter(None, reader):
                if len(row) != len(header):
                    raise ValueError(f"the row has {len(row)} of {len(header)} cells")
                yield {name: convert(as_typed(row[index])) for name, index, convert in fields}
        except (ValueError, csv.Error) as error:
            raise CellcueError(f"{path} line {reader.line_num}: {error}. {_REMEDY}") from error
