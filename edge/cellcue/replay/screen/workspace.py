"""The results folder while a replay runs: earlier results are safe, and finished parts are kept."""

import contextlib
import hashlib
import importlib.metadata
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from cellcue.errors import CellcueError
from cellcue.replay.output.publish import results_folder

_FOLDER = ".unfinished"
_DIGEST_LENGTH = 16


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

    def __init__(self, out: Path, request: object, overwrite: bool, inputs: Iterable[Path]) -> None:
        self._root = out.absolute() / _FOLDER
        self._own = self._root / _digest((importlib.metadata.version("cellcue"), request))
        # Made when the results in `out` become this request's own.
        self._claim = self._own / "published"
        self.results = results_folder(out, overwrite or self._claim.exists(), inputs)
        if not overwrite and any(map(_holds_work, self._others())):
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

    @contextlib.contextmanager
    def publishing(self) -> Iterator[Path]:
        """Yield a folder for the new results, which then replace the earlier ones."""
        with self.results.writing() as folder:
            yield folder
        self._remove([other for other in self._others() if (other / self._claim.name).exists()])
        self._claim.touch()

    def clear(self) -> None:
        self._remove([self._own, *self._others()])

    def clear_if_empty(self) -> None:
        if not _holds_work(self._own):
            self._remove([self._own])

    def _others(self) -> list[Path]:
        return [path for path in self._root.glob("[0-9a-f]" * _DIGEST_LENGTH) if path != self._own]

    def _remove(self, folders: Iterable[Path]) -> None:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
        with contextlib.suppress(OSError):
            self._root.rmdir()


def _holds_work(folder: Path) -> bool:
    return any(path.is_dir() and not path.suffix for path in folder.glob("*"))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:_DIGEST_LENGTH]
