"""Writing files without losing what was there."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

# Where results go that may hold the user's changes, when new ones need their place.
SET_ASIDE_FOLDER = "earlier-results"


@contextlib.contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes its place only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
