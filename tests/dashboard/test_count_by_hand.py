"""A photo in which no end is found, from its upload to the volume of the ends that are drawn."""

import math

import cv2
import numpy as np
import pytest
from tests.support.camera_feed import CameraFeed, ends_at
from tests.support.walks import measure

from millsight.simulator.stacks import draw_stack

PICTURE = draw_stack(3, 12, (60, 90)).picture
NO_ENDS = ends_at(np.empty((0, 5)))


class BlindDetector:
    name = second_look = None

    def detect(self, *_, **__):
        return NO_ENDS


def correct(dashboard, case, **change):
    load = case["load"]
    face_id = load["stacks"][0]["faces"][0]["face_id"]
    answer = dashboard.http.post(
        f"/api/loads/{load['id']}/edits", json={"face_id": face_id} | change
    )
    assert answer.is_success, answer.text
    return dashboard.get(f"/api/loads/{load['id']}").json()


def draw_end(dashboard, case, x):
    return correct(dashboard, case, action="add", x=x, y=80, diameter_px=60)


@pytest.mark.parametrize("photo_count", [1, 2])
def test_drawn_ends_take_the_scale_of_the_upload(dashboard, photo_count):
    case = measure(dashboard, BlindDetector(), "T-1", [PICTURE] * photo_count, 5)
    case = draw_end(dashboard, draw_end(dashboard, case, 50), 120)
    assert [end["diameter_mm"] for end in case["ends"]] == [300, 300]
    assert case["load"]["volume_m3"] == pytest.approx(2 * 4 * math.pi * 0.15**2, rel=0.15)


def test_they_take_a_scale_that_was_set_before_they_were_drawn(dashboard):
    case = measure(dashboard, BlindDetector(), "T-1", [PICTURE], None)
    stick = {"x1": 0, "y1": 0, "x2": 100, "y2": 0, "distance_mm": 400}
    case = draw_end(dashboard, correct(dashboard, case, action="set_scale", **stick), 50)
    assert [end["diameter_mm"] for end in case["ends"]] == [240]


def test_the_scale_is_that_of_the_kept_picture():
    feed, large = CameraFeed(kind="truck"), np.tile(PICTURE, (1, 5, 1))
    png = cv2.imencode(".png", large)[1].tobytes()
    feed.show(png, NO_ENDS, load_id="T-1", mm_per_px=2, load_end=True)
    [face] = feed.faces
    assert face.width < large.shape[1]
    assert face.mm_per_px * face.width == pytest.approx(2 * large.shape[1])
