"""What is remembered of each load, and when it is published or forgotten."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import get_args

from pydantic import BaseModel

from millsight.config.settings import Settings
from millsight.errors import InputError
from millsight.events.base import CameraKind, derive_id
from millsight.events.loads import Load
from millsight.events.logs import FaceEnd, InLoad, Log
from millsight.events.manifests import Manifest
from millsight.scaling.declared import Declared
from millsight.streams.state import State
from millsight.volume.counting import FaceRecord
from millsight.volume.loads import build_load
from millsight.volume.metrics import count_load

MOST_FACES = 2000
"""A load event with more views or conveyor runs would outgrow a Kafka message."""
_SWEEP_EVERY = timedelta(hours=1)


class _Dated(BaseModel):
    news_at: datetime


class _LoadRecord(_Dated):
    face_keys: list[str] = []
    revision: int = 0
    """0 until a camera has seen the load's end."""
    digest: str = ""
    counted_m3: float = 0.0


class _ManifestRecord(_Dated, Declared):
    pass


@dataclass(frozen=True)
class Ledger:
    """The stage's state at the time of one message. Each face has a small key of its own."""

    state: State
    now: datetime
    settings: Settings

    def add_log(self, log: Log) -> list[Load]:
        changed = self._face(log).add(log)
        return self._revise(log.kind, log.load_id) if changed else []

    def end_face(self, end: FaceEnd) -> list[Load]:
        """A repeated end repeats the load, so that pictures run twice show their result again."""
        self._face(end).close(end)
        return self._revise(end.kind, end.load_id, ended=True) if end.ends_load else []

    def declare(self, manifest: Manifest) -> list[Load]:
        record = _ManifestRecord(news_at=self.now, **dict(Declared.of(manifest)))
        self.state.put(f"manifest/{manifest.load_id}", record)
        kinds = get_args(CameraKind)
        return [load for kind in kinds for load in self._revise(kind, manifest.load_id)]

    def forget_old(self) -> None:
        swept = self.state.get("swept", _Dated)
        if swept and abs(self.now - swept.news_at) < _SWEEP_EVERY:
            return
        self.state.put("swept", _Dated(news_at=self.now))
        # A load's date is renewed only as often as this runs.
        oldest = self.now - timedelta(days=self.settings.scaling.remember_days) - _SWEEP_EVERY
        remembered = set()
        for key in self.state.keys("load/"):
            load = self.state.get(key, _LoadRecord)
            if load and load.news_at < oldest:
                for old in (key, *load.face_keys):
                    self.state.delete(old)
            else:
                remembered.add("manifest/" + key.split("/", 2)[2])
        for key in self.state.keys("manifest/"):
            manifest = self.state.get(key, _ManifestRecord)
            if manifest and manifest.news_at < oldest and key not in remembered:
                self.state.delete(key)

    def _face(self, event: InLoad) -> FaceRecord:
        """The live record of the event's face, which is marked as changed."""
        load_key = f"load/{event.kind}/{event.load_id}"
        face_key = f"face/{derive_id(load_key, event.face_id)}"
        load = self.state.get(load_key, _LoadRecord) or _LoadRecord(news_at=self.now)
        face = self.state.get(face_key, FaceRecord)
        if face is None:
            if len(load.face_keys) >= MOST_FACES:
                raise InputError(f"a load may have {MOST_FACES} views: give each its own load_id")
            load.face_keys.append(face_key)
        if face is None or self.now - load.news_at > _SWEEP_EVERY:
            load.news_at = max(self.now, load.news_at)
            self.state.put(load_key, load)
        face = face or FaceRecord()
        self.state.put(face_key, face)
        return face

    def _revise(self, kind: CameraKind, load_id: str, *, ended: bool = False) -> list[Load]:
        """The load, if it has just ended, or if it had ended before and is now different."""
        key = f"load/{kind}/{load_id}"
        record = self.state.get(key, _LoadRecord)
        if record is None or not (ended or record.revision):
            return []
        faces = [face for name in record.face_keys if (face := self.state.get(name, FaceRecord))]
        declared = self.state.get(f"manifest/{load_id}", _ManifestRecord) or Declared()
        load = build_load(faces, declared, self.settings)
        digest = derive_id(load.model_dump_json())
        if digest == record.digest and not ended:
            return []
        if digest != record.digest:
            record.revision, record.digest = record.revision + 1, digest
            gained_m3 = max((load.volume_m3 or 0.0) - record.counted_m3, 0.0)
            record.counted_m3 += gained_m3
            count_load(load, gained_m3, is_new=record.revision == 1)
            self.state.put(key, record)
        return [load.model_copy(update={"revision": record.revision})]
