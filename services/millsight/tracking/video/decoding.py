"""Turns each camera's clips into frames, and rebuilds its decoder after a restart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from millsight.events.frame_headers import FrameHeaders
from millsight.tracking.frames import EncodedFrame
from millsight.tracking.saved import Saved, Store
from millsight.vision.clips import Clip, Packet
from millsight.vision.video import JpegPicture, LazyPicture, PacketDecoder

KEY_PREFIX = "video/"
MOST_HELD_BACK = 40
"""A decoder holds back 16 frames at most. An older packet gave no frame of its own."""
MOST_NEEDED_BYTES = 256 << 20
"""Past this with no key frame, a restart loses the frames up to the next, and the load is told."""
FORGOTTEN_AFTER = timedelta(minutes=10)


@dataclass(frozen=True)
class ArrivedClip:
    camera_id: str
    clip: Clip
    headers: FrameHeaders
    offset: int
    written_at: datetime


class DecodedFrame(NamedTuple):
    sent: EncodedFrame
    picture: LazyPicture | None
    """None if it is damaged."""
    follows_damage: bool


class KeyFrame(NamedTuple):
    number: int
    offset: int
    """Of its message."""


class VideoStream(Saved):
    stream_id: str
    written_at: datetime
    last_number: int = -1
    awaited: dict[int, EncodedFrame] = {}
    """By their packets' numbers: the frames that the decoder has not yet given."""
    key_frames: list[KeyFrame] = []
    """From the one that a new decoder must start at. A frame may build on two of them."""
    bytes_since_key: int = 0
    is_damaged: bool = False
    """Its latest frame."""


@dataclass
class Decoder:
    packets: PacketDecoder
    last_number: int


@dataclass(frozen=True)
class Videos:
    state: Store
    decoders: dict[str, Decoder] = field(default_factory=dict)
    """By camera. They live exactly as long as the state does in memory."""

    def decode(self, arrived: ArrivedClip) -> Iterator[DecodedFrame]:
        camera_id, clip = arrived.camera_id, arrived.clip
        stream = self._stream(camera_id)
        if stream is None or stream.stream_id != clip.stream_id:
            yield from self.finish(camera_id)
            stream = VideoStream(stream_id=clip.stream_id, written_at=arrived.written_at)
        stream.written_at = arrived.written_at
        self.state.put(KEY_PREFIX + camera_id, stream)
        for packet in clip.packets:
            # Ingest sends some again when it has been restarted.
            if packet.label.number > stream.last_number:
                _note_packet(stream, arrived, packet)
                yield from _awaited(stream, self._feed(arrived, packet))
        if clip.is_last and stream.last_number == max(p.label.number for p in clip.packets):
            yield from self.finish(camera_id)

    def recall(self, arrived: ArrivedClip) -> None:
        """Decode a clip whose frames were given, or are awaited, by the saved state."""
        stream = self._stream(arrived.camera_id)
        if stream and stream.key_frames and stream.stream_id == arrived.clip.stream_id:
            for packet in arrived.clip.packets:
                decoder = self.decoders.get(arrived.camera_id)
                first = decoder.last_number + 1 if decoder else stream.key_frames[0].number
                if first <= packet.label.number <= stream.last_number:
                    self._feed(arrived, packet)

    def finish(self, camera_id: str) -> Iterator[DecodedFrame]:
        """The camera's video has ended: give the frames that were held back."""
        stream, decoder = self._stream(camera_id), self.decoders.pop(camera_id, None)
        self.state.delete(KEY_PREFIX + camera_id)
        if stream and decoder:
            yield from _awaited(stream, decoder.packets.finish())

    def needed_from(self) -> int | None:
        keys = (stream.key_frames for _, stream in self._streams())
        return min((frames[0].offset for frames in keys if frames), default=None)

    def forget_silent(self, now: datetime) -> None:
        """A video that gave no frame has no load, whose closing would end it."""
        for camera_id, stream in self._streams():
            if now - stream.written_at > FORGOTTEN_AFTER:
                self.state.delete(KEY_PREFIX + camera_id)
                self.decoders.pop(camera_id, None)

    def _stream(self, camera_id: str) -> VideoStream | None:
        return self.state.get(KEY_PREFIX + camera_id, VideoStream)

    def _streams(self) -> Iterator[tuple[str, VideoStream]]:
        for key in self.state.keys(KEY_PREFIX):
            if stream := self.state.get(key, VideoStream):
                yield key.removeprefix(KEY_PREFIX), stream

    def _feed(
        self, arrived: ArrivedClip, packet: Packet
    ) -> Sequence[tuple[int, LazyPicture | None]]:
        """After lost packets, nothing can be decoded until the next key frame."""
        label, video_format = packet.label, arrived.clip.format
        if video_format and video_format.codec == "mjpeg":
            return [(label.number, JpegPicture(packet.data))]
        decoder, frames = self.decoders.get(arrived.camera_id), []
        if decoder and label.number != decoder.last_number + 1:
            frames, decoder = self.decoders.pop(arrived.camera_id).packets.finish(), None
        if decoder is None:
            if not (label.is_key and video_format):
                return [*frames, (label.number, None)]
            is_live = arrived.headers.read_at is None
            decoder = Decoder(PacketDecoder(video_format, waits_after_damage=is_live), -1)
            self.decoders[arrived.camera_id] = decoder
        decoder.last_number = label.number
        return frames + decoder.packets.decode(packet)


def _note_packet(stream: VideoStream, arrived: ArrivedClip, packet: Packet) -> None:
    label, keys = packet.label, stream.key_frames
    stream.last_number = label.number
    stream.awaited = {
        number: sent
        for number, sent in stream.awaited.items()
        if number > label.number - MOST_HELD_BACK
    }
    if label.frame_id:
        own = {"frame_id": label.frame_id, "captured_at": label.captured_at}
        headers = arrived.headers.model_copy(update=own)
        sent = EncodedFrame(arrived.camera_id, b"", headers, label.frame_id, arrived.written_at)
        stream.awaited[label.number] = sent
    stream.bytes_since_key = len(packet.data) + (0 if label.is_key else stream.bytes_since_key)
    if label.is_key:
        keys.append(KeyFrame(label.number, arrived.offset))
    elif stream.bytes_since_key > MOST_NEEDED_BYTES:
        keys.clear()
    while len(keys) > 2 and keys[2].number <= min(stream.awaited, default=label.number):
        del keys[0]


def _awaited(
    stream: VideoStream, frames: Sequence[tuple[int, LazyPicture | None]]
) -> Iterator[DecodedFrame]:
    for number, picture in frames:
        if sent := stream.awaited.pop(number, None):
            follows_damage, stream.is_damaged = stream.is_damaged, picture is None
            yield DecodedFrame(sent, picture, follows_damage)
