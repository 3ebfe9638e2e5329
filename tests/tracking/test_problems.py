import numpy as np
import pytest
from tests.support.camera_feed import CameraFeed

from millsight.simulator.scenes import Scene
from millsight.simulator.stacks import draw_stack, stack_up
from millsight.telemetry import health
from millsight.tracking import problems

PART = "picture of camera camera"
BLACK = Scene(np.zeros((100, 280, 3), np.uint8), [])


@pytest.fixture(autouse=True)
def _forget():
    health.clear_camera("camera")
    yield
    health.clear_camera("camera")


def show(feed, scene):
    feed.show(scene.picture, scene.log_ends())


@pytest.mark.parametrize("kind", ["conveyor", "truck"])
def test_a_black_camera_is_a_fault_if_it_lasts_but_black_photos_are_not(kind, sprites, monkeypatch):
    feed = CameraFeed(kind=kind)
    show(feed, BLACK)
    assert "black" in health.warnings()[PART]
    monkeypatch.setattr(problems, "LASTING_S", 0)
    show(feed, BLACK)
    assert (PART in health.problems()) == (kind == "conveyor")
    show(feed, stack_up(np.random.default_rng(0), sprites[:6]))
    assert PART not in health.problems() | health.warnings()


def test_a_stack_before_a_belts_camera_says_why_nothing_is_counted(sprites):
    show(CameraFeed(), stack_up(np.random.default_rng(0), sprites[:45]))
    assert 'kind = "truck"' in health.warnings()["kind of camera camera"]


@pytest.mark.parametrize(("is_video", "is_warned"), [(False, True), (True, False)])
def test_a_photo_of_a_small_stack_on_a_belts_camera_says_why_it_gives_nothing(is_video, is_warned):
    health.clear_camera("camera")
    stack, feed = draw_stack(1, 14, (50, 70), aspect=1), CameraFeed(kind="conveyor")
    feed.show(stack.picture, stack.log_ends(), video=is_video, read_at="2026-03-02T08:00:00Z")
    assert ("kind of camera camera" in health.warnings()) == is_warned
    health.clear_camera("camera")
