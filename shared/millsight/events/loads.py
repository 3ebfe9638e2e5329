"""A finished load."""

from typing import Literal, TypeAlias

from pydantic import AwareDatetime

from millsight.events.base import CameraKind, EndSeen, Event, Record, Topic
from millsight.events.doubts import Doubt
from millsight.events.logs import VolumeBasis

LengthSource: TypeAlias = Literal["camera", "manifest", "scaler"]


class Face(Record):
    """One camera's view of a stack, or one run of a conveyor, with all that its volume needs."""

    face_id: str
    camera_id: str
    stack: int = 1
    log_count: int
    picture_id: str | None = None
    width: int | None = None
    height: int | None = None
    gross_area_m2: float | None = None
    faulty_frames: int = 0
    length_m: float | None = None
    length_source: LengthSource = "camera"
    end_seen: EndSeen = "mixed"
    distance_tolerance: float = 0.0
    """How far the distance to the ends may vary, as a share of it."""
    scale_error: float = 0.0
    """The standard error of the calibration's scale, as a share of it."""
    unjoined: bool = False
    """Its pictures could not be joined to earlier ones, which may show some of the same logs."""
    overlap_log_count: int = 0
    """How many logs those pictures may share with it, going by its ends at the picture's edge."""
    doubts: list[Doubt] = []


class Stack(Record):
    """The faces of a stack are combined, never added."""

    stack: int
    faces: list[Face]
    log_count: int
    volume_m3: float | None = None
    volume_basis: VolumeBasis | None = None
    gross_volume_m3: float | None = None


class SpeciesTally(Record):
    species: str | None
    """Null counts the logs of unknown species."""
    log_count: int
    volume_m3: float | None = None
    log_ids: list[str] = []
    """The most confident of them, as evidence."""


class TradeVolume(Record):
    """The load by a rule that is not in cubic metres."""

    rule: str
    volume: float
    unit: str


class LoadTotals(Record):
    stacks: list[Stack]
    log_count: int
    estimated_log_count: int = 0
    """Logs that were counted but not measured, and are taken to be of their stack's mean size."""
    volume_m3: float | None = None
    volume_interval_m3: tuple[float, float] | None = None
    """95% interval."""
    no_volume_reason: str | None = None
    trade_volume: TradeVolume | None = None
    gross_volume_m3: float | None = None
    """Face area times log length, air and bark included."""
    solid_share: float | None = None
    """The share of the faces that is wood."""
    diameter_classes: dict[str, int] = {}
    species_mix: list[SpeciesTally] = []
    notes: list[str] = []
    """What a scaler should know, though it needs no action."""
    doubts: list[Doubt] = []
    """Why the figures may be wrong. A load with any needs review."""


class Load(LoadTotals, Event):
    """What the gate or the conveyor saw of one load: the two are separate events, never summed."""

    topic = Topic.LOADS

    type: Literal["load"] = "load"
    revision: int = 1
    """A later face or manifest repeats the `id` with a higher revision, which replaces this."""
    load_id: str
    kind: CameraKind
    started_at: AwareDatetime
    ended_at: AwareDatetime
    species_models: list[str] = []

    @property
    def key(self) -> str:
        return self.load_id
