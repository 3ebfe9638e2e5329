"""Each fast descriptor against scikit-image, or against a plain reading of its definition."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg
from tests.species.woods import BOXES, GREY, INNER, PICTURE, texture

from millsight.species.descriptors import GRAIN, bands
from millsight.species.descriptors.planes import covariances, halved, quantiles, resize
from millsight.species.tiles import Tiles, cut_tiles
from millsight.species.wood import WoodRegion


def test_shapes_are_the_slope_and_curvatures():
    mask = (np.random.default_rng(0).random(GREY.shape) < 0.8).astype(np.uint8)
    band = bands.band(Tiles(PICTURE, mask, BOXES), 0)
    light = band.colour[0].astype(float)
    dx, dy = (cv2.Sobel(light, -1, *order) / 8 for order in ((1, 0), (0, 1)))
    xx, xy, yy = (cv2.Sobel(light, -1, *order) / 4 for order in ((2, 0), (1, 1), (0, 2)))
    low, high = np.linalg.eigvalsh(np.array([[xx, xy], [xy, yy]]).T).T
    strengths = np.maximum([np.hypot(dx, dy), high, -low, low, -high], 0) * mask
    np.testing.assert_allclose(band.shapes**2, strengths, atol=0.002)
    turn = np.exp(2j * np.arctan2(dy, dx))
    parts = [turn.real, turn.imag, (turn**2).real, (turn**2).imag]
    on_edges = (strengths[0] * parts)[:, *INNER[1]].sum(axis=(1, 2)) / mask[INNER[1]].sum()
    np.testing.assert_allclose(band.directions[1, 1:5], on_edges, atol=0.01)

    on_face = band.shapes[:, *INNER[1]][:, mask[INNER[1]] > 0]
    powers = [(shape**power).mean() for shape in on_face for power in (1, 2, 4)]
    np.testing.assert_allclose(band.powers[1], powers, rtol=1e-4)


def test_statistics_keep_to_the_face():
    random = np.random.default_rng(0)
    planes = random.normal(3, 1, (4, *GREY.shape)).astype(np.float32)
    mask = (random.random(GREY.shape) < 0.8).astype(np.float32)
    mask[INNER[0]] = 0
    on_face, shares = planes[:, *INNER[1]][:, mask[INNER[1]] > 0], np.array([0.013, 0.77])
    missed, found = covariances(planes, mask, BOXES)
    np.testing.assert_allclose(found, np.cov(on_face, bias=True), atol=1e-5)
    assert not missed.any()
    missed, found = quantiles(planes, mask, BOXES, shares)
    np.testing.assert_array_equal(found.T, np.quantile(on_face, shares, 1, method="inverted_cdf"))
    assert not missed.any()


@given(*[st.integers(3, 40)] * 4)
def test_resampling_is_opencvs(height, width, new_height, new_width):
    planes = np.random.default_rng(0).random((2, height, width), np.float32)
    resized = np.empty((2, new_height, new_width), np.float32)
    resize(planes, resized)
    np.testing.assert_allclose(
        resized[1], cv2.resize(planes[1], (new_width, new_height)), atol=1e-5
    )
    np.testing.assert_allclose(halved(planes)[1], cv2.pyrDown(planes[1]), atol=1e-5)


@pytest.mark.parametrize("name", GRAIN)
def test_grain_descriptors_see_the_wood_and_not_its_turn(name):
    # A size at which turning maps the descriptor's grid of samples onto itself.
    side = 128 if name == "mean-colour" else 129

    def whole(picture):
        return GRAIN[name].describe(cut_tiles(WoodRegion(picture), side, side, 1, overlap=True))

    picture = texture(1, (side, side))
    other = cv2.GaussianBlur(picture, (0, 0), 2, sigmaY=0.1)
    turned = linalg.norm(whole(picture) - whole(np.rot90(picture)))
    assert turned < 0.02 * linalg.norm(whole(picture) - whole(other))
