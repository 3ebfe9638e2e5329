from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from tests.support.camera_feed import START, CameraFeed, doubts

from millsight.simulator.conveyor import Conveyor
from millsight.streams.state import State
from millsight.tracking.saved import Array, Saved

RECORD = np.dtype([("key", "U8"), ("spot", "f4", 4), ("seen", [("at", "c8"), ("hits", "i2")], 2)])


class Holder(Saved):
    array: Array


@pytest.mark.parametrize(
    "array",
    [
        np.linspace(0, 1, 12, dtype=np.float32).reshape(3, 4).T,
        np.empty((0, 5), np.uint8),
        np.ones(3, RECORD),
    ],
)
def test_an_array_comes_back_the_same_and_can_be_changed(array):
    restored = Holder.model_validate_json(Holder(array=array).model_dump_json()).array
    np.testing.assert_array_equal(restored, array, strict=True)
    assert restored.flags.writeable


def test_a_belt_that_the_first_release_saved_goes_on(sprites):
    """That release saw this belt's first 24 frames, and counted three logs."""
    conveyor, feed = (
        Conveyor(sprites[:6], (280, 100), gap_range_px=(5, 40)),
        CameraFeed(mm_per_px=5),
    )
    saved = Path(__file__).with_name("belt-state-version-1.json").read_bytes()
    feed.state = State({"camera/camera": saved})
    feed.offset, feed.now = 24, START + timedelta(seconds=2.4)
    travels_px = list(conveyor.travel(16))
    # Back over the line first: the logs that it counted must be known again.
    for travel_px in [*travels_px[24:26], *travels_px[26:4:-1], *travels_px[4:]]:
        scene = conveyor.scene(travel_px)
        feed.show(scene.picture, scene.log_ends())
    assert [log.number for log in feed.close().logs] == [4, 5, 6]
    assert ([face.log_count for face in feed.faces], doubts(feed)) == ([6], set())
