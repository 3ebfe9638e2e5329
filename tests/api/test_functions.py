import cv2
import numpy as np
import pytest

from millsight import api
from millsight.simulator.stacks import draw_stack


@pytest.fixture(scope="module")
def stack():
    return draw_stack(11, 14, (60, 100))


def test_fast_leaves_out_the_doubts(stack):
    half = stack.picture[:, : stack.picture.shape[1] // 2]
    assert [doubt.code for doubt in api.detect(half).doubts] == ["cut_off"]
    assert api.detect(half, fast=True).doubts == ()


def test_a_path_bytes_and_an_array_give_the_same_ends(stack, tmp_path):
    cv2.imwrite(stack_file := tmp_path / "stack.jpg", stack.picture)
    array = cv2.imread(str(stack_file))
    from_path = api.measure(stack_file, mm_per_px=2)
    assert len(from_path) == len(stack.ends)
    for source in (str(stack_file), stack_file.read_bytes(), array, np.asfortranarray(array)):
        assert api.measure(source, mm_per_px=2) == from_path
    assert len(api.detect(cv2.cvtColor(array, cv2.COLOR_BGR2GRAY))) == len(stack.ends)


@pytest.mark.parametrize(
    "source", [np.zeros((9, 9, 3)), np.zeros((9, 9, 4), "u1"), np.zeros((0, 9), "u1"), b"", "none"]
)
def test_what_is_not_a_picture_is_refused(source):
    with pytest.raises(api.InputError):
        api.detect(source)


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (500, 2), (17, 17)])
def test_a_sliver_of_a_picture_holds_no_ends(shape):
    assert api.measure(np.full(shape, 90, np.uint8), marker_mm=100) == []


def test_a_black_picture_is_a_fault_and_a_stack_is_none(stack):
    for picture, fault in ((stack.picture, None), (np.zeros_like(stack.picture), "black")):
        assert api.find_fault(picture, api.detect(picture)) == fault


@pytest.mark.parametrize("scale", [{"mm_per_px": 0}, {"mm_per_px": 1, "marker_mm": 9}])
def test_a_scale_that_makes_no_sense_is_refused(stack, scale):
    with pytest.raises(api.InputError, match="mm_per_px"):
        api.measure(stack.picture, **scale)
