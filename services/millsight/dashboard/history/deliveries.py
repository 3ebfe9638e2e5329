"""Each delivery's record and revisions: storing them, and giving them back to the volume stage."""

import sqlite3
from datetime import datetime, timedelta

from pydantic import BaseModel, TypeAdapter

from millsight.dashboard.history.database import one, parsed
from millsight.dashboard.history.recording import TableRow
from millsight.dashboard.history.runs import logs_of, replace_decisions, store_runs
from millsight.dashboard.history.tallies import Tallies
from millsight.events.base import derive_id
from millsight.events.deliveries import (
    Delivery,
    Handover,
    LoadEnd,
    Measurements,
    RevisedLoad,
    Revision,
    StoredDelivery,
)
from millsight.events.loads import Load
from millsight.events.logs import FaceEnd
from millsight.events.manifests import Manifest

LOAD_ENDS = TypeAdapter(list[LoadEnd])
DELIVERIES_A_HANDOVER = 25
LOGS_A_HANDOVER = 5000
"""It ends with the delivery that takes it past this, so as to fit in a message."""


class LoadRevision(BaseModel):
    """The revision before it says what the load was."""

    sequence: int
    """Rises with every revision of any load."""
    revision: int
    at: datetime
    cause: str
    correction_id: str | None
    by: str | None
    reason: str
    load: Load


class WaitingManifest(BaseModel):
    delivery_id: str
    at: datetime
    manifest: Manifest


def store_revision(db: sqlite3.Connection, revision: Revision, tallies: Tallies) -> None:
    """Storing one twice, or in another order, gives the same history."""
    delivery = revision.delivery
    manifest = delivery.manifest
    TableRow(
        "deliveries",
        {
            "id": delivery.id,
            "key": delivery.key,
            "version": delivery.version,
            "load_id": delivery.load_id,
            "at": delivery.news_at.timestamp(),
            "waiting": bool(manifest) and not delivery.loads,
            "lacks_history": delivery.lacks_history,
            "supplier": manifest.supplier if manifest else None,
            "record": delivery.model_dump_json(),
        },
        "excluded.version >= version",
    ).store(db)
    for revised in revision.loads:
        _store_load(db, revised, revision, tallies)
    if conveyor := delivery.loads.get("conveyor"):
        event_id, runs = delivery.load_event_id("conveyor"), [face.end for face in conveyor.faces]
        store_runs(db, event_id, [*revision.replaced_runs, *runs])
        replace_decisions(db, revision.replaced_runs, runs)
        tallies.loads.add(event_id)


def _store_load(
    db: sqlite3.Connection, revised: RevisedLoad, revision: Revision, tallies: Tallies
) -> None:
    load, event = revised.load, revised.load.model_dump_json()
    values = {
        "id": load.id,
        "revision": load.revision,
        "load_id": load.load_id,
        "kind": load.kind,
        "at": load.booked_at.timestamp(),
        "delivery": revision.delivery.id,
        "event": event,
        "edited": None,
    }
    if load.status != "approved":
        values["measured"] = revised.measured and revised.measured.model_dump_json()
    is_latest = TableRow("loads", values, "excluded.revision >= revision").store(db)
    # A replay after a crash may take the same inputs in another order, and number them anew.
    stale = "DELETE FROM revisions WHERE load = ? AND revision = ? AND event != ?"
    db.execute(stale, [load.id, load.revision, event])
    TableRow(
        "revisions",
        revision.model_dump(include={"cause", "correction_id", "reason"})
        | {"load": load.id, "revision": load.revision, "at": revision.at.timestamp()}
        | {'"by"': revision.by, "event": event},
    ).store(db)
    if is_latest and revised.ends is not None:
        ends = LOAD_ENDS.dump_json(revised.ends, exclude_defaults=True).decode()
        TableRow("load_ends", {"load": load.id, "ends": ends}, "true").store(db)
    tallies.loads.add(load.id)


def measurements_of(db: sqlite3.Connection, face: FaceEnd) -> Measurements:
    measurements = Measurements()
    for log in logs_of(db, face):
        if log.number <= face.log_count:
            measurements.add(log)
    return measurements


def find_delivery(db: sqlite3.Connection, delivery_id: str) -> Delivery | None:
    query = "SELECT record FROM deliveries WHERE id = ?"
    return next(iter(parsed(db, Delivery, query, delivery_id)), None)


def with_measurements(db: sqlite3.Connection, delivery: Delivery) -> StoredDelivery:
    measurements = {face.end.face_id: measurements_of(db, face.end) for face in delivery.faces}
    return StoredDelivery(delivery=delivery, measurements=measurements)


def holds_what_it_lacks(db: sqlite3.Connection, delivery: Delivery) -> bool:
    """Whether the history has the supplier and corrections that this record lacks."""
    query = "SELECT NOT lacks_history FROM deliveries WHERE id = ?"
    return delivery.lacks_history and bool(one(db, query, delivery.id))


def next_handover(
    db: sqlite3.Connection, before_row: int, now: datetime, remember: timedelta
) -> tuple[Handover, int] | None:
    """Some of the deliveries, the latest first, and the row that the next begin before."""
    rows = db.execute(
        "SELECT rowid, record FROM deliveries WHERE rowid < ? ORDER BY rowid DESC LIMIT ?",
        [before_row, DELIVERIES_A_HANDOVER],
    ).fetchall()
    recent, older, log_count, last_row = [], [], 0, None
    for row, record in rows:
        if log_count > LOGS_A_HANDOVER:
            break
        delivery, last_row = Delivery.model_validate_json(record), row
        if now - delivery.news_at <= remember:
            recent.append(with_measurements(db, delivery))
            log_count += sum(face.end.log_count for face in delivery.faces)
        else:
            manifest_ids = [each.manifest.id for each in delivery.declarations]
            older.append((delivery.first_label, delivery.visit, manifest_ids))
    handover = Handover(id=derive_id("handover", before_row), recent=recent, older=older)
    return (handover, last_row) if last_row else None


def waiting_manifests(db: sqlite3.Connection, limit: int = 1000) -> list[WaitingManifest]:
    """Those that have no load, the newest first."""
    query = "SELECT record FROM deliveries WHERE waiting ORDER BY at DESC LIMIT ?"
    return [
        WaitingManifest(delivery_id=delivery.id, at=delivery.news_at, manifest=manifest)
        for delivery in parsed(db, Delivery, query, limit)
        if (manifest := delivery.manifest)
    ]


def revisions_of(db: sqlite3.Connection, event_id: str, limit: int) -> list[LoadRevision]:
    """The latest ones, the oldest of them first."""
    return _revisions(db, "load = ? ORDER BY revision DESC LIMIT ?", event_id, limit)[::-1]


def changed_since(db: sqlite3.Connection, sequence: int, limit: int) -> list[LoadRevision]:
    return _revisions(db, "sequence > ? ORDER BY sequence LIMIT ?", sequence, limit)


def sequence_before(db: sqlite3.Connection, moment: datetime) -> int:
    """All the revisions since that moment come after this one."""
    first = "SELECT min(sequence) - 1 FROM revisions INDEXED BY revisions_by_time WHERE at >= ?"
    last = "SELECT coalesce(max(sequence), 0) FROM revisions"
    return int(one(db, f"SELECT coalesce(({first}), ({last}))", moment.timestamp()))


def _revisions(db: sqlite3.Connection, rest: str, *values: object) -> list[LoadRevision]:
    rows = db.execute(f"SELECT * FROM revisions WHERE {rest}", values)
    return [
        LoadRevision.model_validate(dict(row) | {"load": Load.model_validate_json(row["event"])})
        for row in rows
    ]
