"""How a camera's connection is doing."""

from typing import Literal, TypeAlias

from pydantic import AwareDatetime

from millsight.events.base import CameraKind, Event, Topic

CameraState: TypeAlias = Literal["streaming", "reconnecting", "finished"]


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
