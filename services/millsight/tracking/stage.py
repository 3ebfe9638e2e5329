"""Frames in; each frame's result, each physical log, and pictures out."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from prometheus_client import Counter

from millsight.config.cameras import CameraSettings
from millsight.config.settings import Settings
from millsight.detector.finder import Detector
from millsight.errors import InputError
from millsight.events.base import Topic
from millsight.events.frame_headers import FrameHeaders
from millsight.streams.messages import Message, Received
from millsight.streams.stage import Stage, State
from millsight.tracking.cameras import Cameras
from millsight.tracking.frames import LEAST_SCORE, Frame
from millsight.tracking.warm_up import warm_up_tracking
from millsight.vision.pictures import decode_picture

_FRAMES = Counter("millsight_frames", "Frames inspected", ["kind"])
_FAULTS = Counter("millsight_faulty_frames", "Frames that a camera fault spoilt", ["fault"])
_LOGS = Counter("millsight_logs_counted", "Physical logs counted", ["kind"])


@dataclass(frozen=True)
class Closing:
    """A message with no picture, which says that a camera's frames have stopped."""

    camera_id: str
    closed_by: Literal["source_end", "quiet"]
    after_frame: str | None


class DetectorStage(Stage[Frame | Closing]):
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

    def prepare(self, message: Received) -> Frame | Closing:
        if not message.key:
            raise InputError("the frame has no key: it must be the camera's id")
        headers = FrameHeaders.parse(message.headers)
        if headers.closes:
            return Closing(message.key, headers.closes, headers.frame_id)
        camera = self._camera(message.key, headers)
        picture = decode_picture(message.value)
        ends = self._detector.detect(
            picture, camera.region, camera.diameter_range_px, LEAST_SCORE[camera.kind]
        )
        return Frame.measure(message, headers, camera, picture, ends)

    def apply(self, prepared: Frame | Closing, state: State) -> list[Message]:
        cameras = Cameras(state, self._settings.scaling)
        if isinstance(prepared, Closing):
            return _counted(list(self._close(cameras, prepared)))
        result, messages = cameras.advance(prepared)
        _FRAMES.labels(result.kind).inc()
        if result.fault:
            _FAULTS.labels(result.fault).inc()
        return [*_counted(messages), Message.of(result, urgent=result.kind == "conveyor")]

    def tick(self, now: datetime, state: State) -> Iterator[Message]:
        for watch in Cameras(state, self._settings.scaling).fallen_silent(now):
            kind = watch.tracker.kind
            headers = FrameHeaders(closes="quiet", frame_id=watch.latest_frame, kind=kind).write()
            yield Message(Topic.FRAMES, watch.camera_id, b"", headers, urgent=kind == "conveyor")

    def _camera(self, camera_id: str, headers: FrameHeaders) -> CameraSettings:
        camera = self._settings.camera(camera_id)
        if headers.kind in (None, camera.kind):
            return camera
        return camera.model_copy(update={"kind": headers.kind})

    @staticmethod
    def _close(cameras: Cameras, closing: Closing) -> Iterator[Message]:
        watch = cameras.watch(closing.camera_id)
        # A frame may slip in between the silence and the message that tells of it.
        if watch and (
            closing.closed_by == "source_end" or closing.after_frame in (None, watch.latest_frame)
        ):
            yield from cameras.close(watch, closing.closed_by)


def _counted(messages: list[Message]) -> list[Message]:
    if logs := [message for message in messages if message.headers.get("type") == "end"]:
        _LOGS.labels("conveyor" if logs[0].urgent else "truck").inc(len(logs))
    return messages
