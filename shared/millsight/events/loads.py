"""A finished load."""

from typing import Literal

from pydantic import AwareDatetime

from millsight.events.base import CameraKind, Event, Record, Topic
from millsight.events.logs import VolumeBasis


class Face(Record):
    face_id: str
    camera_id: str
    log_count: int
    picture_id: str | None = None
    width: int | None = None
    height: int | None = None
    gross_area_m2: float | None = None


class Stack(Record):
    """The faces of a stack are combined, never added."""

    stack: int
    faces: list[Face]
    log_count: int
    volume_m3: float | None = None
    volume_basis: VolumeBasis | None = None


class SpeciesTally(Record):
    species: str | None
    """Null counts the logs of unknown species."""
    log_count: int
    volume_m3: float | None = None
    log_ids: list[str] = []
    """The most confident of them, as evidence."""


class Load(Event):
    """What the gate or the conveyor saw of one load: the two are separate events, never summed."""

    topic = Topic.LOADS

    type: Literal["load"] = "load"
    revision: int = 1
    """A later face or manifest repeats the `id` with a higher revision, which replaces this."""
    load_id: str
    kind: CameraKind
    started_at: AwareDatetime
    ended_at: AwareDatetime
    stacks: list[Stack]
    log_count: int
    volume_m3: float | None = None
    volume_interval_m3: tuple[float, float] | None = None
    """95% interval."""
    no_volume_reason: str | None = None
    gross_volume_m3: float | None = None
    solid_share: float | None = None
    diameter_classes: dict[str, int] = {}
    species_mix: list[SpeciesTally] = []
    species_models: list[str] = []

    @property
    def key(self) -> str:
        return self.load_id
