"""What was decided and numbered, stored before the PLC can see it.

The stage's state will not do: it is saved moments later, and a crash in between would repeat
a decision.
"""

import threading
from datetime import datetime
from pathlib import Path
from typing import Any

from millsight.events.logs import Decision
from millsight.streams.database import open_database

_KEPT_DECISIONS = 100_000
_TABLES = f"""
CREATE TABLE IF NOT EXISTS decisions (
    number INTEGER PRIMARY KEY, log_id TEXT UNIQUE, read_at REAL NOT NULL, event TEXT NOT NULL
);
CREATE TRIGGER IF NOT EXISTS forget AFTER INSERT ON decisions BEGIN
    DELETE FROM decisions WHERE number <= NEW.number - {_KEPT_DECISIONS};
END;
CREATE TABLE IF NOT EXISTS counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL);
"""


class DecisionStore:
    """Safe on any thread."""

    def __init__(self, file: Path) -> None:
        self._lock = threading.Lock()
        self._database = open_database(file, _TABLES)

    def earlier(self, log_id: str) -> tuple[Decision, float] | None:
        """A log's decision, with the POSIX time at which its deadline started."""
        row = self._execute("SELECT event, read_at FROM decisions WHERE log_id = ?", log_id)
        return (Decision.model_validate_json(row[0]), row[1]) if row else None

    def record(self, decision: Decision, read_at: datetime) -> None:
        row = decision.log_id, read_at.timestamp(), decision.model_dump_json()
        self._execute("INSERT OR REPLACE INTO decisions VALUES (NULL, ?, ?, ?)", *row)

    def counter(self, name: str) -> int:
        row = self._execute("SELECT value FROM counters WHERE name = ?", name)
        return int(row[0]) if row else 0

    def set_counter(self, name: str, value: int) -> None:
        self._execute("INSERT OR REPLACE INTO counters VALUES (?, ?)", name, value)

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _execute(self, statement: str, *values: object) -> Any:
        with self._lock:
            return self._database.execute(statement, values).fetchone()
