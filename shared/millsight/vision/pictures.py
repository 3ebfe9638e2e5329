"""The one place where bytes become a picture, and a picture bytes."""

import io
import struct
from contextlib import suppress
from typing import TypeAlias

import cv2
import numpy as np
import pi_heif
import simplejpeg
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from millsight.errors import InputError
from millsight.vision.jpeg import decode_jpeg, is_plain_jpeg

Picture: TypeAlias = NDArray[np.uint8]
"""Upright, 8-bit, contiguous, of shape (height, width, 3) in OpenCV's BGR order."""

MAX_MEGAPIXELS = 120
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "AVIF", "HEIF")

# Our own limit gives the clearer message; Pillow's would warn first, at 89 megapixels.
Image.MAX_IMAGE_PIXELS = None
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)

_DECODER_ERRORS = (OSError, ValueError, EOFError, RuntimeError, SyntaxError)

# EXIF orientation: whether to transpose, then the axes to reverse.
_UPRIGHT = {
    2: (False, (1,)),
    3: (False, (0, 1)),
    4: (False, (0,)),
    5: (True, ()),
    6: (True, (1,)),
    7: (True, (0, 1)),
    8: (True, (0,)),
}


def decode_picture(encoded: bytes) -> Picture:
    """Decode a whole picture, or raise InputError with the cause."""
    # A camera's plain JPEG needs nothing of Pillow, whose parser is slow and holds the lock.
    if is_plain_jpeg(encoded) and _is_of_allowed_size(encoded):
        return decode_jpeg(encoded)
    header = _read_header(encoded)
    if header.format in ("JPEG", "MPO"):
        return _upright(decode_jpeg(encoded), _orientation(header))
    if header.format in ("AVIF", "HEIF"):
        # Their own rotation counts, not EXIF's: libheif applies it, and for AVIF Pillow reports it.
        return _upright(_decode_with_pillow(header), _orientation(header))
    try:
        # OpenCV turns these formats upright itself.
        pixels = cv2.imdecode(
            np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
        )
    except cv2.error:
        pixels = None
    if pixels is None:
        raise InputError(f"the {header.format} picture is cut short or damaged")
    return _to_8_bit(pixels)


def as_picture(array: NDArray[np.uint8]) -> Picture:
    """A caller's grey or BGR array as kernels need it: they trust its shape, and index with it."""
    pixels = np.dstack([array] * 3) if array.ndim == 2 else array
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        raise InputError(
            "a picture is an array of uint8, (height, width) or (height, width, 3), "
            f"not of {array.dtype}, {array.shape}"
        )
    return np.require(pixels, requirements=("C", "W"))


def encode_jpeg(picture: Picture, quality: int = 90, *, full_colour: bool = False) -> bytes:
    """Encode a picture; `full_colour` keeps the colour of every pixel, not of every fourth."""
    sampling = "444" if full_colour else "420"
    return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(picture), quality, "BGR", sampling))


def _is_of_allowed_size(jpeg: bytes) -> bool:
    with suppress(ValueError, KeyError):  # Pillow then finds the cause.
        height, width, *_ = simplejpeg.decode_jpeg_header(jpeg)
        return bool(height * width <= MAX_MEGAPIXELS * 1e6)
    return False


def _read_header(encoded: bytes) -> Image.Image:
    if not encoded:
        raise InputError("the picture is empty (0 bytes)")
    try:
        header = Image.open(io.BytesIO(encoded), formats=FORMATS)
    except UnidentifiedImageError:
        raise InputError(
            "not a readable JPEG, PNG, HEIC, AVIF, TIFF, WebP or BMP picture"
        ) from None
    except _DECODER_ERRORS as error:
        raise InputError(f"the picture is cut short or damaged: {error}") from None
    if header.width * header.height > MAX_MEGAPIXELS * 1e6:
        raise InputError(
            f"the picture declares {header.width} x {header.height} pixels; "
            f"the limit is {MAX_MEGAPIXELS} megapixels"
        )
    return header


def _decode_with_pillow(header: Image.Image) -> Picture:
    try:
        return np.asarray(cv2.cvtColor(np.asarray(header.convert("RGB")), cv2.COLOR_RGB2BGR))
    except _DECODER_ERRORS as error:
        cause = " ".join(str(error).split())
        raise InputError(f"the {header.format} picture is cut short or damaged: {cause}") from None


def _orientation(header: Image.Image) -> int:
    try:
        return int(header.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, TypeError, ValueError, struct.error):
        # Viewers show a picture with damaged EXIF data as it is stored.
        return 1


def _upright(pixels: Picture, orientation: int) -> Picture:
    transposed, reversed_axes = _UPRIGHT.get(orientation, (False, ()))
    if transposed:
        pixels = np.asarray(cv2.transpose(pixels))
    for axis in reversed_axes:
        pixels = np.asarray(cv2.flip(pixels, axis))
    return pixels


def _to_8_bit(pixels: NDArray[np.generic]) -> Picture:
    if pixels.dtype == np.uint8:
        return np.asarray(pixels, np.uint8)
    if pixels.dtype != np.uint16:
        raise InputError(f"the picture has {pixels.dtype} samples; save it with 8 or 16 bits")
    # Cameras put 10 to 14 bits in a 16-bit file, and the file does not say how many.
    deep = np.asarray(pixels, np.uint16)
    used_bits = int(deep.max()).bit_length()
    depth = next(depth for depth in (8, 10, 11, 12, 13, 14, 16) if depth >= used_bits)
    return np.asarray(cv2.convertScaleAbs(deep, alpha=255 / (2**depth - 1)))
