"""Reads a video file: as its own packets where those can travel, and else as JPEGs."""

import heapq
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import NamedTuple, cast, get_args

import av
from av.container import InputContainer
from av.video.reformatter import ColorRange, VideoReformatter
from pydantic import ValidationError

from millsight.errors import InputError, explain
from millsight.ingest.frames import encode_frame
from millsight.vision.clips import Codec, VideoFormat
from millsight.vision.video import VideoPicture, limit_decoder

_USUAL_RATE_HZ = 25
_LENGTH_TOLERANCE_S = 0.5
_MOST_REORDERED_FRAMES = 16


@dataclass(slots=True)
class FilePacket:
    number: int
    offset: timedelta
    """From the start of the video."""
    is_key: bool
    data: bytes
    frame_number: int | None = None
    """From 1, in the order of showing. None if it was trimmed off."""


class _Beginning(NamedTuple):
    frame: av.VideoFrame
    """The first that decodes."""
    stamp_s: float
    """Its own, or that of a damaged one before it, which must not pass for trimmed off."""


class Video:
    """An open video file."""

    def __init__(self, container: InputContainer, path: Path) -> None:
        self._container = container
        self._path = path
        self.stream = video_stream(container)
        self.length = timedelta(seconds=_declared_length_s(container, self.stream))
        rate_hz = float(self.stream.guessed_rate or _USUAL_RATE_HZ)
        self._step_s = 1 / rate_hz
        self.frame_interval = timedelta(seconds=self._step_s)
        self.filmed_at = _filmed_at(container)
        self.is_live_photo = "com.apple.quicktime.content.identifier" in container.metadata

    @property
    def is_finished(self) -> bool:
        """Whether it has the totals that a recorder writes last. Some formats never do."""
        is_matroska = "matroska" in self._container.format.name
        return bool(self._container.duration if is_matroska else self.stream.frames)

    @property
    def lead_in(self) -> timedelta:
        """A recording that starts between two key frames shows nothing until the second."""
        if self._beginning is None or self.stream.start_time is None:
            return timedelta()
        start_s = float(self.stream.start_time * (self.stream.time_base or 0))
        return timedelta(seconds=max(self._beginning.stamp_s - start_s, 0))

    def clip_format(self) -> VideoFormat | None:
        """None unless its packets can travel as they are."""
        codec = self.stream.codec_context.name
        first = self._beginning if codec in (*get_args(Codec), "mjpeg") else None
        if first is None or (codec == "mjpeg" and not holds_plain_jpegs(self.stream, first.frame)):
            return None
        return video_format(self.stream, first.frame)

    def packets(self) -> Iterator[FilePacket | InputError]:
        """Each packet, or the damage that is in its place, in the order of decoding."""
        held: deque[FilePacket | InputError] = deque()
        unnumbered: list[tuple[timedelta, int, FilePacket]] = []
        numbers = count(1)

        def release(kept: int) -> Iterator[FilePacket | InputError]:
            while len(unnumbered) > kept:
                heapq.heappop(unnumbered)[2].frame_number = next(numbers)
            first_waiting = min((number for _, number, _ in unnumbered), default=None)
            while held and getattr(held[0], "number", -1) != first_waiting:
                yield held.popleft()

        try:
            for item in self._timed_packets():
                held.append(item)
                if isinstance(item, FilePacket) and item.offset >= timedelta():
                    heapq.heappush(unnumbered, (item.offset, item.number, item))
                yield from release(_MOST_REORDERED_FRAMES)
        except (InputError, av.FFmpegError):
            yield from release(0)
            raise
        yield from release(0)

    def jpegs(
        self, limit_bytes: int
    ) -> Iterator[tuple[timedelta, Callable[[], bytes] | InputError]]:
        """For each frame: its time from the start, and what makes it a JPEG, or the damage."""
        encoder = FrameEncoder(self.stream, limit_bytes)
        for offset, frame in self._frames():
            yield offset, frame if isinstance(frame, InputError) else partial(encoder.encode, frame)

    @cached_property
    def _beginning(self) -> _Beginning | None:
        """Only a decoded frame shows the rotation. None if the packets cannot be timed alone."""
        damaged_s: list[float] = []
        with open_video(self._path) as again:
            for packet in again._container.demux(again.stream):
                if packet.size and packet.pts is None:
                    return None
                try:
                    for frame in again.stream.decode(packet):
                        if not again._is_timed(frame):
                            return None
                        return _Beginning(frame, min([frame.time, *damaged_s]))
                except av.InvalidDataError:
                    if packet.pts is not None and not packet.is_discard:
                        damaged_s.append(packet.pts * float(packet.time_base))
        return None

    def _is_timed(self, frame: av.VideoFrame) -> bool:
        # An AVI states only the order of decoding.
        is_shuffled = (
            self._container.format.name == "avi" and self.stream.codec_context.has_b_frames
        )
        return frame.pts is not None and not is_shuffled

    def _timed_packets(self) -> Iterator[FilePacket | InputError]:
        assert self._beginning
        step_s, tick_s = self._step_s, float(self.stream.time_base or 0)
        shift_s = -self._beginning.stamp_s
        latest_s, ended_s, last_dts = -step_s, 0.0, None
        numbers, is_mjpeg = count(), self.stream.codec_context.name == "mjpeg"
        for packet in self._container.demux(self.stream):
            if _is_damaged(packet, self._container):
                yield _damage_at(ended_s)
            elif packet.size:
                stamp_s = latest_s + step_s - shift_s if packet.pts is None else packet.pts * tick_s
                # Recordings that were joined end to end start their clock again.
                if last_dts is not None and packet.dts is not None and packet.dts < last_dts:
                    shift_s = latest_s + step_s - stamp_s
                last_dts, offset_s = packet.dts, -step_s if packet.is_discard else stamp_s + shift_s
                latest_s = max(latest_s, offset_s)
                ended_s = max(ended_s, offset_s + max(step_s, (packet.duration or 0) * tick_s))
                number, offset = next(numbers), timedelta(seconds=offset_s)
                is_key = packet.is_keyframe or not number or is_mjpeg
                yield FilePacket(number, offset, is_key, bytes(packet))
        self._check_length(ended_s)

    def _frames(self) -> Iterator[tuple[timedelta, av.VideoFrame | InputError]]:
        step_s = self._step_s
        shift_s: float | None = None
        offset_s, ended_s = -step_s, 0.0
        for frame in _decoded(self._container, self.stream):
            if frame is None:
                yield timedelta(seconds=max(0, offset_s)), _damage_at(ended_s)
                continue
            stamp_s = frame.time if self._is_timed(frame) else offset_s + step_s
            if shift_s is None or stamp_s + shift_s <= offset_s:
                shift_s = offset_s + step_s - stamp_s
            offset_s = stamp_s + shift_s
            ended_s = offset_s + max(step_s, float(frame.duration * (self.stream.time_base or 0)))
            yield timedelta(seconds=offset_s), frame
        if shift_s is None:
            raise InputError("the video holds no frames")
        self._check_length(ended_s)

    def _check_length(self, ended_s: float) -> None:
        length_s = (self.length - self.lead_in).total_seconds()
        if ended_s < length_s - max(_LENGTH_TOLERANCE_S, 2 * self._step_s):
            raise InputError(
                f"the video is cut short: it ends at {ended_s:.1f} of {length_s:.1f} s"
            )


@contextmanager
def open_video(path: Path) -> Iterator[Video]:
    """Raises OSError or InputError with the cause, also while it is being read."""
    # A playlist could otherwise make FFmpeg fetch from the network.
    options = {"protocol_whitelist": "file"}
    try:
        with av.open(f"file:{path}", options=options, metadata_errors="replace") as container:
            yield Video(container, path)
    except av.FFmpegError as error:
        if isinstance(error, OSError):
            raise
        raise InputError(f"not a readable video: {error.strerror}") from None


def is_finished_video(path: Path) -> bool:
    try:
        with open_video(path) as video:
            return video.is_finished
    except (OSError, InputError):  # An MP4 cannot be opened until its recorder has closed it.
        return False


def _decoded(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame | None]:
    """None stands for a frame that is lost, or that the decoder had to patch with guesses."""
    for packet in container.demux(stream):
        if _is_damaged(packet, container):
            yield None
            continue
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            yield None
        else:
            yield from (None if frame.is_corrupt else frame for frame in frames)


def _is_damaged(packet: "av.Packet[av.VideoStream]", container: InputContainer) -> bool:
    # In MPEG-TS the mark means only that a counter jumped, as at any join of two recordings.
    return packet.is_corrupt and container.format.name != "mpegts"


def _damage_at(offset_s: float) -> InputError:
    return InputError(f"the video is damaged at {offset_s:.2f} s; a frame is left out")


def _declared_length_s(container: InputContainer, stream: av.VideoStream) -> float:
    if container.format.name == "avi" and stream.time_base:
        # FFmpeg shortens an AVI's duration to what the file still holds, but not its frame count.
        return float(stream.frames * stream.time_base)
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    # The length of the whole file may be that of its sound, or count from a late start.
    if container.duration and len(container.streams) == 1:
        return (container.duration - (container.start_time or 0)) / av.time_base
    return 0.0


def _filmed_at(container: InputContainer) -> datetime | None:
    try:
        return datetime.fromisoformat(container.metadata["creation_time"]).astimezone(UTC)
    except (KeyError, ValueError):
        return None


def video_stream(container: InputContainer) -> av.VideoStream:
    stream = container.streams.best("video")
    # FFmpeg would show a text file as the screen of a terminal.
    if not isinstance(stream, av.VideoStream) or container.format.name == "tty":
        raise InputError("it holds no video")
    if stream.codec_context is None:
        raise InputError("its video is in an unknown format")
    limit_decoder(stream.codec_context)
    return stream


def video_format(stream: av.VideoStream, first: av.VideoFrame | None = None) -> VideoFormat:
    """Of a stream in one of the codecs that clips may hold."""
    context, tags = stream.codec_context, first or stream.codec_context
    try:
        return VideoFormat(
            codec=cast("Codec", context.name),
            extradata=context.extradata or b"",
            pixel_aspect=float(stream.sample_aspect_ratio or 0) or None,
            rotation_deg=first.rotation if first else 0,
            colorspace=tags.colorspace,
            color_range=tags.color_range,
        )
    except ValidationError as error:
        raise InputError(f"its video is in an odd format: {explain(error)}") from None


def holds_plain_jpegs(stream: av.VideoStream, frame: av.VideoFrame) -> bool:
    """Whether each packet of a Motion JPEG stream is the picture, just as it is to be shown."""
    is_as_shown = (stream.sample_aspect_ratio or 1) == 1 and not frame.rotation
    return is_as_shown and not frame.interlaced_frame and frame.color_range == ColorRange.JPEG


class FrameEncoder:
    """Makes the frames of one stream upright JPEGs with square pixels."""

    def __init__(self, stream: av.VideoStream, limit_bytes: int) -> None:
        self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
        self._limit_bytes = limit_bytes
        self._reformatter = VideoReformatter()

    def encode(self, frame: av.VideoFrame) -> bytes:
        picture = VideoPicture(frame, self._reformatter, self._pixel_aspect, frame.rotation).picture
        full_colour = frame.format.chroma_height(2) == 2
        return encode_frame(picture, self._limit_bytes, full_colour=full_colour)
