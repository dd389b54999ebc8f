"""Telling whether a page that was made from a replay's results still describes them."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

# A script, because that is all that a page opened from a file may load.
STAMP_FILE = "replay.js"

_DERIVED_PAGES = ("hits.html", "score.html")


class Stamp(NamedTuple):
    """For the macro `stale_notice` of `parts.html`. `script` is the address of `STAMP_FILE`."""

    replay_id: str
    script: str


def write_stamp(out: Path, results: Iterable[Path]) -> None:
    digest = hashlib.sha256()
    for path in results:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    (out / STAMP_FILE).write_text(f'window.replayId = "{digest.hexdigest()}";\n', "utf-8")


def read_stamp(replay: Path, page_folder: Path) -> Stamp:
    return Stamp(_replay_id(replay), address(replay / STAMP_FILE, page_folder))


def address(file: Path, page_folder: Path) -> str:
    """How a page in `page_folder` links to `file`."""
    try:
        return quote(
            os.fsencode(Path(os.path.relpath(file.resolve(), page_folder.resolve())).as_posix())
        )
    except ValueError:  # Two Windows drives have no path between them.
        return file.resolve().as_uri()


def stale_pages(out: Path) -> list[Path]:
    """The pages in and just below `out` that were made from another replay."""
    pages = (page for name in _DERIVED_PAGES for page in (out / name, *out.glob(f"*/{name}")))
    replay_id = _replay_id(out).encode()
    return [page for page in pages if page.is_file() and replay_id not in page.read_bytes()]


def _replay_id(replay: Path) -> str:
    """Empty for the results of a release that wrote none."""
    path = replay / STAMP_FILE
    found = path.is_file() and re.search(rb"[0-9a-f]{64}", path.read_bytes())
    return found[0].decode() if found else ""
