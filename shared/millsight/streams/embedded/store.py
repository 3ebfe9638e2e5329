"""The embedded log's tables. One thread at a time uses them."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from millsight.errors import UsageError
from millsight.events.base import Topic
from millsight.streams.database import open_database, require_safe_sqlite
from millsight.streams.messages import Received
from millsight.streams.transport import Checkpoint, Partition

_TABLES = """
CREATE TABLE IF NOT EXISTS messages (
    topic TEXT, part INTEGER, position INTEGER, size INTEGER,
    key TEXT, headers TEXT, urgent INTEGER, written_at TEXT, value BLOB,
    UNIQUE (topic, part, position)
);
CREATE TABLE IF NOT EXISTS readers (
    topic TEXT, part INTEGER, reader TEXT, position INTEGER, PRIMARY KEY (topic, part, reader)
);
CREATE TABLE IF NOT EXISTS states (
    reader TEXT, share INTEGER, key TEXT, value BLOB, PRIMARY KEY (reader, share, key)
);
"""


def lock_folder(folder: Path) -> sqlite3.Connection:
    """The lock lasts until the connection is closed or the process dies."""
    require_safe_sqlite(folder)
    folder.mkdir(parents=True, exist_ok=True)
    lock = sqlite3.connect(folder / "log.lock", timeout=0)
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        lock.close()
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        raise UsageError(
            f"another millsight is using {folder}: stop it, or choose another --data-dir"
        ) from None
    return lock


class LogStore:
    def __init__(self, path: Path) -> None:
        self._db = open_database(path, _TABLES)

    def close(self, *, shrink: bool) -> None:
        try:
            (pages,) = self._db.execute("PRAGMA page_count").fetchone()
            (free,) = self._db.execute("PRAGMA freelist_count").fetchone()
            if shrink and free > max(64, 4 * (pages - free)):
                self._db.execute("VACUUM")
        finally:
            self._db.close()

    def register(self, reader: str, partitions: Iterable[Partition]) -> None:
        places = {(*partition, reader) for partition in partitions}
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            self._db.executemany("INSERT OR IGNORE INTO readers VALUES (?, ?, ?, 0)", places)
            # Its place in a topic that it no longer reads would keep every later message.
            self._db.executemany(
                "DELETE FROM readers WHERE (topic, part, reader) = (?, ?, ?)",
                {(*partition, reader) for partition in self.finished_offsets(reader)} - places,
            )

    def read_topics(self) -> set[Topic]:
        return {Topic(topic) for (topic,) in self._db.execute("SELECT topic FROM readers")}

    def extents(self) -> dict[Partition, range]:
        """The offsets held. An emptied partition goes on from where its readers are."""
        rows = [
            *self._db.execute(
                "SELECT topic, part, max(position), max(position) FROM readers GROUP BY 1, 2"
            ),
            *self._db.execute(
                "SELECT topic, part, min(position), max(position) + 1 FROM messages GROUP BY 1, 2"
            ),
        ]
        return {
            Partition(Topic(topic), part): range(first, end) for topic, part, first, end in rows
        }

    def sizes(self) -> Counter[Partition]:
        """Without the finished messages that a reader has asked to keep."""
        rows = self._db.execute(
            "SELECT topic, part, sum(size) FROM messages AS held WHERE position >= (SELECT "
            "coalesce(min(position), 0) FROM readers WHERE (topic, part) = (held.topic, held.part))"
            " GROUP BY 1, 2"
        )
        return Counter({Partition(Topic(topic), part): size for topic, part, size in rows})

    def finished_offsets(self, reader: str) -> dict[Partition, int]:
        rows = self._db.execute(
            "SELECT topic, part, position FROM readers WHERE reader = ?", [reader]
        )
        return {Partition(Topic(topic), part): position for topic, part, position in rows}

    def states(self, reader: str) -> dict[int, dict[str, bytes]]:
        states: dict[int, dict[str, bytes]] = {}
        rows = self._db.execute("SELECT share, key, value FROM states WHERE reader = ?", [reader])
        for share, key, value in rows:
            states.setdefault(share, {})[key] = value
        return states

    def read(self, partition: Partition, start: int, most_bytes: int) -> list[Received]:
        messages = []
        rows = self._db.execute(
            "SELECT position, size, key, headers, urgent, written_at, value FROM messages "
            "WHERE topic = ? AND part = ? AND position >= ? ORDER BY position",
            [*partition, start],
        )
        for position, size, key, headers, urgent, written_at, value in rows:
            messages.append(
                Received(
                    partition.topic,
                    json.loads(key),
                    value,
                    json.loads(headers),
                    bool(urgent),
                    partition=partition.number,
                    offset=position,
                    written_at=datetime.fromisoformat(written_at),
                )
            )
            if (most_bytes := most_bytes - size) <= 0:
                break
        rows.close()
        return messages

    def write(
        self, entries: Iterable[Received | tuple[str, Checkpoint]], drop: dict[Partition, int]
    ) -> Counter[Partition]:
        """In one transaction, also dropping that many of the oldest bytes. Returns bytes freed."""
        freed: Counter[Partition] = Counter()
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            for entry in entries:
                if isinstance(entry, Received):
                    self._append(entry)
                else:
                    freed += self._save(*entry)
            for partition, excess in drop.items():
                if oldest := self.read(partition, 0, excess):
                    freed[partition] += self._size(partition, 0, oldest[-1].offset)
                    self._delete_before(partition, oldest[-1].offset)
        return freed

    def _append(self, message: Received) -> None:
        place = (message.topic, message.partition, message.offset, message.size)
        # As JSON, since a key made from a file name need not be valid Unicode.
        texts = (json.dumps(message.key), json.dumps(dict(message.headers)))
        self._db.execute(
            "INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [*place, *texts, message.urgent, message.written_at.isoformat(), message.value],
        )

    def _save(self, reader: str, checkpoint: Checkpoint) -> Counter[Partition]:
        for key, value in checkpoint.changes.items():
            row = (reader, checkpoint.shard, key)
            if value is None:
                self._db.execute("DELETE FROM states WHERE (reader, share, key) = (?, ?, ?)", row)
            else:
                self._db.execute("REPLACE INTO states VALUES (?, ?, ?, ?)", [*row, value])
        freed: Counter[Partition] = Counter()
        for partition, offset in checkpoint.offsets.items():
            former = self._slowest(partition)
            self._db.execute(
                "REPLACE INTO readers VALUES (?, ?, ?, ?)", [*partition, reader, offset]
            )
            slowest = self._slowest(partition)
            # What is kept takes no room from the sources, or they could wait on it for ever.
            freed[partition] = self._size(partition, former, slowest)
            self._delete_before(
                partition, min(slowest, checkpoint.needed_from.get(partition, slowest))
            )
        return freed

    def _slowest(self, partition: Partition) -> int:
        (position,) = self._db.execute(
            "SELECT min(position) FROM readers WHERE topic = ? AND part = ?", partition
        ).fetchone()
        return int(position or 0)

    def _size(self, partition: Partition, start: int, stop: int) -> int:
        (size,) = self._db.execute(
            "SELECT total(size) FROM messages "
            "WHERE topic = ? AND part = ? AND position >= ? AND position < ?",
            [*partition, start, stop],
        ).fetchone()
        return int(size)

    def _delete_before(self, partition: Partition, offset: int) -> None:
        self._db.execute(
            "DELETE FROM messages WHERE topic = ? AND part = ? AND position < ?",
            [*partition, offset],
        )
