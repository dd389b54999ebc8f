"""The stored form of both: `NAME.jsonl`, a record a line, and `NAME.pixels`, which they point into.

Both files only grow, so a kill or a full disk can spoil no more than the line being written.
"""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cellcue.errors import CellcueError

FORMAT_VERSION = 1
Record = dict[str, Any]


class Logbook:
    """Appends to `path`, which it creates at the first write. A failed write raises OSError."""

    def __init__(self, path: Path, kind: str) -> None:
        self.path = path
        self.size_bytes = 0
        self._heading: list[Record] = [{"format": kind, "v": FORMAT_VERSION}]

    def add_pixels(self, pixels: np.ndarray) -> int:
        """Store the bytes of `pixels`, and return their offset."""
        return self._append(pixels_path(self.path), pixels.reshape(-1).view(np.uint8).data)

    def add_records(self, records: Sequence[Record]) -> None:
        text = "".join(f"{json.dumps(record)}\n" for record in [*self._heading, *records])
        self._append(self.path, memoryview(text.encode()))
        self._heading = []

    def sync(self) -> None:
        """Make what was written survive a power cut."""
        for path in (pixels_path(self.path), self.path):
            if path.exists():
                with path.open("ab") as file:
                    os.fsync(file.fileno())

    def _append(self, path: Path, data: memoryview) -> int:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab", buffering=0) as file:
            offset, written = file.tell(), 0
            try:
                while written < len(data):
                    written += file.write(data[written:])
            except OSError:
                file.truncate(offset)
                raise
        self.size_bytes += written
        return offset


def pixels_path(path: Path) -> Path:
    return path.with_suffix(".pixels")


def read_records(path: Path) -> Iterator[Record]:
    """The whole lines of a logbook."""
    with path.open("rb") as lines:
        for line in lines:
            try:
                record = json.loads(line)
            except ValueError:
                continue
            if not isinstance(record, dict):
                continue
            if "format" not in record:
                yield record
            elif record.get("v") != FORMAT_VERSION:
                raise CellcueError(
                    f"{path} has format version {record.get('v')}, but this cellcue reads "
                    f"version {FORMAT_VERSION}: upgrade cellcue."
                )


def read_pixels(path: Path, offset: int, size_bytes: int) -> bytes | None:
    """The bytes that a record of the logbook at `path` points to, or None if they are lost."""
    try:
        with pixels_path(path).open("rb") as file:
            file.seek(offset)
            data = file.read(size_bytes)
    except FileNotFoundError:
        return None
    return data if len(data) == size_bytes else None
