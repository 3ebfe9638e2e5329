"""What the readers of sources hand over, and how a picture is made fit to travel."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self, TypeAlias

from millsight.errors import InputError
from millsight.events.base import derive_id
from millsight.vision import jpeg
from millsight.vision.clips import Clip, Packet, VideoFormat
from millsight.vision.pictures import Picture, decode_picture, encode_jpeg

_LONGEST_NAME = 200
_PNG_START, _PNG_END = b"\x89PNG", b"IEND\xaeB`\x82"
_MOST_PADDING_BYTES = 4096


@dataclass(frozen=True, slots=True)
class SourceFrame:
    frame_id: str
    captured_at: datetime
    encoded: bytes
    """JPEG, PNG or a clip; empty for a refusal, and for the mark behind a source's last frame."""
    recorded: bool
    """Whether its sorting deadline starts when it is read, and not when it was captured."""
    load_id: str | None = None
    reading: str | None = None
    refused: str | None = None
    """The file that this stands in for, and why it cannot be read."""
    is_video: bool = False
    frame_count: int = 1
    """Of a clip: its frames that are to be shown."""


@dataclass(frozen=True, slots=True)
class LiveFrame:
    captured_at: datetime
    encode: Callable[[], bytes]
    """Put off until the frame is sent, so that a shed frame costs less."""


@dataclass(frozen=True, slots=True)
class LivePacket:
    stream_id: str
    format: VideoFormat
    packet: Packet


@dataclass(frozen=True, slots=True)
class Pause:
    """Nothing to send yet. Saying so gives the caller a chance to stop."""

    seconds: float


class CameraError(Exception):
    """A camera cannot be read. The message never holds its address."""

    @classmethod
    def silent(cls, timeout_s: float) -> Self:
        return cls(f"no picture for {timeout_s:g} s")


FileFrames: TypeAlias = Generator[SourceFrame | InputError | CameraError | Pause, None, None]
"""Frames, what could not be read, and pauses. Asking for more confirms the last frame."""

LiveFrames: TypeAlias = Generator[LiveFrame | LivePacket, None, None]


def name_frame(name: str, content_digest: str) -> str:
    """An id that people can trace to its file, and that another picture cannot get by its name."""
    return f"{name[-_LONGEST_NAME:]}@{derive_id(name, content_digest)[:16]}"


def end_of_source(ended_at: datetime, *, recorded: bool) -> SourceFrame:
    return SourceFrame(f"end@{ended_at.isoformat()}", ended_at, b"", recorded)


def never_before(last: datetime | None, captured_at: datetime) -> datetime:
    """A better estimate of a camera's clock may step back a little; its frames never do."""
    if last and timedelta(seconds=-1) < captured_at - last:
        return max(captured_at, last + timedelta(microseconds=1))
    return captured_at


def clip_frame(
    clip: Clip, *, recorded: bool, load_id: str | None = None, reading: str | None = None
) -> SourceFrame:
    labels = [packet.label for packet in clip.packets]
    ids = [label.frame_id for label in labels if label.frame_id]
    return SourceFrame(
        ids[0] if ids else clip.stream_id,
        labels[0].captured_at,
        clip.encode(),
        recorded,
        load_id,
        reading,
        is_video=True,
        frame_count=len(ids),
    )


def encode_frame(picture: Picture, limit_bytes: int, *, full_colour: bool) -> bytes:
    """Encode finely enough to keep the grain that species is read from."""
    for quality in (96, 92, 88):
        encoded = encode_jpeg(picture, quality, full_colour=full_colour)
        if len(encoded) <= limit_bytes:
            return encoded
        full_colour = False
    raise InputError(
        f"the picture takes {len(encoded):,} bytes as a JPEG; a frame may have {limit_bytes:,}"
    )


def looks_finished(content: bytes) -> bool:
    """Only JPEG and PNG mark their end. Some cameras pad a picture after it."""
    ending = content[-_MOST_PADDING_BYTES:].rstrip(b"\0\r\n")
    return content.startswith((jpeg.START, _PNG_START)) and ending.endswith((jpeg.END, _PNG_END))


def as_frame(content: bytes, limit_bytes: int, *, prove_whole: bool = False) -> bytes:
    """The file itself where it can travel as a frame, or InputError if it is no whole picture.

    Decoding is half of a conveyor frame's cost, so damage inside a file that looks finished is
    left for the detector to find. It names the frame, and so the file, on the load.
    """
    fits = content.startswith((jpeg.START, _PNG_START)) and len(content) <= limit_bytes
    if fits and looks_finished(content) and not prove_whole:
        return content
    picture = decode_picture(content)
    return content if fits else encode_frame(picture, limit_bytes, full_colour=True)
