"""Tells a whole JPEG from a cut or damaged one, whatever its maker did to its markers.

libjpeg paints what is missing grey and only warns. It also warns of harmless padding, and reports
only the first warning, so the warning alone cannot say whether every row was decoded.
"""

import re
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from millsight.errors import InputError

START, END = b"\xff\xd8", b"\xff\xd9"

_SCAN, _EXIF, _COLOUR_TRANSFORM = 0xDA, 0xE1, 0xEE
# The segments that the pixels are decoded from. The others hold comments and metadata.
_CODING = {*range(0xC0, 0xE0), _COLOUR_TRANSFORM}
_SEQUENTIAL_FRAMES, _PROGRESSIVE_FRAMES = (0xC0, 0xC1, 0xC9), (0xC2, 0xCA)
_COEFFICIENTS = range(64)
# Not a stuffed zero or a restart, which are part of a scan, nor a byte of padding.
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_RESTARTS = [bytes([0xFF, code]) for code in range(0xD0, 0xD8)]
_RESTART = re.compile(rb"\xff[\xd0-\xd7]")
_HARMLESS_WARNING = re.compile("extraneous bytes|Invalid SOS parameters")
_PADDING_WARNING = re.compile("extraneous bytes before marker 0xd[0-79]")
_PROBE = b"\xa5\xd3\x96\xe9\xb4\x5a\xcb\x72"
# The last few bytes of real data may be alike too.
_ALIKE_BYTES_KEPT = 4
_UNWRITTEN_SECTOR = bytes(512)


class _Segment(NamedTuple):
    code: int
    header: bytes
    """From the marker to the end of the length that it states."""
    scan_data: bytes


def decode_jpeg(encoded: bytes) -> NDArray[np.uint8]:
    """BGR pixels as they are stored, or InputError unless every row decodes."""
    try:
        return _decode(encoded, strict=True)
    except ValueError as warning:
        is_padded = bool(_PADDING_WARNING.search(str(warning)))
    try:
        segments = _through_last_scan(encoded)
        mended = _joined(segments)
        if not is_padded:
            try:
                return _decode(mended, strict=True)
            except ValueError as warning:
                if not _HARMLESS_WARNING.search(str(warning)):
                    raise
        # A decoder that has all its data skips what follows. One that lacks some takes the probe.
        pixels = _decode(mended, strict=False)
        if not np.array_equal(pixels, _decode(_joined(_with_probes(segments)), strict=False)):
            raise ValueError("some of its rows are missing")
    except ValueError as error:
        raise InputError(f"the JPEG picture is cut short or damaged: {error}") from None
    return pixels


def is_plain_jpeg(encoded: bytes) -> bool:
    """Whether its segments lead to the pixels with none on the way that could turn the picture."""
    at = len(START)
    while len(marker := encoded[at : at + 2]) == 2 and marker[0] == 0xFF:
        if marker[1] in (_EXIF, _SCAN):
            return marker[1] == _SCAN
        at += 2 + int.from_bytes(encoded[at + 2 : at + 4])
    return False


def without_metadata(encoded: bytes) -> bytes:
    """Also without what follows its end, where phones put a second picture or a film."""
    return _joined(_through_last_scan(encoded))


def _decode(encoded: bytes, *, strict: bool) -> NDArray[np.uint8]:
    return np.asarray(simplejpeg.decode_jpeg(encoded, "BGR", strict=strict))


def _segments(encoded: bytes) -> Iterator[_Segment]:
    at = len(START)
    while (marker := _MARKER.search(encoded, at)) and marker[0] not in (START, END):
        code = marker[0][1]
        data_at = at = marker.end() + int.from_bytes(encoded[marker.end() : marker.end() + 2])
        if code == _SCAN:
            following = _MARKER.search(encoded, at)
            at = following.start() if following else len(encoded)
        yield _Segment(code, encoded[marker.start() : data_at], encoded[data_at:at].rstrip(b"\xff"))


def _through_last_scan(encoded: bytes) -> list[_Segment]:
    """The coding segments, up to the scan that completes every coefficient of every component."""
    segments = []
    lacking: set[tuple[int, int]] = set()
    progressive = False
    for segment in _segments(encoded):
        if segment.code in _CODING:
            segments.append(segment)
        header = segment.header
        if segment.code in _SEQUENTIAL_FRAMES + _PROGRESSIVE_FRAMES:
            lacking = set(product(header[10:22:3], _COEFFICIENTS))
            progressive = segment.code in _PROGRESSIVE_FRAMES
        elif segment.code == _SCAN:
            components, (first, last, precision) = header[5:-3:2][:4], header[-3:].rjust(3)
            if not progressive:
                lacking -= set(product(components, _COEFFICIENTS))
            elif precision % 16 == 0:
                lacking -= set(product(components, range(first, last + 1)))
            if not lacking:
                return segments
    raise InputError("it ends before its last scan")


def _with_probes(segments: list[_Segment]) -> list[_Segment]:
    """Put bytes that are no part of the picture wherever a run of its data ends."""
    *earlier, last = segments
    # A file that was cut and then filled up, as with zeros, would pass the filling for data.
    filling_at = len(last.scan_data.rstrip(last.scan_data[-1:])) + _ALIKE_BYTES_KEPT
    unfilled = last._replace(scan_data=last.scan_data[:filling_at])
    return [
        segment._replace(scan_data=_probed(segment.scan_data)) if segment.code == _SCAN else segment
        for segment in (*earlier, unfilled)
    ]


def _probed(scan_data: bytes) -> bytes:
    """Restarts are numbered afresh, so that one that was lost changes the picture too."""
    without_holes = scan_data.replace(_UNWRITTEN_SECTOR, bytes(_ALIKE_BYTES_KEPT) + _PROBE)
    intervals = [*_RESTART.split(without_holes), b""]
    return b"".join(
        interval.rstrip(b"\xff") + _PROBE + _RESTARTS[number % len(_RESTARTS)]
        for number, interval in enumerate(intervals)
    )


def _joined(segments: list[_Segment]) -> bytes:
    return b"".join([START, *(segment.header + segment.scan_data for segment in segments), END])
