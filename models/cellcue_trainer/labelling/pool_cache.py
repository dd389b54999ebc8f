"""Keeping the pool beside the project, so that opening it again reads no image."""

import contextlib
import hashlib
import importlib.metadata
import json
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cellcue.errors import CellcueError
from cellcue.io.files import atomic_path
from cellcue.io.outputs import check_output_file
from cellcue_trainer.data.cells import CROP_PX
from cellcue_trainer.labelling import project
from cellcue_trainer.labelling.active.features import describe
from cellcue_trainer.labelling.active.space import Space
from cellcue_trainer.labelling.pool import Pool, PoolImage
from cellcue_trainer.labelling.sources import ImageName, Source

SUFFIX = ".cache"
_START = rb"PK\x03\x04.{26}(?:index|xy_px|points|arr_0)\.npy"
# The project may lie among the images.
_OWN_SUFFIXES = (project.SUFFIX, SUFFIX, ".cue")


def cache_key(sources: Sequence[Source], settings: object) -> str:
    """Changes with the release, the files, the settings, and what the features make of a probe."""
    probe = np.random.default_rng(0).random((1, 1, CROP_PX, CROP_PX))
    release = importlib.metadata.version("cellcue")
    digest = hashlib.sha256(repr((release, settings)).encode() + describe(probe).tobytes())
    for source in sources:
        digest.update(repr((source.path.resolve().name, source.names, source.step_px)).encode())
        for file in source.files():
            if file.suffix in _OWN_SUFFIXES:
                continue
            with contextlib.suppress(OSError):
                status = file.stat()
                digest.update(repr((file.name, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()


def save_pool(pool: Pool, path: Path, key: str) -> None:
    """A full disk, or another's file of that name, only costs the next start its head start."""
    index = json.dumps([key, pool.images, pool.channel_count, pool.faults]).encode()
    with contextlib.suppress(OSError, CellcueError):
        check_output_file(path, _START)
        with atomic_path(path) as scratch, scratch.open("wb") as file:
            np.savez(file, *pool.space, index=index, xy_px=pool.xy_px, points=pool.points)


def load_pool(sources: Sequence[Source], path: Path, key: str) -> Pool | None:
    """None if the cache is missing, damaged or made for something else."""
    try:
        with path.open("rb") as file, np.load(file) as stored:
            stored_key, rows, channel_count, faults = json.loads(stored["index"].item())
            if stored_key != key:
                return None
            images = [
                PoolImage(digest, source, ImageName(*name), start, stop)
                for digest, source, name, start, stop in rows
            ]
            space = Space(*(stored[f"arr_{number}"] for number in range(len(Space._fields))))
            xy_px, points = stored["xy_px"], stored["points"]
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None
    return Pool(sources, images, xy_px, points, space, channel_count, faults)
