import cv2
import numpy as np
import pytest

from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import SPECIES, draw_end
from millsight.simulator.stacks import draw_stack
from millsight.vision.faults import assess
from millsight.vision.files import find_pictures, read_picture

SHAPE = (480, 640, 3)


def fault(picture, shows_ends=False, may_be_plain=True):
    return assess(picture).fault(shows_ends=shows_ends, may_be_plain=may_be_plain)


def noisy(level, spread):
    noise = np.random.default_rng(0).normal(0, spread, (*SHAPE[:2], 1))
    return np.broadcast_to(level + noise, SHAPE).clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def stack():
    return draw_stack(0, 30).picture


@pytest.mark.parametrize(
    ("level", "spread", "expected"),
    [(0, 0, "black"), (8, 4, "black"), (255, 0, "blown out"), (252, 3, "blown out")],
)
def test_black_and_white(level, spread, expected):
    assert fault(noisy(level, spread)) == expected


def test_a_stack_in_far_too_little_or_too_much_light(stack):
    assert fault(stack // 20) == "black"
    assert fault(cv2.convertScaleAbs(stack, alpha=8, beta=120)) == "blown out"
    assert fault(stack // 3) is None


@pytest.mark.parametrize("scale", [1, 4])
@pytest.mark.parametrize("blur_px", [5, 15, 30])
def test_blur_counts_in_proportion_to_the_picture(stack, scale, blur_px):
    sharp, blurred = (
        cv2.resize(picture, None, fx=scale, fy=scale)
        for picture in (stack, cv2.GaussianBlur(stack, (0, 0), blur_px))
    )
    assert (fault(sharp), fault(blurred, shows_ends=True)) == (None, "blurred")


def test_a_shaken_camera_is_a_fault_but_a_slightly_soft_one_is_not(stack):
    assert fault(cv2.blur(stack, (41, 1))) == "blurred"
    assert fault(cv2.blur(stack, (5, 1))) is fault(cv2.GaussianBlur(stack, (0, 0), 1.5)) is None


@pytest.mark.parametrize("spread", [0, 2, 8])
def test_an_empty_plain_belt_is_no_fault(spread):
    assert fault(noisy(60 + np.linspace(0, 50, SHAPE[1])[:, None], spread)) is None


@pytest.mark.parametrize("spread", [0, 2, 5])
def test_no_detail_where_there_should_be_some_is_a_covered_lens(spread):
    assert fault(noisy(60, spread), may_be_plain=False) == "covered"


@pytest.mark.parametrize("diameter_px", [14, 60, 400])
def test_one_end_on_black_is_no_fault(diameter_px):
    picture = np.zeros(SHAPE, np.uint8)
    draw_end(np.random.default_rng(0), diameter_px, SPECIES[0]).paste(picture, 320, 240, 0)
    assert fault(picture, shows_ends=True, may_be_plain=False) is None


def test_the_simulated_belt_is_no_fault():
    conveyor = Conveyor([draw_end(np.random.default_rng(0), 90, SPECIES[0])])
    assert fault(conveyor.scene(0).picture, may_be_plain=False) is None


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 900, 3), (900, 2, 3)])
def test_slivers_of_pictures(shape):
    assert fault(np.zeros(shape, np.uint8)) == "black"


def test_no_real_photograph_is_a_fault(photographs):
    folders = ("truck-loads", "empty-trucks/train", "pole-bundles", "end-cutouts")
    paths = [path for folder in folders for path in find_pictures(photographs / folder)[::3]]
    assert [path.name for path in paths if fault(read_picture(path), may_be_plain=False)] == []
