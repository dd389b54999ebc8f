"""Putting each trigger and its outcome into the journal, without waiting for the disk."""

import collections
import datetime
import functools
import math
import threading
import time
from typing import Any, NamedTuple, Self

import numpy as np

from cellcue.bundle import Bundle
from cellcue.core.frame import Frame
from cellcue.core.results import FrameResult, Trigger
from cellcue.journal.logbook import Record
from cellcue.journal.triggers import JournalWriter
from cellcue.service.backlog import Backlog
from cellcue.service.config import ServeConfig
from cellcue.service.dispatcher import Verdict
from cellcue.service.ledger import Ledger
from cellcue.service.logs import Throttle, log
from cellcue.vision.vignettes import cut_vignettes

MAX_VIGNETTES_PER_FRAME = 512
MAX_UNWRITTEN_RECORDS = 20_000

_OUTCOMES_KEPT = 2048
_BACKLOG_BYTES = 64 * 2**20
_RECORD_BYTES = 1024
_SYNC_EVERY_S = 1.0
_DELIVERED = ("acknowledged", "sent", "published")


class Journalling:
    """While the disk refuses, `problem` says why, and records wait in memory without pictures."""

    def __init__(self, config: ServeConfig, ledger: Ledger) -> None:
        self._ledger = ledger
        self._writer = JournalWriter(config.state_dir, int(config.journal_mb * 2**20))
        self._outcome_without_link = (
            "dry_run" if config.dry_run else None if config.serial else "published"
        )
        self._backlog = Backlog("journal", _BACKLOG_BYTES)
        self.thread = self._backlog.thread
        self._unwritten: collections.deque[Record] = collections.deque(maxlen=MAX_UNWRITTEN_RECORDS)
        self._written_id = max((fields["id"] for fields in ledger.unjournalled), default=0)
        self._next_sync_s = 0.0
        self._needs_sync = False
        self._lock = threading.Lock()
        self._counts: collections.Counter[str] = collections.Counter()
        self._outcomes: dict[int, Record] = {}
        self._last_outcome: Record | None = None
        self._overflows = Throttle()
        self.problem: str | None = None

    def __enter__(self) -> Self:
        if recovered := self._writer.missing(self._ledger.unjournalled):
            self._queue([fields | {"recovered": True} for fields in recovered], None)
        self._backlog.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._backlog.put(self._flush)
        self._backlog.__exit__()

    def note_triggers(self, frame: Frame, verdict: Verdict, bundle: Bundle) -> None:
        """Journal the triggers of one frame, fired and held back."""
        result = verdict.result
        triggers = [*result.triggers, *result.held_back]
        context = {
            "run": frame.run,
            "decided_at": datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds"),
            "bundle": bundle.name,
            "bundle_sha256": bundle.sha256,
            "diameter_px": result.diameter_px,
            "vignette_diameter_px": bundle.diameter_px,
        }
        cells = _cells_of(triggers, result)
        records = [
            trigger.fields(number)
            | {"label": cell.label, "measurements": cell.measurements}
            | context
            | self._known_outcome(trigger.held_back)
            for trigger, number, cell in zip(
                triggers, verdict.fired_ids + verdict.held_ids, cells, strict=True
            )
        ]
        vignettes = _cut_pairs(frame, result, triggers, cells, bundle)
        self._count(records)
        self._queue(records, vignettes)
        for trigger, record in zip(triggers[:MAX_VIGNETTES_PER_FRAME], records, strict=False):
            if clip := result.clips.get((trigger.x_px, trigger.y_px)):
                described = {"id": record["id"], "event": clip.event, "view": clip.view}
                self._queue([described], clip.levels[np.newaxis])
        for record in records[: len(result.triggers)]:
            log.info(
                "Trigger %(id)d: %(rule)r in %(position)r, frame %(seq)d, at (%(x_px).1f, "
                "%(y_px).1f), confidence %(confidence).2f.",
                record,
            )

    def note_outcome(self, trigger_id: int, outcome: str, detail: str) -> None:
        """Journal what the link made of a trigger. This may come before `note_triggers`."""
        record = {"id": trigger_id, "outcome": outcome, "detail": detail}
        with self._lock:
            self._counts[outcome] += 1
            self._outcomes[trigger_id] = self._last_outcome = record
            if len(self._outcomes) > _OUTCOMES_KEPT:
                del self._outcomes[next(iter(self._outcomes))]
        self._queue([record], None)
        if outcome not in _DELIVERED:
            log.warning("Trigger %d: %s (%s).", trigger_id, outcome, detail)

    def tick(self) -> None:
        """Have the disk tried again if it refused, and what was written made safe."""
        if (self._needs_sync or self.problem) and time.monotonic() >= self._next_sync_s:
            self._next_sync_s = time.monotonic() + _SYNC_EVERY_S
            self._backlog.put(self._flush)

    def tally(self) -> dict[str, Any]:
        with self._lock:
            outcomes, last = dict(self._counts), self._last_outcome
        fired, held_back = outcomes.pop("fired", 0), outcomes.pop("held_back", 0)
        return {"fired": fired, "held_back": held_back, "outcomes": outcomes, "last": last}

    def outcome(self, trigger_id: int, held_back: str | None) -> Record:
        """What became of a recent trigger; empty while the link has not said."""
        return self._outcomes.get(trigger_id) or self._known_outcome(held_back)

    def _known_outcome(self, held_back: str | None) -> Record:
        if held_back:
            return {"outcome": "held_back", "detail": held_back}
        return {"outcome": self._outcome_without_link} if self._outcome_without_link else {}

    def _count(self, records: list[Record]) -> None:
        with self._lock:
            for record in records:
                outcome = record.get("outcome")
                fired = outcome != "held_back"
                self._counts.update(name for name in (outcome, fired and "fired") if name)

    def _queue(self, records: list[Record], vignettes: np.ndarray | None) -> None:
        size_bytes = len(records) * _RECORD_BYTES
        if vignettes is not None:
            task = functools.partial(self._write, records, vignettes)
            # Half of the room stays free for records without pictures.
            if self._backlog.put(task, size_bytes + vignettes.nbytes, share=0.5):
                return
        if not self._backlog.put(functools.partial(self._write, records, None), size_bytes):
            self._overflows.log("The disk is stalled: %d journal records are lost.", len(records))

    def _write(self, records: list[Record], vignettes: np.ndarray | None) -> None:
        if not self.problem:
            try:
                self._store(records, vignettes)
                return
            except OSError as error:
                self.problem = f"the journal cannot be written ({error.strerror})"
                log.error("Triggers still fire, but %s. Their records wait.", self.problem)
        self._unwritten.extend(records)

    def _store(self, records: list[Record], vignettes: np.ndarray | None) -> None:
        self._writer.write(records, vignettes)
        self._needs_sync = True
        self._written_id = max([self._written_id, *(r["id"] for r in records if "rule" in r)])

    def _flush(self) -> None:
        try:
            if self._unwritten:
                self._store(list(self._unwritten), None)
                self._unwritten.clear()
            self._needs_sync = False
            self._writer.sync()
        except OSError:
            return
        finally:
            self._ledger.sync()
        if self._written_id:
            self._ledger.note_journalled(self._written_id)
        if self.problem:
            self.problem = None
            log.info("The journal is being written again.")


class _Cell(NamedTuple):
    label: str | None
    x_px: float
    y_px: float
    measurements: dict[str, float | None]


def _cells_of(triggers: list[Trigger], result: FrameResult) -> list[_Cell]:
    """Each trigger's cell. One that is tied to no track has no class and no measurements."""
    cells, (table, labels) = result.cells, result.rounded
    assert cells is not None
    # A mother that has divided is no longer in the frame: one of her daughters stands in.
    tracks = cells.parent.tolist() + cells.track.tolist()
    row_by_track = dict(zip(tracks, 2 * list(range(len(cells))), strict=True))

    def cell_of(trigger: Trigger) -> _Cell:
        if not trigger.track or (row := row_by_track.get(trigger.track)) is None:
            return _Cell(None, trigger.x_px, trigger.y_px, {})
        own = dict(zip(result.rounded_names, table[:, row].tolist(), strict=True))
        known = {name: None if math.isnan(own[name]) else own[name] for name in cells.measurements}
        return _Cell(cells.classes[labels[row]], own["x_px"], own["y_px"], known)

    return list(map(cell_of, triggers))


def _cut_pairs(
    frame: Frame,
    result: FrameResult,
    triggers: list[Trigger],
    cells: list[_Cell],
    bundle: Bundle,
) -> np.ndarray:
    """`(N, 2, C, crop, crop)`: a vignette around each trigger, and one around its cell."""
    pairs = zip(triggers[:MAX_VIGNETTES_PER_FRAME], cells, strict=False)
    x_px, y_px = np.array([((t.x_px, t.y_px), cell[1:3]) for t, cell in pairs]).reshape(-1, 2).T
    step_px = (result.diameter_px or bundle.diameter_px) / bundle.diameter_px
    cut = cut_vignettes(frame.planes[: bundle.channel_count], x_px, y_px, bundle.crop_px, step_px)
    return cut.reshape(-1, 2, *cut.shape[1:])
