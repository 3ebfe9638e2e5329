"""Photographs that share only a few ends, or parts of ends."""

import cv2
import numpy as np
import pytest
from tests.support.camera_feed import CameraFeed, count_stacks, doubts
from tests.support.stack_scenes import shrunk

from millsight.detector.finder import Detector
from millsight.simulator.ends import draw_end
from millsight.simulator.scenes import Scene
from millsight.simulator.stacks import draw_stack


@pytest.fixture(scope="module")
def stacks():
    return [draw_stack(seed, 16, (90, 130), aspect=3) for seed in range(2)]


def halves(scene, shared_px):
    height, width = scene.picture.shape[:2]
    left, right = (width - shared_px) // 2, (width + shared_px) // 2
    return [scene.window(0, 0, right, height), scene.window(left, 0, width - left, height)]


def count(scenes):
    feed = CameraFeed(kind="truck")
    for scene in scenes:
        feed.show(scene.picture, scene.log_ends(), load_id="L")
    return feed.close()


@pytest.mark.parametrize("order", [1, -1])
def test_photographs_that_share_one_diameter_count_each_log_once(stacks, order):
    left, right = halves(stacks[0], 120)
    feed = count([left, shrunk(right, 0.88)][::order])
    assert ([face.log_count for face in feed.faces], doubts(feed)) == ([16], set())


def test_a_scale_is_not_carried_by_a_few_outlines_that_are_too_small(stacks):
    left, right = halves(stacks[0], 230)
    feed, ends = CameraFeed(kind="truck"), right.log_ends()
    ends.ellipses[:, 2:4] *= 0.92
    feed.show(left.picture, left.log_ends(), load_id="L")
    feed.show(right.picture, ends, load_id="L")
    (face,) = feed.close().faces
    assert face.width == pytest.approx(stacks[0].picture.shape[1], rel=0.002)


def test_a_tag_that_both_stacks_bear_does_not_join_them(stacks):
    tag = np.random.default_rng(0).integers(0, 2, (9, 9, 1), np.uint8).repeat(3, axis=2) * 255
    tag = cv2.resize(tag, (36, 36), interpolation=cv2.INTER_NEAREST)
    scenes = []
    for side, way in enumerate((1, -1)):
        half = halves(stacks[side], 120)[side]
        ends, picture = half.log_ends(), half.picture.copy()
        centres = ends.ellipses[~ends.cut_by_edge, :2].astype(int)
        x, y = centres[np.argmax(way * centres[:, 0])]
        picture[y - 18 : y + 18, x - 18 : x + 18] = tag
        scenes.append(Scene(picture, half.ends))
    assert len(count(scenes).faces) == 2


def test_a_pile_at_the_edge_of_every_picture_does_not_join_two_trucks(stacks):
    random, scenes = np.random.default_rng(0), []
    pile = [draw_end(random, 110, "emberoak") for _ in range(2)]
    for stack in stacks:
        picture = np.zeros((500, 1300, 3), np.uint8)
        picture[: len(stack.picture), : stack.picture.shape[1]] = stack.picture[:500]
        behind = [end.paste(picture, 1235, 150 + 125 * n, 99 + n) for n, end in enumerate(pile)]
        scenes.append(Scene.showing(picture, [*stack.ends, *behind]))
    assert len(count(scenes).faces) == 2


def test_real_photographs_that_share_two_large_ends(photographs):
    folder = photographs / "mill-yard" / "walk-1"
    feed = count_stacks(Detector.load(), [(folder / f"0{n}.jpg").read_bytes() for n in (6, 7)])
    assert [face.frame_count for face in feed.faces] == [2]
