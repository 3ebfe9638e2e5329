import re

import numpy as np
import pytest
from tests.support.pictures import PICTURE, difference, saved

from millsight.errors import InputError
from millsight.vision.jpeg import without_metadata
from millsight.vision.pictures import decode_picture, encode_jpeg

END = b"\xff\xd9"
RESTART = re.compile(rb"\xff[\xd0-\xd7]")
NOISE = np.random.default_rng(0).bytes(3000)
CODINGS = {
    "baseline": {},
    "optimised": {"optimize": True},
    "restarts": {"restart_marker_rows": 1},
    "dense restarts": {"restart_marker_blocks": 1, "subsampling": 1},
    "progressive": {"progressive": True},
    "progressive restarts": {"progressive": True, "restart_marker_rows": 1},
}
ENDINGS = {
    "end marker": END,
    "no end marker": b"",
    "zeros, end marker": bytes(50_000) + END,
    "end marker, zeros": END + bytes(50_000),
    "zeros": bytes(50_000),
    "ones": b"\xff" * 500,
    "spaces": b" " * 50_000,
    "text": b"camera 7, 2026-03-01 08:00:00",
    "end marker, trailer": END + NOISE,
    "another picture": saved("JPEG", "L"),
}


def padded(encoded, padding):
    start = encoded.index(b"\xff\xda")
    return encoded[:start] + RESTART.sub(lambda marker: padding + marker[0], encoded[start:])


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize("padding", [b"", bytes(3), b"\xff\xff", b"padding, 17 bytes"])
def test_a_jpeg_whose_every_row_decodes_is_whole(coding, padding):
    encoded = saved("JPEG", **CODINGS[coding])
    for name, ending in (ENDINGS | {"trailer": NOISE}).items():
        picture = decode_picture(padded(encoded, padding)[:-2] + ending)
        assert np.array_equal(picture, decode_picture(encoded)), name


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize("padding", [b"", bytes(3)])
@pytest.mark.parametrize("ending", ENDINGS)
def test_no_padding_or_ending_hides_a_cut(coding, padding, ending):
    encoded = padded(saved("JPEG", **CODINGS[coding]), padding)
    restarts = [marker.start() for marker in RESTART.finditer(encoded)]
    anywhere = np.random.default_rng(0).uniform(0.3, 0.95, 8) * len(encoded)
    for cut in [*anywhere.astype(int), *restarts[3:4], *(at + 2 for at in restarts[4:5])]:
        with pytest.raises(InputError, match="cut short"):
            decode_picture(encoded[:cut] + ENDINGS[ending])


def test_a_progressive_jpeg_that_stops_between_scans_is_cut():
    encoded = saved("JPEG", progressive=True)
    with pytest.raises(InputError, match="cut short"):
        decode_picture(encoded[: encoded.rindex(b"\xff\xc4")])


def test_padding_hides_no_piece_lost_from_the_middle():
    encoded = padded(saved("JPEG", restart_marker_rows=1), bytes(3))
    restarts = [marker.start() for marker in RESTART.finditer(encoded)]
    for start, stop in [(restarts[2], restarts[3]), (restarts[2] + 20, restarts[3])]:
        with pytest.raises(InputError, match="damaged"):
            decode_picture(encoded[:start] + encoded[stop:])


def test_a_hole_that_a_copy_left_unwritten_is_no_padding():
    encoded = bytearray(saved("JPEG", quality=98))
    encoded[2000:6096] = bytes(4096)
    with pytest.raises(InputError, match="damaged"):
        decode_picture(bytes(encoded[:-2] + bytes(4096) + END))


def test_metadata_and_trailers_can_be_taken_off():
    encoded = saved("JPEG", comment="the yard", progressive=True)
    bare = without_metadata(encoded + b"the yard")
    assert b"the yard" not in bare
    assert np.array_equal(decode_picture(bare), decode_picture(encoded))


@pytest.mark.parametrize("progressive", [False, True])
def test_half_a_jpeg_with_an_end_marker_is_refused(progressive):
    encoded = saved("JPEG", progressive=progressive)
    with pytest.raises(InputError, match="cut short"):
        decode_picture(encoded[: len(encoded) // 2] + b"\xff\xd9")


def test_padding_before_the_end_marker_is_harmless():
    encoded = encode_jpeg(PICTURE)
    padded = encoded[:-2] + bytes(40) + encoded[-2:]
    assert np.array_equal(decode_picture(padded), decode_picture(encoded))


@pytest.mark.parametrize(
    ("usual", "slip"),
    [
        (b"\x03\x11\x00\x3f\x00", b"\x03\x11\x00\x00\x00"),
        (b"\xff\xda", b"\x00\x00\x00\xff\xda"),
        (b"JFIF\x00\x01", b"JFIF\x00\x02"),
    ],
)
def test_a_slip_in_a_cameras_jpeg_markers_is_harmless_but_hides_no_cut(usual, slip):
    encoded = encode_jpeg(PICTURE)
    slipped = encoded.replace(usual, slip, 1)
    assert slipped != encoded
    assert difference(decode_picture(slipped), decode_picture(encoded)) < 1
    with pytest.raises(InputError, match="cut short"):
        decode_picture(slipped[: len(slipped) // 2] + b"\xff\xd9")
