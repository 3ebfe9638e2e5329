"""The face that a camera is looking at, and the events that report its logs."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from millsight.config.scaling import ScalingSettings
from millsight.events.base import CameraKind, EndSeen, derive_id
from millsight.events.frames import Ellipse
from millsight.events.loads import LengthSource
from millsight.events.logs import ClosedBy, End, FaceEnd
from millsight.scaling.logs import log_volume
from millsight.tracking.frames import Frame, Moment
from millsight.tracking.measures import Reading, size_from


@dataclass
class Face:
    """One run of a conveyor, or one view of a stack."""

    face_id: str
    camera_id: str
    kind: CameraKind
    load_id: str
    stack: int
    started_at: datetime
    ended_at: datetime
    log_length_m: float | None
    length_source: LengthSource
    end_seen: EndSeen
    log_count: int = 0
    frame_count: int = 0
    faulty_frames: int = 0
    scale_error: float = 0.0
    unjoined: bool = False
    overlap_log_count: int = 0

    @classmethod
    def starting_with(cls, frame: Frame) -> Self:
        face_id, headers = derive_id("face", frame.id), frame.headers
        return cls(
            face_id=face_id,
            camera_id=frame.camera_id,
            kind=frame.camera.kind,
            load_id=headers.load_id or f"{frame.camera_id}-{face_id[:12]}",
            stack=headers.stack or 1,
            started_at=frame.moment.captured_at,
            ended_at=frame.moment.captured_at,
            log_length_m=headers.log_length_m or frame.camera.log_length_m,
            length_source="scaler" if headers.log_length_m else "camera",
            end_seen=frame.camera.end_seen,
        )

    def add_frame(self, frame: Frame) -> None:
        self.frame_count += 1
        self.started_at = min(self.started_at, frame.moment.captured_at)
        self.ended_at = max(self.ended_at, frame.moment.captured_at)

    def is_quiet(self, frame: Frame) -> bool:
        return (frame.moment.captured_at - self.ended_at).total_seconds() > frame.quiet_s

    def next_log(
        self,
        *,
        seen: Moment,
        frame_count: int,
        ellipse: Sequence[float],
        readings: Sequence[Reading],
        crops: list[bytes],
        scaling: ScalingSettings,
    ) -> End:
        self.log_count += 1
        size = size_from(readings)
        volume_m3, volume_basis = log_volume(
            size["diameter_mm"],
            size["under_bark"],
            self.log_length_m,
            self.length_source,
            self.end_seen,
            scaling,
        )
        x, y, major, minor, angle_deg = (round(value, 2) for value in ellipse)
        return End(
            id=derive_id(self.face_id, self.log_count),
            camera_id=self.camera_id,
            kind=self.kind,
            load_id=self.load_id,
            stack=self.stack,
            face_id=self.face_id,
            number=self.log_count,
            seen_at=seen.captured_at,
            read_at=seen.read_at,
            frame_id=seen.frame_id,
            frame_count=frame_count,
            ellipse=Ellipse(x=x, y=y, major=major, minor=minor, angle_deg=angle_deg),
            volume_m3=volume_m3,
            volume_basis=volume_basis,
            crops=crops,
            **size,
        )

    def end(self, closed_by: ClosedBy) -> FaceEnd:
        return FaceEnd(
            id=derive_id(self.face_id, "end"),
            camera_id=self.camera_id,
            kind=self.kind,
            load_id=self.load_id,
            stack=self.stack,
            face_id=self.face_id,
            started_at=self.started_at,
            ended_at=self.ended_at,
            log_count=self.log_count,
            frame_count=self.frame_count,
            faulty_frames=self.faulty_frames,
            ends_load=closed_by != "next_stack",
            closed_by=closed_by,
            log_length_m=self.log_length_m,
            scale_error=self.scale_error,
            unjoined=self.unjoined,
            overlap_log_count=self.overlap_log_count,
        )
