"""Gives a delivery's record to the loads, edits and manifests that the first release stored.

Their figures stay as they were. `make_load` is run only to give each log its part of them.
"""

import json
import sqlite3
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from pydantic import TypeAdapter

from millsight.config.scaling import ScalingSettings
from millsight.dashboard.history.database import one
from millsight.dashboard.history.deliveries import find_delivery, measurements_of, store_revision
from millsight.dashboard.history.tallies import Tallies
from millsight.deliveries.faces import anchor_on, corrected_faces
from millsight.deliveries.load import make_load
from millsight.events.base import derive_id
from millsight.events.corrections import Change, Correction, EndsChange, FaceChange, SetLength
from millsight.events.deliveries import (
    Declaration,
    Delivery,
    FaceRecord,
    LoadEnd,
    LoadRecord,
    Measurements,
    RevisedLoad,
    Revision,
)
from millsight.events.loads import Load
from millsight.events.logs import FaceEnd
from millsight.events.manifests import Manifest
from millsight.scaling.stacks import share_out
from millsight.scaling.totals import assortments_of

LABELS_AT_A_TIME = 200
_CHANGE: TypeAdapter[Change] = TypeAdapter(Change)


def upgrade_some(db: sqlite3.Connection, settings: ScalingSettings, tallies: Tallies) -> bool:
    """True when nothing is left. Manifests with no load come last, and so are handed over first."""
    labels = db.execute(
        "SELECT DISTINCT load_id FROM loads WHERE delivery IS NULL LIMIT ?", [LABELS_AT_A_TIME]
    ).fetchall()
    waiting = "SELECT load_id FROM manifests LIMIT ?"
    for (label,) in (labels := labels or db.execute(waiting, [LABELS_AT_A_TIME]).fetchall()):
        _upgrade_label(db, label, settings, tallies)
    if not labels:
        for run in db.execute("DELETE FROM untallied_runs RETURNING load_id, face_id").fetchall():
            if not one(db, "SELECT 1 FROM runs WHERE face_id = ?", run["face_id"]):
                tallies.note_run(*run)
    return not labels


def _upgrade_label(
    db: sqlite3.Connection, label: str, settings: ScalingSettings, tallies: Tallies
) -> None:
    delivery = find_delivery(db, derive_id("delivery", label)) or Delivery(
        first_label=label, load_id=label, news_at=datetime.fromtimestamp(0, UTC)
    )
    manifests = "DELETE FROM manifests WHERE load_id = ? RETURNING at, event"
    for at, event in db.execute(manifests, [label]).fetchall():
        delivery.news_at = datetime.fromtimestamp(at, UTC)
        manifest = Manifest.model_validate_json(event)
        delivery.declarations = [Declaration(manifest=manifest, at=delivery.news_at)]
    rows = "SELECT event, edited FROM loads WHERE load_id = ? AND delivery IS NULL"
    loads = [
        _upgrade_load(db, delivery, Load.model_validate_json(event), edited, settings)
        for event, edited in db.execute(rows, [label]).fetchall()
    ]
    revision = Revision(
        id=delivery.id,
        delivery=delivery,
        loads=loads,
        at=delivery.news_at,
        cause="an earlier release stored it",
    )
    for table in ("verdicts", "alerts"):
        theirs = f"UPDATE {table} SET delivery = ? WHERE load_id = ? AND delivery IS NULL"
        db.execute(theirs, [delivery.id, label])
    store_revision(db, revision, tallies)


def _upgrade_load(
    db: sqlite3.Connection,
    delivery: Delivery,
    original: Load,
    edited: str | None,
    settings: ScalingSettings,
) -> RevisedLoad:
    faces, measurements = _faces(db, original)
    bases = [stack.volume_basis for stack in original.stacks if stack.volume_basis]
    rule = original.trade_volume.rule if original.trade_volume else bases[0].rule if bases else None
    delivery.news_at = max(delivery.news_at, original.ended_at)
    delivery.loads[original.kind] = LoadRecord(
        arrived_at=original.ended_at,
        settings=settings.model_copy(update={"rule": rule or settings.rule}),
        faces=faces,
        has_ended=True,
        revision=original.revision,
        counted_m3=original.volume_m3 or 0.0,
    )
    if original.kind == "truck":
        delivery.corrections = _corrections(db, original, faces, measurements)
    made, ends = make_load(delivery, original.kind, measurements)
    stored = Load.model_validate_json(edited) if edited else original
    if made.correction_count and not edited:
        stored = made  # It was still on its way to the history, and its edits are not in it.
    counted = [end for end in ends if end.counted]
    _share_as_stored(counted, stored)
    leading = {face.face_id for face in made.faces if face.counted}
    stacks = [
        stack.model_copy(
            update={
                "faces": [
                    face.model_copy(update={"counted": face.face_id in leading})
                    for face in stack.faces
                ]
            }
        )
        for stack in stored.stacks
    ]
    new_fields = ("delivery_id", "arrived_at", "manifest", "correction_count")
    load = stored.model_copy(
        update={name: getattr(made, name) for name in new_fields}
        | {"stacks": stacks, "assortments": assortments_of(counted)}
    )
    return RevisedLoad(
        load=load,
        measured=original if made.correction_count else None,
        ends=ends if original.kind == "truck" else None,
    )


def _share_as_stored(ends: list[LoadEnd], load: Load) -> None:
    """Each species keeps its volume. What none of them holds goes to the last, unknown if any."""
    by_species: dict[str | None, list[LoadEnd]] = defaultdict(list)
    for end in sorted(ends, key=lambda end: end.species is None):
        by_species[end.species].append(end)
    stored_m3 = {tally.species: tally.volume_m3 or 0.0 for tally in load.species_mix}
    rest_m3 = load.volume_m3 or 0.0
    for number, (species, alike) in enumerate(by_species.items(), 1):
        part_m3 = rest_m3 if number == len(by_species) else stored_m3.get(species, 0.0)
        share_out(alike, [end.volume_m3 or 1.0 for end in alike], part_m3)
        rest_m3 -= part_m3
    for end in ends if load.volume_m3 is None else ():
        end.volume_m3 = None


def _faces(db: sqlite3.Connection, load: Load) -> tuple[list[FaceRecord], dict[str, Measurements]]:
    records, measurements = [], {}
    for index, face in enumerate(load.faces):
        end = FaceEnd(
            **face.model_dump(include=set(FaceEnd.model_fields)),
            id=derive_id(face.face_id, "end"),
            kind=load.kind,
            load_id=load.load_id,
            # In the same order, so that the ends keep the numbers on tickets that were printed.
            started_at=load.started_at + timedelta(microseconds=index),
            ended_at=load.ended_at,
            ends_load=True,
            closed_by="load_end",
        )
        measured = measurements[face.face_id] = measurements_of(db, end)
        cameras_m = measured.basis.length_m if measured.basis else None
        records.append(
            FaceRecord(
                end=end,
                length_m=cameras_m if face.length_source == "manifest" else face.length_m,
                length_source="scaler" if face.length_source == "scaler" else "camera",
                end_seen=face.end_seen,
                distance_tolerance=face.distance_tolerance,
            )
        )
    return records, measurements


def _corrections(
    db: sqlite3.Connection,
    load: Load,
    records: list[FaceRecord],
    measurements: dict[str, Measurements],
) -> list[Correction]:
    corrections: list[Correction] = []
    edits = "SELECT number, at, change FROM edits WHERE load = ? ORDER BY number"
    for number, at, text in db.execute(edits, [load.id]).fetchall():
        change, anchors = _CHANGE.validate_python(json.loads(text)), []
        for face in corrected_faces(records, measurements, corrections):
            match change:
                case EndsChange():
                    named = [end for end in face.ends if end.log_id in change.log_ids]
                    anchors += [anchor_on(face.end, named)] if named else []
                case FaceChange() if change.face_id == face.end.face_id:
                    anchors.append(anchor_on(face.end))
                case SetLength() if change.stack == face.end.stack:
                    anchors.append(anchor_on(face.end))
        # An added end has the id of its correction, and later edits know it by this one.
        edit_id = derive_id(
            "added", change.face_id if isinstance(change, FaceChange) else "", number
        )
        corrections.append(
            Correction(id=edit_id, kind="truck", change=change, at=at, anchors=anchors)
        )
    return corrections
