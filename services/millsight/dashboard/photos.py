"""An uploaded photo as a JPEG that may travel: upright, with no GPS position, and small enough."""

import math
from contextlib import suppress

import cv2
import numpy as np

from millsight.errors import InputError
from millsight.vision.jpeg import START, without_metadata
from millsight.vision.pictures import Picture, decode_picture, encode_jpeg


def travelling_jpeg(photo: bytes, picture: Picture, limit_bytes: int) -> tuple[bytes, float]:
    """The JPEG for a photo whose upright pixels are `picture`, and the factor that it shrank by."""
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
