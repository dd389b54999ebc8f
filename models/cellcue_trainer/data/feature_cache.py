"""Features kept on disk between runs, one file a group, found again by the pixels themselves."""

import contextlib
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cellcue.features import extract, find_groups
from cellcue.io.files import atomic_path

MAX_CACHE_BYTES = 2**30


def default_cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return (Path(base) if base else Path.home() / ".cache") / "cellcue" / "features"


def cached_features(
    vignettes: np.ndarray, groups: Sequence[str], folder: Path | None
) -> dict[str, np.ndarray]:
    """Each group's float32 `(N, size)` features. A damaged cache or a full disk only costs time."""
    pixels = hashlib.sha256(np.ascontiguousarray(vignettes).data).hexdigest()
    sizes, paths = {}, {}
    for name, (group, _) in zip(groups, find_groups(groups), strict=True):
        sizes[name] = group.size
        if folder is not None:
            key = repr((pixels, vignettes.shape, vignettes.dtype.str, name, group.version))
            paths[name] = folder / f"{hashlib.sha256(key.encode()).hexdigest()}.npz"
    blocks = {name: block for name, path in paths.items() if (block := _load(path)) is not None}
    if missing := [name for name in groups if name not in blocks]:
        table = extract(vignettes, missing).astype(np.float32)
        ends = np.cumsum([sizes[name] for name in missing])
        blocks |= zip(missing, np.split(table, ends[:-1], axis=1), strict=True)
        if folder is not None:
            with contextlib.suppress(OSError):
                for name in missing:
                    with atomic_path(paths[name]) as scratch:
                        np.savez(scratch, features=blocks[name])
                _drop_oldest(folder)
    return {name: blocks[name] for name in groups}


def _load(path: Path) -> np.ndarray | None:
    try:
        # The zip around the array has a checksum, which a bare .npy file lacks.
        with path.open("rb") as file, np.load(file) as stored:
            return np.asarray(stored["features"])
    except Exception:  # A damaged file can raise almost any type.
        return None


def _drop_oldest(folder: Path) -> None:
    files = [(path.stat(), path) for path in folder.glob(f"{'[0-9a-f]' * 64}.npz")]
    kept_bytes = 0
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        kept_bytes += status.st_size
        if kept_bytes > MAX_CACHE_BYTES:
            path.unlink()
