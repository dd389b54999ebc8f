"""A label project: classes, and labels as points in images, each with the pixels around it."""

import io
import itertools
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np

from cellcue.errors import CellcueError
from cellcue.vision.vignette_files import tidy_class_name
from cellcue_trainer.labelling.database import Database, has_project_header
from cellcue_trainer.labelling.records import CellClass, Mark, Origin, Place

SUFFIX = ".labels"
MAX_CLASSES = 50
MAX_CLASS_NAME_LENGTH = 60

_AT_PLACE = "(digest, x_px, y_px) = (?, ?, ?)"
_STANDING_MARKS = """
    SELECT digest, x_px, y_px, source, image, seq, fold_group, step_px, is_to_scale, channel_count,
           newest.class, oldest.guess, oldest.mode, newest.made_at, newest.id != oldest.id
    FROM points
    JOIN marks AS oldest
        ON oldest.id = (SELECT min(id) FROM marks WHERE point = points.id AND NOT withdrawn)
    JOIN marks AS newest
        ON newest.id = (SELECT max(id) FROM marks WHERE point = points.id AND NOT withdrawn)
"""


def is_project(path: Path) -> bool:
    return path.is_file() and has_project_header(path)


def relative_path(path: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # Two Windows drives have no path between them.
        return path.resolve().as_posix()


class Project:
    """Every change is committed before its method returns. Safe to share between threads."""

    def __init__(self, path: Path, create: bool = False) -> None:
        self.path = path
        self.folder = path.resolve().parent
        self._database = Database(path, create)
        self.transaction = self._database.transaction

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def sources(self) -> list[tuple[Path, dict[str, Any]]]:
        """Its images, and how each is read. They may have moved with it, or stayed behind."""
        entries = []
        for path, relative, settings in self._rows("SELECT * FROM sources ORDER BY rowid"):
            beside = (self.folder / relative).resolve()
            entries.append((beside if beside.exists() else Path(path), json.loads(settings)))
        return entries

    def remember_sources(self, entries: Iterable[tuple[Path, dict[str, Any]]]) -> None:
        rows = [
            (str(path.resolve()), relative_path(path, self.folder), json.dumps(settings))
            for path, settings in entries
        ]
        with self.transaction(write=True) as sql:
            sql.execute("DELETE FROM sources")
            sql.executemany("INSERT INTO sources VALUES (?, ?, ?)", rows)

    def classes(self) -> list[CellClass]:
        rows = self._rows("SELECT id, name, slot, merged_into FROM classes ORDER BY slot")
        return [
            CellClass(class_id, name, slot, tuple(row[:2] for row in rows if row[3] == class_id))
            for class_id, name, slot, merged_into in rows
            if merged_into is None
        ]

    def current_ids(self) -> dict[int | None, int | None]:
        """For each class that ever was, the class that it counts under now."""
        merged_into = dict(self._rows("SELECT id, merged_into FROM classes"))
        current: dict[int | None, int | None] = {None: None}
        for class_id in merged_into:
            current[class_id] = class_id
            while merged_into[current[class_id]] is not None:
                current[class_id] = merged_into[current[class_id]]
        return current

    def class_named(self, name: str) -> int:
        """The class that is called `name`, or was before a renaming or a merge; else a new one."""
        query = (
            "SELECT id, name FROM classes UNION ALL "
            "SELECT * FROM (SELECT class, name FROM former_names ORDER BY rowid DESC)"
        )
        wanted = tidy_class_name(name).casefold()
        with self.transaction(write=True):
            earlier = (known for known, was in self._rows(query) if was.casefold() == wanted)
            found = self._namesake(name) or self.current_ids()[next(earlier, None)]
            return found or self.add_class(name)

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
            sql.execute(
                "INSERT INTO former_names SELECT id, name FROM classes WHERE id = ?", (class_id,)
            )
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
        return self._standing_marks("ORDER BY oldest.id")

    def mark_at(self, place: Place) -> Mark | None:
        return next(iter(self._standing_marks(f"WHERE {_AT_PLACE}", *place)), None)

    def marks_in(self, digest: str) -> list[Mark]:
        return self._standing_marks("WHERE digest = ?", digest)

    def last_answered(self, tab: str, count: int) -> list[Mark]:
        """What stands for the points that `tab` answered last, the newest first."""
        query = (
            "SELECT digest, x_px, y_px FROM marks JOIN points ON points.id = point "
            "WHERE tab = ? AND NOT withdrawn GROUP BY point ORDER BY max(marks.id) DESC LIMIT ?"
        )
        with self.transaction():
            marks = [self.mark_at(Place(*place)) for place in self._rows(query, tab, count)]
        return [mark for mark in marks if mark]

    def keep_point(self, place: Place, origin: Origin, vignette: np.ndarray) -> None:
        """Store or replace the raw pixels around `place`, so that a label needs no other file."""
        pixels = io.BytesIO()
        np.save(pixels, vignette.astype(np.float32))
        columns = "(source, image, seq, fold_group, step_px, is_to_scale, channel_count)"
        with self.transaction(write=True) as sql:
            sql.execute(
                "INSERT INTO points VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT "
                f"(digest, x_px, y_px) DO UPDATE SET {columns} = (?, ?, ?, ?, ?, ?, ?)",
                (*place, *origin, *origin),
            )
            sql.execute(
                f"REPLACE INTO vignettes SELECT id, ? FROM points WHERE {_AT_PLACE}",
                (pixels.getvalue(), *place),
            )

    def vignette(self, place: Place) -> np.ndarray | None:
        """The pixels kept for `place`, if any."""
        query = f"SELECT pixels FROM vignettes JOIN points ON id = point WHERE {_AT_PLACE}"
        return next((np.load(io.BytesIO(pixels)) for (pixels,) in self._rows(query, *place)), None)

    def mark(
        self,
        place: Place,
        class_id: int | None,
        mode: str,
        tab: str = "",
        guess_id: int | None = None,
    ) -> None:
        """Label the point kept at `place`, or skip it if `class_id` is None.

        A skip, or the class that it has already, confirms its label. That stays in the class
        that it was given, so a merged class can still be split off whole.
        """
        query = (
            "SELECT class FROM marks JOIN points ON points.id = point "
            f"WHERE {_AT_PLACE} AND NOT withdrawn ORDER BY marks.id DESC LIMIT 1"
        )
        with self.transaction(write=True) as sql:
            if class_id not in (now := self.current_ids()):
                raise CellcueError("That class is not in this project: reload the page.")
            for (given,) in self._rows(query, *place):
                class_id = given if class_id in (None, now[given]) else class_id
            added = sql.execute(
                "INSERT INTO marks (point, class, guess, mode, tab) "
                f"SELECT id, ?, ?, ?, ? FROM points WHERE {_AT_PLACE}",
                (class_id, guess_id, mode, tab, *place),
            )
            if not added.rowcount:
                raise CellcueError("That cell is not in the images now open: reload the page.")

    def undo(self, tab: str) -> Place | None:
        """Withdraw the tab's last answer, and return its place; None if there is none left."""
        query = (
            "SELECT marks.id, digest, x_px, y_px FROM marks JOIN points ON points.id = point "
            "WHERE tab = ? AND NOT withdrawn ORDER BY marks.id DESC LIMIT 1"
        )
        with self.transaction(write=True) as sql:
            for mark, *place in self._rows(query, tab):
                sql.execute("UPDATE marks SET withdrawn = 1 WHERE id = ?", (mark,))
                return Place(*place)
        return None

    def _standing_marks(self, clause: str, *values: object) -> list[Mark]:
        with self.transaction():
            now = self.current_ids()
            rows = self._rows(_STANDING_MARKS + clause, *values)
        return [
            Mark(Place(*point[:3]), Origin(*point[3:]), now[said], now[guess], mode, at, again)
            for *point, said, guess, mode, at, again in rows
        ]

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self.transaction() as sql:
            return sql.execute(query, values).fetchall()

    def _require_in_use(self, *class_ids: int) -> None:
        if not set(class_ids) <= {known.id for known in self.classes()}:
            raise CellcueError("That class has been merged into another: reload the page.")

    def _namesake(self, name: str) -> int | None:
        wanted = tidy_class_name(name).casefold()
        return next((known.id for known in self.classes() if known.name.casefold() == wanted), None)

    def _free_name(self, name: str, keeper: int | None = None) -> str:
        name = tidy_class_name(name)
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
