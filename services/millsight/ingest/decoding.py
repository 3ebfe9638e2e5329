"""Decoded video as pictures, for files and cameras alike."""

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from millsight.errors import InputError
from millsight.ingest.frames import encode_frame
from millsight.vision.pictures import MAX_MEGAPIXELS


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
