import numpy as np
import pytest
from skimage.feature import hog

from millsight.papers.detector.descriptor import SETTINGS, describe_blocks, describe_window
from millsight.simulator.stacks import draw_stack


@pytest.fixture(scope="module")
def grey():
    return draw_stack(1, 6).picture[..., 1]


def reference(plane, setting):
    cell = (setting.cell_px, setting.cell_px)
    return hog(plane, setting.bins, cell, (2, 2), block_norm="L2-Hys", feature_vector=False)


def bordered(plane):
    # A mirrored border gives the zero gradient that scikit-image assumes there.
    return np.pad(plane, 1, "reflect")


@pytest.mark.parametrize("setting", SETTINGS, ids=lambda setting: setting.name)
def test_a_window_matches_scikit_image(grey, setting):
    side = setting.window_px
    noise = np.random.default_rng(0).integers(0, 256, (side, side), np.uint8)
    for window in (grey[70 : 70 + side, 80 : 80 + side], noise, np.zeros_like(noise)):
        descriptor = describe_window(bordered(window), setting)
        assert descriptor.shape == (setting.length,)
        np.testing.assert_allclose(descriptor, reference(window, setting).ravel(), atol=1e-4)


def test_a_whole_picture_matches_though_its_sums_overflow():
    setting = SETTINGS[0]
    noise = np.random.default_rng(0).choice(np.array([0, 255], np.uint8), (256, 320))
    blocks = describe_blocks(bordered(noise), setting, setting.cell_px // 2)[::2, ::2]
    np.testing.assert_allclose(blocks, reference(noise, setting).reshape(blocks.shape), atol=1e-4)
