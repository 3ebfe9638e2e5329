"""Decodes a camera's packets, and makes a picture of a frame only when one is asked for."""

from dataclasses import dataclass, field
from typing import TypeAlias, cast

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter
from numpy.typing import NDArray

from millsight.vision.clips import UNSPECIFIED_COLOURS, Clip, Packet, VideoFormat
from millsight.vision.pictures import MAX_MEGAPIXELS, Picture, decode_picture

_HD_SIDES_PX = (720, 1280)
_PLANAR_8_BIT = {"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "gray"}


def limit_decoder(context: av.VideoCodecContext) -> None:
    """One thread, since each further one holds back a frame."""
    context.thread_count = 1
    context.options = {"max_pixels": str(MAX_MEGAPIXELS * 1_000_000)}


@dataclass
class VideoPicture:
    frame: av.VideoFrame
    reformatter: VideoReformatter
    """One for each stream: it is slow to set up."""
    pixel_aspect: float
    rotation_deg: float
    _picture: Picture | None = field(default=None, init=False)

    @property
    def picture(self) -> Picture:
        """Upright, with square pixels."""
        # In Python 3.11 a cached_property has one lock, so cameras would convert in turn.
        if self._picture is None:
            self._picture = self._convert()
        return self._picture

    def _convert(self) -> Picture:
        frame = self.frame
        converted = self.reformatter.reformat(
            frame,
            width=round(frame.width * self.pixel_aspect),
            format="bgr24",
            src_colorspace=Colorspace.ITU709 if _is_untagged_hd(frame) else None,
            src_color_range=frame.color_range,
            threads=1,
        )
        upright = np.rot90(np.asarray(converted.to_ndarray(), np.uint8), self.quarter_turns)
        return np.require(upright, requirements=("C", "W"))

    @property
    def quarter_turns(self) -> int:
        return round(self.rotation_deg / 90)

    @property
    def luma(self) -> NDArray[np.uint8] | None:
        """The decoder's own plane, not yet turned. Its rows are padded beyond `frame.width`."""
        if self.frame.format.name not in _PLANAR_8_BIT:
            return None
        plane = self.frame.planes[0]
        levels = np.frombuffer(cast("bytes", plane), np.uint8)
        return levels.reshape(plane.height, plane.line_size)


@dataclass
class JpegPicture:
    encoded: bytes
    _picture: Picture | None = field(default=None, init=False)

    @property
    def picture(self) -> Picture:
        # In Python 3.11 a cached_property has one lock, so cameras would decode in turn.
        if self._picture is None:
            self._picture = decode_picture(self.encoded)
        return self._picture


LazyPicture: TypeAlias = JpegPicture | VideoPicture
"""Decoded, or converted, only when its `picture` is asked for."""


def _is_untagged_hd(frame: av.VideoFrame) -> bool:
    """Cameras and players take such video to be BT.709, but FFmpeg takes it to be BT.601."""
    shorter, longer = sorted((frame.width, frame.height))
    is_hd = shorter >= _HD_SIDES_PX[0] or longer >= _HD_SIDES_PX[1]
    return is_hd and frame.colorspace == UNSPECIFIED_COLOURS and not frame.format.is_rgb


class PacketDecoder:
    """Decodes one stream from a key frame on. Frames come in the order of showing, perhaps late.

    Each comes with its packet's number. None stands for one that is lost, or that the decoder
    had to patch with guesses.
    """

    def __init__(self, format: VideoFormat, *, waits_after_damage: bool) -> None:
        """Frames that build on a damaged one are smeared until the next key frame."""
        self._format = format
        self._waits_after_damage = waits_after_damage
        self._is_whole = True
        self._reformatter = VideoReformatter()
        self._context = context = av.CodecContext.create(format.codec, "r")
        limit_decoder(context)
        context.extradata = format.extradata or None
        context.colorspace, context.color_range = format.colorspace, format.color_range

    def decode(self, packet: Packet) -> list[tuple[int, VideoPicture | None]]:
        # FFmpeg reads a little past the end of its data, which a packet of its own allows for.
        padded = av.Packet(len(packet.data))
        padded.update(packet.data)
        padded.pts = packet.label.number
        try:
            return [self._judged(frame) for frame in self._context.decode(padded)]
        except av.FFmpegError:
            self._is_whole = not self._waits_after_damage
            return [(packet.label.number, None)]

    def finish(self) -> list[tuple[int, VideoPicture | None]]:
        """The frames that it was holding back."""
        try:
            return [self._judged(frame) for frame in self._context.decode(None)]
        except av.FFmpegError:
            return []

    def _judged(self, frame: av.VideoFrame) -> tuple[int, VideoPicture | None]:
        is_whole = (self._is_whole or frame.key_frame) and not frame.is_corrupt
        self._is_whole = is_whole or not self._waits_after_damage
        aspect = self._format.pixel_aspect or float(self._context.sample_aspect_ratio or 1)
        rotation_deg = self._format.rotation_deg or frame.rotation
        picture = VideoPicture(frame, self._reformatter, aspect, rotation_deg)
        return -1 if frame.pts is None else frame.pts, picture if is_whole else None


def first_picture(clip: Clip) -> LazyPicture | None:
    """None unless the clip holds a key frame that decodes."""
    key = next((packet for packet in clip.packets if packet.label.is_key), None)
    if key is None or clip.format is None:
        return None
    if clip.format.codec == "mjpeg":
        return JpegPicture(key.data)
    decoder = PacketDecoder(clip.format, waits_after_damage=True)
    return next((picture for _, picture in (*decoder.decode(key), *decoder.finish())), None)
