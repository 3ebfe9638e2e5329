"""What holds for belts and gates alike: picture sizes, refused files and gaps."""

from datetime import timedelta

import cv2
import numpy as np
import pytest
from tests.support.camera_feed import START, CameraFeed, doubts, ends_at
from tests.support.stack_scenes import warped

from millsight.errors import InputError
from millsight.simulator.conveyor import Conveyor
from millsight.simulator.scenes import Scene
from millsight.simulator.stacks import stack_up
from millsight.simulator.trucks import pan_across


@pytest.fixture(scope="module")
def belt(sprites):
    conveyor = Conveyor(sprites[:8], (280, 100), gap_range_px=(5, 40))
    return [conveyor.scene(travel_px) for travel_px in conveyor.travel(14)]


@pytest.fixture(scope="module")
def stack(sprites):
    return stack_up(np.random.default_rng(0), sprites[:14])


@pytest.fixture(scope="module")
def pan(sprites):
    return list(pan_across(stack_up(np.random.default_rng(0), sprites[:50], aspect=5), 280, 12))


def show(feed, scenes, **headers):
    for scene in scenes:
        feed.show(scene.picture, scene.log_ends(), **headers)
    return feed


def resized(scene, factor):
    ends = [end.projected(np.diag([factor, factor, 1.0])) for end in scene.ends]
    return Scene(cv2.resize(scene.picture, None, fx=factor, fy=factor), ends)


@pytest.mark.parametrize("factor", [0.75, 1.5, 2])
@pytest.mark.parametrize("calibration", [None, {"picture_size": (280, 100)}])
def test_a_belt_whose_resolution_changes(belt, sprites, factor, calibration):
    scenes = belt[:25] + [resized(scene, factor) for scene in belt[25:]]
    feed = show(CameraFeed(mm_per_px=5, calibration=calibration), scenes).close()
    assert (len(feed.logs), doubts(feed)) == (8, {"scale_changed"})
    assert feed.logs[-1].diameter_mm is None
    for log, sprite in zip(feed.logs, sprites, strict=False):
        assert log.diameter_mm in (None, pytest.approx(5 * sprite.truth.diameter_px(), rel=0.01))


def test_a_belt_with_no_scale_may_change_its_resolution(belt):
    feed = show(CameraFeed(), belt[:25] + [resized(scene, 2) for scene in belt[25:]]).close()
    assert (len(feed.logs), doubts(feed)) == (8, set())


def test_a_scale_keeps_its_size_across_loads_sources_and_restarts(stack):
    feed = CameraFeed(kind="truck", mm_per_px=5)
    for number, scene in enumerate((stack, resized(stack, 2), stack)):
        show(feed, [scene], load_id=str(number)).close()
        feed.state = feed.state.restarted()
    assert [[doubt.code for doubt in face.doubts] for face in feed.faces] == [
        [],
        ["scale_changed"],
        [],
    ]
    assert {log.load_id for log in feed.logs if log.diameter_mm is None} == {"1"}


@pytest.mark.parametrize("change", ["moved", "dimmer", "filmed"])
def test_a_second_picture_at_twice_the_size_is_doubted_unless_it_is_a_copy(stack, change):
    large = resized(stack, 2)
    if change == "moved":
        large = warped(large, [[1.0, 0, 8], [0, 1, 0]], large.picture.shape[1::-1])
    elif change == "dimmer":
        large = Scene(cv2.convertScaleAbs(large.picture, alpha=0.95), large.ends)
    feed = CameraFeed(kind="truck", mm_per_px=5)
    show(feed, [stack, large], load_id="L", video=change == "filmed").close()
    assert "scale_changed" in doubts(feed)
    greatest_mm = 5 * max(end.diameter_px() for end in stack.ends)
    assert max(log.diameter_mm or 0 for log in feed.logs) < 1.02 * greatest_mm


def test_a_new_scale_is_for_the_size_that_comes_with_it(stack):
    before = show(CameraFeed(kind="truck", mm_per_px=5), [stack]).close()
    after = CameraFeed(kind="truck", mm_per_px=2.5)
    after.state = before.state
    assert doubts(show(after, [resized(stack, 2)]).close()) == set()
    assert after.logs[0].diameter_mm == pytest.approx(before.logs[0].diameter_mm, rel=0.01)


@pytest.mark.parametrize("order", [1, -1])
def test_a_photograph_that_is_cut_narrower_keeps_its_scale(stack, order):
    height, width = stack.picture.shape[:2]
    feed = show(CameraFeed(kind="truck", mm_per_px=5), [stack], load_id="first")
    show(feed, [stack, stack.window(0, 0, width - 9, height)][::order], load_id="second")
    assert "scale_changed" not in doubts(feed.close())


@pytest.mark.parametrize("load_id", ["first", "second"])
def test_a_picture_with_one_side_unchanged_may_have_another_scale(stack, load_id):
    height, width = stack.picture.shape[:2]
    nearer = warped(stack, [[1.1, 0, 0], [0, 1.1, 0]], (width, height * 4 // 3))
    feed = show(CameraFeed(kind="truck", mm_per_px=5), [stack], load_id="first")
    assert "scale_changed" in doubts(show(feed, [nearer], load_id=load_id).close())


def test_a_codecs_padding_is_no_other_size(stack):
    height, width = stack.picture.shape[:2]
    feed = show(CameraFeed(kind="truck", mm_per_px=5), [stack], load_id="first")
    show(feed, [warped(stack, np.eye(2, 3), (width, height + 1))], load_id="second")
    assert doubts(feed.close()) == set()
    assert all(log.diameter_mm for log in feed.logs)


@pytest.mark.parametrize("kind", ["conveyor", "truck"])
@pytest.mark.parametrize("load_id", [None, "L"])
def test_a_refused_file_is_named_on_its_load(kind, load_id, belt, stack):
    feed = CameraFeed(kind=kind)
    headers = {"refused": "IMG_2.HEIC: cut short", "load_id": load_id or ""}
    assert feed.send(b"", headers) == []
    show(feed, belt if kind == "conveyor" else [stack], load_id=load_id).close()
    ((doubt,),) = [face.doubts for face in feed.faces]
    assert (doubt.code, "IMG_2.HEIC" in doubt.message) == ("frames_missing", True)


@pytest.mark.parametrize(
    ("broken_s", "doubted"),
    [
        (-1, [True, False, False]),
        (4.5, [False, True, False]),
        (5.3, [False, True, False]),
        (6.5, [False, True, True]),
        (10, [False, False, True]),
    ],
)
def test_a_refused_file_spoils_only_the_truck_that_it_may_have_shown(sprites, broken_s, doubted):
    random = np.random.default_rng(0)
    trucks = [stack_up(random, sprites[first : first + 14]) for first in (0, 14, 28)]
    pictures = {4 * n + second: truck for n, truck in enumerate(trucks) for second in (0, 1)}
    feed = CameraFeed(kind="truck")
    for seconds in sorted([*pictures, broken_s]):
        time = START + timedelta(seconds=seconds)
        if seconds == broken_s:
            feed.send(b"", {"refused": "IMG_2.JPG: cut short", "captured_at": time.isoformat()})
        else:
            show(feed, [pictures[seconds]], captured_at=time)
    assert [bool(face.doubts) for face in feed.close().faces] == doubted


def test_a_load_whose_only_frame_is_undecodable_is_reported_and_spoils_no_other(stack):
    feed = show(CameraFeed(kind="truck"), [stack], load_id="A")
    with pytest.raises(InputError):
        feed.send(b"words", {"load_id": "B"})
    show(feed, [stack], load_id="C").close()
    faces = [(face.load_id, face.log_count, len(face.doubts)) for face in feed.faces]
    assert faces == [("A", 14, 0), ("B", 0, 1), ("C", 14, 0)]


@pytest.mark.parametrize(
    ("frames", "loss", "is_doubted"),
    [(40, "outage", True), (40, "black", True), (2, "outage", False), (2, "black", False)],
)
def test_a_drive_past_that_the_camera_partly_missed(pan, frames, loss, is_doubted):
    feed = CameraFeed(kind="truck")
    for frame, scene in enumerate([*pan[:15], *[None] * frames, *pan[17:]]):
        captured_at = START + timedelta(seconds=frame / 25)
        if scene:
            show(feed, [scene], captured_at=captured_at)
        elif loss == "black":
            feed.show(0 * pan[0].picture, ends_at([]), captured_at=captured_at)
    assert ("frames_missing" in doubts(feed.close())) == is_doubted


def test_photographs_that_are_taken_minutes_apart_are_no_outage(pan):
    feed = CameraFeed(kind="truck")
    for scene, seconds in zip(pan[::6], (0, 2, 4, 6, 200), strict=False):
        show(feed, [scene], load_id="T", captured_at=START + timedelta(seconds=seconds))
    assert "frames_missing" not in doubts(feed.close())
