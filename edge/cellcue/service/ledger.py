"""What a daemon must know of its predecessor: the ids used, the triggers fired, and the arming.

The file has a fixed size and is overwritten in place, so it still works on a full disk.
"""

import fcntl
import hashlib
import math
import os
import struct
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

import numpy as np

from cellcue.core.frame import Frame
from cellcue.core.results import Trigger
from cellcue.errors import CellcueError
from cellcue.journal.logbook import Record
from cellcue.rules.history import Fired, Inheritance
from cellcue.service.logs import log

REMEMBERED_TRIGGERS = 8192

_MAGIC = b"cellcue ledger\n\0"
_VERSION = 2
_HEADER = ("version", "reserved_id", "journalled_id", "disarmed", "last_old_id")
_FIELD = struct.Struct("<q")
_ID_RESERVE = 100_000
_MAX_ID = 2**52
_NUMBERS = [(name, "<i8") for name in ("id", "seq", "track")] + [
    (name, "<f8") for name in ("time_s", "x_px", "y_px", "confidence")
]
_START = [("run_key", "<i8"), ("key", "<i8"), *_NUMBERS, ("rule", "S64")]
_END = [("x_um", "<f8"), ("y_um", "<f8"), ("evidence", "S16")]
# 256 bytes, so that no slot straddles two sectors of the disk.
_SLOT = np.dtype([*_START, ("position", "S88"), *_END])
# Those up to `last_old_id`, which version 1 wrote.
_SLOT_1 = np.dtype([*_START, ("position", "S104"), ("evidence", "S16")])
# Held-back triggers are kept only for the journal, in a ring of their own that follows the first,
# so that a storm of them cannot make a successor forget what has fired.
_HELD_SLOT = np.dtype([*_START[2:], ("position", "S80"), *_END, ("detail", "S24")])
_HELD_SLOTS = 1024
_HELD_OFFSET = (1 + REMEMBERED_TRIGGERS) * _SLOT.itemsize
_FILE_BYTES = _HELD_OFFSET + _HELD_SLOTS * _HELD_SLOT.itemsize


class Ledger:
    """Holds `state_dir` against other daemons. `problem` says why it cannot be written."""

    def __init__(self, state_dir: Path, dry_run: bool) -> None:
        self._path = state_dir / "ledger"
        self._dry_run = dry_run
        self._next_slot = self._next_held_slot = 0
        self.problem: str | None = None

    def __enter__(self) -> Self:
        self._file = _open_alone(self._path)
        try:
            self._load()
        except BaseException:
            os.close(self._file)
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.sync()
        os.close(self._file)

    def new_id(self) -> int:
        self._last_id += 1
        if self._last_id + _ID_RESERVE // 2 > self._reserved_id:
            self._reserve_ids()
        return self._last_id

    def note_fired(self, trigger_id: int, trigger: Trigger, run: str | None) -> None:
        """Call this before the trigger leaves, so that no kill can come between the two."""
        slot = *self._keys(run, trigger.rule, trigger.position), *_values(trigger_id, trigger)
        self._write(np.array(slot, _SLOT).tobytes(), (1 + self._next_slot) * _SLOT.itemsize)
        self._next_slot = (self._next_slot + 1) % REMEMBERED_TRIGGERS

    def note_held(self, trigger_id: int, trigger: Trigger) -> None:
        """Call this before the result leaves."""
        slot = np.array((*_values(trigger_id, trigger), trigger.held_back), _HELD_SLOT)
        self._write(slot.tobytes(), _HELD_OFFSET + self._next_held_slot * _HELD_SLOT.itemsize)
        self._next_held_slot = (self._next_held_slot + 1) % _HELD_SLOTS

    def hand_over(self, frame: Frame, rules: Iterable[str]) -> Inheritance | None:
        """What earlier daemons fired in the frame's run and position. Each is given once."""
        if not self._inherited:
            return None
        inheritance = Inheritance([], [])
        for rule in rules:
            keys = self._keys(frame.run, rule, frame.position)
            for triggers, key in zip(inheritance, keys, strict=True):
                triggers.extend(
                    Fired(rule, *(fields.get(name) for name in Fired._fields[1:]))  # type: ignore[arg-type]
                    for fields in self._inherited.pop(key, ())
                )
        return inheritance if any(inheritance) else None

    def note_journalled(self, trigger_id: int) -> None:
        self._set("journalled_id", trigger_id)

    def note_disarmed(self, disarmed: bool) -> None:
        self._set("disarmed", disarmed)
        self.sync()

    def sync(self) -> None:
        try:
            os.fsync(self._file)
        except OSError as error:
            self._fail(error)

    def _load(self) -> None:
        stored = os.pread(self._file, _FILE_BYTES, 0)
        if not stored.startswith(_MAGIC):
            if stored.strip(b"\0"):
                log.warning("%s is damaged: the triggers fired so far are forgotten.", self._path)
            stored = _MAGIC + _FIELD.pack(_VERSION)
            self._write(stored, 0)
        stored_bytes = len(stored)
        stored = stored.ljust(_FILE_BYTES, b"\0")
        header = {name: _FIELD.unpack_from(stored, _offset(name))[0] for name in _HEADER}
        if header["version"] not in (1, _VERSION):
            raise CellcueError(
                f"{self._path} was written by a newer cellcue: upgrade, or use another --state-dir."
            )
        self._write(stored[stored_bytes:], stored_bytes)  # A new file, or version 1's, is shorter.
        slots, old_slots = (
            np.frombuffer(stored, s, REMEMBERED_TRIGGERS, s.itemsize) for s in (_SLOT, _SLOT_1)
        )
        held = np.frombuffer(stored, _HELD_SLOT, offset=_HELD_OFFSET)
        (used, self._next_slot), (used_held, self._next_held_slot) = map(_in_use, (slots, held))
        if header["version"] == 1:  # The slots stay as they are, so no crash can spoil them.
            header["last_old_id"] = int(slots["id"][used].max(initial=0))
            self._set("last_old_id", header["last_old_id"])
            self._set("version", _VERSION)
        is_old = slots["id"][used] <= header["last_old_id"]
        self._inherited: dict[int, list[Record]] = {}
        self.unjournalled: list[Record] = []
        for fields in (*_read(old_slots[used[is_old]]), *_read(slots[used[~is_old]])):
            for key in (fields.pop("run_key"), fields.pop("key")):
                self._inherited.setdefault(key, []).append(fields)
            if fields["id"] > header["journalled_id"]:
                self.unjournalled.append(fields)
        for fields in _read(held[used_held]):
            if fields["id"] > header["journalled_id"]:
                self.unjournalled.append(fields | {"outcome": "held_back"})
        self.was_disarmed = bool(header["disarmed"])
        # The clock keeps ids apart when the ledger is new, and the ledger when the clock is wrong.
        self._last_id = max(header["reserved_id"] % _MAX_ID, int(time.time() * 1000))
        self._reserve_ids()
        self.sync()

    def _reserve_ids(self) -> None:
        self._reserved_id = self._last_id + _ID_RESERVE
        self._set("reserved_id", self._reserved_id)

    def _keys(self, run: str | None, rule: str, position: str) -> tuple[int, int]:
        """What the rule's triggers have in common within the run, and within the position."""
        in_run = (self._dry_run, run, rule)
        return _digest(in_run), _digest((*in_run, position))

    def _set(self, name: str, value: int) -> None:
        self._write(_FIELD.pack(value), _offset(name))

    def _write(self, data: bytes, offset: int) -> None:
        try:
            written = 0
            while written < len(data):
                written += os.pwrite(self._file, data[written:], offset + written)
        except OSError as error:
            self._fail(error)

    def _fail(self, error: OSError) -> None:
        if not self.problem:
            self.problem = f"{self._path} cannot be written ({error.strerror})"
            log.error("%s: a frame sent again after a restart could fire again.", self.problem)


def _open_alone(path: Path) -> int:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = os.open(path, os.O_RDWR | os.O_CREAT, 0o644)
    except OSError as error:
        raise CellcueError(
            f"{path.parent} cannot hold the state ({error.strerror}): give another --state-dir."
        ) from error
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(file)
        raise CellcueError(
            f"Another daemon is using {path.parent}: stop it, or give this one its own --state-dir."
        ) from None
    return file


def _digest(values: tuple[object, ...]) -> int:
    digest = hashlib.blake2b(repr(values).encode(), digest_size=_FIELD.size).digest()
    return _FIELD.unpack(digest)[0]


def _offset(name: str) -> int:
    return len(_MAGIC) + _HEADER.index(name) * _FIELD.size


def _values(trigger_id: int, trigger: Trigger) -> tuple[object, ...]:
    """What the slots of both rings hold of a trigger."""
    fields = trigger.fields(trigger_id)
    return (
        *(fields[name] for name, _ in _NUMBERS),
        *(fields[name].encode() for name in ("rule", "position")),
        *(fields.get(name, math.nan) for name in ("x_um", "y_um")),
        trigger.evidence.encode(),
    )


def _in_use(ring: np.ndarray) -> tuple[np.ndarray, int]:
    """The slots that hold a trigger, and the one to write next."""
    used = np.flatnonzero((ring["id"] > 0) & (ring["id"] < _MAX_ID))
    return used, int(used[ring["id"][used].argmax()] + 1) % len(ring) if used.size else 0


def _read(slots: np.ndarray) -> Iterator[Record]:
    for values in slots.tolist():
        yield {
            name: value.decode(errors="ignore") if isinstance(value, bytes) else value
            for name, value in zip(slots.dtype.names or (), values, strict=True)
            if not (name.endswith("_um") and math.isnan(value))
        }
