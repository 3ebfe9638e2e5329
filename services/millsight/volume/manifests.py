"""Which delivery a manifest is for: the one nearest in time, unless its papers say otherwise."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from millsight.events.deliveries import FROM_FILE, SENT_BY, Declaration, Delivery
from millsight.events.manifests import Manifest
from millsight.events.species import species_key
from millsight.volume.register import REMEMBERED_MANIFESTS, Register

_TOGETHER = timedelta(seconds=10)


def take_manifest(register: Register, manifest: Manifest) -> None:
    deliveries = _under_its_label(register, manifest)
    by_document = [
        each
        for each in deliveries
        if _same_document(each.manifest, manifest) and not _is_anothers(register, each, manifest)
    ]
    delivery = next(reversed(by_document or deliveries), None)
    if delivery and not by_document and _is_for_the_next(register, delivery, manifest):
        if not _is_over(register, delivery):
            delivery.rival = manifest
            register.note_change(delivery)
        delivery = None
    delivery = delivery or register.open(manifest.load_id)
    earlier = delivery.manifest
    # A recording's own time may be long ago, which says nothing against its first manifest.
    since = _last_seen_at(delivery) if earlier else delivery.wood_at or delivery.news_at
    may_move = bool(delivery.faces) and not by_document
    delivery.declarations.append(
        Declaration(
            manifest=manifest,
            at=register.now,
            late=may_move and (register.now - since > register.visit or not _is_open(delivery)),
            renumbers=may_move and _other_document(earlier, manifest),
        )
    )
    register.note_change(delivery)


def waiting_under(register: Register, load_id: str) -> list[Delivery]:
    return [each for each in register.labelled(load_id) if each.declarations and not each.loads]


def next_delivery(register: Register, load_id: str, seen_at: datetime, *, named: bool) -> Delivery:
    """For wood that starts a visit: with the manifest that is nearest in time, if there is one."""
    if waiting := waiting_under(register, load_id):
        nearest_at = min((d.declarations[-1].at for d in waiting), key=lambda at: abs(at - seen_at))
        # Those of one file are in the order of their trucks.
        delivery = next(d for d in waiting if abs(d.declarations[-1].at - nearest_at) < _TOGETHER)
        settle_rivalry(register, delivery)
        # Two that came together cannot be told apart by their times.
        delivery.rival = next(
            (
                other.manifest
                for other in waiting
                if other is not delivery
                and abs(other.declarations[-1].at - delivery.declarations[-1].at) <= register.visit
            ),
            None,
        )
        return delivery
    earlier = register.labelled(load_id)
    delivery = register.open(load_id, named=named)
    if earlier and (moved := _meant_for_the_next(earlier[-1], seen_at)):
        del earlier[-1].declarations[-len(moved) :]
        register.note_change(earlier[-1])
        delivery.declarations = [Declaration(manifest=each.manifest, at=each.at) for each in moved]
    elif earlier and earlier[-1].status("truck") == "void":
        # It is being measured anew, on the same papers.
        is_recent = not register.is_long_past(earlier[-1])
        delivery.declarations = list(earlier[-1].declarations) if is_recent else []
    return delivery


def settle_rivalry(register: Register, waiting: Delivery) -> None:
    """The manifest that waited has found its load, or is gone."""
    manifests = [declaration.manifest for declaration in waiting.declarations]
    for other in register.labelled(waiting.load_id):
        if other.rival in manifests:
            other.rival = None
            register.note_change(other)


def _meant_for_the_next(earlier: Delivery, seen_at: datetime) -> list[Declaration]:
    last_seen_at = _last_seen_at(earlier)
    for index, each in enumerate(earlier.declarations):
        if each.renumbers or (each.late and abs(seen_at - each.at) < each.at - last_seen_at):
            return earlier.declarations[index:]
    return []


def is_repeat(register: Register, manifest: Manifest, headers: Mapping[str, str]) -> bool:
    """Saying the same again, as a file does at each start, undoes nothing said meanwhile."""
    deliveries = _under_its_label(register, manifest)
    said = (each for delivery in deliveries for each in delivery.declarations)
    if any((each.manifest.id, each.at) == (manifest.id, register.now) for each in said):
        return True
    label = register.label(manifest.load_id)
    way = "file" if FROM_FILE in headers else "topic"
    sent_ids = [manifest.id, *headers.get(FROM_FILE, "").split()]
    # Unless it takes back a later one: a file may be changed, and changed back.
    is_old = manifest.id in label.manifest_ids and label.last_sent.get(way, manifest.id) in sent_ids
    # With no document, a lorry that comes every day may well have the same manifest every day.
    is_todays = not manifest.document_number and all(map(register.is_long_past, deliveries))
    if is_old and SENT_BY not in headers and not (way == "topic" and is_todays):
        return True
    if SENT_BY not in headers:
        label.last_sent[way] = manifest.id
    label.manifest_ids = list(dict.fromkeys([*label.manifest_ids, manifest.id]))[
        -REMEMBERED_MANIFESTS:
    ]
    return False


def _under_its_label(register: Register, manifest: Manifest) -> list[Delivery]:
    return [each for each in register.labelled(manifest.load_id) if each.declarations or each.faces]


def _is_for_the_next(register: Register, delivery: Delivery, manifest: Manifest) -> bool:
    earlier = delivery.manifest
    if earlier is None:
        return False  # It moves on if the next truck proves to be nearer.
    is_over = _is_over(register, delivery)
    if not _other_document(earlier, manifest):
        is_regular = len(register.labelled(delivery.load_id)) > 1
        is_whole = manifest.given.keys() >= earlier.given.keys()
        is_new = earlier.given == manifest.given or (is_regular and is_whole)
        is_anothers = _is_anothers(register, delivery, manifest)
        return bool(delivery.faces) and is_over and (is_new or is_anothers)
    differing = [name for name, value in manifest.given.items() if earlier.given.get(name) != value]
    corrects_number = differing == ["document"]
    has_own_figures = manifest.log_count or manifest.volume_m3 or len(manifest.given) == 1
    return not corrects_number or (is_over and not has_own_figures)


def _is_anothers(register: Register, delivery: Delivery, manifest: Manifest) -> bool:
    """Long after the truck, one slip is corrected. Another supplier with other amounts is none."""
    earlier = delivery.manifest.given if delivery.manifest else {}
    changed = {name for name, value in manifest.given.items() if earlier.get(name, value) != value}
    is_other = "supplier" in changed and bool(changed & {"log_count", "volume_m3"})
    return is_other and register.is_long_past(delivery)


def _is_over(register: Register, delivery: Delivery) -> bool:
    return register.is_long_past(delivery) or not _is_open(delivery)


def _is_open(delivery: Delivery) -> bool:
    return delivery.status("truck") == "open"


def _last_seen_at(delivery: Delivery) -> datetime:
    at_gate = [face.end.ended_at for face in delivery.faces if face.end.kind == "truck"]
    return max(at_gate or [face.end.ended_at for face in delivery.faces] or [delivery.news_at])


def _same_document(earlier: Manifest | None, later: Manifest) -> bool:
    are_numbered = bool(earlier and earlier.document_number and later.document_number)
    return are_numbered and not _other_document(earlier, later)


def _other_document(earlier: Manifest | None, later: Manifest) -> bool:
    if not (earlier and earlier.document and later.document):
        return False
    return species_key(earlier.document) != species_key(later.document)
