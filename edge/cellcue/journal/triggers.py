"""The journal: every trigger that fired or was held back, and what became of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cellcue.errors import CellcueError
from cellcue.journal.logbook import Logbook, Record, pixels_path, read_pixels, read_records

FOLDER = "journal"
VIGNETTE_DTYPE = np.dtype("<f4")
_VOLUMES = 16
_VOLUME_PATTERN = "triggers-" + "[0-9]" * 8 + ".jsonl"


@dataclass(frozen=True)
class Entry:
    """One trigger. `fields` holds its public fields and its context; see docs/daemon.md."""

    id: int
    outcome: str
    detail: str
    fields: Record
    volume: Path = field(repr=False)
    clip_fields: Record = field(default_factory=dict, repr=False)
    clip_volume: Path | None = field(default=None, repr=False)

    def vignettes(self) -> np.ndarray | None:
        """`(2, C, crop, crop)` raw pixels at the bundle's scale, or None if they were not kept.

        The first is centred on the trigger, the second on its cell.
        """
        return _pixels_of(self.fields, self.volume)

    def clip(self) -> np.ndarray | None:
        """`(frames, C, side, side)`: what a taught detector saw, or None for any other trigger.

        `clip_fields` names its `event`, and gives the detector's `view`.
        """
        return _pixels_of(self.clip_fields, self.clip_volume) if self.clip_volume else None


def _pixels_of(record: Record, volume: Path) -> np.ndarray | None:
    if not (place := record.get("vignettes")):
        return None
    size_bytes = math.prod(place["shape"]) * VIGNETTE_DTYPE.itemsize
    data = read_pixels(volume, place["offset"], size_bytes)
    return np.frombuffer(data, VIGNETTE_DTYPE).reshape(place["shape"]) if data else None


def is_journal(path: Path) -> bool:
    """Whether `path` is a state folder with a journal, or the journal's own folder."""
    return bool(_volumes(path / FOLDER) or _volumes(path))


def read_journal(path: Path) -> list[Entry]:
    """The triggers in a state folder or its `journal`, oldest first. The daemon may be running."""
    volumes = _volumes(path / FOLDER) or _volumes(path)
    if not volumes and not (path / FOLDER).is_dir() and not (path.name == FOLDER and path.is_dir()):
        raise CellcueError(f"{path} holds no journal: give a daemon's state folder.")
    triggers: dict[int, tuple[Record, Path]] = {}
    clips: dict[int, tuple[Record, Path]] = {}
    outcomes: dict[int, tuple[str, str]] = {}
    for volume in volumes:
        try:
            records = [r for r in read_records(volume) if isinstance(r.get("id"), int)]
        except FileNotFoundError:  # The daemon has just retired it.
            continue
        for record in records:
            if "outcome" in record:
                outcomes[record["id"]] = (record.pop("outcome"), record.pop("detail", ""))
            if "rule" in record:
                triggers.setdefault(record["id"], (record, volume))
            elif "view" in record:
                clips[record["id"]] = record, volume
    unknown = ("unknown", "the daemon recorded no outcome")
    return [
        Entry(key, *outcomes.get(key, unknown), *triggers[key], *clips.get(key, ({}, None)))
        for key in sorted(triggers)
    ]


class JournalWriter:
    """Writes numbered volumes, and deletes the oldest to stay under `max_bytes`."""

    def __init__(self, state_dir: Path, max_bytes: int) -> None:
        self._folder = state_dir / FOLDER
        self._folder.mkdir(exist_ok=True)
        self._volume_bytes = max_bytes // _VOLUMES
        self._max_bytes = max_bytes
        self._number = max((int(v.stem[-8:]) for v in _volumes(self._folder)), default=0)
        self._volume: Logbook | None = None
        self._older_bytes = 0

    def write(self, records: Sequence[Record], vignettes: np.ndarray | None = None) -> None:
        """Append `records`, of which the first ones own the rows of `vignettes`, or raise."""
        if self._volume is None or self._volume.size_bytes >= self._volume_bytes:
            self._volume = self._next_volume()
        if vignettes is not None:
            # Even a storm of triggers must not push the journal past its cap.
            vignettes = vignettes[: max(1, self._volume_bytes // vignettes[0].nbytes)]
            start = self._volume.add_pixels(np.ascontiguousarray(vignettes, VIGNETTE_DTYPE))
            records = list(records)
            for row, pair in enumerate(vignettes):
                place = {"offset": start + row * pair.nbytes, "shape": pair.shape}
                records[row] = records[row] | {"vignettes": place}
        self._volume.add_records(records)
        if self._older_bytes + self._volume.size_bytes > self._max_bytes:
            self._retire(self._volume)

    def missing(self, records: Sequence[Record]) -> list[Record]:
        """Those of a predecessor's last triggers that it did not get to write."""
        latest = _volumes(self._folder)[-2:] if records else []
        written = {r.get("id") for volume in latest for r in read_records(volume) if "rule" in r}
        return [record for record in records if record["id"] not in written]

    def sync(self) -> None:
        if self._volume:
            self._volume.sync()

    def _next_volume(self) -> Logbook:
        self.sync()
        self._number += 1
        self._older_bytes = sum(map(_size_bytes, _volumes(self._folder)))
        return Logbook(self._folder / f"triggers-{self._number:08d}.jsonl", "cellcue journal")

    def _retire(self, current: Logbook) -> None:
        older = [volume for volume in _volumes(self._folder) if volume != current.path]
        self._older_bytes = sum(map(_size_bytes, older))
        for volume in older:
            if self._older_bytes + current.size_bytes <= self._max_bytes:
                break
            self._older_bytes -= _size_bytes(volume)
            pixels_path(volume).unlink(missing_ok=True)
            volume.unlink()


def _volumes(folder: Path) -> list[Path]:
    return sorted(folder.glob(_VOLUME_PATTERN))


def _size_bytes(volume: Path) -> int:
    return sum(file.stat().st_size for file in (volume, pixels_path(volume)) if file.exists())
