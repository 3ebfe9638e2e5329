"""The deliveries that the stage remembers, how they are found, and when they are forgotten."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from pydantic import BaseModel

from millsight.config.settings import Settings
from millsight.events.deliveries import CameraTolerance, Delivery, Measurements
from millsight.events.logs import FaceEnd, Log
from millsight.events.manifests import Manifest
from millsight.events.species import species_key
from millsight.streams.state import State

LOGS_A_BATCH = 32
"""Logs wait for their face's end in batches, so that a checkpoint saves only the last."""
RECENT_TRUCKS = 12
"""Wood with no label is compared with that of so many deliveries."""
REMEMBERED_MANIFESTS = 2000
"""For each label: years of a lorry that comes every day, whose files may all be read again."""
_SWEEP_EVERY = timedelta(hours=6)


class LoadLabel(BaseModel):
    """It outlives its deliveries, so that no id is given twice and no old file counts as news."""

    visit_count: int = 0
    delivery_ids: list[str] = []
    manifest_ids: list[str] = []
    last_sent: dict[str, str] = {}
    """The id of the latest manifest that was taken from a file, and from the topic."""
    forgotten: dict[str, str] = {}
    """The ids of deliveries that only the history has, by their document numbers."""


class Overview(BaseModel):
    swept_at: datetime
    first_visit: int = 0
    """1 after an upgrade: any label may be in the history already."""
    recent_trucks: list[str] = []


class _Pointer(BaseModel):
    delivery_id: str


class _OpenFace(BaseModel):
    news_at: datetime
    batches: set[int] = set()


@dataclass(frozen=True)
class Register:
    """The stage's state at the time of one message."""

    state: State
    now: datetime
    settings: Settings
    changed: dict[str, Delivery] = field(default_factory=dict)
    replaced_runs: dict[str, list[FaceEnd]] = field(default_factory=dict)
    """By the id of their delivery."""

    @property
    def visit(self) -> timedelta:
        return timedelta(hours=self.settings.scaling.visit_hours)

    @property
    def overview(self) -> Overview:
        return self.state.get("overview", Overview) or Overview(swept_at=self.now)

    def get(self, delivery_id: str) -> Delivery | None:
        return self.state.get(f"delivery/{delivery_id}", Delivery)

    def put(self, delivery: Delivery) -> None:
        self.state.put(f"delivery/{delivery.id}", delivery)

    def note_change(self, delivery: Delivery) -> None:
        delivery.news_at = max(delivery.news_at, self.now)
        self.changed[delivery.id] = delivery
        self.put(delivery)

    def label(self, load_id: str) -> LoadLabel:
        """The live record, which is marked as changed."""
        label = self.state.get(f"label/{load_id}", LoadLabel)
        label = label or LoadLabel(visit_count=self.overview.first_visit)
        self.state.put(f"label/{load_id}", label)
        return label

    def labelled(self, load_id: str) -> list[Delivery]:
        """The oldest first."""
        label = self.state.get(f"label/{load_id}", LoadLabel) or LoadLabel()
        return sorted(self._all(label.delivery_ids), key=lambda each: each.wood_at or each.news_at)

    def is_long_past(self, delivery: Delivery) -> bool:
        return self.now - (delivery.wood_at or delivery.news_at) > self.visit

    def open(self, load_id: str, *, named: bool = True) -> Delivery:
        visit = self.label(load_id).visit_count
        delivery = Delivery(
            first_label=load_id, visit=visit, load_id=load_id, named=named, news_at=self.now
        )
        self.enter(delivery)
        return delivery

    def enter(self, delivery: Delivery) -> None:
        """Keep a delivery where its label and its faces lead to it."""
        first = self.label(delivery.first_label)
        first.visit_count = max(first.visit_count, delivery.visit + 1)
        self.list_under(delivery.load_id, delivery)
        for face in delivery.faces:
            self.point_to(delivery, face.end)
        self.put(delivery)

    def list_under(self, load_id: str, delivery: Delivery) -> None:
        if delivery.id not in (listed := self.label(load_id).delivery_ids):
            listed.append(delivery.id)

    def unlist(self, load_id: str, delivery: Delivery) -> None:
        label = self.label(load_id)
        label.delivery_ids = [each for each in label.delivery_ids if each != delivery.id]

    def point_to(self, delivery: Delivery, face: FaceEnd) -> None:
        for key in _pointer_keys(face):
            self.state.put(key, _Pointer(delivery_id=delivery.id))

    def with_face(self, face_id: str) -> list[Delivery]:
        pointer = self.state.get(f"seen/{face_id}", _Pointer)
        return self._all([pointer.delivery_id] if pointer else [])

    def with_pictures_of(self, face: FaceEnd) -> list[Delivery]:
        """The deliveries that last had this face, or some of its pictures."""
        return self._all(self._pointed_to(face))

    def forgotten_with_pictures_of(self, face: FaceEnd) -> list[str]:
        return [each for each in self._pointed_to(face) if not self.get(each)]

    def forgotten_with_document_of(self, manifest: Manifest) -> list[str]:
        forgotten = self.label(manifest.load_id).forgotten
        found = forgotten.get(species_key(manifest.document_number or ""))
        return [found] if found and not self.get(found) else []

    def note_truck(self, delivery: Delivery) -> None:
        overview = self.overview
        others = [each for each in overview.recent_trucks if each != delivery.id]
        overview.recent_trucks = [delivery.id, *others][:RECENT_TRUCKS]
        self.state.put("overview", overview)

    def recent_trucks(self) -> list[Delivery]:
        return self._all(self.overview.recent_trucks)

    def tolerance_of(self, camera_id: str) -> float | None:
        measured = self.state.get(f"tolerance/{camera_id}", CameraTolerance)
        return measured.tolerance if measured else None

    def put_tolerance(self, measured: CameraTolerance) -> None:
        self.state.put(f"tolerance/{measured.camera_id}", measured)

    def measurements(self, face_id: str) -> Measurements | None:
        return self.state.get(f"ends/{face_id}", Measurements)

    def put_measurements(self, face_id: str, measurements: Measurements) -> None:
        self.state.put(f"ends/{face_id}", measurements)

    def measurements_of(self, delivery: Delivery) -> dict[str, Measurements]:
        face_ids = (face.end.face_id for face in delivery.faces)
        return {face_id: self.measurements(face_id) or Measurements() for face_id in face_ids}

    def hold(self, log: Log) -> None:
        """Keep a log until the end of its face comes."""
        self.batch(log.face_id, log.number // LOGS_A_BATCH).add(log)

    def batch(self, face_id: str, index: int) -> Measurements:
        """The live batch, which is marked as changed."""
        face = self.state.get(f"open/{face_id}", _OpenFace) or _OpenFace(news_at=self.now)
        if index not in face.batches or self.now - face.news_at > _SWEEP_EVERY:
            face.batches.add(index)
            face.news_at = max(face.news_at, self.now)
            self.state.put(f"open/{face_id}", face)
        batch = self.state.get(f"batch/{face_id}/{index}", Measurements) or Measurements()
        self.state.put(f"batch/{face_id}/{index}", batch)
        return batch

    def take_held(self, face_id: str) -> Measurements:
        held, face = Measurements(), self.state.get(f"open/{face_id}", _OpenFace)
        for index in sorted(face.batches) if face else ():
            key = f"batch/{face_id}/{index}"
            held.update(self.state.get(key, Measurements) or Measurements())
            self.state.delete(key)
        self.state.delete(f"open/{face_id}")
        return held

    def forget_face(self, delivery: Delivery, face: FaceEnd) -> None:
        self.state.delete(f"ends/{face.face_id}")
        for key in _pointer_keys(face):
            if self.state.get(key, _Pointer) == _Pointer(delivery_id=delivery.id):
                self.state.delete(key)

    def forget_old(self) -> None:
        """The history keeps them, and sends one back with any correction to it."""
        overview = self.state.get("overview", Overview)
        remember = timedelta(days=self.settings.scaling.remember_days)
        if overview and abs(self.now - overview.swept_at) < min(_SWEEP_EVERY, remember):
            return
        self.state.put("overview", self.overview.model_copy(update={"swept_at": self.now}))
        oldest = self.now - remember
        for key in self.state.keys("open/"):
            # Its date is renewed only as often as this runs.
            if (face := self.state.get(key, _OpenFace)) and face.news_at < oldest - _SWEEP_EVERY:
                self.take_held(key.removeprefix("open/"))
        for key in self.state.keys("delivery/"):
            if (delivery := self.state.get(key, Delivery)) and delivery.news_at < oldest:
                self._forget(delivery)

    def _forget(self, delivery: Delivery) -> None:
        self.state.delete(f"delivery/{delivery.id}")
        for face in (record.end for record in delivery.faces):
            self.forget_face(delivery, face)
            self.unlist(face.load_id, delivery)
            # A file may be read again at any time, and must then lead to its delivery.
            if face.reading or face.load_id_given:
                for key in _pointer_keys(face)[: None if face.reading else 1]:
                    if not self.state.get(key, _Pointer):
                        self.state.put(key, _Pointer(delivery_id=delivery.id))
        self.unlist(delivery.load_id, delivery)
        if delivery.loads and (manifest := delivery.manifest) and manifest.document_number:
            label = self.label(delivery.load_id)
            label.forgotten[species_key(manifest.document_number)] = delivery.id
            label.forgotten = dict(list(label.forgotten.items())[-REMEMBERED_MANIFESTS:])
        # A label that was made up for a live camera never comes again.
        if not (delivery.named or any(face.end.reading for face in delivery.faces)):
            self.state.delete(f"label/{delivery.load_id}")

    def _pointed_to(self, face: FaceEnd) -> list[str]:
        pointers = (self.state.get(key, _Pointer) for key in _pointer_keys(face))
        return list(dict.fromkeys(pointer.delivery_id for pointer in pointers if pointer))

    def _all(self, delivery_ids: Iterable[str]) -> list[Delivery]:
        return [found for each in dict.fromkeys(delivery_ids) if (found := self.get(each))]


def _pointer_keys(face: FaceEnd) -> list[str]:
    pictures = (f"picture/{face.camera_id}/{fingerprint}" for fingerprint in face.fingerprints)
    return [f"seen/{face.face_id}", *pictures]
