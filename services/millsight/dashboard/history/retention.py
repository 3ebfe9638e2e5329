"""Deleting what is older than the user wants kept. By default, nothing is."""

import sqlite3
from datetime import datetime, timedelta

from millsight.config.dashboard import DashboardSettings
from millsight.dashboard.history.database import QUARTER_S
from millsight.dashboard.history.pictures import NOT_EVIDENCE
from millsight.dashboard.history.tallies import Tallies

ROWS_AT_A_TIME = 2000

_NO_ALERT = "load_id NOT IN (SELECT load_id FROM alerts)"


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
        done &= _delete(db, "pictures", quarter, NOT_EVIDENCE)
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
