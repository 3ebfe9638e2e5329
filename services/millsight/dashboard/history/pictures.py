"""The stored pictures: finding them, and keeping them within their budget."""

import json
import shutil
import sqlite3
from collections.abc import Iterable
from pathlib import Path

from millsight.dashboard.history.database import one

# Pictures leave this much of the disk to the records, which are worth more.
DISK_RESERVE_BYTES = 500_000_000
# Finding the evidence takes a while, so room is made for many pictures at once.
SPARE_ROOM_BYTES = 20_000_000

NOT_EVIDENCE = """id NOT IN (
    SELECT picture_id FROM alerts, json_each(alerts.event, '$.log_ids') AS named
    JOIN logs ON logs.id = named.value WHERE picture_id IS NOT NULL
    UNION
    SELECT part.value FROM loads, json_tree(loads.event, '$.stacks') AS part
    WHERE load_id IN (SELECT load_id FROM alerts) AND part.key = 'picture_id' AND part.type = 'text'
    UNION
    SELECT part.value FROM alerts, json_tree(alerts.event, '$.sightings') AS part
    WHERE part.key = 'picture_id' AND part.type = 'text'
)"""


def stored_picture(db: sqlite3.Connection, picture_id: str | None) -> bytes | None:
    jpeg: bytes | None = one(db, "SELECT jpeg FROM pictures WHERE id = ?", picture_id)
    return jpeg


def stored_among(db: sqlite3.Connection, picture_ids: Iterable[str | None]) -> set[str]:
    query = "SELECT id FROM pictures WHERE id IN (SELECT value FROM json_each(?))"
    return {picture_id for (picture_id,) in db.execute(query, [json.dumps(list(picture_ids))])}


def make_room(db: sqlite3.Connection, folder: Path, budget_bytes: int, needed: int) -> str | None:
    """Delete the oldest pictures until `needed` bytes fit, or say why they cannot."""
    if shutil.disk_usage(folder).free < DISK_RESERVE_BYTES:
        return f"the disk of {folder} is nearly full, so new pictures are not stored"
    excess = one(db, "SELECT picture_bytes FROM site") + needed - budget_bytes
    if excess <= 0:
        return None
    wanted = excess + min(SPARE_ROOM_BYTES, budget_bytes // 20)
    oldest, freed = [], 0
    query = f"SELECT id, length(jpeg) FROM pictures WHERE {NOT_EVIDENCE} ORDER BY at"
    for picture_id, size in db.execute(query):
        oldest.append((picture_id,))
        freed += size
        if freed >= wanted:
            break
    if freed < excess:
        return (
            "the evidence of alerts leaves no room in dashboard.picture_budget_gb, "
            "so new pictures are not stored"
        )
    db.executemany("DELETE FROM pictures WHERE id = ?", oldest)
    return None
