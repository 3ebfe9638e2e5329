"""Decodes video: a file frame by frame, and the frames of any stream into JPEGs."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import Colorspace, VideoReformatter

from millsight.errors import InputError
from millsight.ingest.frames import encode_frame
from millsight.vision.pictures import MAX_MEGAPIXELS

_USUAL_RATE_HZ = 25
_LENGTH_TOLERANCE_S = 0.5
_UNSPECIFIED_COLOURS = 2
_HD_SIDES_PX = (720, 1280)


class Video:
    """An open video file."""

    def __init__(self, container: InputContainer) -> None:
        self._container = container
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

    def frames(self) -> Iterator[tuple[timedelta, av.VideoFrame | InputError]]:
        """Each frame, or the damage that is in its place, with its time from the start."""
        step_s, length_s = self._step_s, self.length.total_seconds()
        shift_s: float | None = None
        offset_s, ended_s = -step_s, 0.0
        for frame in _decoded(self._container, self.stream):
            if frame is None:
                damage = InputError(f"the video is damaged at {ended_s:.2f} s; a frame is left out")
                yield timedelta(seconds=max(0, offset_s)), damage
                continue
            stamp_s = offset_s + step_s if frame.pts is None else frame.time
            # Recordings that were joined end to end start their clock again.
            if shift_s is None or stamp_s + shift_s <= offset_s:
                shift_s = offset_s + step_s - stamp_s
            offset_s = stamp_s + shift_s
            ended_s = offset_s + max(step_s, float(frame.duration * (self.stream.time_base or 0)))
            yield timedelta(seconds=offset_s), frame
        if shift_s is None:
            raise InputError("the video holds no frames")
        if ended_s < length_s - max(_LENGTH_TOLERANCE_S, 2 * step_s):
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
            yield Video(container)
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
        # In MPEG-TS the mark means only that a counter jumped, as at any join of two recordings.
        if packet.is_corrupt and container.format.name != "mpegts":
            yield None
            continue
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            yield None
        else:
            yield from (None if frame.is_corrupt else frame for frame in frames)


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
    """The main stream, set to decode on one thread: each further one holds back a frame."""
    stream = container.streams.best("video")
    # FFmpeg would show a text file as the screen of a terminal.
    if not isinstance(stream, av.VideoStream) or container.format.name == "tty":
        raise InputError("it holds no video")
    if stream.codec_context is None:
        raise InputError("its video is in an unknown format")
    stream.codec_context.thread_count = 1
    stream.codec_context.options = {"max_pixels": str(MAX_MEGAPIXELS * 1_000_000)}
    return stream


class FrameEncoder:
    """Makes the frames of one stream upright JPEGs with square pixels."""

    def __init__(self, stream: av.VideoStream, limit_bytes: int) -> None:
        self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
        self._limit_bytes = limit_bytes
        self._reformatter = VideoReformatter()

    def encode(self, frame: av.VideoFrame) -> bytes:
        converted = self._reformatter.reformat(
            frame,
            width=round(frame.width * self._pixel_aspect),
            format="bgr24",
            src_colorspace=Colorspace.ITU709 if _is_untagged_hd(frame) else None,
            src_color_range=frame.color_range,
            threads=1,
        )
        picture = np.rot90(np.asarray(converted.to_ndarray(), np.uint8), round(frame.rotation / 90))
        full_colour = frame.format.chroma_height(2) == 2
        return encode_frame(picture, self._limit_bytes, full_colour=full_colour)


def _is_untagged_hd(frame: av.VideoFrame) -> bool:
    """Cameras and players take such video to be BT.709, but FFmpeg takes it to be BT.601."""
    shorter, longer = sorted((frame.width, frame.height))
    is_hd = shorter >= _HD_SIDES_PX[0] or longer >= _HD_SIDES_PX[1]
    return is_hd and frame.colorspace == _UNSPECIFIED_COLOURS and not frame.format.is_rgb
