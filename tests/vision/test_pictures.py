import io
import struct
import zlib
from contextlib import suppress
from functools import cache

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps
from tests.support.pictures import PICTURE, difference, saved

from millsight.errors import InputError
from millsight.vision.pictures import FORMATS, decode_picture

saved_once = cache(saved)


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *((kind, "RGB") for kind in FORMATS),
        ("PNG", "RGBA"),
        ("HEIF", "RGBA"),
        ("AVIF", "RGBA"),
        ("PNG", "P"),
        ("JPEG", "CMYK"),
        ("TIFF", "CMYK"),
        ("TIFF", "RGBA"),
    ],
)
def test_every_format_gives_the_same_picture(kind, mode):
    assert difference(decode_picture(saved(kind, mode)), PICTURE) < (17 if mode == "P" else 5)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "HEIF", "AVIF"])
def test_greyscale_gets_three_channels(kind):
    grey = cv2.cvtColor(cv2.cvtColor(PICTURE, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    assert difference(decode_picture(saved(kind, "L")), grey) < 4


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_come_out_upright(kind, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    encoded = saved(kind, exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(encoded))))[..., ::-1]
    assert difference(decode_picture(encoded), upright) < 1


@pytest.mark.parametrize("kind", ["HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_heic_and_avif_are_turned_upright_once(kind, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    upright = decode_picture(saved("PNG", exif=exif))
    assert difference(decode_picture(saved(kind, exif=exif.tobytes())), upright) < 5


def test_a_10_bit_heic_matches_the_8_bit_one():
    deep, file = PICTURE[..., ::-1].astype(np.uint16) * 257, io.BytesIO()
    pillow_heif.from_bytes("RGB;16", deep.shape[1::-1], deep.tobytes()).save(file, quality=90)
    assert difference(decode_picture(file.getvalue()), PICTURE) < 5


def test_a_heic_in_tiles_as_phones_save_it_is_put_together():
    encoded = saved("HEIF", tile_size=64)
    assert b"grid" in encoded
    assert difference(decode_picture(encoded), PICTURE) < 5


@pytest.mark.parametrize("kind", ["HEIF", "AVIF"])
def test_a_huge_heic_or_avif_is_refused_from_its_header(kind):
    encoded = bytearray(saved(kind, picture=np.zeros((64, 64, 3), np.uint8)))
    size_at = encoded.index(b"ispe") + 8
    encoded[size_at : size_at + 8] = struct.pack(">II", 12_000, 12_000)
    with pytest.raises(InputError, match=r"12000 x 12000.*120 megapixels"):
        decode_picture(bytes(encoded))


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
@pytest.mark.parametrize("bits", [8, 10, 11, 12, 13, 14, 16])
def test_deep_pictures_match_the_8_bit_one(suffix, bits):
    deep = np.round(PICTURE * ((2**bits - 1) / 255)).astype(np.uint16)
    assert difference(decode_picture(cv2.imencode(suffix, deep)[1].tobytes()), PICTURE) < 0.5


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("kept", [0.01, 0.5, 0.95])
def test_a_cut_off_file_is_refused(kind, kept):
    encoded = saved(kind)
    with pytest.raises(InputError):
        decode_picture(encoded[: int(kept * len(encoded))])


def test_a_huge_jpeg_is_refused_from_its_header():
    encoded = bytearray(saved("JPEG"))
    size_at = encoded.index(b"\xff\xc0") + 5
    encoded[size_at : size_at + 4] = struct.pack(">HH", 60_000, 60_000)
    with pytest.raises(InputError, match=r"60000 x 60000.*120 megapixels"):
        decode_picture(bytes(encoded))


def test_a_huge_picture_is_refused_from_its_header():
    encoded = bytearray(saved("PNG"))
    encoded[16:24] = struct.pack(">II", 60_000, 60_000)
    encoded[29:33] = struct.pack(">I", zlib.crc32(encoded[12:29]))
    with pytest.raises(InputError, match=r"60000 x 60000.*120 megapixels"):
        decode_picture(bytes(encoded))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", FORMATS)
@given(damage=st.dictionaries(st.integers(0, 200), st.integers(0, 255), min_size=1, max_size=3))
def test_a_damaged_header_gives_a_picture_or_a_clear_error(kind, damage):
    encoded = bytearray(saved_once(kind))
    for place, value in damage.items():
        encoded[place] = value
    with suppress(InputError):
        picture = decode_picture(bytes(encoded))
        assert (picture.dtype, picture.shape[2]) == (np.uint8, 3)


def test_damaged_exif_data_does_not_cost_the_picture():
    encoded = saved("JPEG", dpi=(72, 72), exif=b"Exif\0\0not a TIFF header")
    assert difference(decode_picture(encoded), PICTURE) < 5


def test_a_dim_16_bit_picture_stays_dim():
    deep = (PICTURE // 2).astype(np.uint16) * 257
    assert difference(decode_picture(cv2.imencode(".png", deep)[1].tobytes()), PICTURE // 2) < 0.5


def test_a_picture_too_wide_for_the_decoder_is_refused():
    file = io.BytesIO()
    Image.new("L", (1_100_000, 1)).save(file, "BMP")
    with pytest.raises(InputError):
        decode_picture(file.getvalue())
