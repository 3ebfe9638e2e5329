"""Moving wood and papers between deliveries: to rename, merge and split them."""

from collections.abc import Collection

from millsight.events.base import CameraKind
from millsight.events.deliveries import Delivery, LoadRecord
from millsight.volume.manifests import next_delivery, settle_rivalry, waiting_under
from millsight.volume.register import Register


def rename(register: Register, delivery: Delivery, load_id: str) -> None:
    waiting = [each for each in waiting_under(register, load_id) if each is not delivery]
    if delivery.named:
        register.unlist(delivery.load_id, delivery)
    delivery.load_id, delivery.named = load_id, True
    register.list_under(load_id, delivery)
    register.note_change(delivery)
    if waiting and delivery.loads:
        merge(register, delivery, waiting[-1])


def merge(register: Register, into: Delivery, other: Delivery) -> None:
    """The other's loads become void. Its manifest comes too, if it waited or is the only one."""
    if other.declarations and not (other.loads and into.declarations):
        settle_rivalry(register, other)
        into.declarations, other.declarations, into.rival = other.declarations, [], None
    # Fraud must hear that the wood has left one delivery before it hears of it in another.
    register.note_change(other)
    for kind in list(other.loads):
        _move_faces(register, other, into, kind, {face.end.face_id for face in other.faces})
    register.unlist(other.load_id, other)
    if not other.named:
        register.list_under(other.load_id, into)
    register.changed.pop(into.id, None)
    register.note_change(into)


def split(
    register: Register,
    delivery: Delivery,
    kind: CameraKind,
    face_ids: Collection[str],
    load_id: str,
) -> Delivery:
    register.note_change(delivery)
    new = next_delivery(register, load_id, delivery.loads[kind].arrived_at, named=True)
    _move_faces(register, delivery, new, kind, face_ids)
    register.note_change(new)
    return new


def _move_faces(
    register: Register,
    source: Delivery,
    into: Delivery,
    kind: CameraKind,
    face_ids: Collection[str],
) -> None:
    record = source.loads[kind]
    moved = [face for face in record.faces if face.end.face_id in face_ids]
    record.faces = [face for face in record.faces if face.end.face_id not in face_ids]
    if moved:
        new = LoadRecord(arrived_at=record.arrived_at, settings=record.settings)
        target = into.loads.setdefault(kind, new)
        target.faces += moved
        target.has_ended |= record.has_ended
    for face in moved:
        register.point_to(into, face.end)
    fingerprints = {fingerprint for face in moved for fingerprint in face.end.fingerprints}
    into.corrections += [
        correction
        for correction in source.corrections
        if correction.kind == kind
        and correction not in into.corrections
        and any(
            anchor.face_id in face_ids or fingerprints.intersection(anchor.fingerprints)
            for anchor in correction.anchors
        )
    ]
    if not (record.faces or record.revision):
        del source.loads[kind]
