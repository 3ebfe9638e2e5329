"""Pictures that are hard to join, or to keep apart."""

import cv2
import numpy as np
import pytest
from tests.support.camera_feed import CameraFeed, count_stacks
from tests.support.stack_scenes import warped

from millsight.detector.finder import Detector
from millsight.simulator.ends import draw_end
from millsight.simulator.stacks import draw_stack, stack_up


@pytest.fixture(scope="module")
def detector():
    return Detector.load()


@pytest.mark.parametrize("names", [("02", "05"), ("05", "02"), ("07", "08"), ("08", "07")])
def test_margins_seen_from_opposite_sides_are_joined(detector, photographs, names):
    folder = photographs / "mill-yard" / "walk-4"
    feed = count_stacks(detector, [(folder / f"{name}.jpg").read_bytes() for name in names])
    assert [face.frame_count for face in feed.faces] == [2]
    assert sum(log.frame_count == 2 for log in feed.logs) >= 15


@pytest.mark.parametrize(
    "names", [("0921_2", "1897"), ("5772", "4345")], ids=["painted alike", "edges alike"]
)
def test_stacks_that_agree_by_chance_stay_apart(detector, photographs, names):
    folder = photographs / "forest-piles" / "train"
    feed = count_stacks(detector, [(folder / f"img_{name}.jpg").read_bytes() for name in names])
    assert len({face.load_id for face in feed.faces}) == 2


def test_one_photo_of_three_logs_between_two_of_the_empty_gate_is_a_load(detector):
    random, yard = np.random.default_rng(0), draw_stack(0, 1, (200, 200)).picture[:150]
    yard = cv2.resize(yard, (900, 400))
    loaded = yard.copy()
    for number in range(3):
        draw_end(random, 110, "amberpine").paste(loaded, 320 + 125 * number, 250, number)
    assert [face.log_count for face in count_stacks(detector, [yard, loaded, yard]).faces] == [3]


def test_ends_that_the_edge_cuts_do_not_skew_the_scale_of_a_walk(sprites):
    stack, feed = stack_up(np.random.default_rng(0), sprites[:30]), CameraFeed(kind="truck")
    height, width = stack.picture.shape[:2]
    for left in np.linspace(0, width - width // 2, 5).round():
        scene = warped(stack, [[1, 0, -left], [0, 1, 0]], (width // 2, height))
        ends = scene.log_ends()
        # As the detector does, outline only the part that shows.
        x, radius = ends.ellipses[:, 0], ends.ellipses[:, 2] / 2
        ends.ellipses[:, 0] = (np.maximum(x - radius, 0) + np.minimum(x + radius, width // 2)) / 2
        feed.show(scene.picture, ends, load_id="L1")
    (face,) = feed.close().faces
    assert face.width == pytest.approx(width, rel=0.003)
