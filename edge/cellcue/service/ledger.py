"""What a daemon must know of its predecessor: the ids used, the triggers fired, and the arming.

The file has a fixed size and is overwritten in place, so it still works on a full disk.
"""

import fcntl
import hashlib
import math
import os
import struct
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, Self

import numpy as np

from cellcue.core.results import Trigger
from cellcue.errors import CellcueError
from cellcue.rules.schema import Rule
from cellcue.service.logs import log

FIRED_BEFORE_RESTART = "fired_before_restart"
REMEMBERED_TRIGGERS = 8192
# One event lasts no longer than this; or it spans two frames, if they are less than an hour apart.
SAME_EVENT_S = 600.0
ADJACENT_FRAMES_S = 3600.0

_MAGIC = b"cellcue ledger\n\0"
_VERSION = 1
_HEADER = ("version", "reserved_id", "journalled_id", "disarmed")
_FIELD = struct.Struct("<q")
_ID_RESERVE = 100_000
_MAX_ID = 2**52
_NUMBERS = [(name, "<i8") for name in ("id", "seq", "track")] + [
    (name, "<f8") for name in ("time_s", "x_px", "y_px", "confidence")
]
_TEXTS = [("rule", "S64"), ("position", "S104"), ("evidence", "S16")]
# 256 bytes, so that no slot straddles two sectors of the disk.
_SLOT = np.dtype([("run_key", "<i8"), ("key", "<i8"), *_NUMBERS, *_TEXTS])
_FILE_BYTES = (1 + REMEMBERED_TRIGGERS) * _SLOT.itemsize


class Ledger:
    """Holds `state_dir` against other daemons. `problem` says why it cannot be written."""

    def __init__(self, state_dir: Path, dry_run: bool) -> None:
        self._path = state_dir / "ledger"
        self._dry_run = dry_run
        self._next_slot = 0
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
        fields, keys = trigger.fields(trigger_id), self._keys(trigger, run)
        if keys[0] in self._fired_counts:
            self._fired_counts.update(keys)
        slot = (
            *keys,
            *(fields[name] for name, _ in _NUMBERS),
            *(fields[name].encode() for name, _ in _TEXTS),
        )
        self._write(np.array(slot, _SLOT).tobytes(), (1 + self._next_slot) * _SLOT.itemsize)
        self._next_slot = (self._next_slot + 1) % REMEMBERED_TRIGGERS

    def objection(
        self, trigger: Trigger, run: str | None, rule: Rule, radius_px: float
    ) -> str | None:
        """Why, given what earlier daemons fired in this run, the trigger must be held back."""
        run_key, key = self._keys(trigger, run)
        if run_key not in self._fired_counts:
            return None
        if (earlier := self._inherited.get(key)) is not None:
            frames, seconds = trigger.seq - earlier["seq"], trigger.time_s - earlier["time_s"]
            # Where numbers and times disagree on the order, the sender has started afresh.
            same_run = np.sign(frames) == np.sign(seconds)
            apart_px = np.hypot(earlier["x_px"] - trigger.x_px, earlier["y_px"] - trigger.y_px)
            window_s = np.where(np.abs(frames) <= 1, ADJACENT_FRAMES_S, SAME_EVENT_S)
            if (same_run & (apart_px <= radius_px) & (np.abs(seconds) <= window_s)).any():
                return FIRED_BEFORE_RESTART
            if (same_run & (np.abs(seconds) < rule.cooldown_s)).any():
                return "cooldown_s"
        # Without a run's name, the earlier triggers may be those of another experiment.
        for cap, counted in (("max_per_position", key), ("max_per_run", run_key)) if run else ():
            if self._fired_counts[counted] >= (getattr(rule, cap) or math.inf):
                return cap
        return None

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
            self._write(stored.ljust(_FILE_BYTES, b"\0"), 0)
        stored = stored.ljust(_FILE_BYTES, b"\0")
        header = {name: _FIELD.unpack_from(stored, _offset(name))[0] for name in _HEADER}
        if header["version"] != _VERSION:
            raise CellcueError(
                f"{self._path} was written by a newer cellcue: upgrade, or use another --state-dir."
            )
        slots = np.frombuffer(stored, _SLOT, offset=_SLOT.itemsize)
        used = np.flatnonzero((slots["id"] > 0) & (slots["id"] < _MAX_ID))
        if used.size:
            self._next_slot = int(used[slots["id"][used].argmax()] + 1) % len(slots)
        fired = slots[used]
        rows_by_key = defaultdict(list)
        for row, key in enumerate(fired["key"].tolist()):
            rows_by_key[key].append(row)
        self._inherited = {key: fired[rows] for key, rows in rows_by_key.items()}
        self._fired_counts = Counter(fired["run_key"].tolist() + fired["key"].tolist())
        self.was_disarmed = bool(header["disarmed"])
        self.unjournalled = [_fields(s) for s in fired[fired["id"] > header["journalled_id"]]]
        # The clock keeps ids apart when the ledger is new, and the ledger when the clock is wrong.
        self._last_id = max(header["reserved_id"] % _MAX_ID, int(time.time() * 1000))
        self._reserve_ids()
        self.sync()

    def _reserve_ids(self) -> None:
        self._reserved_id = self._last_id + _ID_RESERVE
        self._set("reserved_id", self._reserved_id)

    def _keys(self, trigger: Trigger, run: str | None) -> tuple[int, int]:
        """What the rule's triggers have in common within the run, and within the position."""
        in_run = (self._dry_run, run, trigger.rule)
        return _digest(in_run), _digest((*in_run, trigger.position))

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
    return _FIELD.unpack(hashlib.blake2b(repr(values).encode(), digest_size=_FIELD.size).digest())[
        0
    ]


def _offset(name: str) -> int:
    return len(_MAGIC) + _HEADER.index(name) * _FIELD.size


def _fields(slot: np.void) -> dict[str, Any]:
    numbers = {name: slot[name].item() for name, _ in _NUMBERS}
    return numbers | {name: slot[name].decode(errors="ignore") for name, _ in _TEXTS}
