"""One load with all that belongs to it."""

import json
import sqlite3
from datetime import datetime

from pydantic import BaseModel

from millsight.dashboard.history.alerts import ListedAlert, alerts_of_delivery
from millsight.dashboard.history.database import one, parsed
from millsight.dashboard.history.deliveries import (
    LOAD_ENDS,
    LoadRevision,
    find_delivery,
    revisions_of,
)
from millsight.deliveries.load import corrections_of
from millsight.events.alerts import Verdict
from millsight.events.corrections import Change
from millsight.events.deliveries import LoadEnd
from millsight.events.loads import Face, Load
from millsight.events.logs import Log
from millsight.events.manifests import Manifest

# A conveyor's load can be a whole shift. The export has every log of it.
CONVEYOR_ENDS_SHOWN = 48
REVISIONS_SHOWN = 50


class Edit(BaseModel):
    number: int
    id: str
    at: datetime
    by: str | None
    reason: str
    change: Change
    end_numbers: list[int]
    """Of the ends that it names or adds."""


class LoadCase(BaseModel):
    load: Load
    """With the scaler's edits."""
    original: Load
    """The same without them."""
    edits: list[Edit]
    revisions: list[LoadRevision]
    """The latest 50."""
    ends: list[LoadEnd]
    """Every end at the gate; the first 48 of a conveyor."""
    editable: bool
    stored_pictures: set[str]
    manifest: Manifest | None
    verdict: Verdict | None
    alerts: list[ListedAlert]

    @property
    def measured_faces(self) -> dict[str, Face]:
        return {face.face_id: face for face in self.original.faces}

    @property
    def discarded_faces(self) -> list[Face]:
        kept = {face.face_id for face in self.load.faces}
        return [face for face in self.original.faces if face.face_id not in kept]

    @property
    def evidence_ids(self) -> set[str]:
        standing = (listed for listed in self.alerts if listed.state in ("open", "confirmed"))
        return {log_id for listed in standing for log_id in listed.alert.log_ids}


def load_case(db: sqlite3.Connection, event_id: str) -> LoadCase | None:
    query = "SELECT event, measured, delivery FROM loads WHERE id = ?"
    row = db.execute(query, [event_id]).fetchone()
    if row is None or (delivery := find_delivery(db, row["delivery"])) is None:
        return None
    load = Load.model_validate_json(row["event"])
    original = Load.model_validate_json(row["measured"]) if row["measured"] else load
    if load.kind == "truck":
        ends, pictures = gate_ends(db, load.id), [face.picture_id for face in original.faces]
    else:
        ends = _first_conveyor_ends(db, load.id)
        pictures = [end.picture_id for end in ends]
    stored = "SELECT id FROM pictures WHERE id IN (SELECT value FROM json_each(?))"
    verdicts = "SELECT event FROM verdicts WHERE delivery = ? AND kind = ?"
    numbers = {end.log_id: end.number for end in ends}
    edits = [
        Edit(
            **dict(correction),
            number=number,
            end_numbers=[
                numbers[log_id]
                for log_id in getattr(correction.change, "log_ids", [correction.id])
                if log_id in numbers
            ],
        )
        for number, correction in enumerate(corrections_of(delivery, load.kind), 1)
    ]
    is_whole = sum(bool(end.ellipse) for end in ends) >= sum(f.log_count for f in original.faces)
    return LoadCase(
        load=load,
        original=original.model_copy(update={"revision": load.revision}),
        edits=edits,
        revisions=revisions_of(db, load.id, REVISIONS_SHOWN),
        ends=ends,
        editable=load.kind == "truck" and load.status == "open" and is_whole,
        stored_pictures={picture["id"] for picture in db.execute(stored, [json.dumps(pictures)])},
        manifest=load.manifest,
        verdict=next(iter(parsed(db, Verdict, verdicts, delivery.id, load.kind)), None),
        alerts=alerts_of_delivery(db, delivery.id),
    )


def gate_ends(db: sqlite3.Connection, event_id: str) -> list[LoadEnd]:
    return LOAD_ENDS.validate_json(
        one(db, "SELECT ends FROM load_ends WHERE load = ?", event_id) or "[]"
    )


def _first_conveyor_ends(db: sqlite3.Connection, event_id: str) -> list[LoadEnd]:
    rows = db.execute(
        """SELECT event, coalesce(share_of_load_m3, volume_m3) FROM logs WHERE rowid IN (
            SELECT logs.rowid FROM runs JOIN logs USING (face_id)
            WHERE load = ? AND counted AND load_id = label AND kind = 'conveyor'
            ORDER BY at LIMIT ?) ORDER BY at""",
        [event_id, CONVEYOR_ENDS_SHOWN],
    )
    return LOAD_ENDS.validate_python(
        [
            dict(log := Log.model_validate_json(event))
            | {"number": number, "log_id": log.id, "volume_m3": volume_m3, "counted": True}
            for number, (event, volume_m3) in enumerate(rows, 1)
        ]
    )
