"""The shipped model, through the interface that every command uses."""

import csv
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from millsight.detector.boxes import centres, overlaps
from millsight.detector.evaluation.scoring import score_pictures
from millsight.detector.finder import Detector
from millsight.detector.labels import read_labels
from millsight.errors import InputError
from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import SPECIES, draw_end
from millsight.simulator.stacks import draw_stack
from millsight.vision.files import read_picture


@pytest.fixture(scope="module", params=["fast", "second look"])
def detector(request):
    shipped = Detector.load()
    return Detector(shipped.model) if request.param == "fast" else shipped


@pytest.fixture(scope="module")
def stack():
    return draw_stack(70, 40, (30, 90))


def mistakes(ends, boxes):
    """The numbers of missed and of false ends."""
    matched = overlaps(ends.boxes, np.array(boxes, "f4").reshape(-1, 4)) > 0.5
    return int((~matched.any(axis=0)).sum()), len(ends) - int(matched.any(axis=0).sum())


def test_a_stack_is_counted_in_colour_and_in_grey(detector, stack):
    grey = cv2.cvtColor(stack.picture, cv2.COLOR_BGR2GRAY)
    for picture in (stack.picture, grey):
        assert mistakes(detector.detect(picture), stack.log_ends().boxes) == (0, 0)


@pytest.mark.parametrize("array", [np.zeros((50, 50, 1), "u1"), np.zeros((50, 50, 3))])
def test_an_array_that_is_no_picture_is_refused(detector, array):
    with pytest.raises(InputError, match="a picture is an array of uint8"):
        detector.detect(array)


def test_over_a_thousand_small_ends_are_counted(detector):
    scene = draw_stack(71, 130, (16, 22))
    missed, false = mistakes(detector.detect(scene.picture), scene.log_ends().boxes)
    assert missed + false <= 2
    assert len(detector.detect(np.tile(scene.picture, (3, 3, 1)))) == pytest.approx(1170, rel=0.02)


@pytest.mark.parametrize("species", SPECIES)
def test_an_end_that_fills_the_frame_is_one_end(detector, species):
    sprite = draw_end(np.random.default_rng(72), 300, species)
    x, y, width, height = sprite.truth.box.astype(int)
    picture = (sprite.picture * sprite.opacity[..., None]).astype("u1")[
        y : y + height, x : x + width
    ]
    assert mistakes(detector.detect(picture), [0, 0, width, height]) == (0, 0)


@pytest.mark.parametrize("diameter_range_px", [None, (100, 200)])
def test_every_species_is_found_on_a_belt(detector, diameter_range_px):
    rng = np.random.default_rng(73)
    belt = Conveyor([draw_end(rng, 140, species) for species in SPECIES], (1200, 400))
    scene = belt.scene(belt.crossings_px.mean())
    ends = detector.detect(scene.picture, None, diameter_range_px)
    assert len(scene.ends) == len(SPECIES)
    assert mistakes(ends, scene.log_ends().boxes) == (0, 0)
    assert not len(detector.detect(belt.scene(0).picture, None, diameter_range_px))


@pytest.mark.parametrize("colour", [(60, 90, 150), (150, 190, 220), (110, 120, 130)])
def test_a_plain_disc_on_a_belt_is_an_end(detector, colour):
    picture = cv2.circle(np.full((720, 1280, 3), 45, "u1"), (500, 360), 150, colour, cv2.FILLED)
    picture += np.random.default_rng(74).integers(12, size=(720, 1280, 1), dtype="u1")
    assert mistakes(detector.detect(picture), [350, 210, 300, 300]) == (0, 0)


def test_a_region_keeps_the_ends_centred_in_it(detector, stack):
    boxes = stack.log_ends().boxes
    inside = boxes[centres(boxes)[:, 0] >= 330]
    assert 5 < len(inside) < len(boxes) - 5
    for greatest_px in (100, np.inf):
        ends = detector.detect(stack.picture, (330, 0, 5000, 5000), (30, greatest_px))
        assert mistakes(ends, inside) == (0, 0)
    assert not len(detector.detect(stack.picture, (9000, 9000, 10, 10)))


@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from([1, 256]))
def test_noise_and_blackness_of_any_shape_hold_no_ends(detector, width, height, levels):
    picture = np.random.default_rng(width).integers(levels, size=(height, width, 3), dtype="u1")
    assert not len(detector.detect(picture))


def test_threads_share_a_detector(detector, stack):
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(detector.detect, [stack.picture] * 4)
    for ends in others:
        np.testing.assert_array_equal(ends.boxes, first.boxes)


@pytest.mark.parametrize(("site", "least_f1"), [("forest-piles", 0.95), ("pole-bundles", 0.94)])
def test_photographs_of_stacks(detector, photographs, site, least_f1):
    assert score_pictures(detector, read_labels(photographs / site / "test"))["f1"] >= least_f1


def test_photographs_of_empty_trucks(detector, photographs):
    assert score_pictures(detector, read_labels(photographs / "empty-trucks/test"))["false"] <= 5


def test_photographs_of_single_ends(detector, photographs):
    results = [
        mistakes(detector.detect(read_picture(close_up.path)), close_up.boxes)
        for close_up in read_labels(photographs / "end-cutouts/test")
    ]
    assert results.count((0, 0)) >= 0.95 * len(results)


def test_a_first_photo_is_counted_rightly_or_doubted(photographs):
    detector, folder = Detector.load(), photographs / "first-photos/test"
    for row in csv.DictReader((folder / "counts.csv").read_text().splitlines()):
        ends = detector.detect(read_picture(folder / row["file"]))
        is_right = int(row["least"]) <= len(ends) <= int(row["most"])
        is_doubted = any(doubt.code != "cut_off" for doubt in ends.doubts)
        assert (
            is_right and not is_doubted if row["good_photo"] == "true" else is_right or is_doubted
        ), row
