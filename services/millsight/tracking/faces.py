"""The face that a camera is looking at, and the events that report its logs."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self, TypeAlias

from millsight.events.base import CameraKind, EndSeen, derive_id
from millsight.events.doubts import Doubt, DoubtCode
from millsight.events.frames import Ellipse
from millsight.events.loads import LengthSource
from millsight.events.logs import ClosedBy, End, FaceEnd, ScaleSource
from millsight.tracking.frames import Frame, Moment, Reading, Window

FINGERPRINTS = 8
"""A face keeps the least of its pictures' checksums (MinHash): faces that overlap share some."""


@dataclass(frozen=True)
class CountedLog:
    """A log's event, and what else is needed to give it a volume."""

    end: End
    length_m: float | None
    length_source: LengthSource
    end_seen: EndSeen


@dataclass(frozen=True)
class Snapshot:
    """A picture for people to look at."""

    id: str
    jpeg: bytes
    camera_id: str
    role: Literal["preview", "face"]


Report: TypeAlias = CountedLog | FaceEnd | Snapshot
"""What a tracker gives out."""


@dataclass
class OpenFace:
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
    scale_source: ScaleSource = "camera"
    count_tolerance: float = 0.0
    reading: str | None = None
    fingerprints: tuple[int, ...] = ()
    unjoined: bool = False
    overlap_log_count: int = 0
    doubts: tuple[Doubt, ...] = ()
    load_id_given: bool = True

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
            scale_source=_scale_source(frame),
            reading=headers.reading
            and derive_id(headers.reading, frame.camera.model_dump_json(exclude={"source"})),
            load_id_given=bool(headers.load_id),
        )

    def add_frame(self, frame: Frame) -> None:
        self.frame_count += 1
        self.started_at = min(self.started_at, frame.moment.captured_at)
        self.ended_at = max(self.ended_at, frame.moment.captured_at)
        if frame.listed and frame.scale_doubt:
            self.doubt(DoubtCode.SCALE_CHANGED, frame.scale_doubt.message)
        if frame.listed:
            # A recording's files may be renamed. Any other frame is known again by its id.
            checksum = frame.checksum if frame.headers.reading else zlib.crc32(frame.id.encode())
            self.add_fingerprints([len(frame.encoded) << 32 | checksum])

    def add_fingerprints(self, more: Iterable[int]) -> None:
        # By the checksum alone: the smallest files would be those of a belt that is nearly empty.
        every = sorted({*self.fingerprints, *more}, key=lambda fingerprint: fingerprint % 2**32)
        self.fingerprints = tuple(every[:FINGERPRINTS])

    def is_quiet(self, frame: Frame) -> bool:
        return (frame.moment.captured_at - self.ended_at).total_seconds() > frame.quiet_s

    def doubt(self, code: DoubtCode, message: str, box: Window | None = None) -> None:
        """Only the first doubt of each code is kept."""
        if all(doubt.code != code for doubt in self.doubts):
            self.doubts += (Doubt(code=code, message=message, box=box),)

    def withdraw(self, code: DoubtCode) -> None:
        self.doubts = tuple(doubt for doubt in self.doubts if doubt.code != code)

    def next_log(
        self,
        *,
        seen: Moment,
        frame_count: int,
        ellipse: Sequence[float],
        readings: Sequence[Reading],
        crops: list[bytes],
    ) -> CountedLog:
        self.log_count += 1
        size = _median_reading(readings)
        x, y, major, minor, angle_deg = (round(value, 2) for value in ellipse)
        end = End(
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
            crops=crops,
            score=round(size.score, 4),
            diameter_px=round(size.diameter_px, 2),
            diameter_mm=round(size.diameter_mm, 1) or None,
            least_diameter_mm=round(size.least_mm, 1) or None,
            greatest_diameter_mm=round(size.greatest_mm, 1) or None,
            under_bark=bool(size.under_bark),
            bark_assumed=0 < size.under_bark < 1,
            cut_by_edge=bool(size.cut_by_edge),
        )
        return CountedLog(end, self.log_length_m, self.length_source, self.end_seen)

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
            scale_source=self.scale_source,
            count_tolerance=self.count_tolerance,
            reading=self.reading,
            fingerprints=list(self.fingerprints),
            unjoined=self.unjoined,
            overlap_log_count=self.overlap_log_count,
            doubts=list(self.doubts),
            load_id_given=self.load_id_given,
        )


def _scale_source(frame: Frame) -> ScaleSource:
    headers, calibration = frame.headers, frame.camera.calibration
    if headers.mm_per_px:
        return "header"
    return "markers" if headers.marker_mm or (calibration and calibration.marker_mm) else "camera"


def _median_reading(readings: Sequence[Reading]) -> Reading:
    """Medians, so that one bad outline changes nothing."""
    if len(readings) == 1:
        return readings[0]
    usable = [reading for reading in readings if not reading.cut_by_edge] or readings
    usable = [reading for reading in usable if reading.diameter_mm] or usable
    # A median across the two sides of the bark would be a diameter of neither.
    under_bark = [reading for reading in usable if reading.under_bark]
    alike = (
        under_bark
        if 2 * len(under_bark) >= len(usable)
        else [r for r in usable if not r.under_bark]
    )
    half = len(alike) // 2
    columns = map(sorted, zip(*alike, strict=True))
    return Reading._make([(column[half] + column[~half]) / 2 for column in columns])
