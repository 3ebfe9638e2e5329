"""What has been sent from a source, so that a restart goes on where it stopped."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from millsight.streams.database import open_database

_TABLES = """
CREATE TABLE IF NOT EXISTS readings (reading TEXT PRIMARY KEY, began_at TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS sent (
    reading TEXT, name TEXT, mark TEXT NOT NULL, captured_at TEXT NOT NULL,
    PRIMARY KEY (reading, name)
) WITHOUT ROWID;
"""


class SentFiles:
    """The rows of the database that belong to one reading of one source."""

    def __init__(self, file: Path, reading: str) -> None:
        self._reading = reading
        self._database = open_database(file, _TABLES)
        self._execute("INSERT OR IGNORE INTO readings VALUES (?, ?)", datetime.now(UTC).isoformat())
        [(began_at,)] = self._execute("SELECT began_at FROM readings WHERE reading = ?")
        [(latest,)] = self._execute("SELECT max(captured_at) FROM sent WHERE reading = ?")
        self.began_at = datetime.fromisoformat(began_at)
        self.last_captured_at = datetime.fromisoformat(latest) if latest else None
        sent = self._execute("SELECT name, mark FROM sent WHERE reading = ?")
        self.marks: dict[str, str] = dict(sent)
        """For each file, the version of it that was sent, or how far."""

    def record(self, name: str, mark: str, captured_at: datetime) -> None:
        row = name, mark, captured_at.astimezone(UTC).isoformat(timespec="microseconds")
        self._execute("INSERT OR REPLACE INTO sent VALUES (?, ?, ?, ?)", *row)
        self.marks[name] = mark
        self.last_captured_at = captured_at

    def rename(self, old: str, new: str) -> None:
        statement = "UPDATE OR REPLACE sent SET name = ?3 WHERE reading = ?1 AND name = ?2"
        self._execute(statement, old, new)
        self.marks[new] = self.marks.pop(old)

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            self._execute("DELETE FROM sent WHERE reading = ? AND name = ?", name)
            del self.marks[name]

    def finish(self) -> None:
        """The source has ended: reading it again starts from its beginning."""
        self._execute("DELETE FROM sent WHERE reading = ?")
        self._execute("DELETE FROM readings WHERE reading = ?")

    def close(self) -> None:
        self._database.close()

    def _execute(self, statement: str, *values: str) -> list[Any]:
        return self._database.execute(statement, (self._reading, *values)).fetchall()
