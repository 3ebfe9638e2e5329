"""Which delivery a face belongs to, and which earlier faces it replaces."""

import re
from collections.abc import Iterable
from datetime import timedelta

from millsight.config.settings import Settings
from millsight.deliveries.load import declared_stacks
from millsight.deliveries.stacks import MOST_FACES, show_same_stack
from millsight.events.deliveries import (
    MOST_LOGS,
    UPLOAD_CAMERA,
    Delivery,
    FaceRecord,
    LoadRecord,
    Measurements,
)
from millsight.events.doubts import Doubt, DoubtCode
from millsight.events.logs import FaceEnd, Log
from millsight.volume.manifests import next_delivery, waiting_under
from millsight.volume.register import Register
from millsight.volume.regrouping import merge, rename

MOST_RUNS = 2000
"""Of a conveyor in one load. An event with more would outgrow a Kafka message."""
GATE_DISTANCE_TOLERANCE = 0.08
"""An assumption: a truck stops within 0.4 m of its mark, 5 m from the camera."""
NEARLY_ALL = 0.9
"""A load with this share of its declared logs may be complete."""
_REDATED = timedelta(hours=1)
"""A recording whose time has moved by more than this has been copied or touched."""


def take_log(register: Register, log: Log) -> None:
    """A log waits for the end of its face, unless that has come without it."""
    register.hold(log)
    known = register.measurements(log.face_id)
    if known is None or log.number in known.ends:
        return
    for delivery in register.with_face(log.face_id):
        for face in delivery.faces:
            if face.end.face_id == log.face_id and log.number <= face.end.log_count:
                known.add(log)
                register.put_measurements(log.face_id, known)
                register.note_change(delivery)


def take_face(register: Register, face: FaceEnd) -> tuple[Delivery, bool]:
    """Its delivery, and whether the face was a second reading."""
    measurements = register.take_held(face.face_id)
    measurements.ends = {n: end for n, end in measurements.ends.items() if n <= face.log_count}
    candidates = {
        each.id: each
        for each in (*register.with_pictures_of(face), *register.labelled(face.load_id))
    }
    replaced = [(d, faces) for d in candidates.values() if (faces := _replaced_by(face, d))]
    earlier = [record.end for _, records in replaced for record in records]
    again = next((end for end in earlier if end.face_id == face.face_id), None)
    if again and len(measurements.ends) < face.log_count:
        # A replay that began in mid-face. Only a whole face replaces itself.
        delivery = register.with_face(face.face_id)[0]
    else:
        delivery = replaced[0][0] if replaced else _delivery_of(register, face)
        for owner, records in replaced:
            _drop(register, owner, face, records)
        if not replaced:
            earlier = _same_stack_in(delivery, face) if _is_retake(register, delivery, face) else []
            if not earlier and (face.kind == "truck" or "truck" not in delivery.loads):
                delivery.wood_at = register.now
        face = _keeping_its_time(face, again, earlier)
        _add(register, delivery, face, measurements)
        if not replaced:
            _doubt_if_read_before(delivery, face, candidates.values())
        delivery = _join_same_wood(register, delivery, face)
    delivery.loads[face.kind].has_ended |= face.ends_load
    register.note_change(delivery)
    return delivery, bool(replaced)


def _doubt_if_read_before(delivery: Delivery, face: FaceEnd, others: Iterable[Delivery]) -> None:
    """All the files of one load under another label: a renamed folder, or a second claim."""
    load = delivery.loads[face.kind]
    for other in others:
        theirs = [each.end for each in _faces_of(other, face) if each.end.fingerprints]
        is_all_here = bool(theirs) and all(
            any(_shares_pictures(end, own.end) for own in load.faces) for end in theirs
        )
        if is_all_here and other is not delivery and other.status(face.kind) != "void":
            message = (
                f"these very pictures were counted as load {other.load_id}: "
                "void one of the two, and approve the other"
            )
            load.doubts = [Doubt(code=DoubtCode.READ_BEFORE, message=message)]


def _shares_pictures(one: FaceEnd, other: FaceEnd) -> bool:
    return not set(one.fingerprints).isdisjoint(other.fingerprints)


def _is_named(face: FaceEnd) -> bool:
    is_bare_upload = face.camera_id == UPLOAD_CAMERA and re.fullmatch(
        "photo-[0-9a-f]{8}", face.load_id
    )
    return face.load_id_given and not is_bare_upload


def _faces_of(delivery: Delivery, face: FaceEnd) -> list[FaceRecord]:
    """Those of the face's kind."""
    return delivery.loads[face.kind].faces if face.kind in delivery.loads else []


def _replaced_by(face: FaceEnd, delivery: Delivery) -> list[FaceRecord]:
    """What the same pictures gave before, with all else that their reading gave this delivery."""

    def is_same_pictures(other: FaceEnd) -> bool:
        # The same pictures under another ticket are a second delivery, and an alert.
        same_label = face.load_id in (other.load_id, delivery.load_id)
        may_be = same_label or not (_is_named(face) and _is_named(other))
        # One photograph can show two stacks, but no frame is in two runs of a belt.
        is_other_pass = face.reading != other.reading or face.kind == "conveyor"
        return may_be and is_other_pass and _shares_pictures(face, other)

    own = [each for each in _faces_of(delivery, face) if each.end.camera_id == face.camera_id]
    direct = [r for r in own if r.end.face_id == face.face_id or is_same_pictures(r.end)]
    readings = {each.end.reading for each in direct} - {None, face.reading}
    if not face.reading:
        return direct
    return [each for each in own if each in direct or each.end.reading in readings]


def _delivery_of(register: Register, face: FaceEnd) -> Delivery:
    visits = [each for each in register.labelled(face.load_id) if each.loads]
    visits.sort(key=lambda each: _distance_in_time(each, face))
    visits = [each for each in visits if _has_room(each, face)]
    is_awaited = bool(waiting_under(register, face.load_id))
    goes_on = bool(visits) and _goes_on(register, visits[0], face, is_awaited=is_awaited)
    for delivery in visits:
        known = [record.end for record in _faces_of(delivery, face)]
        if face.reading and any(other.reading == face.reading for other in known):
            return delivery
        # Wood that comes back later with new papers, or beside other wood, is delivered twice.
        is_new_visit = goes_on or is_awaited or _is_renumbered(delivery)
        if _same_stack_in(delivery, face) and not (
            is_new_visit and _is_retake(register, delivery, face)
        ):
            return delivery
    if goes_on:
        return visits[0]
    if not _is_named(face) and (twin := _with_same_wood(register, face, None)):
        register.list_under(face.load_id, twin)
        return twin
    return next_delivery(register, face.load_id, face.started_at, named=_is_named(face))


def _has_room(delivery: Delivery, face: FaceEnd) -> bool:
    faces, most = _faces_of(delivery, face), MOST_FACES if face.kind == "truck" else MOST_RUNS
    return len(faces) < most and sum(each.end.log_count for each in faces) < MOST_LOGS


def _same_stack_in(delivery: Delivery, face: FaceEnd) -> list[FaceEnd]:
    """A void load counts for nothing, so its wood may come again."""
    known = [] if delivery.status(face.kind) == "void" else _faces_of(delivery, face)
    return [each.end for each in known if show_same_stack(each.end, face)]


def _is_retake(register: Register, delivery: Delivery, face: FaceEnd) -> bool:
    """Whether the delivery's visit was over when this was seen."""
    return _gap([each.end for each in _faces_of(delivery, face)], face) > register.visit


def _is_renumbered(delivery: Delivery) -> bool:
    return any(each.renumbers for each in delivery.declarations)


def _goes_on(register: Register, delivery: Delivery, face: FaceEnd, *, is_awaited: bool) -> bool:
    """Whether other wood under a delivery's label is more of that delivery."""
    if delivery.status(face.kind) != "open":
        return False
    known = [record.end for record in _faces_of(delivery, face)]
    others = [record.end for record in delivery.faces if record.end.kind != face.kind]
    if not known:
        # Logs reach the conveyor after the gate, perhaps days after.
        is_in_order = all((face.started_at > o.started_at) == (o.kind == "truck") for o in others)
        return is_in_order or _gap(others, face) <= register.visit
    manifest, log_count = delivery.manifest, sum(each.log_count for each in known)
    has_new_papers = is_awaited or _is_renumbered(delivery)
    if face.kind == "conveyor":
        expected = (manifest and manifest.log_count) or max(
            (each.log_count for each in others), default=0
        )
        is_unfinished = log_count < NEARLY_ALL * expected
        if _gap(known, face) > register.visit:
            return is_unfinished and not is_awaited
        # Where there is a gate, new papers are for a truck that has not come yet.
        return is_unfinished or bool(others) or not has_new_papers
    if _gap(known, face) > register.visit:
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
    return is_yet_to_come, _gap(faces, face)


def _gap(faces: list[FaceEnd], face: FaceEnd) -> timedelta:
    gaps = (max(face.started_at - f.ended_at, f.started_at - face.ended_at) for f in faces)
    return min(gaps, default=timedelta.max)


def _with_same_wood(register: Register, face: FaceEnd, own: Delivery | None) -> Delivery | None:
    """Another delivery of the same hours that shows this stack, where either has no label."""
    for other in register.recent_trucks() if face.signature else ():
        if (
            other is not own
            and not (own and own.named and other.named)
            and not _is_retake(register, other, face)
            and _same_stack_in(other, face)
        ):
            return other
    return None


def _join_same_wood(register: Register, delivery: Delivery, face: FaceEnd) -> Delivery:
    if _is_named(face) and not delivery.named:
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


def _drop(register: Register, owner: Delivery, face: FaceEnd, records: list[FaceRecord]) -> None:
    load = owner.loads[face.kind]
    load.faces = [each for each in load.faces if each not in records]
    for record in records:
        register.forget_face(owner, record.end)
        if face.kind == "conveyor" and record.end.face_id != face.face_id:
            register.replaced_runs.setdefault(owner.id, []).append(record.end)
    register.note_change(owner)


def _keeping_its_time(face: FaceEnd, again: FaceEnd | None, earlier: list[FaceEnd]) -> FaceEnd:
    """The wood came when it came, whenever its file was copied or its picture retaken."""
    if not (again or (earlier and _gap(earlier, face) > _REDATED)):
        return face
    started_at = (again or earlier[0]).started_at
    ended_at = started_at + (face.ended_at - face.started_at)
    return face.model_copy(update={"started_at": started_at, "ended_at": ended_at})


def _add(register: Register, delivery: Delivery, face: FaceEnd, measured: Measurements) -> None:
    scaling = register.settings.scaling
    load = delivery.loads.setdefault(
        face.kind, LoadRecord(arrived_at=face.started_at, settings=scaling)
    )
    if not load.revision:
        load.arrived_at = min(load.arrived_at, face.started_at)
    if face.reading:
        # A reading that gave nothing has no picture to be known by.
        stale = [
            each
            for each in load.faces
            if each.end.camera_id == face.camera_id
            and each.end.reading not in (None, face.reading)
            and not each.end.log_count
        ]
        _drop(register, delivery, face, stale)
    load.settings = scaling
    record = face_record(face, measured, register.settings)
    record.measured_tolerance = register.tolerance_of(face.camera_id)
    load.faces.append(record)
    register.put_measurements(face.face_id, measured)
    register.point_to(delivery, face)


def face_record(face: FaceEnd, measured: Measurements, settings: Settings) -> FaceRecord:
    camera, basis = settings.camera(face.camera_id), measured.basis
    tolerance = camera.distance_tolerance
    if tolerance is None:
        # Markers, and the points marked on an upload, are at the distance of these very ends.
        is_fixed = face.scale_source != "markers" and face.camera_id != UPLOAD_CAMERA
        tolerance = GATE_DISTANCE_TOLERANCE if face.kind == "truck" and is_fixed else 0.0
    length_m = basis.length_m if basis else face.log_length_m or camera.log_length_m
    by_scaler = basis.length_source == "scaler" if basis else length_m != camera.log_length_m
    return FaceRecord(
        end=face,
        length_m=length_m,
        length_source="scaler" if by_scaler else "camera",
        end_seen=basis.end_seen if basis else camera.end_seen,
        distance_tolerance=tolerance,
    )
