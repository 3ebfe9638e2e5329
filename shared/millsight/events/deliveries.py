"""A delivery's record: all that its loads are made from. It passes between millsight's stages."""

import zlib
from base64 import b64decode, b64encode
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    TypeAdapter,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from millsight.config.scaling import ScalingSettings
from millsight.events.base import CameraKind, EndSeen, Event, Record, Topic, derive_id
from millsight.events.corrections import Correction
from millsight.events.doubts import Doubt
from millsight.events.frames import Ellipse
from millsight.events.loads import Load
from millsight.events.logs import FaceEnd, Log, VolumeBasis
from millsight.events.manifests import Manifest

MOST_LOGS = 200_000
"""Of one face or run. A load that has so many takes no more."""
YEARS = range(1970, 2200)
UPLOAD_CAMERA = "upload"
FROM_FILE = "from_file"
"""A manifest's header: the ids of all that the files give under its label, between spaces."""
SENT_BY = "sent_by"
"""A manifest's header when a person sent it, who means it even if it was sent before."""


class _Mutable(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class MeasuredEnd(NamedTuple):
    """What a load needs of a log. A tuple, because weeks of them are kept."""

    log_id: str | None
    """Null where it derives from the face and the log's number, as the tracker's do."""
    outline: tuple[float, float, float, float, float] | None
    """The fields of its `Ellipse`. Null on a conveyor, whose ends nobody corrects."""
    diameter_px: float
    diameter_mm: float | None
    least_diameter_mm: float | None
    greatest_diameter_mm: float | None
    under_bark: bool
    cut_by_edge: bool
    species: str | None
    species_confidence: float | None
    picture_id: str | None
    bark_assumed: bool = False


_ENDS = TypeAdapter(dict[int, MeasuredEnd])


def _packed(ends: dict[int, MeasuredEnd]) -> str:
    """A shift's logs must fit in one message, and a fortnight's in memory."""
    return b64encode(zlib.compress(_ENDS.dump_json(ends), 3)).decode()


def _unpacked(ends: object, validate: ValidatorFunctionWrapHandler) -> object:
    is_packed = isinstance(ends, str)
    return (
        _ENDS.validate_json(zlib.decompress(b64decode(str(ends)))) if is_packed else validate(ends)
    )


class Measurements(_Mutable):
    """The logs of one face, as the camera measured them."""

    ends: Annotated[
        dict[int, MeasuredEnd], WrapValidator(_unpacked), PlainSerializer(_packed, when_used="json")
    ] = {}
    """By their numbers, so that a log that is delivered twice is here once."""
    basis: VolumeBasis | None = None
    species_models: list[str] = []

    def add(self, log: Log) -> None:
        at, is_at_gate = log.ellipse, log.kind == "truck"
        self.ends[log.number] = MeasuredEnd(
            None if log.id == derive_id(log.face_id, log.number) else log.id,
            (at.x, at.y, at.major, at.minor, at.angle_deg) if is_at_gate else None,
            log.diameter_px,
            log.diameter_mm,
            log.least_diameter_mm,
            log.greatest_diameter_mm,
            log.under_bark,
            log.cut_by_edge,
            log.species,
            log.species_confidence,
            log.picture_id if is_at_gate else None,
            log.bark_assumed,
        )
        self.basis = log.volume_basis or self.basis
        if log.species_model and log.species_model not in self.species_models:
            self.species_models.append(log.species_model)

    def update(self, other: Self) -> None:
        self.ends |= other.ends
        self.basis = other.basis or self.basis
        self.species_models = sorted({*self.species_models, *other.species_models})


class FaceRecord(_Mutable):
    """A face, with what the settings of its camera were when it came."""

    end: FaceEnd
    length_m: float | None = None
    length_source: Literal["camera", "scaler"] = "camera"
    end_seen: EndSeen = "mixed"
    distance_tolerance: float = 0.0
    measured_tolerance: float | None = None


class LoadRecord(_Mutable):
    """What the gate, or the conveyor, has seen of a delivery."""

    arrived_at: AwareDatetime
    settings: ScalingSettings
    """As they were when its latest face came: a correction years later is scaled by the same."""
    faces: list[FaceRecord] = []
    doubts: list[Doubt] = []
    has_ended: bool = False
    """It is published once a camera has seen its end."""
    revision: int = 0
    digest: str = ""
    """Of the latest revision."""
    approved: Load | None = None
    """The figures that are frozen."""
    counted_m3: float = 0.0
    """What the metrics hold of it."""


class Declaration(Record):
    """A manifest, as it came."""

    manifest: Manifest
    at: AwareDatetime
    late: bool = False
    """It came when the visit was over, so the label's next delivery may prove to be nearer."""
    renumbers: bool = False
    """It came after the wood with another document number, perhaps that of the next delivery."""


class Delivery(_Mutable):
    """One visit. With no load, it is a manifest that waits for its wood."""

    first_label: str
    visit: int = 0
    """How many deliveries had that label before. All its ids derive from these two."""
    load_id: str
    named: bool = True
    """False while its label is one that millsight made up."""
    version: int = 0
    news_at: AwareDatetime
    """When its latest input was written."""
    wood_at: AwareDatetime | None = None
    """When its latest new wood was. No correction, second reading or later sawing renews this."""
    declarations: list[Declaration] = []
    rival: Manifest | None = None
    """Another manifest under its label, which waits and may be meant for this delivery."""
    loads: dict[CameraKind, LoadRecord] = {}
    corrections: list[Correction] = []
    lacks_history: bool = False
    """It comes from the first release's state, which held no supplier and no end's place."""

    @property
    def key(self) -> str:
        return f"{self.first_label} (visit {self.visit + 1})" if self.visit else self.first_label

    @property
    def id(self) -> str:
        return derive_id("delivery", self.key)

    def load_event_id(self, kind: CameraKind) -> str:
        return derive_id("load", kind, self.key)

    @property
    def manifest(self) -> Manifest | None:
        merged = None
        for each in self.declarations:
            merged = merged.corrected_by(each.manifest) if merged else each.manifest
        return merged

    @property
    def faces(self) -> list[FaceRecord]:
        return [face for load in self.loads.values() for face in load.faces]

    def status(self, kind: CameraKind) -> Literal["open", "approved", "void"]:
        for correction in reversed(self.corrections):
            if correction.kind == kind:
                match correction.change.action:
                    case "approve":
                        return "approved"
                    case "void":
                        return "void"
                    case "reopen":
                        break
        return "open"


@dataclass(slots=True, kw_only=True)
class LoadEnd:
    """One end of a load, with the corrections to it and its part of the load's volume."""

    number: int = 0
    """Face by face in reading order, then the added ones. No correction changes it."""
    log_id: str
    face_id: str
    stack: int = 1
    ellipse: Ellipse | None = None
    """Null for a log of which nothing is known but that it is there."""
    diameter_px: float | None = None
    diameter_mm: float | None = None
    least_diameter_mm: float | None = None
    greatest_diameter_mm: float | None = None
    under_bark: bool = True
    bark_assumed: bool = False
    cut_by_edge: bool = False
    species: str | None = None
    species_confidence: float | None = None
    picture_id: str | None = None
    added_by_edit: int | None = None
    resized: bool = False
    removed: bool = False
    culled: bool = False
    grade: str | None = None
    own_length_m: float | None = None
    """Where a scaler gave it another length than its stack's."""
    marked: bool = False
    """A scaler has given it a species, length or grade, or culled it."""
    counted: bool = False
    """Each log is counted by one of its ends, however many pictures show it."""
    diameter_class: str | None = None
    volume_m3: float | None = None
    """These add up to the load's. A culled log's is 0."""
    culled_volume_m3: float = 0.0


class RevisedLoad(Record):
    load: Load
    measured: Load | None = None
    """The same before any correction; null where there is none."""
    ends: list[LoadEnd] | None = None
    """Null on a conveyor, and where they are frozen as they were."""


class Revision(Event):
    """A delivery after one input: what changed, and who or what changed it."""

    topic = Topic.DELIVERIES

    type: Literal["revision"] = "revision"
    delivery: Delivery
    loads: list[RevisedLoad] = []
    replaced_runs: list[FaceEnd] = []
    """Of a conveyor, for which a second reading now stands."""
    at: AwareDatetime
    cause: str
    correction_id: str | None = None
    by: str | None = None
    reason: str = ""

    @property
    def key(self) -> str:
        return self.delivery.id


class Answer(Event):
    """Follows the revisions that a correction made. It has the correction's id."""

    topic = Topic.DELIVERIES

    type: Literal["answer"] = "answer"
    delivery_id: str
    refusal: str | None = None

    @property
    def key(self) -> str:
        return self.delivery_id


class StoredDelivery(Record):
    """The history's copy, for a volume stage that no longer has its own."""

    delivery: Delivery
    measurements: dict[str, Measurements]
    """By face."""


class CorrectionRequest(Event):
    """It has the correction's id."""

    topic = Topic.CORRECTIONS

    type: Literal["correction"] = "correction"
    correction: Correction
    stored: list[StoredDelivery] = Field(min_length=1)
    """The delivery to correct, and any other that the correction is about."""

    @property
    def key(self) -> str:
        return self.stored[0].delivery.id


class CameraTolerance(Event):
    """What calipers have shown of a camera. It holds for the faces that come afterwards."""

    topic = Topic.CORRECTIONS

    type: Literal["tolerance"] = "tolerance"
    camera_id: str
    tolerance: float | None = Field(ge=0, le=10)
    """Null goes back to the assumed ones."""
    by: str
    at: AwareDatetime

    @property
    def key(self) -> str:
        return self.camera_id


class Recall(Event):
    """An input about deliveries that the volume stage has forgotten. It comes back with them."""

    topic = Topic.DELIVERIES

    type: Literal["recall"] = "recall"
    delivery_ids: list[str]
    input: FaceEnd | Manifest = Field(discriminator="type")
    headers: dict[str, str] = {}

    @property
    def key(self) -> str:
        return "recall"


class Handover(Event):
    """What the history holds, for a volume stage that is newer than it or has forgotten."""

    topic = Topic.CORRECTIONS

    type: Literal["handover"] = "handover"
    recent: list[StoredDelivery]
    older: list[tuple[str, int, list[str]]]
    """The first label and visit of each, not to be used again, and the ids of its manifests."""
    answers: Recall | None = None

    @property
    def key(self) -> str:
        return "handover"
