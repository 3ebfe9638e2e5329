"""The stacks of recent deliveries, so that one which comes again under another load is known."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from pydantic import AwareDatetime, BaseModel, ConfigDict

from millsight.events.alerts import StackSighting
from millsight.events.base import derive_id
from millsight.events.deliveries import Delivery
from millsight.events.loads import Load
from millsight.events.logs import FaceEnd
from millsight.fraud.findings import Finding, delivered_twice
from millsight.streams.state import State
from millsight.vision.reidentification.index import StackIndex, index_entry
from millsight.vision.reidentification.signature import Signature

LEAST_SHARE = 0.3
"""Of either face's ends. A few that are shared belong to a neighbouring pile in the margin."""


class _StoredFace(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    delivery_key: str
    sighting: StackSighting
    noted_at: AwareDatetime
    entry: bytes
    twins: list[str] = []
    """The keys of faces with the same wood."""


class _FacesOfDelivery(BaseModel):
    keys: list[str] = []


class DeliveredStacks:
    def __init__(self, state: State, memory: timedelta) -> None:
        self.state = state
        self._memory = memory
        self._index = StackIndex()
        for key in state.keys("stack/"):
            if stored := state.get(key, _StoredFace):
                self._index.add(key, stored.entry)

    def update(self, delivery: Delivery, load: Load, now: datetime) -> set[str]:
        """Remember the faces that the load now has. Returns the deliveries that share wood."""
        shown = {face.face_id for face in load.faces if face.counted}
        faces = {
            f"stack/{derive_id(delivery.key, face.face_id, face.signature.hex())}": face
            for face in (record.end for record in delivery.faces)
            if face.signature and face.face_id in shown
        }
        before = self._keys_of(delivery.key)
        concerned = {twin.delivery_key for _, twin in self._twins(before)}
        noted_at = min((face.noted_at for face in self._all(before)), default=now)
        for key in set(before) - faces.keys():
            self._forget(key)
        for key, face in faces.items():
            sighting = StackSighting(
                load_event_id=load.id,
                load_id=load.load_id,
                supplier=load.manifest.supplier if load.manifest else None,
                at=load.arrived_at or load.started_at,
                picture_id=face.picture_id,
            )
            stored = self.state.get(key, _StoredFace) or self._add(
                key, face, delivery.key, sighting, noted_at
            )
            stored.sighting = sighting
            self.state.put(key, stored)
        if faces:
            self.state.put(f"stacks/{delivery.key}", _FacesOfDelivery(keys=list(faces)))
        else:
            self.state.delete(f"stacks/{delivery.key}")
        return concerned | {twin.delivery_key for _, twin in self._twins(list(faces))}

    def finding(self, delivery_key: str) -> Finding | None:
        """Against the later delivery only, and naming the first."""

        def order(face: _StoredFace) -> tuple[datetime, datetime, str]:
            return face.sighting.at, face.noted_at, face.delivery_key

        repeats = [
            (twin, own)
            for own, twin in self._twins(self._keys_of(delivery_key))
            if order(twin) < order(own) and own.sighting.at - twin.sighting.at <= self._memory
        ]
        if not repeats:
            return None
        first, again = min(repeats, key=lambda pair: order(pair[0]))
        return delivered_twice(first.sighting, again.sighting)

    def forget_old(self, now: datetime, oldest_case: datetime) -> None:
        """A face with a twin stays as long as its case, so that its alert does not lose ground."""
        for key in self.state.keys("stack/"):
            stored = self.state.get(key, _StoredFace)
            if stored and stored.noted_at < (oldest_case if stored.twins else now - self._memory):
                self._forget(key)
                if not any(self._all(self._keys_of(stored.delivery_key))):
                    self.state.delete(f"stacks/{stored.delivery_key}")

    def _add(
        self, key: str, face: FaceEnd, delivery_key: str, sighting: StackSighting, now: datetime
    ) -> _StoredFace:
        signature = Signature.from_bytes(face.signature or b"")
        stored = _StoredFace(
            delivery_key=delivery_key, sighting=sighting, noted_at=now, entry=index_entry(signature)
        )
        for other_key, match in self._index.find(signature):
            other = self.state.get(other_key, _StoredFace)
            is_much = max(match.share_of_one, match.share_of_other) >= LEAST_SHARE
            if other and other.delivery_key != delivery_key and is_much:
                stored.twins.append(other_key)
                other.twins.append(key)
                self.state.put(other_key, other)
        self._index.add(key, stored.entry)
        return stored

    def _forget(self, key: str) -> None:
        self.state.delete(key)
        if key in self._index:
            self._index.remove(key)

    def _keys_of(self, delivery_key: str) -> list[str]:
        return (
            self.state.get(f"stacks/{delivery_key}", _FacesOfDelivery) or _FacesOfDelivery()
        ).keys

    def _all(self, keys: list[str]) -> Iterator[_StoredFace]:
        return (stored for key in keys if (stored := self.state.get(key, _StoredFace)))

    def _twins(self, keys: list[str]) -> Iterator[tuple[_StoredFace, _StoredFace]]:
        return ((own, twin) for own in self._all(keys) for twin in self._all(own.twins))
