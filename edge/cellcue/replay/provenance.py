"""`replay.json`: where a replay's frames came from, for the tools that read its results."""

import json
from pathlib import Path

from pydantic import BaseModel

from cellcue.errors import CellcueError
from cellcue.io.readers.options import ReadOptions
from cellcue.io.toml import check

RECORD_FILE = "replay.json"
VERSION = 1


class Origin(BaseModel):
    """A position of the results: its recording, its name in there, and its (H, W)."""

    recording: Path
    position: str
    shape: tuple[int, int]
    diameter_px: float | None


class ReplayRecord(BaseModel):
    """A frame of `origin` is `open_recording(origin.recording, read_options).frame(...)`."""

    version: int = VERSION
    bundle: str
    bundle_sha256: str
    rules: tuple[str, ...]
    read_options: ReadOptions
    positions: dict[str, Origin] = {}


def read_record(out: Path) -> ReplayRecord:
    path = out / RECORD_FILE
    if not path.is_file():
        raise CellcueError(f"{out} has no {RECORD_FILE}: give the --out folder of cellcue replay.")
    try:
        values = dict(json.loads(path.read_bytes()))
        is_newer = values.get("version", VERSION) > VERSION
    except (ValueError, TypeError) as error:
        raise CellcueError(f"{path} is damaged: replay the recording again.") from error
    if is_newer:
        raise CellcueError(f"{path} was written by a newer cellcue: upgrade this one.")
    return check(ReplayRecord, values, path)
