"""Where commands write. Each removes or replaces only what an earlier run of it wrote."""

import contextlib
import hashlib
import itertools
import os
import re
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from cellcue.core.wording import some
from cellcue.errors import CellcueError
from cellcue.io.files import SET_ASIDE_FOLDER, atomic_path

RECORD_VERSION = 1

# How files begin, for `check_output_file`.
PAGE_START = rb"<!doctype html>.*? cellcue</title>"
BUNDLE_START = rb"PK\x03\x04.{26}(?:manifest\.json|[\w/.-]+?\.onnx)"

_START_BYTES = 2**14


class _Record(BaseModel):
    """The files that a command wrote into a folder, by their path in it."""

    version: int
    sha256: dict[str, str] = {}


def check_output_file(path: Path, start: bytes, inputs: Iterable[Path] = ()) -> None:
    """Raise now, before the work, unless a command may write the one file that the user named.

    A file that is there is replaced only if it is empty, or begins as the command's own output
    does (`start` is a regular expression), and is none of the `inputs`.
    """
    if path.exists():
        if any(os.path.exists(other) and path.samefile(other) for other in inputs):  # noqa: PTH110
            raise CellcueError(f"{path} is one of the inputs: give --out another name.")
        if not (path.is_file() and _begins_with(path, rb"\Z|" + start)):
            raise CellcueError(
                f"{path} exists, and is not what this command writes: move it, or give --out "
                "another name."
            )
    _check_can_write(path.parent)


class ResultsFolder:
    """A folder that `command` writes into, and that may hold the user's files too.

    A hidden record holds the checksum of each file written. A file is the command's own for as
    long as it matches: one that the user has changed since is theirs.

    `names` are the files that belong to the command's results, even if a run leaves one out.
    The first two are always written. Where they stand, the first a page of ours, without a
    record, results cannot be told from the user's changes, and those in the way are set aside.
    Without `overwrite`, any earlier results are refused. Making one checks all this at once.
    """

    def __init__(
        self,
        path: Path,
        command: str,
        names: Sequence[str],
        *,
        overwrite: bool = True,
        inputs: Iterable[Path] = (),
    ) -> None:
        self.path = path
        self._command = command
        self._names = names
        self._overwrite = overwrite
        self._inputs = list(inputs)
        self._record_path = path / f".{command}-files.json"
        _check_can_write(path)
        self.check()

    def check(self, names: Iterable[str] = ()) -> None:
        """Raise if the results, with the further files `names`, could not be written."""
        self._survey(names)

    @contextlib.contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield an empty folder, whose files replace the earlier results if the block succeeds."""
        scratch = self.path / f".{self._command}-{uuid.uuid4().hex}"
        scratch.mkdir(parents=True)
        try:
            yield scratch
            self._replace_results(scratch)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def _replace_results(self, scratch: Path) -> None:
        files = sorted(path for path in scratch.rglob("*") if path.is_file())
        sha256 = {file.relative_to(scratch).as_posix(): _sha256(file) for file in files}
        own, changed, unrecorded = self._survey(sha256)
        # In this order, the record covers whatever an interruption leaves.
        self._set_aside(unrecorded)
        for file in own:
            file.unlink()
        _remove_empty_folders(own, self.path)
        with atomic_path(self._record_path) as record:
            record.write_text(
                _Record(version=RECORD_VERSION, sha256=sha256).model_dump_json(indent=1), "utf-8"
            )
        for name in sha256:
            _move(scratch / name, self.path / name)
        if changed:
            print(
                f"Kept what was changed since it was written: {some(changed, 1)}.", file=sys.stderr
            )

    def _survey(self, names: Iterable[str]) -> tuple[list[Path], list[Path], list[Path]]:
        """The files to remove, the recorded ones that stay, and those to set aside."""
        record = self._read_record()
        own: list[Path] = []
        changed: list[Path] = []
        for name, sha256 in (record.sha256 if record else {}).items():
            if _stays_inside(Path(name)) and (file := self.path / name).is_file():
                (changed if file.is_symlink() or _sha256(file) != sha256 else own).append(file)
        wanted = dict.fromkeys(self.path / name for name in (*self._names, *names))
        ours = set(own)
        in_the_way = [file for file in wanted if os.path.lexists(file) and file not in ours]
        in_the_way += {file.parent for file in wanted if file.parent.is_file()}
        if in_the_way and (record or not self._holds_results()):
            why = "changed since it was written" if in_the_way[0] in changed else "not its own"
            raise CellcueError(
                f"{self._command} would replace what is {why}: {some(in_the_way, 1)}. "
                "Move that away, or give another --out."
            )
        earlier = [*own, *in_the_way]
        if earlier and not self._overwrite:
            raise CellcueError(
                f"{self.path} already holds results, such as {earlier[0].name}. "
                "Give another --out, or add --overwrite to replace them."
            )
        self._check_inputs_are_safe(earlier)
        return own, changed, in_the_way

    def _holds_results(self) -> bool:
        always = [self.path / name for name in self._names[:2]]
        return all(map(Path.is_file, always)) and _begins_with(always[0], PAGE_START)

    def _check_inputs_are_safe(self, replaced: Sequence[Path]) -> None:
        touched = {path.resolve() for path in {*replaced, *_folders_within(replaced, self.path)}}
        for source in self._inputs:
            if source.resolve() in touched:
                raise CellcueError(
                    f"{source} is among the results in {self.path}: give another --out."
                )

    def _read_record(self) -> _Record | None:
        try:
            record = _Record.model_validate_json(self._record_path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return None
        if record.version > RECORD_VERSION:
            raise CellcueError(f"{self.path} was written by a newer cellcue: give another --out.")
        return record

    def _set_aside(self, files: Sequence[Path]) -> None:
        if not files:
            return
        names = (SET_ASIDE_FOLDER + (f"-{k}" if k > 1 else "") for k in itertools.count(1))
        aside = next(self.path / name for name in names if not os.path.lexists(self.path / name))
        for file in files:
            _move(file, aside / file.relative_to(self.path))
        print(
            f"The earlier results may hold your changes, so they were moved to {aside}.",
            file=sys.stderr,
        )


def _begins_with(path: Path, start: bytes) -> bool:
    with path.open("rb") as file:
        first_bytes = file.read(_START_BYTES)
    return re.match(start, first_bytes, re.DOTALL) is not None


def _check_can_write(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise CellcueError(f"{nearest} is a file, but --out needs a folder there.")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise CellcueError(
            f"{nearest} cannot be written to ({error.strerror}): give another --out."
        ) from error


def _stays_inside(name: Path) -> bool:
    return not name.anchor and ".." not in name.parts


def _folders_within(files: Iterable[Path], root: Path) -> set[Path]:
    inner = {folder for file in files for folder in file.relative_to(root).parents[:-1]}
    return {root / folder for folder in inner}


def _remove_empty_folders(removed: Iterable[Path], root: Path) -> None:
    for folder in sorted(_folders_within(removed, root), reverse=True):
        with contextlib.suppress(OSError):  # It holds something of the user's.
            folder.rmdir()


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
