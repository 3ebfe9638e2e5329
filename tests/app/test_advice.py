import cv2
import numpy as np
import pytest

from millsight.app.advice import advise
from millsight.config.cameras import CameraSettings
from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import SPECIES, draw_end
from millsight.simulator.scenes import Scene
from millsight.simulator.stacks import draw_stack


@pytest.fixture(scope="module")
def stack():
    return draw_stack(1, 22, (50, 70))


def topics(scene, before=None, rate=None, **camera):
    settings = CameraSettings(**{"kind": "truck"} | camera)
    advice = advise(settings, scene.picture, scene.log_ends(), before and before.log_ends(), rate)
    return [each.topic for each in advice]


def test_each_flaw_of_a_stacks_picture_gets_its_own_advice(stack):
    assert topics(stack) == []
    assert topics(draw_stack(1, 12, (22, 30))) == ["size"]
    assert topics(Scene(cv2.GaussianBlur(stack.picture, (0, 0), 4), stack.ends)) == ["blur"]
    assert topics(Scene(cv2.convertScaleAbs(stack.picture, alpha=1.9), stack.ends)) == ["glare"]
    assert topics(stack.tilted(40)) == ["slant"]
    assert topics(Scene(np.zeros_like(stack.picture), [])) == ["dark"]
    assert topics(stack, kind="conveyor") == ["kind"]
    assert topics(draw_stack(1, 14, (50, 70), aspect=1), kind="conveyor") == ["kind"]


def test_a_belt_needs_enough_frames_of_each_log_and_a_line_that_they_cross():
    belt = Conveyor([draw_end(np.random.default_rng(0), 120, SPECIES[0])])
    now, slow, fast = (belt.scene(belt.crossings_px[0] - step) for step in (0, 30, 260))
    assert topics(now, slow, 25, kind="conveyor") == []
    assert topics(now, fast, 25, kind="conveyor") == ["frames"]
    assert topics(now, slow, 25, kind="conveyor", region=(420, 0, 120, 400)) == ["frames"]
    assert topics(belt.scene(0), None, 2, kind="conveyor") == ["frames"]
    assert topics(now, slow, 25, kind="conveyor", decision_line=((300, 0), (380, 300))) == []
    assert topics(now, slow, 25, kind="conveyor", decision_line=((0, 90), (600, 99))) == ["line"]
    outside = {"region": (300, 0, 400, 400), "decision_line": ((9, 0), (9, 400))}
    assert topics(now, slow, 25, kind="conveyor", **outside) == ["line"]
