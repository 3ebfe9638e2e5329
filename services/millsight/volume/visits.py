"""Which delivery new wood belongs to: by its label, its time, its papers and the wood itself."""

import re
from datetime import timedelta

from millsight.deliveries.load import declared_stacks
from millsight.deliveries.stacks import MOST_FACES, show_same_stack
from millsight.events.deliveries import (
    MOST_LOGS,
    UPLOAD_CAMERA,
    Delivery,
    FaceRecord,
)
from millsight.events.logs import FaceEnd
from millsight.volume.manifests import next_delivery, waiting_under
from millsight.volume.register import Register
from millsight.volume.regrouping import merge, rename

MOST_RUNS = 2000
"""Of a conveyor in one load. An event with more would outgrow a Kafka message."""
NEARLY_ALL = 0.9
"""A load with this share of its declared logs may be complete."""


def delivery_of(register: Register, face: FaceEnd) -> Delivery:
    visits = [each for each in register.labelled(face.load_id) if each.loads]
    visits.sort(key=lambda each: _distance_in_time(each, face))
    visits = [each for each in visits if _has_room(each, face)]
    is_awaited = bool(waiting_under(register, face.load_id))
    goes_on = bool(visits) and _goes_on(register, visits[0], face, is_awaited=is_awaited)
    for delivery in visits:
        known = [record.end for record in faces_of(delivery, face)]
        if face.reading and any(other.reading == face.reading for other in known):
            return delivery
        # Wood that comes back later with new papers, or beside other wood, is delivered twice.
        is_new_visit = goes_on or is_awaited or _is_renumbered(delivery)
        if same_stack_in(delivery, face) and not (
            is_new_visit and is_after_visit(register, delivery, face)
        ):
            return delivery
    if goes_on:
        return visits[0]
    if not is_named(face) and (twin := _with_same_wood(register, face, None)):
        register.list_under(face.load_id, twin)
        return twin
    return next_delivery(register, face.load_id, face.started_at, named=is_named(face))


def join_same_wood(register: Register, delivery: Delivery, face: FaceEnd) -> Delivery:
    if is_named(face) and not delivery.named:
        rename(register, delivery, face.load_id)
    if face.kind == "conveyor":
        return delivery
    if twin := _with_same_wood(register, face, delivery):
        kept, other = (delivery, twin) if delivery.named else (twin, delivery)
        if other.status("truck") == "open":
            merge(register, kept, other)
            delivery = kept
    register.note_truck(delivery)
    return delivery


def is_named(face: FaceEnd) -> bool:
    is_bare_upload = face.camera_id == UPLOAD_CAMERA and re.fullmatch(
        "photo-[0-9a-f]{8}", face.load_id
    )
    return face.load_id_given and not is_bare_upload


def faces_of(delivery: Delivery, face: FaceEnd) -> list[FaceRecord]:
    """Those of the face's kind."""
    return delivery.loads[face.kind].faces if face.kind in delivery.loads else []


def same_stack_in(delivery: Delivery, face: FaceEnd) -> list[FaceEnd]:
    """A void load counts for nothing, so its wood may come again."""
    known = [] if delivery.status(face.kind) == "void" else faces_of(delivery, face)
    return [each.end for each in known if show_same_stack(each.end, face)]


def is_after_visit(register: Register, delivery: Delivery, face: FaceEnd) -> bool:
    return time_gap([each.end for each in faces_of(delivery, face)], face) > register.visit


def time_gap(faces: list[FaceEnd], face: FaceEnd) -> timedelta:
    gaps = (max(face.started_at - f.ended_at, f.started_at - face.ended_at) for f in faces)
    return min(gaps, default=timedelta.max)


def _has_room(delivery: Delivery, face: FaceEnd) -> bool:
    faces, most = faces_of(delivery, face), MOST_FACES if face.kind == "truck" else MOST_RUNS
    return len(faces) < most and sum(each.end.log_count for each in faces) < MOST_LOGS


def _is_renumbered(delivery: Delivery) -> bool:
    return any(each.renumbers for each in delivery.declarations)


def _goes_on(register: Register, delivery: Delivery, face: FaceEnd, *, is_awaited: bool) -> bool:
    """Whether other wood under a delivery's label is more of that delivery."""
    if delivery.status(face.kind) != "open":
        return False
    known = [record.end for record in faces_of(delivery, face)]
    others = [record.end for record in delivery.faces if record.end.kind != face.kind]
    if not known:
        # Logs reach the conveyor after the gate, perhaps days after.
        is_in_order = all((face.started_at > o.started_at) == (o.kind == "truck") for o in others)
        return is_in_order or time_gap(others, face) <= register.visit
    manifest, log_count = delivery.manifest, sum(each.log_count for each in known)
    has_new_papers = is_awaited or _is_renumbered(delivery)
    if face.kind == "conveyor":
        expected = (manifest and manifest.log_count) or max(
            (each.log_count for each in others), default=0
        )
        is_unfinished = log_count < NEARLY_ALL * expected
        if time_gap(known, face) > register.visit:
            return is_unfinished and not is_awaited
        # Where there is a gate, new papers are for a truck that has not come yet.
        return is_unfinished or bool(others) or not has_new_papers
    if time_gap(known, face) > register.visit:
        return False
    stack_count = sum(each.log_count > 0 for each in known)
    is_unfinished = (
        not known[-1].ends_load
        or stack_count < (declared_stacks(manifest) or 0)
        or (
            log_count < NEARLY_ALL * ((manifest and manifest.log_count) or 0)
            and not declared_stacks(manifest)
        )
    )
    return is_unfinished or not has_new_papers


def _distance_in_time(delivery: Delivery, face: FaceEnd) -> tuple[bool, timedelta]:
    faces = [record.end for record in delivery.faces]
    is_yet_to_come = face.kind == "conveyor" and all(o.started_at > face.ended_at for o in faces)
    return is_yet_to_come, time_gap(faces, face)


def _with_same_wood(register: Register, face: FaceEnd, own: Delivery | None) -> Delivery | None:
    """Another delivery of the same hours that shows this stack, where either has no label."""
    for other in register.recent_trucks() if face.signature else ():
        if (
            other is not own
            and not (own and own.named and other.named)
            and not is_after_visit(register, other, face)
            and same_stack_in(other, face)
        ):
            return other
    return None
