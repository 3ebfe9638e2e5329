import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from millsight.species.descriptors import GRAIN
from millsight.species.recipe import Recipe
from millsight.species.tiles import cut_tiles
from millsight.species.wood import find_wood
from millsight.vision.crops import cut_end
from millsight.vision.pictures import decode_picture, encode_jpeg

WOOD = np.random.default_rng(0).integers(90, 200, (400, 400, 3), np.uint8)
RECIPE = Recipe(descriptors=tuple(GRAIN), grid=2, overlap=True, typical_px=200, reduction=2)


@given(st.floats(60, 380), st.floats(0.6, 1), st.floats(0, 180), st.integers(1, 5), st.booleans())
def test_tiles_hold_only_the_cut_face(major, roundness, degrees, grid, overlap):
    wood = find_wood(cut_end(WOOD, [200, 200, major, major * roundness, degrees]))
    height, width = wood.picture.shape[:2]
    tiles = cut_tiles(wood, width, height, grid, overlap=overlap)
    assert len(tiles.boxes) == grid**2
    assert tiles.picture.min() >= 90
    assert overlap or all(window.all() for window in tiles.windows(tiles.mask))


@pytest.mark.parametrize("margin", [0, 20, 900])
def test_a_crop_is_measured_without_its_black_ground(margin):
    crop = np.pad(cut_end(WOOD, [200, 200, 150, 150, 0]), [(margin, margin)] * 2 + [(0, 0)])
    wood = find_wood(decode_picture(encode_jpeg(crop, 85)))
    assert wood.outline is not None
    assert wood.size_px == pytest.approx(150, rel=0.04)


def test_a_black_pore_in_a_corner_does_not_make_a_crop():
    close_up = WOOD.copy()
    close_up[:20, :20] = 0
    assert find_wood(close_up).outline is None


def test_crops_keep_their_scale_and_close_ups_are_brought_to_the_models():
    assert RECIPE.scale(find_wood(cut_end(WOOD, [200, 200, 400, 400, 0]))) == 1 / 2
    assert RECIPE.scale(find_wood(WOOD)) == 1 / 4
