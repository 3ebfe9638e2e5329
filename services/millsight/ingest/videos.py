"""A video file, frame by frame."""

import hashlib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from millsight.errors import InputError
from millsight.ingest.frames import FileFrames, Frame, Pause, encode_frame, name_frame
from millsight.ingest.sent_files import SentFiles
from millsight.ingest.sources import printable
from millsight.vision.pictures import MAX_MEGAPIXELS

_USUAL_RATE_HZ = 25
_LENGTH_TOLERANCE_S = 0.5


def read_video(path: Path, sent: SentFiles, limit_bytes: int, load_id: str | None) -> FileFrames:
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        # A playlist could otherwise make FFmpeg fetch from the network.
        options = {"protocol_whitelist": "file"}
        with av.open(f"file:{path}", options=options, metadata_errors="replace") as container:
            stream = video_stream(container)
            encoder = FrameEncoder(stream, limit_bytes)
            length_s = _declared_length_s(container, stream)
            started_at = _started_at(container, path, length_s)
            sent_count = int(sent.marks.get(digest, 0))
            for number, timed in enumerate(_timed_frames(container, stream, length_s), 1):
                if isinstance(timed, InputError):
                    yield InputError(f"{path}: {timed}")
                elif number <= sent_count:
                    yield Pause(0)
                else:
                    frame, offset_s = timed
                    captured_at = started_at + timedelta(seconds=offset_s)
                    frame_id = name_frame(f"{printable(path.name)}#{number}", digest)
                    try:
                        encoded = encoder.encode(frame)
                        yield Frame(frame_id, captured_at, encoded, recorded=True, load_id=load_id)
                    except InputError as error:
                        yield InputError(f"{path}, frame {number}: {error}")
                    sent.record(digest, str(number), captured_at)
    except av.FFmpegError as error:
        yield InputError(f"{path}: not a readable video: {error.strerror}")
    except OSError as error:
        yield InputError(f"{path}: {error.strerror}")
    except InputError as error:
        yield InputError(f"{path}: {error}")


def _timed_frames(
    container: InputContainer, stream: av.VideoStream, length_s: float
) -> Iterator[tuple[av.VideoFrame, float] | InputError]:
    """Frames with their seconds from the start, and the places where the file is damaged."""
    step_s = 1 / float(stream.guessed_rate or _USUAL_RATE_HZ)
    shift_s: float | None = None
    offset_s, ended_s = -step_s, 0.0
    for frame in _decoded(container, stream):
        if frame is None:
            yield InputError(f"the video is damaged at {ended_s:.2f} s; a frame is left out")
            continue
        stamp_s = offset_s + step_s if frame.pts is None else frame.time
        # Recordings that were joined end to end start their clock again.
        if shift_s is None or stamp_s + shift_s <= offset_s:
            shift_s = offset_s + step_s - stamp_s
        offset_s = stamp_s + shift_s
        ended_s = offset_s + max(step_s, float(frame.duration * (stream.time_base or 0)))
        yield frame, offset_s
    if shift_s is None:
        yield InputError("the video holds no frames")
    elif ended_s < length_s - max(_LENGTH_TOLERANCE_S, 2 * step_s):
        yield InputError(f"the video is cut short: it ends at {ended_s:.1f} of {length_s:.1f} s")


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


def _started_at(container: InputContainer, path: Path, length_s: float) -> datetime:
    try:
        return datetime.fromisoformat(container.metadata["creation_time"]).astimezone(UTC)
    except (KeyError, ValueError):
        # Some archives and container images set every file's time to zero.
        return datetime.fromtimestamp(max(0, path.stat().st_mtime - length_s), UTC)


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
            src_color_range=frame.color_range,
            threads=1,
        )
        picture = np.rot90(np.asarray(converted.to_ndarray(), np.uint8), round(frame.rotation / 90))
        full_colour = frame.format.chroma_height(2) == 2
        return encode_frame(picture, self._limit_bytes, full_colour=full_colour)
