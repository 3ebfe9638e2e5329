"""Deliveries that come back: from the history, or from the state that the first release saved."""

from datetime import datetime
from itertools import count
from typing import get_args

from pydantic import BaseModel

from millsight.events.base import CameraKind, derive_id
from millsight.events.deliveries import (
    Declaration,
    Delivery,
    Handover,
    LoadRecord,
    MeasuredEnd,
    Measurements,
    StoredDelivery,
)
from millsight.events.logs import FaceEnd, VolumeBasis
from millsight.events.manifests import Manifest
from millsight.volume.faces import face_record
from millsight.volume.register import LOGS_A_BATCH, Overview, Register

_LENGTHS_ONLY = "lengths only"
"""The id of a manifest of which the first release's state kept only the stacks and lengths."""


def restore(register: Register, stored: StoredDelivery) -> Delivery:
    """The stage's own record of the delivery, made up from the history's where it has to be."""
    own, theirs = register.get(stored.delivery.id), stored.delivery
    is_stale = own is None or own.version < theirs.version
    if own is None or is_stale:
        times = {"news_at": register.now, "wood_at": theirs.wood_at or theirs.news_at}
        own = theirs.model_copy(update=times, deep=True)
    elif own.lacks_history and not theirs.lacks_history:
        _complete(own, theirs)
        if own.version:
            register.note_change(own)
    for face in (record.end for record in own.faces):
        known, given = register.measurements(face.face_id), stored.measurements.get(face.face_id)
        lacks_places = known is None or any(not end.diameter_px for end in known.ends.values())
        if given and (
            known is None or ((is_stale or lacks_places) and len(given.ends) >= len(known.ends))
        ):
            register.put_measurements(face.face_id, given)
    seen = register.label(own.load_id).manifest_ids
    seen += [each.manifest.id for each in own.declarations if each.manifest.id not in seen]
    register.enter(own)
    return own


def take_handover(register: Register, handover: Handover) -> None:
    for stored in handover.recent:
        restore(register, stored)
    for load_id, visit, manifest_ids in handover.older:
        label = register.label(load_id)
        label.visit_count = max(label.visit_count, visit + 1)
        label.manifest_ids += [each for each in manifest_ids if each not in label.manifest_ids]


def _complete(own: Delivery, theirs: Delivery) -> None:
    if theirs.declarations:
        since = [each for each in own.declarations if each.manifest.id != _LENGTHS_ONLY]
        own.declarations = [*theirs.declarations, *since]
    own.corrections = [*theirs.corrections, *own.corrections]
    for kind, stored in theirs.loads.items():
        load = own.loads.setdefault(kind, stored)
        load.arrived_at, load.revision = stored.arrived_at, max(load.revision, stored.revision)
        if not own.version:
            load.settings = stored.settings
            as_stored = {face.end.face_id: face for face in stored.faces}
            load.faces = [as_stored.get(face.end.face_id, face) for face in load.faces]
    own.lacks_history = False


class _OldRecord(BaseModel):
    """A load's, a manifest's, or the last sweep's."""

    news_at: datetime
    face_keys: list[str] = []
    revision: int = 0
    counted_m3: float = 0.0
    stacks: int | None = None
    log_lengths_m: list[float] = []


class _OldSpecies(BaseModel):
    log_count: int
    under_bark: dict[int, tuple[int, float]]
    """For each whole millimetre, the number of logs and the sum of their diameters."""
    over_bark: dict[int, tuple[int, float]]


class _OldTally(BaseModel):
    species: dict[str, _OldSpecies]
    cut_count: int


class _OldCount(BaseModel):
    tally: _OldTally
    basis: VolumeBasis | None
    species_models: list[str]


class _OldFace(BaseModel):
    count: _OldCount
    end: FaceEnd | None


def upgrade_state(register: Register) -> None:
    """The first release kept each load under its label, and a tally of each face."""
    state = register.state
    if not state.get("swept", _OldRecord):
        return
    for key in state.keys("manifest/"):
        if old := state.get(key, _OldRecord):
            label = key.removeprefix("manifest/")
            manifest = Manifest(
                id=_LENGTHS_ONLY, load_id=label, stacks=old.stacks, log_lengths_m=old.log_lengths_m
            )
            declaration = Declaration(manifest=manifest, at=old.news_at)
            _upgraded(register, label, old).declarations.append(declaration)
        state.delete(key)
    kind: CameraKind
    for kind in get_args(CameraKind):
        for key in state.keys(f"load/{kind}/"):
            if old := state.get(key, _OldRecord):
                _upgrade_load(register, key, kind, old)
            state.delete(key)
    state.delete("swept")
    state.put("overview", Overview(swept_at=register.now, first_visit=1))


def _upgraded(register: Register, label: str, old: _OldRecord) -> Delivery:
    delivery = next(iter(register.labelled(label)), None) or Delivery(
        first_label=label, load_id=label, news_at=old.news_at, lacks_history=True
    )
    delivery.news_at = max(delivery.news_at, old.news_at)
    register.enter(delivery)
    return delivery


def _upgrade_load(register: Register, key: str, kind: CameraKind, old: _OldRecord) -> None:
    delivery, faces = _upgraded(register, key.removeprefix(f"load/{kind}/"), old), []
    for face_key in old.face_keys:
        if (face := register.state.get(face_key, _OldFace)) and face.end:
            measurements = _measurements(face.end.face_id, face.count)
            register.put_measurements(face.end.face_id, measurements)
            faces.append(face_record(face.end, measurements, register.settings))
            register.state.delete(face_key)
    if faces:
        delivery.loads[kind] = LoadRecord(
            arrived_at=max(face.end.ended_at for face in faces),
            settings=register.settings.scaling,
            faces=faces,
            has_ended=old.revision > 0,
            revision=old.revision,
            counted_m3=old.counted_m3,
        )
        register.enter(delivery)


def upgrade_open_face(register: Register, end: FaceEnd) -> None:
    """The logs that the first release had counted of a face that ends only now."""
    key = f"face/{derive_id(f'load/{end.kind}/{end.load_id}', end.face_id)}"
    if face := register.state.get(key, _OldFace):
        counted = _measurements(end.face_id, face.count)
        for number, measured in counted.ends.items():
            batch = register.batch(end.face_id, number // LOGS_A_BATCH)
            batch.ends.setdefault(number, measured)
            batch.update(counted.model_copy(update={"ends": {}}))
        register.state.delete(key)


def _measurements(face_id: str, counted: _OldCount) -> Measurements:
    """Ends of the right sizes and species, with no places."""
    ends, numbers = {}, count(1)
    for species, logs in counted.tally.species.items():
        sizes: list[tuple[float | None, bool]] = [
            (round(sum_mm / alike, 3), under_bark)
            for under_bark, by_size in ((True, logs.under_bark), (False, logs.over_bark))
            for alike, sum_mm in by_size.values()
            for _ in range(alike)
        ]
        for diameter_mm, under_bark in sizes + [(None, True)] * (logs.log_count - len(sizes)):
            number = next(numbers)
            ends[number] = MeasuredEnd(
                derive_id(face_id, number),
                outline=None,
                diameter_px=0,
                diameter_mm=diameter_mm,
                least_diameter_mm=None,
                greatest_diameter_mm=None,
                under_bark=under_bark,
                cut_by_edge=number <= counted.tally.cut_count,
                species=species or None,
                species_confidence=None,
                picture_id=None,
            )
    return Measurements(ends=ends, basis=counted.basis, species_models=counted.species_models)
