"""One load with all that belongs to it."""

import math
import sqlite3
from datetime import datetime
from typing import NamedTuple

from pydantic import BaseModel

from millsight.dashboard.history.alerts import ListedAlert, alerts_of_delivery
from millsight.dashboard.history.control import ControlledLog, controlled_logs_of
from millsight.dashboard.history.database import one, parsed
from millsight.dashboard.history.deliveries import (
    LOAD_ENDS,
    LoadRevision,
    find_delivery,
    revisions_of,
)
from millsight.dashboard.history.pictures import stored_among
from millsight.dashboard.history.search import LoadSummary
from millsight.dashboard.names import name_key
from millsight.deliveries.load import corrections_of
from millsight.events.alerts import Verdict
from millsight.events.base import CameraKind
from millsight.events.corrections import Change, SetStatus
from millsight.events.deliveries import LoadEnd
from millsight.events.doubts import Doubt, DoubtCode
from millsight.events.loads import Face, Load
from millsight.events.logs import Log
from millsight.events.manifests import Manifest

# A conveyor's load can be a whole shift.
CONVEYOR_ENDS_AT_A_TIME = 5000
LATEST_LOADS = 300
NEIGHBOURS_SHOWN = 30
NEIGHBOURING_S = 2 * 86_400
REVISIONS_SHOWN = 50

_ON_CONVEYOR = """FROM runs JOIN logs USING (face_id)
    WHERE load = ? AND counted AND load_id = label AND kind = 'conveyor'"""
_COUNT_ON_CONVEYOR = f"SELECT count(*) {_ON_CONVEYOR}"
_NOT_IN_A_PICTURE = (DoubtCode.STACKS_MISSING, DoubtCode.MANIFEST_UNCLEAR, DoubtCode.READ_BEFORE)


class Edit(BaseModel):
    number: int
    id: str
    at: datetime
    by: str | None
    reason: str
    change: Change
    end_numbers: list[int]
    """Of the ends that it names or adds."""


class StoredLoad(NamedTuple):
    id: str
    delivery_id: str
    kind: CameraKind


class Neighbour(LoadSummary):
    delivery_id: str


class LoadCase(BaseModel):
    load: Load
    """With the scaler's edits."""
    original: Load
    """The same without them."""
    edits: list[Edit]
    revisions: list[LoadRevision]
    """The latest 50."""
    ends: list[LoadEnd]
    """Every end at the gate. Of a conveyor, up to `limit` from `offset`."""
    end_count: int
    """Of all its ends. If `ends` has fewer, ask again with an `offset`."""
    calipers: list[ControlledLog]
    editable: bool
    stored_pictures: set[str]
    manifest: Manifest | None
    verdict: Verdict | None
    alerts: list[ListedAlert]

    @property
    def discarded_faces(self) -> list[Face]:
        kept = {face.face_id for face in self.load.faces}
        return [face for face in self.original.faces if face.face_id not in kept]

    @property
    def standing_alerts(self) -> list[ListedAlert]:
        return [listed for listed in self.alerts if listed.state in ("open", "confirmed")]

    @property
    def evidence_ids(self) -> set[str]:
        return {log_id for listed in self.standing_alerts for log_id in listed.alert.log_ids}

    @property
    def edits_without_revision(self) -> list[Edit]:
        """They came with a merged load or an earlier release, or lie beyond the revisions shown."""
        revised = {each.correction_id for each in self.revisions}
        return [edit for edit in self.edits if edit.id not in revised]

    @property
    def can_be_reopened(self) -> bool:
        """Not one that is void because its wood has moved to another."""
        actions = [e.change.action for e in self.edits if isinstance(e.change, SetStatus)]
        return bool(actions) and actions[-1] != "reopen"

    @property
    def place_of_lack(self) -> str:
        """The part of the page on which a load with no volume is mended."""
        faces = self.load.faces if self.load.kind == "truck" else []
        unscaled = (face for face in faces if face.log_count and not face.mm_per_px)
        return next((f"face-{face.face_id}" for face in unscaled), "basis")

    def place_of(self, doubt: Doubt) -> str:
        """The part of the page on which a doubt is settled."""
        if face_id := self._face_in_doubt(doubt):
            return f"face-{face_id}"
        return "declared" if doubt.code == DoubtCode.MANIFEST_UNCLEAR else "basis"

    def doubts_on(self, face_id: str) -> list[Doubt]:
        return [doubt for doubt in self.load.doubts if self._face_in_doubt(doubt) == face_id]

    def _face_in_doubt(self, doubt: Doubt) -> str | None:
        """A load's doubt is its face's, behind the stack's name."""
        faces = [face for face in self.load.faces if face.width and face.height]
        if doubt.code in _NOT_IN_A_PICTURE or self.load.kind != "truck":
            return None
        in_stack = [face for face in faces if doubt.message.startswith(f"stack {face.stack}: ")]
        for face in in_stack or faces:
            if any(doubt.message.endswith(d.message) and doubt.box == d.box for d in face.doubts):
                return face.face_id
        if box := doubt.box:
            middle = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
            for end in self.ends:
                if end.counted and (at := end.ellipse) and math.dist((at.x, at.y), middle) < 1:
                    return end.face_id
        return next((face.face_id for face in in_stack or faces), None)


def loads_named(db: sqlite3.Connection, name: str, kind: CameraKind | None) -> list[StoredLoad]:
    """The load with this id; or else those with this label, the latest first.

    Of a label, the gate's come before the conveyor's, and a void load only if there is no other.
    """
    if found := db.execute("SELECT id, delivery, kind FROM loads WHERE id = ?", [name]).fetchone():
        return [StoredLoad(*found)]
    rows = db.execute(
        """SELECT id, delivery, loads.kind, status = 'void' AS is_void
        FROM load_summaries JOIN loads USING (id)
        WHERE load_key = ?1 AND loads.kind = coalesce(?2, loads.kind)
        ORDER BY is_void, loads.kind != 'truck', arrived_at DESC""",
        [name_key(name), kind],
    ).fetchall()
    return [StoredLoad(*row[:3]) for row in rows if row[2:] == rows[0][2:]]


def stored_load(db: sqlite3.Connection, event_id: str) -> Load | None:
    return next(iter(parsed(db, Load, "SELECT event FROM loads WHERE id = ?", event_id)), None)


def loads_without_manifest(db: sqlite3.Connection) -> list[LoadSummary]:
    """Open ones among the latest."""
    rows = db.execute(
        f"""SELECT latest.* FROM (
            SELECT * FROM load_summaries ORDER BY arrived_at DESC LIMIT {LATEST_LOADS}) AS latest
        JOIN loads USING (id) WHERE latest.status = 'open' AND event ->> 'manifest' IS NULL
        ORDER BY arrived_at DESC LIMIT {NEIGHBOURS_SHOWN}"""
    )
    return [LoadSummary(**row) for row in rows]


def neighbours(db: sqlite3.Connection, load: Load) -> list[Neighbour]:
    """The open loads that this one may be merged with, the nearest in time first."""
    rows = db.execute(
        f"""SELECT *, (SELECT delivery FROM loads WHERE id = near.id) AS delivery_id FROM (
            SELECT * FROM load_summaries
            WHERE arrived_at BETWEEN :at - {NEIGHBOURING_S} AND :at + {NEIGHBOURING_S}
            AND kind = :kind AND status = 'open' AND id != :id
            ORDER BY abs(arrived_at - :at) LIMIT {NEIGHBOURS_SHOWN}) AS near""",
        {"at": load.booked_at.timestamp(), "kind": load.kind, "id": load.id},
    )
    return [Neighbour(**row) for row in rows]


def load_case(
    db: sqlite3.Connection, event_id: str, limit: int = CONVEYOR_ENDS_AT_A_TIME, offset: int = 0
) -> LoadCase | None:
    query = "SELECT event, measured, delivery FROM loads WHERE id = ?"
    row = db.execute(query, [event_id]).fetchone()
    if row is None or (delivery := find_delivery(db, row["delivery"])) is None:
        return None
    load = Load.model_validate_json(row["event"])
    original = Load.model_validate_json(row["measured"]) if row["measured"] else load
    if load.kind == "truck":
        ends, pictures = gate_ends(db, load.id), [face.picture_id for face in original.faces]
    else:
        ends = conveyor_ends(db, load.id, limit, offset)
        pictures = [end.picture_id for end in ends]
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
        end_count=len(ends) if load.kind == "truck" else one(db, _COUNT_ON_CONVEYOR, load.id),
        calipers=controlled_logs_of(db, load.id),
        editable=load.kind == "truck" and load.status == "open" and is_whole,
        stored_pictures=stored_among(db, pictures),
        manifest=load.manifest,
        verdict=next(iter(parsed(db, Verdict, verdicts, delivery.id, load.kind)), None),
        alerts=alerts_of_delivery(db, delivery.id),
    )


def gate_ends(db: sqlite3.Connection, event_id: str) -> list[LoadEnd]:
    return LOAD_ENDS.validate_json(
        one(db, "SELECT ends FROM load_ends WHERE load = ?", event_id) or "[]"
    )


def conveyor_ends(db: sqlite3.Connection, event_id: str, limit: int, offset: int) -> list[LoadEnd]:
    """Numbered in the order in which they passed."""
    rows = db.execute(
        f"""SELECT event, coalesce(share_of_load_m3, volume_m3) FROM logs WHERE rowid IN (
            SELECT logs.rowid {_ON_CONVEYOR} ORDER BY at, logs.rowid LIMIT ? OFFSET ?
        ) ORDER BY at, rowid""",
        [event_id, limit, offset],
    )
    return LOAD_ENDS.validate_python(
        [
            dict(log := Log.model_validate_json(event))
            | {"number": number, "log_id": log.id, "volume_m3": volume_m3, "counted": True}
            for number, (event, volume_m3) in enumerate(rows, offset + 1)
        ]
    )
