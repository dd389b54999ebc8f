"""The results folder while a replay runs: earlier results are safe, and finished parts are kept."""

import contextlib
import hashlib
import importlib.metadata
import shutil
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from cellcue.errors import CellcueError
from cellcue.replay.output.publish import earlier_results, remove_results

_FOLDER = ".unfinished"


@dataclass(frozen=True)
class Slot:
    """The place of one unit of work. Its folder appears whole, or not at all."""

    folder: Path

    @property
    def is_done(self) -> bool:
        return self.folder.is_dir()

    @property
    def frames_done(self) -> int:
        try:
            return self._tally.stat().st_size
        except OSError:
            return 0

    @property
    def _tally(self) -> Path:
        """One byte a frame: through it, any kind of worker can move the progress bar."""
        return self.folder.with_suffix(".tally")

    def parts(self) -> list[Path]:
        found = self.folder.iterdir() if self.is_done else ()
        return sorted((p for p in found if p.name.isdecimal()), key=lambda p: int(p.name))

    @contextlib.contextmanager
    def filling(self) -> Iterator[tuple[Path, Callable[[], object]]]:
        """Yield a folder to fill, and a function to call after each frame."""
        # A cluster may run a job twice at once, if it takes a slow worker for dead.
        scratch = self.folder.with_suffix(f".{uuid.uuid4().hex}")
        scratch.mkdir()
        try:
            with self._tally.open("wb", buffering=0) as tally:
                yield scratch, lambda: tally.write(b".")
            if not self.is_done:
                scratch.rename(self.folder)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


class Workspace:
    """`request` describes everything that was asked for: only the same request may resume."""

    def __init__(self, out: Path, request: object, overwrite: bool) -> None:
        if out.exists() and not out.is_dir():
            raise CellcueError(f"{out} is a file, but --out must name a folder.")
        self.out = out
        self._root = out.absolute() / _FOLDER
        self._own = self._root / _digest((importlib.metadata.version("cellcue"), request))
        # Made when the results in `out` become this request's own.
        self._claim = self._own / "published"
        self._may_replace = overwrite or self._claim.exists()
        self._check_may_replace()
        others = [path for path in self._root.glob("*") if path != self._own]
        if not overwrite and any(_holds_work(other) for other in others):
            raise CellcueError(
                f"{out} holds an interrupted replay with other recordings or options. Repeat that "
                "command to finish it, give another --out, or add --overwrite."
            )

    def slot(self, identity: object) -> Slot:
        return Slot(self._own / _digest(identity))

    def prepare(self) -> None:
        self._own.mkdir(parents=True, exist_ok=True)
        for leftover in self._own.glob("*.*"):
            if leftover.is_dir():
                shutil.rmtree(leftover, ignore_errors=True)
            else:
                leftover.unlink(missing_ok=True)

    def make_way(self) -> None:
        """Remove earlier results, now that new ones are ready."""
        self._check_may_replace()
        if not self._claim.exists():
            remove_results(self.out)
            for other_claim in self._root.glob(f"*/{self._claim.name}"):
                shutil.rmtree(other_claim.parent)
            self._claim.touch()

    def clear(self) -> None:
        shutil.rmtree(self._root, ignore_errors=True)

    def clear_if_empty(self) -> None:
        if not _holds_work(self._own):
            shutil.rmtree(self._own, ignore_errors=True)
            with contextlib.suppress(OSError):
                self._root.rmdir()

    def _check_may_replace(self) -> None:
        if not self._may_replace and (earlier := earlier_results(self.out)):
            raise CellcueError(
                f"{self.out} already holds results, such as {earlier[0].name}. "
                "Give another --out, or add --overwrite to replace them."
            )


def _holds_work(folder: Path) -> bool:
    return any(path.is_dir() and not path.suffix for path in folder.glob("*"))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
