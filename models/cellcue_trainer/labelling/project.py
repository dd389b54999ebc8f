"""A label project: classes, and labels as points in images, each with the pixels around it."""

import contextlib
import io
import itertools
import json
import os
import unicodedata
from pathlib import Path
from typing import Any, Self

import numpy as np

from cellcue.errors import CellcueError
from cellcue_trainer.labelling.database import Database, has_project_header
from cellcue_trainer.labelling.records import CellClass, Cutout, Mark, Place, SourceEntry

SUFFIX = ".labels"
MAX_CLASSES = 50
MAX_CLASS_NAME_LENGTH = 60

_STANDING_MARKS = """
    SELECT points.id, source, image, seq, x_px, y_px, fold_group, step_px,
           newest.class, oldest.guess, oldest.mode, newest.made_at, newest.id != oldest.id
    FROM (SELECT point, min(id) AS oldest_id, max(id) AS newest_id
          FROM marks WHERE NOT withdrawn GROUP BY point) AS span
    JOIN points ON points.id = span.point
    JOIN marks AS oldest ON oldest.id = oldest_id
    JOIN marks AS newest ON newest.id = newest_id
    ORDER BY oldest_id
"""


def is_project(path: Path) -> bool:
    return path.is_file() and has_project_header(path)


class Project:
    """Every change is committed before its method returns. Safe to share between threads."""

    def __init__(self, path: Path, create: bool = False) -> None:
        self.path = path
        self._database = Database(path, create)
        self.transaction = self._database.transaction

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def sources(self) -> list[SourceEntry]:
        """Each source, looked for beside the project first, in case the two moved together."""
        query = "SELECT id, fingerprint, path, relative_path, settings FROM sources ORDER BY id"
        entries = []
        for source, fingerprint, path, relative, settings in self._rows(query):
            beside = (self.path.resolve().parent / relative).resolve()
            found = beside if beside.exists() else Path(path)
            entries.append(SourceEntry(source, fingerprint, found, json.loads(settings)))
        return entries

    def register_source(self, fingerprint: str, path: Path, settings: dict[str, Any]) -> int:
        """Record where the images with this fingerprint are now, and return their id."""
        path = relative = path.resolve()
        with contextlib.suppress(ValueError):  # Two Windows drives have no path between them.
            relative = Path(os.path.relpath(path, self.path.resolve().parent))
        with self.transaction(write=True) as sql:
            sql.execute(
                "INSERT INTO sources VALUES (NULL, ?, ?, ?, ?) ON CONFLICT (fingerprint) DO UPDATE "
                "SET path = excluded.path, relative_path = excluded.relative_path, "
                "settings = excluded.settings",
                (fingerprint, str(path), relative.as_posix(), json.dumps(settings)),
            )
            return self._rows("SELECT id FROM sources WHERE fingerprint = ?", fingerprint)[0][0]

    def classes(self) -> list[CellClass]:
        rows = self._rows("SELECT id, name, slot, merged_into FROM classes ORDER BY slot")
        return [
            CellClass(class_id, name, slot, tuple(row[:2] for row in rows if row[3] == class_id))
            for class_id, name, slot, merged_into in rows
            if merged_into is None
        ]

    def class_named(self, name: str) -> int:
        """The id of the class called `name`, which is added if need be."""
        with self.transaction(write=True):
            return self._namesake(name) or self.add_class(name)

    def add_class(self, name: str) -> int:
        with self.transaction(write=True) as sql:
            values = (self._free_name(name), self._free_slot())
            return (
                sql.execute("INSERT INTO classes VALUES (NULL, ?, ?, NULL)", values).lastrowid or 0
            )

    def rename_class(self, class_id: int, name: str) -> None:
        with self.transaction(write=True) as sql:
            self._require_in_use(class_id)
            values = (self._free_name(name, keeper=class_id), class_id)
            sql.execute("UPDATE classes SET name = ? WHERE id = ?", values)

    def merge_class(self, class_id: int, into: int) -> None:
        """Count the labels of one class under another, until `split_class` parts them again."""
        with self.transaction(write=True) as sql:
            self._require_in_use(class_id, into)
            if class_id == into:
                raise CellcueError("A class cannot be merged into itself: choose another.")
            sql.execute("UPDATE classes SET merged_into = ? WHERE id = ?", (into, class_id))

    def split_class(self, class_id: int) -> None:
        query = "SELECT name FROM classes WHERE id = ? AND merged_into IS NOT NULL"
        with self.transaction(write=True) as sql:
            for (name,) in self._rows(query, class_id):
                sql.execute(
                    "UPDATE classes SET name = ?, slot = ?, merged_into = NULL WHERE id = ?",
                    (self._free_name(name), self._free_slot(), class_id),
                )

    def marks(self) -> list[Mark]:
        """The answer that stands for each point, in the order in which they were first given."""
        with self.transaction():
            now = self._current_ids()
            return [
                Mark(
                    point, Place(*place), group, step, now[said], now[guess], mode, at, bool(again)
                )
                for point, *place, group, step, said, guess, mode, at, again in self._rows(
                    _STANDING_MARKS
                )
            ]

    def mark(
        self,
        place: Place,
        cutout: Cutout,
        class_id: int | None,
        *,
        mode: str,
        tab: str = "",
        guess_id: int | None = None,
    ) -> None:
        """Label the cell at `place`, or skip it if `class_id` is None."""
        with self.transaction(write=True) as sql:
            class_now = self._current_ids()
            if class_id not in class_now:
                raise CellcueError("That class is not in this project: reload the page.")
            point = self.keep_cutout(place, cutout)
            sql.execute(
                "INSERT INTO marks (point, class, guess, mode, tab) VALUES (?, ?, ?, ?, ?)",
                (point, class_id, guess_id, mode, tab),
            )

    def undo(self, tab: str) -> tuple[Place, str] | None:
        """Withdraw the tab's last answer. Returns its place and mode, or None if there is none."""
        query = (
            "SELECT marks.id, mode, source, image, seq, x_px, y_px FROM marks JOIN points "
            "ON points.id = point WHERE tab = ? AND NOT withdrawn ORDER BY marks.id DESC LIMIT 1"
        )
        with self.transaction(write=True) as sql:
            for mark, mode, *place in self._rows(query, tab):
                sql.execute("UPDATE marks SET withdrawn = 1 WHERE id = ?", (mark,))
                return Place(*place), mode
        return None

    def keep_cutout(self, place: Place, cutout: Cutout) -> int:
        """Store or replace the pixels around `place`, and return the point's id."""
        pixels = io.BytesIO()
        np.save(pixels, cutout.vignette.astype(np.float32))
        with self.transaction(write=True) as sql:
            sql.execute(
                "INSERT INTO points VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?) "
                "ON CONFLICT (source, image, seq, x_px, y_px) DO UPDATE "
                "SET step_px = excluded.step_px, vignette = excluded.vignette",
                (*place, cutout.group, cutout.step_px, pixels.getvalue()),
            )
            query = "SELECT id FROM points WHERE (source, image, seq, x_px, y_px) = (?, ?, ?, ?, ?)"
            return self._rows(query, *place)[0][0]

    def cutout(self, place: Place) -> Cutout | None:
        """The pixels kept for `place`, or None if it never had an answer."""
        query = (
            "SELECT vignette, step_px, fold_group FROM points "
            "WHERE (source, image, seq, x_px, y_px) = (?, ?, ?, ?, ?)"
        )
        for pixels, step_px, group in self._rows(query, *place):
            return Cutout(np.load(io.BytesIO(pixels)), step_px, group)
        return None

    def vignette(self, point: int) -> np.ndarray:
        ((pixels,),) = self._rows("SELECT vignette FROM points WHERE id = ?", point)
        return np.load(io.BytesIO(pixels))

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self.transaction() as sql:
            return sql.execute(query, values).fetchall()

    def _current_ids(self) -> dict[int | None, int | None]:
        """For each class that ever was, the class that it counts under now."""
        merged_into = dict(self._rows("SELECT id, merged_into FROM classes"))
        current: dict[int | None, int | None] = {None: None}
        for class_id in merged_into:
            current[class_id] = class_id
            while merged_into[current[class_id]] is not None:
                current[class_id] = merged_into[current[class_id]]
        return current

    def _require_in_use(self, *class_ids: int) -> None:
        if not set(class_ids) <= {known.id for known in self.classes()}:
            raise CellcueError("That class has been merged into another: reload the page.")

    def _namesake(self, name: str) -> int | None:
        wanted = _tidy(name).casefold()
        return next((known.id for known in self.classes() if known.name.casefold() == wanted), None)

    def _free_name(self, name: str, keeper: int | None = None) -> str:
        name = _tidy(name)
        if not 0 < len(name) <= MAX_CLASS_NAME_LENGTH or not name.isprintable():
            raise CellcueError(
                f"A class name has 1 to {MAX_CLASS_NAME_LENGTH} printable characters."
            )
        if self._namesake(name) not in (None, keeper):
            raise CellcueError(f"A class is already called {name!r}: rename it, or merge the two.")
        return name

    def _free_slot(self) -> int:
        """The first free one: the other classes keep the keys that the fingers have learnt."""
        taken = {known.slot for known in self.classes()}
        if len(taken) >= MAX_CLASSES:
            raise CellcueError(f"A project has at most {MAX_CLASSES} classes: merge some first.")
        return next(slot for slot in itertools.count() if slot not in taken)


def _tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())
