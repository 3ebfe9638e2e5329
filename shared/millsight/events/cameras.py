"""How a camera's connection is doing."""

from typing import Literal

from pydantic import AwareDatetime

from millsight.events.base import CameraKind, Event, Topic


class CameraStatus(Event):
    topic = Topic.CAMERAS

    type: Literal["camera"] = "camera"
    camera_id: str
    kind: CameraKind
    at: AwareDatetime
    state: Literal["streaming", "reconnecting", "finished"]
    detail: str | None = None
    shed_frames: int = 0

    @property
    def key(self) -> str:
        return self.camera_id
