"""The history file: its version, one writer and any number of readers."""

import errno
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from millsight.errors import UsageError
from millsight.streams.database import require_safe_sqlite

ModelT = TypeVar("ModelT", bound=BaseModel)

QUARTER_S = 900
QUARTERS_A_DAY = 96
MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))


class HistoryError(OSError):
    """The history could not be written. What was stored before is unharmed."""


class History:
    def __init__(self, path: Path, migrations: Sequence[Path] = MIGRATIONS) -> None:
        self.path = path
        self._write_lock = threading.Lock()
        self._idle_readers: list[sqlite3.Connection] = []
        require_safe_sqlite(path.parent)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
            self._writer = self._connect()
        except (OSError, sqlite3.Error) as error:
            raise UsageError(f"cannot open the history {path}: {error}") from None
        try:
            self._migrate(migrations)
        except sqlite3.Error as error:
            self._writer.close()
            raise UsageError(f"cannot open the history {path}: {error}") from None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, which is on disk when the block ends."""
        with self._write_lock:
            try:
                with self._writer:
                    self._writer.execute("BEGIN IMMEDIATE")
                    yield self._writer
            except sqlite3.OperationalError as error:
                full = error.sqlite_errorcode == sqlite3.SQLITE_FULL
                raise HistoryError(
                    errno.ENOSPC if full else errno.EIO,
                    f"cannot write the history {self.path}: "
                    f"{'the disk is full' if full else error}; nothing already stored is lost",
                ) from None

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One consistent view, which never waits for the writer."""
        try:
            reader = self._idle_readers.pop()
        except IndexError:
            reader = self._connect()
        reader.execute("BEGIN")
        try:
            yield reader
        finally:
            reader.rollback()
            self._idle_readers.append(reader)

    def close(self) -> None:
        while self._idle_readers:
            self._idle_readers.pop().close()
        with self._write_lock:
            self._writer.close()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        return connection

    def _migrate(self, migrations: Sequence[Path]) -> None:
        version = one(self._writer, "PRAGMA user_version")
        if version > len(migrations):
            raise sqlite3.NotSupportedError(
                f"it has version {version}, and this millsight reads up to {len(migrations)}"
            )
        # Offsets are committed behind each write, so a write must outlive a power cut.
        self._writer.executescript(
            "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            "PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 67108864"
        )
        for number, script in enumerate(migrations[version:], version + 1):
            steps = script.read_text(encoding="utf-8")
            self._writer.executescript(f"BEGIN; {steps}; PRAGMA user_version = {number}; COMMIT")


def one(db: sqlite3.Connection, query: str, *values: object) -> Any:
    """The first column of the first row, or None."""
    with closing(db.execute(query, values)) as rows:
        return next((row[0] for row in rows), None)


def parsed(
    db: sqlite3.Connection, model: type[ModelT], query: str, *values: object
) -> list[ModelT]:
    """The JSON in the first column of each row."""
    return [model.model_validate_json(row[0]) for row in db.execute(query, values)]
