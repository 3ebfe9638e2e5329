"""A finished load."""

from datetime import datetime
from typing import Any, Literal, TypeAlias

from pydantic import AwareDatetime

from millsight.events.base import CameraKind, EndSeen, Event, Record, Topic
from millsight.events.doubts import Doubt
from millsight.events.logs import ScaleSource, VolumeBasis
from millsight.events.manifests import Manifest

LengthSource: TypeAlias = Literal["camera", "manifest", "scaler"]


class Face(Record):
    """One camera's view of a stack, or one run of a conveyor, with all that its volume needs."""

    face_id: str
    camera_id: str
    stack: int = 1
    side: int = 1
    """Faces of one side of a stack show different logs. Its sides show the same logs."""
    counted: bool = True
    """False where another face stands for its logs."""
    log_count: int
    cut_count: int = 0
    """Ends whose outline was completed beyond the picture's edge."""
    count_tolerance: float = 0.0
    """The share by which the count may be off, 19 times in 20."""
    picture_id: str | None = None
    width: int | None = None
    height: int | None = None
    gross_area_m2: float | None = None
    faulty_frames: int = 0
    length_m: float | None = None
    length_source: LengthSource = "camera"
    end_seen: EndSeen = "mixed"
    mm_per_px: float | None = None
    """The median over its ends, in the pixels of its picture."""
    scale_source: ScaleSource = "camera"
    detector_model: str | None = None
    distance_tolerance: float = 0.0
    """How far the distance to the ends may vary, as a share of it."""
    scale_error: float = 0.0
    """The standard error of the calibration's scale, as a share of it."""
    measured_tolerance: float | None = None
    """From calipers. It stands for the last two, and for `diameter_tolerance`."""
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
    estimated: bool = False
    """No camera saw it: a scaler entered its outer measures."""


class SpeciesTally(Record):
    species: str | None
    """Null counts the logs of unknown species."""
    log_count: int
    volume_m3: float | None = None
    log_ids: list[str] = []
    """The most confident of them, as evidence."""


class Assortment(Record):
    """The logs of one species, diameter class and grade."""

    species: str | None
    diameter_class: str | None
    grade: str | None
    log_count: int
    volume_m3: float | None
    culled_log_count: int
    culled_volume_m3: float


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
    culled_log_count: int = 0
    """These are in `log_count`."""
    volume_m3: float | None = None
    """Without the culled logs."""
    culled_volume_m3: float = 0.0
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
    assortments: list[Assortment] = []
    notes: list[str] = []
    """What a scaler should know, though it needs no action."""
    doubts: list[Doubt] = []
    """Why the figures may be wrong. A load with any needs review."""


class Approval(Record):
    by: str | None
    at: AwareDatetime


class Proposal(Record):
    """What an approved load would become if it were reopened."""

    log_count: int
    volume_m3: float | None
    manifest: Manifest | None


class Load(LoadTotals, Event):
    """What the gate or the conveyor saw of one load: the two are separate events, never summed."""

    topic = Topic.LOADS

    type: Literal["load"] = "load"
    revision: int = 1
    """A later face, manifest or correction repeats the `id` with a higher revision."""
    load_id: str
    """A label, which other deliveries may bear too."""
    delivery_id: str | None = None
    """The same at the gate and on the conveyor."""
    kind: CameraKind
    status: Literal["open", "approved", "void"] = "open"
    """A void load has no logs."""
    approval: Approval | None = None
    proposal: Proposal | None = None
    arrived_at: AwareDatetime | None = None
    """The time that it is booked on, which no revision moves."""
    started_at: AwareDatetime
    ended_at: AwareDatetime
    manifest: Manifest | None = None
    correction_count: int = 0
    species_models: list[str] = []
    settings: dict[str, Any] = {}
    """The `[scaling]` settings behind it."""

    @property
    def faces(self) -> list[Face]:
        return [face for stack in self.stacks for face in stack.faces]

    @property
    def booked_at(self) -> datetime:
        """The first release's loads have no `arrived_at`."""
        return self.arrived_at or self.ended_at

    @property
    def needs_review(self) -> bool:
        return bool(self.doubts) and self.status == "open"

    @property
    def key(self) -> str:
        return self.load_id
