"""The marks and answers for one event, and the images that they lie in, in a label project."""

import dataclasses
import io
import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cellcue.bundle.taught_view import TaughtView
from cellcue_trainer.labelling.project import Project, relative_path
from cellcue_trainer.labelling.sources import SourceSettings
from cellcue_trainer.teaching.material import Clip, EventMark

_PLACE = "source, position, seq, x_px, y_px"


class EventSource(NamedTuple):
    id: int
    path: Path
    settings: SourceSettings
    is_forgotten: bool


class EventStore:
    """Every change is committed before its method returns. No answer is ever deleted."""

    def __init__(self, project: Project, event: str) -> None:
        self.project, self.event = project, event
        self._key = event.casefold()
        self._clips: dict[int, Clip] = {}

    def events(self) -> list[str]:
        """All that the project has images for."""
        with self.project.transaction() as sql:
            return [name for (name,) in sql.execute("SELECT DISTINCT event FROM event_sources")]

    def sources(self) -> list[EventSource]:
        """They may have moved with the project, or stayed behind."""
        with self.project.transaction() as sql:
            query = "SELECT * FROM event_sources WHERE event = ? ORDER BY id"
            rows = sql.execute(query, (self._key,)).fetchall()
        sources = []
        for source_id, _, path, relative, stored, is_forgotten in rows:
            beside = (self.project.folder / relative).resolve()
            settings = SourceSettings.from_stored(json.loads(stored))
            path = beside if beside.exists() else Path(path)
            sources.append(EventSource(source_id, path, settings, bool(is_forgotten)))
        return sources

    def keep_source(
        self,
        source_id: int | None,
        path: Path,
        settings: SourceSettings,
        is_forgotten: bool = False,
    ) -> None:
        """With no `source_id`, it is a new one."""
        places = str(path), relative_path(path, self.project.folder)
        values = (source_id, self._key, *places, json.dumps(dataclasses.asdict(settings)))
        with self.project.transaction(write=True) as sql:
            sql.execute(
                "INSERT INTO event_sources VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO "
                "UPDATE SET path = excluded.path, relative_path = excluded.relative_path, "
                "settings = excluded.settings, forgotten = excluded.forgotten",
                (*values, is_forgotten),
            )

    def marks(self) -> dict[int, EventMark]:
        """Those that stand, by their id, oldest first."""
        query = f"SELECT id, {_PLACE}, kind, clip NOTNULL FROM event_marks WHERE NOT withdrawn"
        with self.project.transaction() as sql:
            paths = {source.id: str(source.path) for source in self.sources()}
            return {
                key: EventMark(paths[source], at, seq, x, y, kind, self._clip(key) if has else None)
                for key, source, at, seq, x, y, kind, has in sql.execute(query).fetchall()
                if source in paths
            }

    def add(self, marks: Iterable[EventMark], revive: bool = True) -> list[int]:
        """Return the ids of those that are new. Without `revive`, a withdrawn one stays so."""
        added = []
        with self.project.transaction(write=True) as sql:
            ids = {str(source.path): source.id for source in self.sources()}
            for mark in marks:
                place = ids[mark.source], mark.position, mark.seq, mark.x_px, mark.y_px
                query = f"SELECT withdrawn FROM event_marks WHERE ({_PLACE}) = (?, ?, ?, ?, ?)"
                if not any(not (gone and revive) for (gone,) in sql.execute(query, place)):
                    cursor = sql.execute(
                        f"INSERT INTO event_marks ({_PLACE}, kind, clip, clip_view) "
                        "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                        (*place, mark.kind, *_packed(mark.clip)),
                    )
                    added.append(cursor.lastrowid or 0)
        return added

    def set_withdrawn(self, mark_id: int, withdrawn: bool) -> None:
        with self.project.transaction(write=True) as sql:
            sql.execute("UPDATE event_marks SET withdrawn = ? WHERE id = ?", (withdrawn, mark_id))

    def _clip(self, mark_id: int) -> Clip:
        if mark_id not in self._clips:
            with self.project.transaction() as sql:
                query = "SELECT clip, clip_view FROM event_marks WHERE id = ?"
                pixels, view = sql.execute(query, (mark_id,)).fetchone()
            levels = np.load(io.BytesIO(pixels))
            self._clips[mark_id] = Clip(levels, TaughtView.model_validate_json(view))
        return self._clips[mark_id]


def _packed(clip: Clip | None) -> tuple[bytes | None, str | None]:
    if clip is None:
        return None, None
    pixels = io.BytesIO()
    np.save(pixels, clip.levels)
    return pixels.getvalue(), clip.view.model_dump_json()
