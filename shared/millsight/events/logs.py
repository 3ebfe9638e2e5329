"""Each physical log, the end of its face, and its bin."""

from typing import Literal, TypeAlias

from pydantic import AwareDatetime

from millsight.events.base import CameraKind, EndSeen, Event, Record, Topic
from millsight.events.doubts import Doubt
from millsight.events.frames import Ellipse

ClosedBy: TypeAlias = Literal[
    "load_end", "next_load", "next_stack", "new_view", "quiet", "source_end"
]
ScaleSource: TypeAlias = Literal["camera", "header", "markers", "scaler"]


class InLoad(Event):
    """An event from one face of one stack of a load, or from one run of a conveyor."""

    camera_id: str
    kind: CameraKind
    load_id: str
    stack: int = 1
    """Numbered from 1 along the truck."""
    face_id: str
    """One camera's unbroken view of the stack."""

    @property
    def key(self) -> str:
        return self.load_id


class VolumeBasis(Record):
    """What a volume rests on."""

    rule: str
    length_m: float
    length_source: Literal["camera", "manifest", "scaler"]
    bark: Literal["under", "over", "deducted", "partly under"]
    bark_assumed: bool = False
    """Most ends show no ring of bark. If it is as pale as the wood, the volume includes it."""
    end_seen: EndSeen


class MeasuredLog(InLoad):
    number: int = 1
    """1, 2, 3... within the face, with no gaps."""
    seen_at: AwareDatetime
    """Capture time of the frame in which the log crossed the decision line, or was first seen."""
    read_at: AwareDatetime
    """Where the sorting deadline starts: `seen_at`, or when a recording's frame was read."""
    frame_id: str
    frame_count: int
    score: float
    ellipse: Ellipse
    """In the face's picture for a stack; in the frame for a conveyor."""
    diameter_px: float
    diameter_mm: float | None = None
    least_diameter_mm: float | None = None
    greatest_diameter_mm: float | None = None
    under_bark: bool
    bark_assumed: bool = False
    """No ring of bark shows, and the camera's `pale_bark` is not set."""
    cut_by_edge: bool = False
    volume_m3: float | None = None
    volume_basis: VolumeBasis | None = None


class End(MeasuredLog):
    topic = Topic.ENDS

    type: Literal["end"] = "end"
    crops: list[bytes]
    """The best views of the cut face."""


class Candidate(Record):
    species: str
    probability: float


class Log(MeasuredLog):
    topic = Topic.LOGS

    type: Literal["log"] = "log"
    species: str | None = None
    species_confidence: float | None = None
    species_reason: str | None = None
    """Why the species is unknown."""
    species_candidates: list[Candidate] = []
    species_model: str | None = None
    """The version of the model."""
    picture_id: str | None = None
    """The crop on the pictures topic."""


class FaceEnd(InLoad):
    """Travels behind the logs of a face, on `ends` and then on `logs`."""

    topic = Topic.ENDS

    type: Literal["face_end"] = "face_end"
    started_at: AwareDatetime
    ended_at: AwareDatetime
    log_count: int
    frame_count: int = 1
    faulty_frames: int = 0
    """Frames of the load that a camera fault spoilt: logs may have passed unseen."""
    ends_load: bool
    """No further stack of this load follows from this camera."""
    closed_by: ClosedBy
    picture_id: str | None = None
    """A picture of the whole face; its logs' ellipses are in `width` x `height` pixels."""
    width: int | None = None
    height: int | None = None
    mm_per_px: float | None = None
    """Of a picture in which no end was found, for the ends that a scaler draws in it."""
    gross_area_m2: float | None = None
    """Of the whole face, air and bark included."""
    log_length_m: float | None = None
    """From the camera's settings or the frames' header."""
    scale_error: float = 0.0
    """The standard error of the calibration's scale at these logs, as a share of it."""
    scale_source: ScaleSource = "camera"
    detector_model: str | None = None
    """The version of the model that found its ends."""
    count_tolerance: float = 0.0
    """The share by which the count may be off, 19 times in 20."""
    reading: str | None = None
    """Names the pass over a recording, with its settings, that gave this face."""
    fingerprints: list[int] = []
    """Of a few of its pictures, by which a second reading of them is known."""
    unjoined: bool = False
    """Its pictures could not be joined to earlier ones, which may show some of the same logs."""
    overlap_log_count: int = 0
    """How many logs those pictures may share with it, going by its ends at the picture's edge."""
    doubts: list[Doubt] = []
    stack_given: bool = False
    """The frames had a `stack` header. Otherwise `stack` is this camera's own numbering."""
    load_id_given: bool = True
    """False if the frames had no `load_id`, so that one was made up."""
    signature: bytes | None = None
    """The places, sizes and grain of a stack's ends, by which its wood is known again."""


class Decision(Event):
    topic = Topic.DECISIONS

    type: Literal["decision"] = "decision"
    log_id: str
    camera_id: str
    load_id: str
    bin: int | None
    """Null when a live camera's decision expired."""
    rule: int | None = None
    """The rule that fitted, numbered from 1."""
    rule_name: str | None = None
    """Its name, or else what it asks for."""
    reason: str
    expired: bool
    """Past its deadline, so never shown to the PLC."""
    decided_at: AwareDatetime
    latency_ms: float
    """From the capture of the frame in which the log crossed, or from reading a recording's."""
    deadline_ms: float | None = None
    clock_skew_ms: float = 0
    """How far at least the camera's clock was ahead. The latency allows for it."""
    diameter_mm: float | None = None
    species: str | None = None

    @property
    def key(self) -> str:
        return self.camera_id
