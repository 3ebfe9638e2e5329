"""A photograph and its copies count once, at the scale of the original."""

import itertools

import numpy as np
import pytest
from tests.support.camera_feed import CameraFeed
from tests.support.stack_scenes import shrunk, turned, warped

from millsight.simulator.stacks import stack_up


@pytest.fixture(scope="module")
def stack(sprites):
    return stack_up(np.random.default_rng(0), sprites[:30])


@pytest.mark.parametrize("load_id", ["L1", None])
@pytest.mark.parametrize(
    ("quarter_turns", "factor"), [(1, 1), (3, 1), (0, 0.6), (0, 0.9), (1, 0.6)]
)
def test_a_copy_in_either_order(stack, quarter_turns, factor, load_id):
    true_mm = sorted(5 * end.diameter_px() for end in stack.ends)
    for scenes in itertools.permutations([stack, turned(shrunk(stack, factor), quarter_turns)]):
        feed = CameraFeed(kind="truck", mm_per_px=5)
        for scene in scenes:
            feed.show(scene.picture, scene.log_ends(), load_id=load_id)
        (face,) = feed.close().faces
        assert sorted(log.diameter_mm for log in feed.logs) == pytest.approx(true_mm, rel=0.002)
        assert (face.width, face.height, face.doubts) == (*stack.picture.shape[1::-1], [])
        assert list(feed.state.keys("jpegs/")) == []


def test_a_copy_that_is_upside_down(stack):
    feed = CameraFeed(kind="truck")
    for scene in (stack, turned(stack, 2)):
        feed.show(scene.picture, scene.log_ends(), load_id="L1")
    assert [face.log_count for face in feed.close().faces] == [30]


def test_an_enlarged_copy_does_not_outdo_a_size_that_the_camera_is_known_to_have(stack):
    feed, large = CameraFeed(kind="truck", mm_per_px=5), shrunk(stack, 1.5)
    for load_id, scene in [("A", stack), ("B", stack), ("C", large), ("C", stack)]:
        feed.show(scene.picture, scene.log_ends(), load_id=load_id)
    sizes_mm = [log.diameter_mm for log in feed.close().logs]
    assert sizes_mm == 3 * sizes_mm[:30]
    assert feed.faces[-1].doubts == []


def test_a_smaller_photo_that_shows_the_last_end_whole_is_no_copy(stack):
    height, width = stack.picture.shape[:2]
    x, _, diameter, *_ = max(stack.log_ends().ellipses.tolist())
    most = warped(stack, np.eye(2, 3), (round(x + diameter / 4), height))
    feed = CameraFeed(kind="truck")
    for scene in (most, shrunk(stack, 0.9)):
        feed.show(scene.picture, scene.log_ends(), load_id="L1")
    assert feed.close().faces[0].width == pytest.approx(width, rel=0.01)
    assert not any(log.cut_by_edge for log in feed.logs)


def test_a_photo_from_further_back_that_shows_a_few_more_ends_is_no_copy(stack):
    height, width = stack.picture.shape[:2]
    second_last_x = int(np.sort(stack.log_ends().ellipses[:, 0])[-2])
    most = warped(stack, np.eye(2, 3), (second_last_x - 1, height))
    feed = CameraFeed(kind="truck")
    for scene, mm_per_px in [(most, 5), (shrunk(stack, 0.9), None)]:
        feed.show(scene.picture, scene.log_ends(), load_id="L1", mm_per_px=mm_per_px)
    (face,) = feed.close().faces
    assert (face.log_count, face.width) == (30, pytest.approx(width, rel=0.01))
