"""Logs, manifests and corrections in; each delivery's revisions and loads out."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

from prometheus_client import Counter

from millsight.config.settings import Settings
from millsight.deliveries.load import corrections_of, make_load
from millsight.errors import InputError
from millsight.events.base import CameraKind, Topic, derive_id
from millsight.events.deliveries import (
    MOST_LOGS,
    SENT_BY,
    YEARS,
    Answer,
    CameraTolerance,
    CorrectionRequest,
    Delivery,
    Handover,
    LoadRecord,
    Measurements,
    Recall,
    RevisedLoad,
    Revision,
)
from millsight.events.loads import Load, Proposal
from millsight.events.logs import FaceEnd, Log
from millsight.events.manifests import Manifest
from millsight.streams.messages import Message, Received
from millsight.streams.stage import Stage
from millsight.streams.state import State
from millsight.vision.reidentification.comparison import warm_up
from millsight.vision.reidentification.signature import Signature
from millsight.volume.corrections import take_correction
from millsight.volume.faces import take_face, take_log
from millsight.volume.manifests import is_repeat, take_manifest
from millsight.volume.register import Register
from millsight.volume.restoring import restore, take_handover, upgrade_open_face, upgrade_state

_LOADS = Counter("millsight_loads", "Finished loads.", ["kind"])
_NO_VOLUME = Counter("millsight_loads_without_volume", "Loads that ended with no volume.", ["kind"])
_VOLUME = Counter("millsight_volume_cubic_meters", "Solid volume of finished loads.", ["kind"])

MOST_MM = 1e6

Input: TypeAlias = Log | FaceEnd | Manifest | CorrectionRequest | Handover | CameraTolerance


class VolumeStage(Stage[tuple[Input, Received]]):
    name = "volume"
    inputs = (Topic.LOGS, Topic.MANIFESTS, Topic.CORRECTIONS)

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def reconfigure(self, settings: Settings) -> None:
        self._settings = settings

    async def start(self) -> None:
        await asyncio.to_thread(warm_up)

    def prepare(self, message: Received) -> tuple[Input, Received]:
        match message.topic, message.headers.get("type"):
            case Topic.MANIFESTS, _:
                return message.parse(Manifest), message
            case Topic.CORRECTIONS, "handover":
                return message.parse(Handover), message
            case Topic.CORRECTIONS, "tolerance":
                return message.parse(CameraTolerance), message
            case Topic.CORRECTIONS, _:
                return message.parse(CorrectionRequest), message
            case _, "face_end":
                return _checked_face(message.parse(FaceEnd)), message
        return _checked_log(message.parse(Log)), message

    def apply(self, prepared: tuple[Input, Received], state: State) -> Iterable[Message]:
        event, message = prepared
        register = Register(state, message.written_at, self._settings)
        upgrade_state(register)
        register.forget_old()
        match event:
            case Log():
                take_log(register, event)
                return _publish(register, "a log that was lost came")
            case FaceEnd():
                return _take(register, event, {}, register.forgotten_with_pictures_of(event))
            case Manifest():
                if is_repeat(register, event, message.headers):
                    return []
                forgotten = register.forgotten_with_document_of(event)
                return _take(register, event, message.headers, forgotten)
            case Handover():
                take_handover(register, event)
                if recall := event.answers:
                    return _take(register, recall.input, recall.headers, [])
                return _publish(register, "the history's corrections were taken over")
            case CameraTolerance():
                register.put_tolerance(event)
                return []
            case CorrectionRequest():
                return _correct(register, event)


def _take(
    register: Register, event: FaceEnd | Manifest, headers: Mapping[str, str], forgotten: list[str]
) -> list[Message]:
    if forgotten:
        recall = Recall(id=event.id, delivery_ids=forgotten, input=event, headers=dict(headers))
        return [Message.of(recall)]
    if isinstance(event, FaceEnd):
        return _end_face(register, event)
    take_manifest(register, event)
    return _publish(register, "a manifest came", by=headers.get(SENT_BY) or None)


def _end_face(register: Register, face: FaceEnd) -> list[Message]:
    upgrade_open_face(register, face)
    delivery, is_second_reading = take_face(register, face)
    if not face.ends_load:
        del register.changed[delivery.id]
    cause = "its pictures were read again" if is_second_reading else "wood was measured"
    # A repeated end repeats the load, so that pictures run twice show their result again.
    return _publish(register, f"{cause} by {face.camera_id}", repeated=(delivery.id, face.kind))


def _correct(register: Register, request: CorrectionRequest) -> list[Message]:
    delivery, *_ = [restore(register, stored) for stored in request.stored]
    correction, refusal = request.correction, None
    try:
        take_correction(register, delivery, correction)
    except InputError as error:
        refusal = str(error)
    revisions = _publish(
        register,
        "a correction",
        correction_id=correction.id,
        by=correction.by,
        reason=correction.reason,
    )
    answer = Answer(id=correction.id, delivery_id=delivery.id, refusal=refusal)
    return [*revisions, Message.of(answer)]


def _publish(
    register: Register,
    cause: str,
    *,
    repeated: tuple[str, CameraKind] | None = None,
    correction_id: str | None = None,
    by: str | None = None,
    reason: str = "",
) -> list[Message]:
    messages = []
    for delivery in register.changed.values():
        loads = list(_revised_loads(delivery, register.measurements_of(delivery), repeated))
        delivery.version += 1
        revision = Revision(
            id=derive_id("revision", delivery.id, delivery.version),
            delivery=delivery,
            loads=loads,
            replaced_runs=register.replaced_runs.get(delivery.id, []),
            at=register.now,
            cause=cause,
            correction_id=correction_id,
            by=by,
            reason=reason,
        )
        messages += [*(Message.of(each.load) for each in loads), Message.of(revision)]
    return messages


def _revised_loads(
    delivery: Delivery,
    measurements: Mapping[str, Measurements],
    repeated: tuple[str, CameraKind] | None,
) -> Iterator[RevisedLoad]:
    for kind, record in delivery.loads.items():
        if not record.has_ended:
            continue
        load, ends = make_load(delivery, kind, measurements)
        if record.approved:
            load = _frozen(record.approved, load)
        digest = derive_id(load.model_dump_json(exclude={"revision"}))
        if digest != record.digest:
            record.revision, record.digest = record.revision + 1, digest
            _count(record, load)
        elif repeated != (delivery.id, kind):
            continue
        measured = None
        if corrections_of(delivery, kind) and not record.approved:
            measured = make_load(delivery, kind, measurements, corrected=False).load
        yield RevisedLoad(
            load=load.model_copy(update={"revision": record.revision}),
            measured=measured,
            ends=ends if kind == "truck" and not record.approved else None,
        )


def _frozen(approved: Load, now: Load) -> Load:
    """The approved figures, beside what later input would make of them."""
    was, would_be = (
        Proposal(log_count=load.log_count, volume_m3=load.volume_m3, manifest=load.manifest)
        for load in (approved, now)
    )
    return approved.model_copy(update={"proposal": None if would_be == was else would_be})


def _count(record: LoadRecord, load: Load) -> None:
    """A counter cannot fall, so a revision adds only what it gains."""
    is_new, gained_m3 = record.revision == 1, max((load.volume_m3 or 0.0) - record.counted_m3, 0.0)
    record.counted_m3 += gained_m3
    _LOADS.labels(load.kind).inc(is_new)
    _NO_VOLUME.labels(load.kind).inc(is_new and load.log_count > 0 and load.volume_m3 is None)
    _VOLUME.labels(load.kind).inc(gained_m3)


def _checked_log(log: Log) -> Log:
    sizes = log.diameter_mm, log.least_diameter_mm, log.greatest_diameter_mm, log.diameter_px
    if not (1 <= log.number <= MOST_LOGS and all(0 <= (size or 0) < MOST_MM for size in sizes)):
        raise InputError("the log's number or diameter cannot be real")
    return log


def _checked_face(face: FaceEnd) -> FaceEnd:
    if not 0 <= face.log_count <= MOST_LOGS:
        raise InputError(f"a face or run may have {MOST_LOGS:,} logs")
    if not (face.started_at.year in YEARS and face.ended_at.year in YEARS):
        raise InputError(f"the face's time is not from {YEARS[0]} to {YEARS[-1]}")
    if face.signature and len(Signature.from_bytes(face.signature)) != face.log_count:
        raise InputError("the face's signature is not of its logs")
    return face
