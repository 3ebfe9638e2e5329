"""The weighbridge's calls: which load is open on each camera, and what came of the last few."""

import sqlite3
from datetime import datetime

from pydantic import BaseModel, Field

from millsight.dashboard.history.database import one
from millsight.events.base import CameraKind
from millsight.events.manifests import Manifest

CALLS_KEPT = 20
"""For each camera."""
REVISIONS_SEARCHED = 5000


class CalledLoad(BaseModel):
    """A load that was opened on a camera."""

    number: int = Field(description="Of the call that opened it.")
    camera_id: str
    kind: CameraKind
    load_id: str
    manifest: Manifest
    opened_at: datetime
    opened_by: str
    closed_at: datetime | None
    event_id: str | None = Field(
        description="Once it is closed and measured, the load is at `/api/loads/{event_id}`."
    )


def calls_of(db: sqlite3.Connection, camera_id: str, count: int = CALLS_KEPT) -> list[CalledLoad]:
    """The newest first. Only that one can be open."""
    query = "SELECT * FROM calls WHERE camera_id = ? ORDER BY number DESC LIMIT ?"
    return [_called(db, row) for row in db.execute(query, [camera_id, count]).fetchall()]


def find_call(db: sqlite3.Connection, number: int) -> CalledLoad | None:
    row = db.execute("SELECT * FROM calls WHERE number = ?", [number]).fetchone()
    return _called(db, row) if row else None


def called_cameras(db: sqlite3.Connection) -> dict[str, CameraKind]:
    return dict(db.execute("SELECT camera_id, kind FROM calls ORDER BY number").fetchall())


def store_opening(
    db: sqlite3.Connection,
    camera_id: str,
    kind: CameraKind,
    manifest: Manifest,
    by: str,
    now: datetime,
) -> None:
    """If that load is open already, only its manifest changes. Any other is closed."""
    own = camera_id, manifest.load_id, manifest.model_dump_json()
    again = """UPDATE calls SET manifest = ?3
        WHERE (camera_id, load_id) = (?1, ?2) AND closed_at ISNULL"""
    if db.execute(again, own).rowcount:
        return
    store_closing(db, camera_id, now)
    db.execute(
        """INSERT INTO calls (camera_id, load_id, manifest, kind, opened_by, opened_at,
            after_revision) SELECT ?, ?, ?, ?, ?, ?, coalesce(max(sequence), 0) FROM revisions""",
        [*own, kind, by, now.timestamp()],
    )
    db.execute(
        """DELETE FROM calls WHERE number IN (SELECT number FROM calls
            WHERE camera_id = ? ORDER BY number DESC LIMIT -1 OFFSET ?)""",
        [camera_id, CALLS_KEPT],
    )


def store_closing(db: sqlite3.Connection, camera_id: str, now: datetime) -> None:
    query = "UPDATE calls SET closed_at = ? WHERE camera_id = ? AND closed_at ISNULL"
    db.execute(query, [now.timestamp(), camera_id])


def _called(db: sqlite3.Connection, row: sqlite3.Row) -> CalledLoad:
    # Not by the label alone, which an earlier truck may have borne too.
    measured = """SELECT load FROM revisions WHERE sequence BETWEEN ?1 + 1 AND ?1 + ?2
        AND substr(cause, -length(?3)) = ?3 AND json_extract(event, '$.load_id') = ?4 LIMIT 1"""
    wanted = row["after_revision"], REVISIONS_SEARCHED, f" by {row['camera_id']}", row["load_id"]
    fields = {**row, "manifest": Manifest.model_validate_json(row["manifest"])}
    return CalledLoad(**fields, event_id=row["closed_at"] and one(db, measured, *wanted))
