"""Frames as JPEGs for people to look at."""

import cv2
import numpy as np

from millsight.events.base import Topic
from millsight.streams.messages import Message
from millsight.tracking.frames import Frame
from millsight.vision.pictures import encode_jpeg

MOST_BYTES_A_PIXEL = 0.5


def small_jpeg(frame: Frame, longest_px: int) -> bytes:
    """The camera's own JPEG if it is small and carries no EXIF data, which costs nothing."""
    is_small = len(frame.encoded) <= MOST_BYTES_A_PIXEL * longest_px**2
    if is_small and frame.encoded.startswith(b"\xff\xd8") and b"Exif\0\0" not in frame.encoded:
        return frame.encoded
    picture = frame.picture
    while max(picture.shape) > longest_px and min(picture.shape[:2]) > 1:
        # Exact halving is several times as fast as any other smooth reduction.
        height, width = picture.shape[0] // 2, picture.shape[1] // 2
        even = picture[: 2 * height, : 2 * width]
        picture = np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
    return encode_jpeg(picture, 85)


def picture_message(picture_id: str, jpeg: bytes, camera_id: str, role: str) -> Message:
    return Message(Topic.PICTURES, picture_id, jpeg, {"camera_id": camera_id, "role": role})
