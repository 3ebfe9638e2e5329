"""Frames in; each frame's result, each physical log, and pictures out."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, get_args

import numpy as np
from prometheus_client import Counter

from millsight.config.cameras import CameraSettings
from millsight.config.settings import Settings
from millsight.detector.finder import Detector
from millsight.errors import InputError
from millsight.events.base import CameraKind, Topic
from millsight.events.frame_headers import FrameHeaders
from millsight.events.logs import End
from millsight.scaling.logs import log_volume
from millsight.streams.messages import Message, Received
from millsight.streams.stage import Stage, State
from millsight.tracking.belt.blobs import add_blobs
from millsight.tracking.belt.gallery import returning_likeness
from millsight.tracking.cameras import Cameras
from millsight.tracking.faces import CountedLog, Report, Snapshot
from millsight.tracking.frames import LEAST_SCORE, EncodedFrame, Frame
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture, decode_picture, encode_jpeg
from millsight.vision.reidentification import comparison
from millsight.vision.reidentification.descriptors import descriptors_of

_FRAMES = Counter("millsight_frames", "Frames inspected", ["kind"])
_FAULTS = Counter("millsight_faulty_frames", "Frames that a camera fault spoilt", ["fault"])
_LOGS = Counter("millsight_logs_counted", "Physical logs counted", ["kind"])


@dataclass(frozen=True)
class Closing:
    """A message with no picture, which says that a camera's frames have stopped."""

    camera_id: str
    closed_by: Literal["source_end", "quiet"]
    after_frame: str | None


@dataclass(frozen=True)
class Unreadable:
    """A picture that its source, or our decoder, refused."""

    sent: EncodedFrame
    camera: CameraSettings
    cause: str
    error: InputError | None = None
    """Ours: the message is still to become a dead letter."""


class DetectorStage(Stage[Frame | Closing | Unreadable]):
    name = "detector"
    inputs = (Topic.FRAMES,)
    partitioned = True
    holds_up_sorting = True

    def __init__(self, settings: Settings, detector: Detector | None = None) -> None:
        self._settings = settings
        self._detector = detector or Detector.load(settings.detector_model)

    async def start(self) -> None:
        await asyncio.to_thread(self._detector.warm_up)
        await asyncio.to_thread(warm_up_tracking)

    def is_urgent(self, message: Received) -> bool:
        return self._camera(message.key, FrameHeaders.parse(message.headers)).kind == "conveyor"

    def prepare(self, message: Received) -> Frame | Closing | Unreadable:
        if not message.key:
            raise InputError("the frame has no key: it must be the camera's id")
        headers = FrameHeaders.parse(message.headers)
        if headers.closes:
            return Closing(message.key, headers.closes, headers.frame_id)
        camera = self._camera(message.key, headers)
        frame_id = headers.frame_id or f"{message.partition}-{message.offset}"
        sent = EncodedFrame(message.key, message.value, headers, frame_id, message.written_at)
        if headers.refused:
            return Unreadable(sent, camera, headers.refused)
        try:
            picture = decode_picture(message.value)
        except InputError as error:
            return Unreadable(sent, camera, f"frame {frame_id}: {error}", error)
        return Frame.measure(sent, camera, picture, self._find_ends(picture, camera))

    def apply(self, prepared: Frame | Closing | Unreadable, state: State) -> list[Message]:
        looks_again = self._settings.second_look and self._detector.second_look
        cameras = Cameras(state, self._look_again if looks_again else None)
        if isinstance(prepared, Closing):
            return [self._message(report) for report in self._close(cameras, prepared)]
        if isinstance(prepared, Unreadable):
            cameras.note_refusal(prepared.sent, prepared.camera, prepared.cause)
            if prepared.error:
                raise prepared.error
            return []
        result, reports = cameras.advance(prepared)
        _FRAMES.labels(result.kind).inc()
        if result.fault:
            _FAULTS.labels(result.fault).inc()
        return [*map(self._message, reports), Message.of(result, urgent=result.kind == "conveyor")]

    def tick(self, now: datetime, state: State) -> Iterator[Message]:
        for camera in Cameras(state).fallen_silent(now):
            kind = camera.tracker.kind
            headers = FrameHeaders(closes="quiet", frame_id=camera.latest_frame, kind=kind).write()
            yield Message(Topic.FRAMES, camera.camera_id, b"", headers, urgent=kind == "conveyor")

    def _find_ends(self, picture: Picture, camera: CameraSettings) -> LogEnds:
        ends = self._detector.detect(
            picture, camera.region, camera.diameter_range_px, LEAST_SCORE[camera.kind], fast=True
        )
        return add_blobs(picture, ends, camera) if camera.kind == "conveyor" else ends

    def _look_again(self, frame: Frame) -> LogEnds:
        """In `apply`, since the state says which frames need it. Conveyors have another state."""
        return self._detector.detect(
            frame.picture, frame.camera.region, frame.camera.diameter_range_px
        )

    def _camera(self, camera_id: str, headers: FrameHeaders) -> CameraSettings:
        camera = self._settings.camera(camera_id)
        if headers.kind in (None, camera.kind):
            return camera
        return camera.model_copy(update={"kind": headers.kind})

    def _message(self, report: Report) -> Message:
        if isinstance(report, Snapshot):
            headers = {"camera_id": report.camera_id, "role": report.role}
            return Message(Topic.PICTURES, report.id, report.jpeg, headers)
        if isinstance(report, CountedLog):
            _LOGS.labels(report.end.kind).inc()
            return Message.of(self._with_volume(report), urgent=report.end.kind == "conveyor")
        report = report.model_copy(update={"detector_model": self._detector.name})
        return Message.of(report, urgent=report.kind == "conveyor")

    def _with_volume(self, log: CountedLog) -> End:
        volume_m3, basis = log_volume(
            log.end.diameter_mm,
            log.end.under_bark,
            log.length_m,
            log.length_source,
            log.end_seen,
            self._settings.scaling,
            (log.end.least_diameter_mm, log.end.greatest_diameter_mm),
        )
        return log.end.model_copy(update={"volume_m3": volume_m3, "volume_basis": basis})

    @staticmethod
    def _close(cameras: Cameras, closing: Closing) -> Iterator[Report]:
        camera = cameras.get(closing.camera_id)
        # A frame may slip in between the silence and the message that tells of it.
        if camera and (
            closing.closed_by == "source_end" or closing.after_frame in (None, camera.latest_frame)
        ):
            yield from cameras.close(camera, closing.closed_by)


def warm_up_tracking() -> None:
    """Compile the kernels before a frame waits on them, by tracking a row of made-up ends."""
    comparison.warm_up()
    picture = np.random.default_rng(0).integers(0, 256, (60, 200, 3), np.uint8)
    ellipses = np.array([(x, 30, 30, 30, 0) for x in (30, 70, 110, 150)], np.float32)
    flags = np.zeros(4, bool)
    ends = LogEnds(ellipses[:, :4], ellipses[:, 4], ellipses[:, None, :2], ellipses, flags, flags)
    jpeg, now, cameras = encode_jpeg(picture), datetime.now(UTC), Cameras(State())
    for kind in get_args(CameraKind):
        settings = CameraSettings(kind=kind, mm_per_px=10, log_length_m=4)
        for first in range(2):
            sent = EncodedFrame(kind, jpeg, FrameHeaders(), str(first), now)
            cameras.advance(
                Frame.measure(sent, settings, picture, ends.select(np.arange(first, 4)))
            )
    descriptor = descriptors_of(picture, ellipses)[0]
    returning_likeness(1.0, descriptor, descriptor)
    for camera in cameras.all():
        list(cameras.close(camera, "source_end"))
