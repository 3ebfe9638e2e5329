"""Photographs of a stack become frames, like any camera's."""

import hashlib
import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Literal

import cv2
import numpy as np
from pydantic import Field

from millsight.errors import InputError
from millsight.events.base import Record, Topic, derive_id
from millsight.events.corrections import LEAST_POINT_DISTANCE_PX
from millsight.events.deliveries import UPLOAD_CAMERA
from millsight.events.frame_headers import MOST_MM_PER_PX, FrameHeaders, MarkerMm
from millsight.events.manifests import LogLength, Name
from millsight.streams.messages import Message
from millsight.vision.jpeg import START, without_metadata
from millsight.vision.pictures import Picture, decode_picture, encode_jpeg

MOST_PHOTOS = 40


class PhotoDetails(Record):
    load_id: Name | None = None
    """By default, one is made from the photos."""
    stack: int | None = Field(None, ge=1, le=100)
    """By default the wood itself says which photos are of one stack."""
    log_length_m: LogLength | None = None
    scale: Literal["marker", "points", "none"] | None = None
    """By default, whichever of `marker_mm` and `distance_mm` is given."""
    marker_mm: MarkerMm | None = None
    """The side of the black square of the markers."""
    x1: float | None = None
    """Two points among the ends, in pixels of the first photo, upright."""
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


def frames_of_photos(
    photos: Sequence[bytes], details: PhotoDetails, limit_bytes: int, now: datetime
) -> list[Message]:
    # In another order they are still the same photos, but the two points are on another one.
    in_order = sorted(photos)
    digest = hashlib.sha256(b"".join(in_order)).hexdigest()
    given = details.model_dump_json(include=set(PhotoDetails.model_fields))
    details_id = derive_id(given, *map(in_order.index, photos[1:]))
    upload_id = f"{digest[:16]}-{details.stack or 0}@{details_id[:16]}"
    frames = []
    for number, photo in enumerate(photos, 1):
        try:
            picture = decode_picture(photo)
        except InputError as error:
            raise InputError(f"photo {number}: {error}" if len(photos) > 1 else error) from None
        height, width = picture.shape[:2]
        # The other photos may have been taken from another distance.
        mm_per_px = details.mm_per_px(width, height) if number == 1 else None
        jpeg, shrunk = jpeg_to_send(photo, picture, limit_bytes)
        if mm_per_px and mm_per_px / shrunk > MOST_MM_PER_PX:
            raise InputError("the distance is too great for these points: give it in millimetres")
        is_last = number == len(photos)
        headers = FrameHeaders(
            frame_id=upload_id if is_last else f"{upload_id}/{number}",
            reading=upload_id,
            captured_at=now,
            load_id=details.load_id or f"photo-{digest[:8]}",
            load_end=is_last,
            stack=details.stack,
            kind="truck",
            mm_per_px=mm_per_px and mm_per_px / shrunk,
            marker_mm=details.marker_mm,
            log_length_m=details.log_length_m,
        )
        frames.append(Message(Topic.FRAMES, UPLOAD_CAMERA, jpeg, headers.write()))
    return frames


def jpeg_to_send(photo: bytes, picture: Picture, limit_bytes: int) -> tuple[bytes, float]:
    """An upright JPEG of `picture`, with no GPS position, and the factor that it shrank by."""
    # Encoding again changes the grain, and with it a doubtful end, species or overlap.
    if photo.startswith(START) and len(bare := without_metadata(photo)) <= limit_bytes:
        with suppress(InputError):
            if np.array_equal(decode_picture(bare), picture):
                return bare, 1.0
    jpeg, shrunk = encode_jpeg(picture, 95), 1.0
    while len(jpeg) > limit_bytes:
        shrunk *= 0.95 * math.sqrt(limit_bytes / len(jpeg))
        # Given as factors, not as a size, the scale is exact and the same along both axes.
        smaller = cv2.resize(picture, None, fx=shrunk, fy=shrunk, interpolation=cv2.INTER_AREA)
        jpeg = encode_jpeg(np.asarray(smaller), 90)
    return jpeg, shrunk


def upload_of(frame_id: str) -> str:
    """The same for the photos that were sent together."""
    return frame_id.partition("/")[0]
