"""Frames in; each frame's result, each physical log, and pictures out."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, TypeAlias, get_args
from weakref import WeakKeyDictionary

import numpy as np
import structlog
from prometheus_client import Counter

from millsight.config.cameras import CameraSettings
from millsight.config.settings import Settings
from millsight.detector.finder import Detector
from millsight.errors import InputError
from millsight.events.base import CameraKind, Topic
from millsight.events.frame_headers import FrameHeaders
from millsight.events.frames import FrameResult
from millsight.events.logs import End
from millsight.scaling.logs import log_volume
from millsight.streams.dead_letters import damage_letter
from millsight.streams.messages import Message, Received
from millsight.streams.stage import Stage, State
from millsight.tracking.belt.gallery import returning_likeness
from millsight.tracking.calls import Calls
from millsight.tracking.cameras import Cameras
from millsight.tracking.faces import CountedLog, Report, Snapshot
from millsight.tracking.frames import ArrivedFrame, EncodedFrame, Frame
from millsight.tracking.video.changes import cells_of
from millsight.tracking.video.decoding import ArrivedClip, DecodedFrame, Decoder, Videos
from millsight.tracking.video.search import BeltSearch, Search, find_ends
from millsight.vision import clips
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture, decode_picture, encode_jpeg
from millsight.vision.reidentification import comparison
from millsight.vision.reidentification.descriptors import descriptors_of
from millsight.vision.video import JpegPicture

_log = structlog.get_logger()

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
class Calling:
    """A message with no picture, by which the weighbridge opens or closes a load."""

    camera_id: str
    opens: bool
    load_id: str | None
    at: datetime


@dataclass(frozen=True)
class Unreadable:
    """A picture that its source, or our decoder, refused."""

    sent: EncodedFrame
    camera: CameraSettings
    cause: str
    error: InputError | None = None
    """Ours: the message is still to become a dead letter."""


@dataclass(frozen=True)
class VideoJpeg:
    """A frame of a video. Whether it needs decoding depends on the frames before it."""

    sent: EncodedFrame
    arrived: ArrivedFrame


@dataclass(frozen=True)
class VideoClip:
    arrived: ArrivedClip
    source: Received


Prepared: TypeAlias = Frame | VideoJpeg | VideoClip | Closing | Calling | Unreadable | None


class DetectorStage(Stage[Prepared]):
    name = "detector"
    inputs = (Topic.FRAMES,)
    partitioned = True
    holds_up_sorting = True

    def __init__(self, settings: Settings, detector: Detector | None = None) -> None:
        self._settings = settings
        self._detector = detector or Detector.load(settings.detector_model)
        self._decoders: WeakKeyDictionary[State, dict[str, Decoder]] = WeakKeyDictionary()

    async def start(self) -> None:
        # Loading the second look at the first truck would hold up a conveyor's decisions.
        kinds = {camera.kind for camera in self._settings.cameras.values()}
        must_load = self._settings.second_look and kinds == {"conveyor", "truck"}
        await asyncio.to_thread(self._detector.warm_up, fast=not must_load)
        await asyncio.to_thread(warm_up_tracking)

    def reconfigure(self, settings: Settings) -> None:
        self._settings = settings

    def is_urgent(self, message: Received) -> bool:
        return self._camera(message.key, FrameHeaders.parse(message.headers)).kind == "conveyor"

    def is_sequential(self, message: Received) -> bool:
        return message.headers.get("video") == "true"

    def prepare(self, message: Received) -> Prepared:
        if message.value.startswith(clips.START):
            return self._prepare_clip(message)
        if message.is_recalled:
            return None
        headers = _headers_of(message)
        if headers.is_call:
            return Calling(message.key, headers.opens, headers.load_id, message.written_at)
        if headers.closes and headers.closes != "load_end":
            return Closing(message.key, headers.closes, headers.frame_id)
        camera = self._camera(message.key, headers)
        frame_id = headers.frame_id or f"{message.partition}-{message.offset}"
        sent = EncodedFrame(message.key, message.value, headers, frame_id, message.written_at)
        if headers.refused:
            return Unreadable(sent, camera, headers.refused)
        arrived = ArrivedFrame.of(sent, camera)
        if headers.video:
            return VideoJpeg(sent, arrived)
        try:
            picture = decode_picture(message.value)
        except InputError as error:
            return Unreadable(sent, camera, f"frame {frame_id}: {error}", error)
        return self._measure(arrived, picture, Search.WHOLE)

    def apply(self, prepared: Prepared, state: State) -> list[Message]:
        cameras, videos = self._cameras(state), self._videos(state)
        match prepared:
            case VideoClip(arrived, source) if source.is_recalled:
                videos.recall(arrived)
            case VideoClip(arrived, source):
                return list(self._take_decoded(cameras, videos.decode(arrived), source))
            case VideoJpeg(sent, arrived):
                try:
                    outcome = cameras.advance_video(
                        arrived, JpegPicture(sent.encoded), self._measure
                    )
                except InputError as error:
                    cameras.note_refusal(sent, arrived.camera, f"frame {sent.frame_id}: {error}")
                    raise
                return self._messages(*outcome)
            case Frame():
                return self._messages(*cameras.advance(prepared))
            case Closing():
                return list(self._close(cameras, videos, prepared))
            case Calling(camera_id, True, str(load_id), at):
                Calls(state).open(camera_id, load_id, at)
            case Calling(camera_id, False, load_id, at):
                return list(map(self._message, cameras.end_load(camera_id, load_id, at)))
            case Unreadable(sent, camera, cause, error):
                cameras.note_refusal(sent, camera, cause)
                if error:
                    raise error
        return []

    def needed_from(self, state: State) -> int | None:
        return self._videos(state).needed_from()

    def tick(self, now: datetime, state: State) -> Iterator[Message]:
        self._videos(state).forget_silent(now)
        for camera in self._cameras(state).fallen_silent(now):
            kind = camera.tracker.kind
            headers = FrameHeaders(closes="quiet", frame_id=camera.latest_frame, kind=kind).write()
            yield Message(Topic.FRAMES, camera.camera_id, b"", headers, urgent=kind == "conveyor")

    def _prepare_clip(self, message: Received) -> VideoClip | None:
        try:
            headers, clip = _headers_of(message), clips.Clip.decode(message.value)
        except InputError:
            if message.is_recalled:
                return None
            raise
        arrived = ArrivedClip(message.key, clip, headers, message.offset, message.written_at)
        return VideoClip(arrived, message)

    def _cameras(self, state: State) -> Cameras:
        looks_again = self._settings.second_look and self._detector.second_look
        return Cameras(state, self._look_again if looks_again else None)

    def _videos(self, state: State) -> Videos:
        return Videos(state, self._decoders.setdefault(state, {}))

    def _take_decoded(
        self, cameras: Cameras, frames: Iterable[DecodedFrame], source: Received | None
    ) -> Iterator[Message]:
        for sent, picture, follows_damage in frames:
            camera = self._camera(sent.camera_id, sent.headers)
            outcome = None
            if picture:
                # A JPEG shows its damage only when it is needed.
                with suppress(InputError):
                    arrived = ArrivedFrame.of(sent, camera)
                    outcome = cameras.advance_video(arrived, picture, self._measure)
            if outcome:
                yield from self._messages(*outcome)
            elif follows_damage and not picture:
                continue
            elif sent.headers.read_at is None:
                # Its load is told by the gap in the frames' times, if that is long enough.
                _log.warning("the video is damaged", camera=sent.camera_id)
            else:
                cause = f"frame {sent.frame_id}: the video is damaged; a frame is left out"
                cameras.note_refusal(sent, camera, cause)
                if source:
                    topic_name = self._settings.streams.topic_prefix + source.topic
                    yield damage_letter(source, self.name, topic_name, cause)

    def _measure(
        self, arrived: ArrivedFrame, picture: Picture, search: Search | BeltSearch
    ) -> Frame:
        ends = self._find_ends(picture, arrived.camera, search)
        return Frame.measure(arrived, picture, ends, search.least_sought_px)

    def _find_ends(
        self, picture: Picture, camera: CameraSettings, search: Search | BeltSearch
    ) -> LogEnds:
        return find_ends(self._detector, picture, camera, search)

    def _messages(self, result: FrameResult, reports: list[Report]) -> list[Message]:
        _FRAMES.labels(result.kind).inc()
        if result.fault:
            _FAULTS.labels(result.fault).inc()
        return [*map(self._message, reports), Message.of(result, urgent=result.kind == "conveyor")]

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
            bark_assumed=log.end.bark_assumed,
        )
        return log.end.model_copy(update={"volume_m3": volume_m3, "volume_basis": basis})

    def _close(self, cameras: Cameras, videos: Videos, closing: Closing) -> Iterator[Message]:
        camera = cameras.get(closing.camera_id)
        # A frame may slip in between the silence and the message that tells of it.
        is_stale = camera and closing.after_frame not in (None, camera.latest_frame)
        if is_stale and closing.closed_by != "source_end":
            return
        yield from self._take_decoded(cameras, videos.finish(closing.camera_id), None)
        if camera := cameras.get(closing.camera_id):
            yield from map(self._message, cameras.close(camera, closing.closed_by))


def _headers_of(message: Received) -> FrameHeaders:
    if not message.key:
        raise InputError("the frame has no key: it must be the camera's id")
    return FrameHeaders.parse(message.headers)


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
                Frame.measure(
                    ArrivedFrame.of(sent, settings), picture, ends.select(np.arange(first, 4))
                )
            )
    cells_of(JpegPicture(jpeg))
    descriptor = descriptors_of(picture, ellipses)[0]
    returning_likeness(1.0, descriptor, descriptor)
    for camera in cameras.all():
        list(cameras.close(camera, "source_end"))
