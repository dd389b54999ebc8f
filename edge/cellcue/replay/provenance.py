"""`replay.json`: where a replay's frames came from, for the tools that read its results."""

import json
import zlib
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from cellcue.config import PipelineSettings
from cellcue.errors import CellcueError
from cellcue.io.readers.options import ReadOptions
from cellcue.io.toml import check

RECORD_FILE = "replay.json"
VERSION = 1


class Origin(BaseModel):
    """A position of the results: its recording, its name in there, and its (H, W).

    `checksums` are those of a few frames by `seq`, to tell whether the recording was replaced.
    In a recorded run, which may start a position again, `first_step` frames came before it.
    """

    recording: Path
    position: str
    shape: tuple[int, int]
    diameter_px: float | None
    checksums: dict[int, int] = {}
    first_step: int = 0


class ReplayRecord(BaseModel):
    """A frame of `origin` is `open_recording(origin.recording, read_options).frame(...)`.

    `settings` has every rule spelt out. It is None in the results of 0.1.0.
    """

    version: int = VERSION
    bundle: str
    bundle_sha256: str
    rules: tuple[str, ...]
    read_options: ReadOptions
    settings: PipelineSettings | None = None
    positions: dict[str, Origin] = {}


def checksum(plane: np.ndarray) -> int:
    return zlib.crc32(plane.tobytes())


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
