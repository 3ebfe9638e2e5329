"""Each compiled kernel against a plain reference."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from millsight.detector.boxes import overlaps
from millsight.detector.hog import levels
from millsight.detector.hog.channels import ORIENTATIONS
from millsight.detector.hog.trees import SIFT_DEPTH, blank_forest, scan
from millsight.detector.model import DetectorModel
from millsight.detector.networks.fixed_point import FixedPointNetwork
from millsight.detector.networks.patches import cut_patches
from millsight.detector.pyramid import Pyramid
from millsight.detector.suppression import meeting_pairs, suppress
from millsight.detector.training.backpropagation import activations, indexed_product
from millsight.simulator.stacks import draw_stack

seeds = st.integers(0, 2**16)


def random_boxes(rng, count):
    return np.c_[rng.uniform(-20, 100, (count, 2)), rng.uniform(1, 60, (count, 2))].astype("f4")


def leaf_sums(forest, features):
    """(windows, trees): the running sum of leaves, one comparison at a time."""
    nodes = np.zeros((len(features), len(forest.leaves)), int)
    trees, inner = np.arange(len(forest.leaves)), forest.features.shape[1]
    while nodes.min() < inner:
        values = np.take_along_axis(features, forest.features[trees, nodes].astype(int), axis=1)
        nodes = 2 * nodes + 1 + (values > forest.thresholds[trees, nodes])
    return forest.leaves[trees, nodes - inner].cumsum(axis=1)


@given(seeds, st.integers(0, 80))
def test_meeting_pairs_are_all_that_overlap(seed, count):
    boxes = 8 * random_boxes(np.random.default_rng(seed), count)
    expected = np.argwhere(np.tril(overlaps(boxes, boxes) > 0, -1))
    assert sorted(meeting_pairs(boxes).tolist()) == expected.tolist()


@given(seeds, st.integers(0, 60))
def test_suppression_is_greedy(seed, count):
    rng = np.random.default_rng(seed)
    boxes, scores, kept = random_boxes(rng, count), rng.random(count, "f4"), []
    iou = overlaps(boxes, boxes)
    for index in np.argsort(-scores):
        if (iou[index, kept] <= 0.3).all():
            kept.append(index)
    assert suppress(boxes, scores, 0.3).tolist() == kept


@given(seeds, st.integers(1, 30), st.integers(1, 40), st.sampled_from([16, 32, 48]), st.booleans())
def test_the_product_matches_numpy(seed, rows, inner, width, rectify):
    rng = np.random.default_rng(seed)
    values, weights, biases = (rng.standard_normal(s, "f4") for s in (200, (inner, width), width))
    starts, taps = rng.integers(100, size=rows), rng.integers(100, size=inner)
    expected = values[starts[:, None] + taps] @ weights + biases
    result = indexed_product(values, starts, taps, weights, biases, rectify)
    np.testing.assert_allclose(result, expected.clip(0) if rectify else expected, atol=1e-4)


@pytest.mark.parametrize("stage", ["coarse", "fine"])
@pytest.mark.parametrize("count", [1, 12, 53])
def test_a_network_in_whole_numbers_matches_it_in_floats(stage, count):
    network = getattr(DetectorModel.load(), stage)
    picture = draw_stack(5, 20, (20, 50)).picture
    picture[:40, :40], picture[20, 20] = 0, 255  # The greatest input that a patch can give.
    boxes = random_boxes(np.random.default_rng(count), count)
    boxes[0] = 12, 12, 17, 17
    patches = network.design.cut(Pyramid(picture), boxes)
    whole = FixedPointNetwork(network.design.layers, network.weights, network.biases).run(patches)
    np.testing.assert_allclose(whole, activations(network, patches)[-1], rtol=0.005, atol=0.04)


@pytest.mark.parametrize("orientation", range(ORIENTATIONS))
def test_stripes_fill_the_bin_of_their_angle(orientation):
    y, x = np.indices((200, 200))
    angle = orientation * np.pi / ORIENTATIONS
    stripes = 128 + 100 * np.sin((x * np.cos(angle) + y * np.sin(angle)) / 3)
    picture = np.repeat(stripes.astype("u1")[..., None], 3, axis=2)
    [tile] = levels.level_tiles(Pyramid(picture), 24)
    votes = tile.cells[:ORIENTATIONS, 10:-10, 10:-10].mean((1, 2))
    assert votes[orientation] > 0.85 * votes.sum()


def test_the_forests_match_a_plain_walk():
    cascade = DetectorModel.load().cascade
    [tile] = levels.level_tiles(Pyramid(draw_stack(5, 20, (20, 30)).picture), 24)
    first_cells = tile.windows().reshape(tile.own[1], tile.own[3])
    features = tile.cells.ravel()[first_cells[..., None] + tile.feature_offsets]
    sums = leaf_sums(cascade.screen, features.reshape(first_cells.size, -1))[:, -1]
    sums = sums.reshape(first_cells.shape)
    around = np.pad(sums, 1, constant_values=-9999)
    peaks = (sums > around[:-2, 1:-1]) & (sums > around[1:-1, :-2])
    peaks &= (sums >= around[2:, 1:-1]) & (sums >= around[1:-1, 2:])
    peaks &= sums >= cascade.screen.floors[-1]
    screened, _ = scan(tile, cascade.screen, blank_forest(0, SIFT_DEPTH))
    assert screened.tolist() == first_cells[peaks].tolist()

    running = leaf_sums(cascade.sift, features[peaks])
    alive = (running >= cascade.sift.floors)[:, 3::4].all(axis=1)
    sifted, totals = scan(tile, cascade.screen, cascade.sift)
    assert 15 < alive.sum() < len(alive)
    assert (sifted.tolist(), totals.tolist()) == (
        screened[alive].tolist(),
        running[alive, -1].tolist(),
    )


def test_tiles_give_what_the_whole_level_would():
    cascade, picture = DetectorModel.load().cascade, draw_stack(6, 60, (20, 30)).picture
    # A plain border, since smoothing runs on from the end of one row to the start of the next.
    pyramid = Pyramid(np.pad(np.tile(picture, (8, 8, 1))[:1500, :1500], ((40,), (40,), (0,))))

    def found(tiles):
        scans = [(tile, *scan(tile, cascade.screen, cascade.sift)) for tile in tiles]
        rows = [np.c_[tile.window_boxes(windows), sums] for tile, windows, sums in scans]
        return sorted(np.concatenate(rows).round(2).tolist())

    tiles, whole = (list(levels.level_tiles(pyramid, 24, most)) for most in (90, 1000))
    assert (len(tiles), len(whole)) == (25, 1)
    assert len(found(whole)) > 1000
    assert found(tiles) == found(whole)
    centre = np.array([[701.0, 903.0]])
    [box] = np.concatenate([tile.window_boxes(tile.windows_at(centre)) for tile in tiles])
    assert box.tolist() == [690, 890, 24, 24]


@given(seeds, st.integers(4, 70), st.integers(4, 70))
def test_an_octave_is_the_mean_of_each_four_pixels(seed, width, height):
    picture = np.random.default_rng(seed).integers(256, size=(height, width, 3), dtype="u1")
    blocks = picture[: height // 2 * 2, : width // 2 * 2].reshape(height // 2, 2, width // 2, 2, 3)
    np.testing.assert_array_equal(Pyramid(picture).colour(1), (blocks.sum((1, 3)) + 2) // 4)


@given(st.floats(-30, 90), st.floats(-30, 70), st.floats(4, 35))
def test_patches_match_opencv(x, y, side):
    picture = cv2.blur(np.random.default_rng(0).integers(256, size=(60, 80, 3), dtype="u1"), (3, 3))
    step = side / 20
    corner = np.array([x, y]) + side / 2 - step * (32 - 1) / 2 - 0.5
    expected = cv2.warpAffine(
        picture,
        np.c_[np.eye(2) * step, corner],
        (32, 32),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    [patch] = cut_patches(Pyramid(picture), np.array([[x, y, side, side]], "f4"), 32, 20)
    np.testing.assert_allclose(patch, expected, atol=2)
