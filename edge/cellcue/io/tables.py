"""CSV files: read as spreadsheets save them, and written so that text stays text."""

import contextlib
import csv
import functools
import io
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from cellcue.errors import CellcueError
from cellcue.io.files import atomic_path

MAX_TABLE_BYTES = 256 * 2**20
MAX_LINES_ABOVE_HEADER = 200

_DELIMITERS = ",;\t|"
_FOOTERS = ("total", "total:", "totals", "grand total")
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")
_PLAIN_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
_GROUP_SPACE = re.compile(r"(?<=\d)[ \u00a0\u202f'\u2019](?=\d{3}(?!\d))")
_DECIMAL_MARKS = {
    ".": re.compile(r"[+-]?(?:\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d*)?(?:[eE][+-]?\d+)?"),
    ",": re.compile(r"[+-]?(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?(?:[eE][+-]?\d+)?"),
}


@dataclass(eq=False)
class Table:
    """The rows of a CSV file. `columns` are those of the requested columns that it has."""

    path: Path
    columns: tuple[str, ...]
    delimiter: str
    rows: list["Row"] = field(default_factory=list)

    def __iter__(self) -> Iterator["Row"]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    @functools.cached_property
    def decimal_mark(self) -> str | None:
        """The mark that the file's unambiguous numbers use; None if that does not settle it."""
        readings = (_readings(text) for row in self.rows for text in row.cells.values())
        marks = {next(iter(reading)) for reading in readings if len(reading) == 1}
        return marks.pop() if len(marks) == 1 else None


@dataclass(frozen=True, eq=False, slots=True)
class Row:
    """One row. `row[column]` is its text without padding, and "" if blank or not in the file."""

    table: Table = field(repr=False)
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    @property
    def where(self) -> str:
        """The start of a message about this row: `labels.csv line 14`."""
        return f"{self.table.path} line {self.line}"

    def number(self, column: str) -> float:
        """The finite number in `column`, with a decimal point or a decimal comma."""
        text = self[column]
        readings = _readings(text)
        if not readings:
            found = repr(text) if text else "empty"
            raise CellcueError(f"{self.where}: {column} is {found}, but must be a number.")
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        mark = self.table.decimal_mark
        usual_mark = "," if self.table.delimiter == ";" else "."
        if mark is None and usual_mark in text:
            mark = usual_mark
        if mark is None:
            raise CellcueError(
                f"{self.where}: {column} {text!r} could be {readings['.']:g} or "
                f"{readings[',']:g}. Save it without a thousands separator, or add a decimal place."
            )
        return readings[mark]

    def integer(self, column: str) -> int:
        """The whole number in `column`; `12.0` counts as one."""
        value = self.number(column)
        if not value.is_integer():
            raise CellcueError(f"{self.where}: {column} is {self[column]}, but must be whole.")
        return int(value)


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
) -> Table:
    """Read the named columns, whatever the delimiter, letter case, titles, totals or empty rows.

    A heading matches a name if their words do, so `X (px)` is `x_px`. `aliases` maps further
    headings to names; a heading that is the name itself wins over them.
    """
    lines = _read_lines(path)
    header = _find_header(path, lines, required, optional, aliases or {})
    table = Table(path, tuple(header.index_of), header.delimiter)
    reader = csv.reader(
        lines[header.line_index :], delimiter=header.delimiter, skipinitialspace=True, strict=True
    )
    line, last_first_cell = header.line_index + 1, ""
    try:
        for raw in reader:
            cells = [as_typed(cell.strip()) for cell in raw]
            if any(cells) and cells != header.cells:
                table.rows.append(_row(table, line, cells, header))
                last_first_cell = cells[0]
            line = header.line_index + reader.line_num + 1
    except csv.Error as error:
        raise CellcueError(f"{path} line {line}: {error}. Check its quotation marks.") from error
    if table.rows and last_first_cell.casefold() in _FOOTERS:
        table.rows.pop()
    return table


def as_text(value: Any) -> Any:
    """Return `value`, behind an apostrophe if a spreadsheet would run it as a formula."""
    if isinstance(value, str) and _FORMULA.match(value) and not _PLAIN_NUMBER.fullmatch(value):
        return f"'{value}"
    return value


class TableWriter:
    """Writes rows, but no header, to an open text file. None becomes an empty cell."""

    def __init__(self, file: io.TextIOBase, columns: Sequence[str]) -> None:
        self._file = file
        self._columns = columns
        self._writer = csv.writer(file)

    def write(self, rows: Iterable[Sequence[Any] | Mapping[str, Any]]) -> None:
        """Each row is its values in the order of the columns, or a map from column to value."""
        for row in rows:
            values = map(row.get, self._columns) if isinstance(row, Mapping) else row
            self._writer.writerow(map(as_text, values))

    def write_columns(self, columns: Mapping[str, list[Any]]) -> None:
        """The fast way to write many rows: one list a column, of text or else of numbers."""
        rows = zip(*(_spelt(columns[name]) for name in self._columns), strict=True)
        self._file.write("\r\n".join([*map(",".join, rows), ""]))


@contextlib.contextmanager
def table_writer(path: Path, columns: Sequence[str]) -> Iterator[TableWriter]:
    """Write a table bit by bit. It takes the place of `path` only if the block succeeds."""
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = TableWriter(file, columns)
        writer.write([columns])
        yield writer


def write_table(
    path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any] | Mapping[str, Any]]
) -> None:
    with table_writer(path, columns) as writer:
        writer.write(rows)


def _spelt(column: list[Any]) -> Iterable[str]:
    """Each value as it stands in the file."""
    if not column or isinstance(column[0], str):
        return map({text: _quoted(text) for text in set(column)}.__getitem__, column)
    # JSON spells numbers as CSV does, and this writer is three times as fast as `repr`.
    return to_json(column)[1:-1].replace(b"null", b"").decode().split(",")


def _quoted(text: str) -> str:
    line = io.StringIO()
    csv.writer(line).writerow([as_text(text)])
    return line.getvalue().removesuffix("\r\n")


def as_typed(cell: str) -> str:
    """Undo `as_text`, so that cellcue reads its own tables back unchanged."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _readings(text: str) -> dict[str, float]:
    """The value of `text` under each decimal mark that it can be read with."""
    text = _GROUP_SPACE.sub("", text.replace("\N{MINUS SIGN}", "-"))
    readings = {}
    for mark, pattern in _DECIMAL_MARKS.items():
        if pattern.fullmatch(text):
            plain = text.replace("," if mark == "." else ".", "").replace(",", ".")
            if _PLAIN_NUMBER.fullmatch(plain) and math.isfinite(value := float(plain)):
                readings[mark] = value
    return readings


@dataclass(frozen=True)
class _Header:
    line_index: int
    delimiter: str
    cells: list[str]
    index_of: dict[str, int]


def _read_lines(path: Path) -> list[str]:
    if not path.is_file():
        raise CellcueError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise CellcueError(f"{path} is larger than {MAX_TABLE_BYTES // 2**20} MB: split it.")
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return file.readlines()
    except UnicodeDecodeError as error:
        raise CellcueError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8'.") from error


def _words(heading: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", heading.casefold()))


def _candidate_headers(
    lines: list[str], names: Sequence[str], aliases: Mapping[str, str]
) -> Iterator[_Header]:
    top = enumerate(lines[: MAX_LINES_ABOVE_HEADER + 1])
    for (line_index, line), delimiter in itertools.product(top, _DELIMITERS):
        with contextlib.suppress(csv.Error):
            raw = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            headings = [_words(cell) for cell in raw]
            index_of = {
                name: headings.index(_words(spelling))
                for spelling, name in (*aliases.items(), *zip(names, names, strict=True))
                if _words(spelling) in headings
            }
            cells = [as_typed(cell.strip()) for cell in raw]
            yield _Header(line_index, delimiter, cells, index_of)


def _find_header(
    path: Path,
    lines: list[str],
    required: Sequence[str],
    optional: Sequence[str],
    aliases: Mapping[str, str],
) -> _Header:
    header = max(
        _candidate_headers(lines, [*required, *optional], aliases),
        key=lambda h: (sum(name in h.index_of for name in required), len(h.index_of)),
        default=None,
    )
    found = header.index_of if header else {}
    missing = [name for name in required if name not in found]
    if header is None or missing or not found:
        seen = f" Its header has: {', '.join(header.cells)}." if header and found else ""
        raise CellcueError(
            f"{path} has no column {', '.join(missing or optional)}. "
            f"It needs a header line that names {', '.join(required or optional)}.{seen}"
        )
    headings = [_words(cell) for cell in header.cells]
    for index in found.values():
        if headings.count(headings[index]) > 1:
            raise CellcueError(f"{path} has two columns called {header.cells[index]}: keep one.")
    return header


def _row(table: Table, line: int, cells: list[str], header: _Header) -> Row:
    width = len(header.cells)
    if any(cells[width:]):
        raise CellcueError(
            f"{table.path} line {line} has {len(cells)} cells, but the header has {width}. "
            f"Put quotation marks around any value that holds a {header.delimiter!r}."
        )
    cells += [""] * (width - len(cells))
    return Row(table, line, {name: cells[index] for name, index in header.index_of.items()})
