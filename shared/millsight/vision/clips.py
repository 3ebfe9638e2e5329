"""A few of a camera's own compressed frames, as they travel from ingest to the detector.

H.264 and H.265 take a tenth of the bytes of JPEGs, and are decoded only once. A Motion JPEG file
travels this way too, since a message costs more than a frame that is passed over.
"""

from dataclasses import dataclass
from itertools import accumulate
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import AwareDatetime, Field, NonNegativeInt, ValidationError

from millsight.errors import InputError, explain
from millsight.events.base import Record

START = b"millsight clip 1\n"
Codec: TypeAlias = Literal["h264", "hevc"]
UNSPECIFIED_COLOURS = 2


class VideoFormat(Record):
    """What a decoder must be told, since a container may hold it in place of the packets."""

    codec: Codec | Literal["mjpeg"]
    extradata: bytes = b""
    pixel_aspect: Annotated[float, Field(ge=0.1, le=10)] | None = None
    rotation_deg: int = 0
    colorspace: Annotated[int, Field(ge=0, le=17)] = UNSPECIFIED_COLOURS
    color_range: Annotated[int, Field(ge=0, le=2)] = 0
    """This and `colorspace` are FFmpeg's numbers."""


class PacketLabel(Record):
    number: Annotated[int, Field(ge=0, lt=2**62)]
    """In the order of decoding. A gap means that packets were lost."""
    frame_id: str | None
    """None if it is only needed to decode others: it was shed, trimmed off, or sent before."""
    captured_at: AwareDatetime
    is_key: bool


@dataclass(frozen=True, slots=True)
class Packet:
    label: PacketLabel
    data: bytes


class _Head(Record):
    stream_id: str
    format: VideoFormat | None
    labels: list[tuple[PacketLabel, NonNegativeInt]]
    is_last: bool


@dataclass(frozen=True, slots=True)
class Clip:
    stream_id: str
    """Of one file, or one connection to a camera."""
    format: VideoFormat | None
    """It travels only with key frames, where a decoder can start."""
    packets: list[Packet]
    is_last: bool = False

    def encode(self) -> bytes:
        head = _Head(
            stream_id=self.stream_id,
            format=self.format if any(packet.label.is_key for packet in self.packets) else None,
            labels=[(packet.label, len(packet.data)) for packet in self.packets],
            is_last=self.is_last,
        )
        data = (packet.data for packet in self.packets)
        return b"".join([START, head.model_dump_json().encode(), b"\n", *data])

    @classmethod
    def decode(cls, encoded: bytes) -> Self:
        data_at = encoded.find(b"\n", len(START)) + 1
        try:
            head = _Head.model_validate_json(encoded[len(START) : data_at])
        except ValidationError as error:
            raise InputError(f"not a valid video clip: {explain(error)}") from None
        *starts, end = accumulate((size for _, size in head.labels), initial=data_at)
        if end != len(encoded):
            raise InputError("the video clip is cut short")
        packets = [
            Packet(label, encoded[start : start + size])
            for start, (label, size) in zip(starts, head.labels, strict=True)
        ]
        return cls(head.stream_id, head.format, packets, head.is_last)
