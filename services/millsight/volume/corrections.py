"""Accepts a person's correction into a delivery's record, or says why it makes no sense."""

import math
from typing import NoReturn

from millsight.deliveries.faces import CorrectedFace, anchor_on, corrected_faces
from millsight.deliveries.load import ScaledLoad, corrections_of, make_load
from millsight.errors import InputError
from millsight.events.corrections import (
    LEAST_POINT_DISTANCE_PX,
    AddEnd,
    Anchor,
    Correction,
    Declare,
    EndsChange,
    EnterStack,
    FaceChange,
    Merge,
    RemoveEnds,
    RemoveManifest,
    RemoveStack,
    Rename,
    ResizeEnd,
    SetLength,
    SetScale,
    SetStatus,
    Split,
)
from millsight.events.deliveries import Declaration, Delivery, LoadRecord
from millsight.events.loads import Approval
from millsight.volume.manifests import settle_rivalry
from millsight.volume.register import Register
from millsight.volume.regrouping import merge, rename, split

NEED_A_REASON = ("cull", "grade", "void", "reopen")


def take_correction(register: Register, delivery: Delivery, correction: Correction) -> None:
    """Raises InputError, with nothing changed, if it is refused."""
    if any(each.id == correction.id for each in delivery.corrections):
        return
    kind, change = correction.kind, correction.change
    record = delivery.loads.get(kind)
    if record and correction.revision not in (None, record.revision):
        _refuse("this load has changed since it was shown; look at it again")
    status = delivery.status(kind)
    if (status == "open") == (change.action == "reopen"):
        _refuse("this load is open already" if status == "open" else f"this load is {status}")
    if change.action in NEED_A_REASON and not correction.reason:
        _refuse(f"give a reason to {change.action} it")
    scaled = make_load(delivery, kind, register.measurements_of(delivery)) if record else None
    anchors: list[Anchor] = []
    match change:
        case Rename():
            rename(register, delivery, change.load_id)
        case Merge():
            merge(register, delivery, _other(register, delivery, change))
        case Declare():
            delivery.declarations.append(Declaration(manifest=change.manifest, at=register.now))
        case RemoveManifest():
            settle_rivalry(register, delivery)
            delivery.declarations, delivery.rival = [], None
        case EnterStack():
            _enter_stack(register, delivery, correction, change, scaled)
        case _ if not (record and scaled):
            _refuse("no wood of this delivery has been measured yet")
        case SetStatus():
            _set_status(record, correction, scaled)
        case Split():
            _check_split(record, change)
            new = split(register, delivery, kind, change.face_ids, change.load_id)
            new.corrections.append(correction)
        case SetLength() | RemoveStack():
            anchors = _anchors_on_stack(record, change, scaled)
        case EndsChange() | FaceChange():
            anchors = _anchors_in_picture(register, delivery, change, scaled)
    delivery.corrections.append(correction.model_copy(update={"anchors": anchors}))
    register.note_change(delivery)


def _refuse(cause: str) -> NoReturn:
    raise InputError(cause)


def _other(register: Register, delivery: Delivery, change: Merge) -> Delivery:
    other = register.get(change.delivery_id)
    if other is None or other is delivery or not (other.faces or other.declarations):
        _refuse("there is no such other delivery")
    if any(other.status(kind) != "open" for kind in other.loads):
        _refuse(f"load {other.load_id} is approved or void; reopen it first")
    measurements = register.measurements_of(other)
    loads = [make_load(other, kind, measurements).load for kind in other.loads]
    if any(stack.estimated for load in loads for stack in load.stacks):
        _refuse(f"load {other.load_id} has an entered stack; remove it, and enter it here")
    return other


def _enter_stack(
    register: Register,
    delivery: Delivery,
    correction: Correction,
    change: EnterStack,
    scaled: ScaledLoad | None,
) -> None:
    if correction.kind != "truck":
        _refuse("only a load at the gate has stacks")
    stacks = scaled.load.stacks if scaled else []
    if any(stack.stack == change.stack and stack.log_count and stack.faces for stack in stacks):
        _refuse(f"stack {change.stack} has been seen; discard its faces, or give another number")
    if not (change.solid_share or (scaled and scaled.load.solid_share)):
        _refuse("no stack of this load has been measured, so give the share that is solid wood")
    if "truck" not in delivery.loads:
        settle_rivalry(register, delivery)
        settings = register.settings.scaling
        delivery.loads["truck"] = LoadRecord(arrived_at=correction.at, settings=settings)
    delivery.loads["truck"].has_ended = True


def _set_status(record: LoadRecord, correction: Correction, scaled: ScaledLoad) -> None:
    action = correction.change.action
    if action == "approve" and scaled.load.status == "void":
        _refuse("this load has no wood left")
    approval = Approval(by=correction.by, at=correction.at)
    frozen = scaled.load.model_copy(update={"status": "approved", "approval": approval})
    record.approved = frozen if action == "approve" else None


def _check_split(record: LoadRecord, change: Split) -> None:
    face_ids = {face.end.face_id for face in record.faces}
    if not face_ids.issuperset(change.face_ids):
        _refuse("this load has no such face")
    if face_ids == set(change.face_ids):
        _refuse("that is all of this load; rename it instead")


def _anchors_on_stack(
    record: LoadRecord, change: SetLength | RemoveStack, scaled: ScaledLoad
) -> list[Anchor]:
    stack = next((each for each in scaled.load.stacks if each.stack == change.stack), None)
    if stack is None:
        _refuse(f"this load has no stack {change.stack}")
    if stack.estimated != isinstance(change, RemoveStack):
        was = "entered; enter it again to change it" if stack.estimated else "seen, not entered"
        _refuse(f"stack {change.stack} was {was}")
    face_ids = {face.face_id for face in stack.faces}
    return [anchor_on(face.end) for face in record.faces if face.end.face_id in face_ids]


def _anchors_in_picture(
    register: Register, delivery: Delivery, change: EndsChange | FaceChange, scaled: ScaledLoad
) -> list[Anchor]:
    if scaled.load.kind != "truck":
        _refuse("a conveyor's logs have been sorted as measured, and cannot be edited one by one")
    records, corrections = delivery.loads["truck"].faces, corrections_of(delivery, "truck")
    measurements = register.measurements_of(delivery)
    faces = {f.end.face_id: f for f in corrected_faces(records, measurements, corrections)}
    if any(not end.ellipse for face in faces.values() for end in face.ends):
        _refuse("not all the logs of this load are stored, so its ends cannot be edited")
    if isinstance(change, FaceChange):
        if change.face_id not in faces:
            _refuse("this load has no such face")
        _check_places(change, faces[change.face_id])
        return [anchor_on(faces[change.face_id].end)]
    by_id = {end.log_id: end for end in scaled.ends if end.ellipse}
    if not by_id.keys() >= set(change.log_ids):
        _refuse("this load has no such end")
    ends = [by_id[log_id] for log_id in change.log_ids]
    restores = isinstance(change, RemoveEnds) and change.action == "restore"
    for end in ends:
        at, face = end.ellipse, faces[end.face_id]
        twin = face.end_at(at.x, at.y, at.minor) if at and restores else None
        if twin and end.removed and twin.log_id != end.log_id:
            _refuse(f"end {twin.number} has been drawn in its place; remove that first")
        if not (isinstance(change, RemoveEnds | ResizeEnd) or end.counted):
            _refuse(f"end {end.number} is removed, or its log is counted on another face")
    return [
        anchor_on(face.end, on_it)
        for face_id, face in faces.items()
        if (on_it := [end for end in ends if end.face_id == face_id])
    ]


def _check_places(change: FaceChange, face: CorrectedFace) -> None:
    width, height = face.end.width or math.inf, face.end.height or math.inf
    match change:
        case AddEnd():
            if change.x > width or change.y > height or change.diameter_px > max(width, height):
                _refuse("that end lies outside the picture")
            if there := face.end_at(change.x, change.y, change.diameter_px):
                _refuse(f"end {there.number} is already there; remove it first to replace it")
        case SetScale():
            if max(change.x1, change.x2) > width or max(change.y1, change.y2) > height:
                _refuse("a point lies outside the picture")
            if math.hypot(change.x2 - change.x1, change.y2 - change.y1) < LEAST_POINT_DISTANCE_PX:
                _refuse("the two points are too close together to give a true scale")
