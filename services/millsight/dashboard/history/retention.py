"""What is deleted, and when. Nothing is, but for pictures past their budget, unless asked for."""

import shutil
import sqlite3
from datetime import datetime, timedelta
from pathlib import Path

from millsight.config.dashboard import DashboardSettings
from millsight.dashboard.history.database import QUARTER_S, one
from millsight.dashboard.history.tallies import Tallies

# Pictures leave this much of the disk to the records, which are worth more.
DISK_RESERVE_BYTES = 500_000_000
# Finding the evidence takes a while, so room is made for many pictures at once.
SPARE_ROOM_BYTES = 20_000_000
ROWS_AT_A_TIME = 2000

_NOT_EVIDENCE = """id NOT IN (
    SELECT picture_id FROM alerts, json_each(alerts.event, '$.log_ids') AS named
    JOIN logs ON logs.id = named.value WHERE picture_id IS NOT NULL
    UNION
    SELECT part.value FROM loads, json_tree(loads.event, '$.stacks') AS part
    WHERE load_id IN (SELECT load_id FROM alerts) AND part.key = 'picture_id' AND part.type = 'text'
    UNION
    SELECT part.value FROM alerts, json_tree(alerts.event, '$.sightings') AS part
    WHERE part.key = 'picture_id' AND part.type = 'text'
)"""
_NO_ALERT = "load_id NOT IN (SELECT load_id FROM alerts)"


def make_room(db: sqlite3.Connection, folder: Path, budget_bytes: int, needed: int) -> str | None:
    """Delete the oldest pictures until `needed` bytes fit, or say why they cannot."""
    if shutil.disk_usage(folder).free < DISK_RESERVE_BYTES:
        return f"the disk of {folder} is nearly full, so new pictures are not stored"
    excess = one(db, "SELECT picture_bytes FROM site") + needed - budget_bytes
    if excess <= 0:
        return None
    wanted = excess + min(SPARE_ROOM_BYTES, budget_bytes // 20)
    oldest, freed = [], 0
    query = f"SELECT id, length(jpeg) FROM pictures WHERE {_NOT_EVIDENCE} ORDER BY at"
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


def delete_expired(db: sqlite3.Connection, settings: DashboardSettings, now: datetime) -> bool:
    """Delete some of what is older than the user wants kept; true when none of it is left."""
    done = True
    if settings.keep_alerts_days:
        done &= _delete(db, "alerts", _quarter(now, settings.keep_alerts_days))
    if settings.keep_records_days:
        quarter = _quarter(now, settings.keep_records_days)
        for table in ("loads", "logs", "verdicts"):
            done &= _delete(db, table, quarter, _NO_ALERT)
        no_load = "NOT EXISTS (SELECT * FROM loads WHERE delivery = deliveries.id)"
        done &= _delete(db, "deliveries", quarter, no_load)
        done &= _delete(db, "decisions", quarter)
        done &= _delete(db, "pictures", quarter, _NOT_EVIDENCE)
        tallies = Tallies(db)
        expired = f"DELETE FROM tallies WHERE quarter < ? AND {_NO_ALERT} RETURNING kind, quarter"
        tallies.quarters |= {(kind, at) for kind, at in db.execute(expired, [quarter])}
        tallies.update()
    return done


def _quarter(now: datetime, days_ago: int) -> int:
    return int((now - timedelta(days_ago)).timestamp() // QUARTER_S)


def _delete(db: sqlite3.Connection, table: str, quarter: int, condition: str = "true") -> bool:
    expired = f"SELECT rowid FROM {table} WHERE at < ? AND {condition} LIMIT {ROWS_AT_A_TIME}"
    deleted = db.execute(f"DELETE FROM {table} WHERE rowid IN ({expired})", [quarter * QUARTER_S])
    return deleted.rowcount < ROWS_AT_A_TIME
