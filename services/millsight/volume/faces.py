"""Takes a face into its delivery, in place of what the same pictures gave before."""

from collections.abc import Iterable
from datetime import timedelta

from millsight.config.settings import Settings
from millsight.events.deliveries import (
    UPLOAD_CAMERA,
    Delivery,
    FaceRecord,
    LoadRecord,
    Measurements,
)
from millsight.events.doubts import Doubt, DoubtCode
from millsight.events.logs import FaceEnd, Log
from millsight.volume.register import Register
from millsight.volume.visits import (
    delivery_of,
    faces_of,
    is_after_visit,
    is_named,
    join_same_wood,
    same_stack_in,
    time_gap,
)

GATE_DISTANCE_TOLERANCE = 0.08
"""An assumption: a truck stops within 0.4 m of its mark, 5 m from the camera."""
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
    elif replaced:
        for owner, records in replaced:
            _drop(register, owner, face, records)
        face = _keeping_its_time(face, again, earlier)
        delivery = _add(register, replaced[0][0], face, measurements)
    else:
        delivery = _add_new(register, face, measurements)
        _doubt_if_read_before(delivery, face, candidates.values())
    delivery.loads[face.kind].has_ended |= face.ends_load
    register.note_change(delivery)
    return delivery, bool(replaced)


def _add_new(register: Register, face: FaceEnd, measurements: Measurements) -> Delivery:
    delivery = delivery_of(register, face)
    if is_after_visit(register, delivery, face) and (first := same_stack_in(delivery, face)):
        face = _keeping_its_time(face, None, first)
    elif face.kind == "truck" or "truck" not in delivery.loads:
        delivery.wood_at = register.now
    return _add(register, delivery, face, measurements)


def _doubt_if_read_before(delivery: Delivery, face: FaceEnd, others: Iterable[Delivery]) -> None:
    """All the files of one load under another label: a renamed folder, or a second claim."""
    load = delivery.loads[face.kind]
    for other in others:
        theirs = [each.end for each in faces_of(other, face) if each.end.fingerprints]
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


def _replaced_by(face: FaceEnd, delivery: Delivery) -> list[FaceRecord]:
    """What the same pictures gave before, with all else that their reading gave this delivery."""

    def is_same_pictures(other: FaceEnd) -> bool:
        # The same pictures under another ticket are a second delivery, and an alert.
        same_label = face.load_id in (other.load_id, delivery.load_id)
        may_be = same_label or not (is_named(face) and (is_named(other) or delivery.named))
        # One photograph can show two stacks, but no frame is in two runs of a belt.
        is_other_pass = face.reading != other.reading or face.kind == "conveyor"
        return may_be and is_other_pass and _shares_pictures(face, other)

    own = [each for each in faces_of(delivery, face) if each.end.camera_id == face.camera_id]
    direct = [r for r in own if r.end.face_id == face.face_id or is_same_pictures(r.end)]
    readings = {each.end.reading for each in direct} - {None, face.reading}
    if not face.reading:
        return direct
    return [each for each in own if each in direct or each.end.reading in readings]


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
    if not (again or (earlier and time_gap(earlier, face) > _REDATED)):
        return face
    started_at = (again or earlier[0]).started_at
    ended_at = started_at + (face.ended_at - face.started_at)
    return face.model_copy(update={"started_at": started_at, "ended_at": ended_at})


def _add(register: Register, delivery: Delivery, face: FaceEnd, measured: Measurements) -> Delivery:
    """Returns the delivery that has the face in the end, since it may show two to be one."""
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
    return join_same_wood(register, delivery, face)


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
