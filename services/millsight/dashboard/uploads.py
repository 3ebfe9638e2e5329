"""A photograph of a stack becomes a frame, like any camera's."""

import hashlib
import math
from datetime import datetime
from typing import Literal

import cv2
import numpy as np
from pydantic import Field

from millsight.errors import InputError
from millsight.events.base import Record, Topic, derive_id
from millsight.events.frame_headers import FrameHeaders
from millsight.events.manifests import LogLength, Name
from millsight.streams.messages import Message
from millsight.vision.pictures import decode_picture, encode_jpeg

UPLOAD_CAMERA = "upload"
# A click is a pixel or two off, and volume goes with the square of the scale.
LEAST_POINT_DISTANCE_PX = 50


class PhotoDetails(Record):
    load_id: Name | None = None
    """By default, one is made from the photo."""
    stack: int = Field(1, ge=1, le=100)
    log_length_m: LogLength | None = None
    scale: Literal["marker", "points", "none"] | None = None
    """By default, whichever of `marker_mm` and `distance_mm` is given."""
    marker_mm: float | None = Field(None, ge=10, le=5000)
    """The side of the black square of the markers."""
    x1: float | None = None
    """Two points among the ends, in pixels of the upright photo."""
    y1: float | None = None
    x2: float | None = None
    y2: float | None = None
    distance_mm: float | None = Field(None, ge=10, le=100_000)
    """Between the two points."""

    def mm_per_px(self, width: int, height: int) -> float | None:
        x1, y1, x2, y2, distance_mm = given = self.x1, self.y1, self.x2, self.y2, self.distance_mm
        if self.scale == "marker" and not self.marker_mm:
            raise InputError("give the size of the marker")
        if self.scale != "points" and all(value is None for value in given):
            return None
        if self.marker_mm:
            raise InputError("give the scale by a marker or by two points, not by both")
        if x1 is None or y1 is None or x2 is None or y2 is None or distance_mm is None:
            raise InputError("mark two points on the photo and give the distance between them")
        if min(x1, y1, x2, y2) < 0 or max(x1, x2) > width or max(y1, y2) > height:
            raise InputError(f"a point lies outside the photo, which is {width} x {height} pixels")
        if (distance_px := math.hypot(x2 - x1, y2 - y1)) < LEAST_POINT_DISTANCE_PX:
            raise InputError("the two points are too close together to give a true scale")
        return distance_mm / distance_px


def frame_of_photo(photo: bytes, details: PhotoDetails, limit_bytes: int, now: datetime) -> Message:
    """Encoded afresh: upright, without the phone's GPS position, and small enough to send."""
    picture = decode_picture(photo)
    height, width = picture.shape[:2]
    mm_per_px = details.mm_per_px(width, height)
    jpeg, shrunk = encode_jpeg(picture, 95), 1.0
    while len(jpeg) > limit_bytes:
        shrunk *= 0.95 * math.sqrt(limit_bytes / len(jpeg))
        # Given as factors, not as a size, the scale is exact and the same along both axes.
        smaller = cv2.resize(picture, None, fx=shrunk, fy=shrunk, interpolation=cv2.INTER_AREA)
        jpeg = encode_jpeg(np.asarray(smaller), 90)
    digest = hashlib.sha256(photo).hexdigest()
    details_id = derive_id(details.model_dump_json(include=set(PhotoDetails.model_fields)))
    headers = FrameHeaders(
        frame_id=f"{digest[:16]}-{details.stack}@{details_id[:16]}",
        captured_at=now,
        load_id=details.load_id or f"photo-{digest[:8]}",
        load_end=True,
        stack=details.stack,
        kind="truck",
        mm_per_px=mm_per_px and mm_per_px / shrunk,
        marker_mm=details.marker_mm,
        log_length_m=details.log_length_m,
    )
    return Message(Topic.FRAMES, UPLOAD_CAMERA, jpeg, headers.write())


def photo_of(frame_id: str) -> str:
    """The same for each upload of one photo as one stack, whatever its scale and log length."""
    return frame_id.partition("@")[0]
