"""One scale for several photos of a stack, through the real detector and tracker."""

import pytest
from tests.support.walks import MM_PER_PX, cut_into_photos, measure, tape_m

from millsight.detector.finder import Detector
from millsight.simulator.stacks import draw_stack


def test_a_stick_or_a_tape_gives_a_walk_the_volume_of_the_photo_taken_whole(dashboard):
    detector, picture = Detector.load(), draw_stack(50, 70, aspect=4).picture
    whole = measure(dashboard, detector, "whole", [picture], MM_PER_PX)
    walk = measure(dashboard, detector, "walk", cut_into_photos(picture, 50), MM_PER_PX)["load"]
    ((face,),) = (stack["faces"] for stack in walk["stacks"])
    changes = [{"action": "set_width", "width_m": width_m} for width_m in (1, tape_m(whole))]
    wrong, taped = (
        dashboard.http.post(
            "/api/loads/walk/edits", json=change | {"face_id": face["face_id"]}
        ).json()["load"]
        for change in changes
    )
    assert wrong["volume_m3"] < walk["volume_m3"] / 10
    for load in (walk, taped):
        assert load["volume_m3"] == pytest.approx(whole["load"]["volume_m3"], rel=0.02)
        assert load["solid_share"] == pytest.approx(whole["load"]["solid_share"], abs=0.02)
        assert load["estimated_log_count"] == 0
