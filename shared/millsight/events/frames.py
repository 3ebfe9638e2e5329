"""What one frame shows, and how its camera's connection is doing."""

from typing import Literal, TypeAlias

from pydantic import AwareDatetime

from millsight.events.base import CameraKind, Event, Record, Topic
from millsight.events.doubts import Doubt

CameraState: TypeAlias = Literal["streaming", "reconnecting", "finished"]


class Ellipse(Record):
    x: float
    y: float
    major: float
    """The greatest diameter, in pixels."""
    minor: float
    """The least diameter, in pixels."""
    angle_deg: float
    """Of the greatest diameter, clockwise from the horizontal."""


class SeenEnd(Record):
    """One log end in one picture. Lengths in millimetres are null with no calibration."""

    box: tuple[float, float, float, float]
    """x, y, width and height, enclosing the bark."""
    score: float
    ellipse: Ellipse
    diameter_px: float
    """Of the circle of equal area."""
    diameter_mm: float | None = None
    least_diameter_mm: float | None = None
    greatest_diameter_mm: float | None = None
    under_bark: bool
    bark_assumed: bool = False
    """No ring of bark shows. If the bark is as pale as the wood, the diameter includes it."""
    cut_by_edge: bool
    species: str | None = None


class FrameResult(Event):
    topic = Topic.DETECTIONS

    type: Literal["frame"] = "frame"
    camera_id: str
    kind: CameraKind
    frame_id: str
    captured_at: AwareDatetime
    width: int
    height: int
    logs: list[SeenEnd]
    searched: bool = True
    """False for a frame of a video that was passed over. `logs` are then the last ones found,
    carried on by the belt."""
    fault: str | None = None
    """Why the frame shows nothing usable: it is then not an empty belt."""
    doubts: list[Doubt] = []
    """Of a truck camera's frame that had the second look: why `logs` may be wrong."""
    picture_id: str | None = None
    """A preview on the pictures topic, about once a second."""

    @property
    def key(self) -> str:
        return self.camera_id


class CameraStatus(Event):
    topic = Topic.CAMERAS

    type: Literal["camera"] = "camera"
    camera_id: str
    kind: CameraKind
    at: AwareDatetime
    state: CameraState
    detail: str | None = None
    """What is wrong with the connection."""
    shed_frames: int = 0
    """Dropped at the source since ingest started, because the pipeline was behind."""

    @property
    def key(self) -> str:
        return self.camera_id
