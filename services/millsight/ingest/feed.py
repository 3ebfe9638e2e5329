"""One camera's way into the pipeline: its frames, its status and its metrics."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

from prometheus_client import Counter, Gauge

from millsight.config.settings import Settings
from millsight.errors import InputError
from millsight.events.base import Topic, derive_id
from millsight.events.frame_headers import FrameHeaders, picture_limit_bytes
from millsight.events.frames import CameraState, CameraStatus
from millsight.ingest.frames import SourceFrame
from millsight.streams.messages import Message
from millsight.streams.publisher import Publisher
from millsight.telemetry import health

FRAMES = Counter(
    "millsight_ingest_frames", "Frames that were sent, shed or refused", ["camera", "outcome"]
)
RECONNECTIONS = Counter("millsight_camera_reconnections", "Failed connections", ["camera"])
UP = Gauge("millsight_camera_up", "Whether the source is giving frames", ["camera"])

_REMEDY = (
    "Check the camera's power and cable, or its folder, and then its address in Set-up. "
    "Logs that pass meanwhile are not counted."
)


class Feed:
    def __init__(
        self,
        camera_id: str,
        settings: Settings,
        publisher: Publisher,
        on_problem: Callable[[str], None],
    ) -> None:
        self.camera_id = camera_id
        self.kind = settings.camera(camera_id).kind
        self.limit_bytes = picture_limit_bytes(settings.streams.max_message_mb)
        self._publisher = publisher
        self._on_problem = on_problem
        self._shed_frames = 0
        self._reported: tuple[CameraState, str | None, int] | None = None
        self._sent, self._shed, self._refused = (
            FRAMES.labels(camera_id, outcome) for outcome in ("sent", "shed", "refused")
        )
        self._reconnections = RECONNECTIONS.labels(camera_id)

    async def send(self, frame: SourceFrame) -> None:
        """Waits while the pipeline is behind. A frame that is too large is named and left out."""
        headers = FrameHeaders(
            frame_id=frame.frame_id,
            captured_at=frame.captured_at,
            read_at=datetime.now(UTC) if frame.recorded else None,
            load_id=frame.load_id,
            kind=self.kind,
            reading=frame.reading,
            refused=frame.refused,
            video=frame.is_video,
            closes=None if frame.encoded or frame.refused else "source_end",
        )
        urgent = self.kind == "conveyor"
        message = Message(Topic.FRAMES, self.camera_id, frame.encoded, headers.write(), urgent)
        try:
            await self._publisher.publish(message)
        except InputError as error:
            self.refuse(f"camera {self.camera_id}, frame {frame.frame_id}: {error}")
            # A live camera's load is told by the gap in the frames' times.
            if frame.recorded and frame.encoded:
                cause = f"frame {frame.frame_id}: {error}"
                await self.send(replace(frame, encoded=b"", refused=cause, is_video=False))
        else:
            self._sent.inc(frame.frame_count if frame.encoded else 0)

    def shed(self, frame_count: int) -> None:
        self._shed_frames += frame_count
        self._shed.inc(frame_count)

    def refuse(self, problem: str) -> None:
        self._refused.inc()
        self._on_problem(problem)

    async def report(self, state: CameraState, detail: str | None = None) -> None:
        """Show the state in health and metrics, and publish it if anything has changed."""
        UP.labels(self.camera_id).set(state == "streaming")
        if state == "reconnecting":
            self._reconnections.inc()
        if detail:
            health.report(f"camera {self.camera_id}", detail, _REMEDY, camera_id=self.camera_id)
        else:
            health.clear(f"camera {self.camera_id}")
        if self._reported == (state, detail, self._shed_frames):
            return
        self._reported = state, detail, self._shed_frames
        now = datetime.now(UTC)
        status = CameraStatus(
            id=derive_id("camera", self.camera_id, state, now.isoformat()),
            camera_id=self.camera_id,
            kind=self.kind,
            at=now,
            state=state,
            detail=detail,
            shed_frames=self._shed_frames,
        )
        await self._publisher.publish(Message.of(status))
