"""What each camera shows now. It is kept in memory: none of it matters a minute later."""

import threading
from collections import OrderedDict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, TypeAlias

from pydantic import BaseModel

from millsight.config.cameras import CameraSettings
from millsight.events.base import CameraKind
from millsight.events.frames import CameraStatus, FrameResult

CameraState: TypeAlias = Literal[
    "live", "fault", "reconnecting", "silent", "idle", "finished", "waiting"
]

SILENT_AFTER = timedelta(seconds=10)
# A preview and its outlines come on two topics, and either may be a few frames ahead.
PREVIEWS_KEPT = 4
# A browser on a slow link asks for a preview well after it was the newest.
RECENT_PREVIEW_BYTES = 20_000_000
# Any producer can name a camera, so there is a limit; the longest silent goes first.
MAX_CAMERAS = 200


class CameraView(BaseModel):
    camera_id: str
    kind: CameraKind
    state: CameraState
    detail: str | None
    last_frame_at: datetime | None
    frames_per_second: float | None
    shed_frames: int
    preview: FrameResult | None
    """The newest frame whose picture is at `/api/pictures/{picture_id}`."""


@dataclass
class _Camera:
    kind: CameraKind = "conveyor"
    status: CameraStatus | None = None
    fault: str | None = None
    arrivals: deque[datetime] = field(default_factory=lambda: deque(maxlen=90))
    outlines: deque[FrameResult] = field(default_factory=lambda: deque(maxlen=PREVIEWS_KEPT))
    pictures: deque[tuple[str, bytes]] = field(default_factory=lambda: deque(maxlen=PREVIEWS_KEPT))
    preview: tuple[FrameResult, bytes] | None = None

    def pair_up(self) -> None:
        """Outlines are only ever drawn on the very frame in which they were found."""
        pictures = dict(self.pictures)
        for frame in self.outlines:
            if frame.picture_id in pictures:
                self.preview = frame, pictures[frame.picture_id]

    def state(self, now: datetime) -> CameraState:
        fresh = bool(self.arrivals) and now - self.arrivals[-1] < SILENT_AFTER
        said = self.status
        if said and said.state != "streaming":
            # Frames that were queued still arrive for a moment after such news.
            resumed = fresh and self.arrivals[-1] - said.at > SILENT_AFTER
            if not resumed:
                return said.state
        if not self.arrivals:
            return "waiting"
        if self.fault:
            return "fault"
        if fresh:
            return "live"
        return "silent" if self.kind == "conveyor" else "idle"

    def view(self, camera_id: str, now: datetime) -> CameraView:
        state = self.state(now)
        recent = [arrival for arrival in self.arrivals if now - arrival < SILENT_AFTER]
        seconds = (recent[-1] - recent[0]).total_seconds() if recent else 0
        said = self.status.detail if self.status else None
        return CameraView(
            camera_id=camera_id,
            kind=self.kind,
            state=state,
            detail=f"unusable picture: {self.fault}" if state == "fault" else said,
            last_frame_at=self.arrivals[-1] if self.arrivals else None,
            frames_per_second=(len(recent) - 1) / seconds if state == "live" and seconds else None,
            shed_frames=self.status.shed_frames if self.status else 0,
            preview=self.preview[0] if self.preview else None,
        )


class LiveCameras:
    def __init__(self, configured: Mapping[str, CameraSettings]) -> None:
        self._lock = threading.Lock()
        self._cameras = OrderedDict((name, _Camera(c.kind)) for name, c in configured.items())
        self._configured = set(configured)
        self._recent: OrderedDict[str, bytes] = OrderedDict()
        self._recent_bytes = 0

    def reconfigure(self, configured: Mapping[str, CameraSettings]) -> None:
        """A camera that was removed from the settings is forgotten, and a new one waited for."""
        with self._lock:
            for name in self._configured - configured.keys():
                self._cameras.pop(name, None)
            for name, camera in configured.items():
                self._heard_from(name).kind = camera.kind
            self._configured = set(configured)

    def note_frame(self, frame: FrameResult, arrived_at: datetime) -> None:
        with self._lock:
            camera = self._heard_from(frame.camera_id)
            camera.kind, camera.fault = frame.kind, frame.fault
            camera.arrivals.append(arrived_at)
            if frame.picture_id:
                camera.outlines.append(frame)
                camera.pair_up()

    def note_preview(self, camera_id: str, picture_id: str, jpeg: bytes) -> None:
        with self._lock:
            camera = self._heard_from(camera_id)
            camera.pictures.append((picture_id, jpeg))
            camera.pair_up()
            self._recent_bytes += len(jpeg) - len(self._recent.pop(picture_id, b""))
            self._recent[picture_id] = jpeg
            while self._recent_bytes > RECENT_PREVIEW_BYTES:
                self._recent_bytes -= len(self._recent.popitem(last=False)[1])

    def note_status(self, status: CameraStatus) -> None:
        with self._lock:
            camera = self._heard_from(status.camera_id)
            camera.kind, camera.status = status.kind, status

    def views(self, now: datetime) -> list[CameraView]:
        with self._lock:
            return [self._cameras[name].view(name, now) for name in sorted(self._cameras)]

    def picture(self, picture_id: str) -> bytes | None:
        with self._lock:
            for camera in self._cameras.values():
                if camera.preview and camera.preview[0].picture_id == picture_id:
                    return camera.preview[1]
            return self._recent.get(picture_id)

    def _heard_from(self, camera_id: str) -> _Camera:
        camera = self._cameras.setdefault(camera_id, _Camera())
        self._cameras.move_to_end(camera_id)
        if len(self._cameras) > MAX_CAMERAS:
            self._cameras.popitem(last=False)
        return camera
