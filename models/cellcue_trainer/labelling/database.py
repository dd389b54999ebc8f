"""The SQLite file of a label project: its identity, its version and its transactions."""

import contextlib
import re
import sqlite3
import threading
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

from cellcue.errors import CellcueError

# `schema/N.sql` takes a project from version N - 1 to N. A released step never changes.
VERSION = 3
APPLICATION_ID = b"cueL"
APPLICATION_ID_OFFSET = 68  # Fixed by SQLite's file format.
LOCK_WAIT_S = 10.0


def has_project_header(path: Path) -> bool:
    with path.open("rb") as file:
        header = file.read(APPLICATION_ID_OFFSET + len(APPLICATION_ID))
    return header.startswith(b"SQLite format 3\0") and header.endswith(APPLICATION_ID)


def _connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=LOCK_WAIT_S, isolation_level=None, check_same_thread=False)


class Database:
    """One connection that threads take in turn. Other processes may have the file open too.

    It keeps SQLite's rollback journal, so a project at rest is one file that can be moved alone.
    With `create`, an older project is upgraded in place. Without, it is read through a copy in
    memory, so that training on it or exporting it leaves the file as it is.
    """

    def __init__(self, path: Path, create: bool) -> None:
        self._path = path
        self._lock = threading.RLock()
        is_new = not path.exists() or (path.is_file() and path.stat().st_size == 0)
        if is_new and not create:
            raise CellcueError(f"{path} holds no label project: `cellcue-trainer label` makes one.")
        if not is_new and not (path.is_file() and has_project_header(path)):
            raise CellcueError(f"{path} is not a label project: name another file.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._explained():
            self._connection = _connect(path)
        try:
            with self._explained():
                self._prepare(create)
        except CellcueError:
            self.close()
            raise

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextlib.contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on the disk when the block ends. An inner one joins the outer."""
        with self._lock, self._explained():
            if self._connection.in_transaction:
                yield self._connection
                return
            self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with self._connection:
                yield self._connection

    def _prepare(self, create: bool) -> None:
        self._connection.execute("PRAGMA foreign_keys = ON")
        # With a rollback journal, only this level keeps the last commit through a power cut.
        self._connection.execute("PRAGMA synchronous = EXTRA")
        if self._version() == VERSION:
            return
        if not create:
            file, self._connection = self._connection, _connect(":memory:")
            with contextlib.closing(file):
                file.backup(self._connection)
        self._upgrade()
        self._connection.execute(f"PRAGMA query_only = {not create}")

    def _version(self) -> int:
        version: int = self._connection.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            raise CellcueError(
                f"{self._path} is a label project of version {version}, and this cellcue reads "
                f"up to version {VERSION}: update cellcue."
            )
        return version

    def _upgrade(self) -> None:
        steps = resources.files(__package__) / "schema"
        with self.transaction(write=True) as sql:
            # Read again under the lock, as another process may have been first.
            for version in range(self._version() + 1, VERSION + 1):
                script = (steps / f"{version}.sql").read_text("utf-8")
                # Not `executescript`, which would end the transaction.
                for statement in re.sub("--.*", "", script).split(";"):
                    sql.execute(statement)
            sql.execute(f"PRAGMA user_version = {VERSION}")
            sql.execute(f"PRAGMA application_id = {int.from_bytes(APPLICATION_ID)}")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise CellcueError(
                f"{self._path}: {error}. Check that the file is whole, in place and writable, "
                "that its disk has room, and that no other program holds it."
            ) from error
