import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from millsight.vision.crops import (
    MAX_CROP_PX,
    cut_end,
    encode_crop,
    load_folder_name,
    log_of_crop,
    save_crop,
)
from millsight.vision.pictures import decode_picture

GRAIN = np.random.default_rng(0).integers(60, 200, (200, 300, 3), np.uint8)


def test_the_face_is_copied_and_the_rest_is_black():
    crop = cut_end(GRAIN, [150, 100, 120, 80, 90])
    face = crop.any(axis=2)
    assert crop.shape == (120, 80, 3)
    assert face.sum() == pytest.approx(np.pi * 60 * 40, rel=0.03)
    assert (crop[face] == GRAIN[40:160, 110:190][face]).all()


@given(*[st.floats(-500, 500)] * 2, *[st.floats(0, 900)] * 2, st.floats(-180, 180))
def test_any_ellipse_gives_a_picture(x, y, major, minor, degrees):
    assert decode_picture(encode_crop(cut_end(GRAIN, [x, y, major, minor, degrees]))).size


def test_a_huge_end_is_shrunk():
    crop = cut_end(np.ones((2500, 2500, 3), np.uint8), [1250, 1250, 2400, 2400, 0])
    assert crop.shape == (MAX_CROP_PX, MAX_CROP_PX, 3)


def test_encoding_keeps_the_grain():
    assert np.abs(decode_picture(encode_crop(GRAIN)) - GRAIN.astype(int)).mean() < 3


def test_saved_crops_stay_in_their_folder_and_never_overwrite(tmp_path):
    first = save_crop(GRAIN, tmp_path / "oak", "../belt 1/7")
    assert save_crop(encode_crop(GRAIN), tmp_path / "oak", "../belt 1/7") == first
    second = save_crop(GRAIN[::-1], tmp_path / "oak", "../belt 1/7", view=2)
    other = save_crop(GRAIN, tmp_path / "oak", "я" * 300)
    assert set((tmp_path / "oak").iterdir()) == {first, second, other}
    assert save_crop(GRAIN, tmp_path, "-truck-1").name.startswith("truck-1.")
    assert log_of_crop(first) == log_of_crop(second) != log_of_crop(other)


def test_any_load_id_names_one_visible_folder_of_its_own(tmp_path):
    ids = ["L 7", "2026/14", "2026_14", "..", ".a", "я" * 200, "я" * 199, "a\0b"]
    for load_id in ids:
        (tmp_path / load_folder_name(load_id)).mkdir()
    assert len(list(tmp_path.glob("[!.]*"))) == len(ids)
    assert load_folder_name("L 7") == "L 7"
