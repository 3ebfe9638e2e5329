"""Real pictures that are hard to join, or to keep apart."""

import pytest
from tests.support.camera_feed import count_stacks

from millsight.detector.finder import Detector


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
