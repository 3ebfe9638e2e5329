"""What became of an upload."""

import sqlite3
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from millsight.dashboard.history.database import one
from millsight.dashboard.uploads import upload_of
from millsight.events.frames import FrameResult

CLOCKS_DIFFER_S = 60
REVISIONS_SEARCHED = 2000
"""From the time of the upload."""


class SentPhoto(BaseModel):
    load_id: str
    frame_id: str
    """Of the last photo."""


class UploadOutcome(BaseModel):
    state: Literal["waiting", "unusable", "no_ends", "adding_up", "measured"]
    fault: str | None
    """Why a photo is unusable."""
    event_id: str | None
    """Once it is measured, the load is at `/api/loads/{event_id}`."""


def outcome_of(
    db: sqlite3.Connection, sent: SentPhoto, recent: Iterable[FrameResult]
) -> UploadOutcome:
    # The load may be older than this upload, and with no label given it may have another.
    holding_it = """SELECT loads.id FROM deliveries
        JOIN loads ON delivery = deliveries.id AND loads.kind = 'truck'
        JOIN logs ON (logs.load_id, logs.kind) = (?1, 'truck')
        WHERE deliveries.rowid IN (SELECT rowid FROM deliveries WHERE load_id = ?1
            UNION SELECT * FROM (SELECT rowid FROM deliveries ORDER BY rowid DESC LIMIT 50))
        AND instr(json_extract(logs.event, '$.frame_id'), ?2) = 1
        AND instr(record, json_quote(face_id))"""
    # Or it joined an older load, or a later upload of the same photos has replaced it.
    held_it = """SELECT load FROM (SELECT at, face_id FROM logs
            WHERE (load_id, kind) = (?1, 'truck')
            AND instr(json_extract(event, '$.frame_id'), ?2) = 1 LIMIT 1) AS log
        JOIN revisions ON sequence IN (SELECT sequence FROM revisions
            WHERE at >= log.at - ?3 ORDER BY at LIMIT ?4)
        WHERE instr(event, json_quote(face_id)) ORDER BY sequence DESC"""
    names = sent.load_id, sent.frame_id
    event_id = one(db, holding_it, *names) or one(
        db, held_it, *names, CLOCKS_DIFFER_S, REVISIONS_SEARCHED
    )
    frames = [frame for frame in recent if upload_of(frame.frame_id) == sent.frame_id]
    fault = next((frame.fault for frame in frames if frame.fault), None)
    if event_id:
        state = "measured"
    elif any(frame.logs and not frame.fault for frame in frames):
        state = "adding_up"
    elif all(frame.frame_id != sent.frame_id for frame in frames):
        state = "waiting"
    else:
        state = "unusable" if fault else "no_ends"
    return UploadOutcome.model_validate({"state": state, "fault": fault, "event_id": event_id})
