"""Loads are named, and stacks numbered, by their wood."""

import json
import zipfile
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from tests.support.camera_feed import CameraFeed, ends_at
from tests.support.stack_scenes import back_of, covered

from millsight.simulator.stacks import stack_up
from millsight.streams.state import State
from millsight.vision.reidentification.comparison import compare
from millsight.vision.reidentification.signature import Signature


@pytest.fixture(scope="module")
def stacks(sprites):
    return [stack_up(np.random.default_rng(n), sprites[n : n + 30]) for n in (0, 30, 60)]


def show(feed, scene, after_s=0, **headers):
    feed.now += timedelta(seconds=after_s)
    for silence in list(feed.stage.tick(feed.now, feed.state)):
        feed.send(silence.value, silence.headers)
    feed.state = feed.state.restarted()
    feed.show(scene.picture, scene.log_ends(), **headers)
    return feed


def places(feed):
    return [(face.load_id, face.stack) for face in feed.close().faces]


def test_a_loads_second_stack_comes_after_another_load(stacks):
    feed = CameraFeed(kind="truck")
    for load_id, stack in [("L1", 0), ("L2", 1), ("L1", 2), ("L2", 1), ("L1", 0)]:
        show(feed, stacks[stack], load_id=load_id)
    assert places(feed) == [("L1", 1), ("L2", 1), ("L1", 2), ("L2", 1), ("L1", 1)]
    assert [face.unjoined for face in feed.faces] == [False, False, True, False, False]
    assert not any(face.doubts for face in feed.faces)
    assert list(feed.state.keys()) == []


def test_a_label_that_comes_again_next_week_starts_at_stack_1(stacks):
    feed = show(CameraFeed(kind="truck"), stacks[0], load_id="17", load_end=True)
    show(feed, stacks[1], 7 * 86400, load_id="17")
    assert places(feed) == [("17", 1), ("17", 1)]


def test_front_and_back_are_one_stack(stacks):
    feed = CameraFeed(kind="truck")
    for scene in (stacks[0], stacks[1], back_of(stacks[0], 1)):
        show(feed, scene, load_id="T")
    assert places(feed) == [("T", 1), ("T", 2), ("T", 1)]


def test_a_parked_truck_that_is_hidden_for_12_seconds_is_one_load(stacks):
    feed = show(CameraFeed(kind="truck"), stacks[0])
    for _ in range(12):
        show(feed, covered(stacks[0], 0, 999, bottom=280), after_s=1)
    first, again = places(show(feed, stacks[0]))
    assert first == again
    assert not any(face.load_id_given for face in feed.faces)


@pytest.mark.parametrize(("after_s", "loads"), [(120, 2), (7200, 3)])
def test_a_truck_with_no_id_backs_in_again_after_another(stacks, after_s, loads):
    feed = show(show(CameraFeed(kind="truck"), stacks[0]), stacks[1], 60)
    found = places(show(feed, stacks[0].tilted(15), after_s))
    assert (len(found), len(set(found))) == (3, loads)


def test_a_walk_that_goes_on_after_a_silence_gives_faces_that_can_be_united(sprites):
    scene, feed = (
        stack_up(np.random.default_rng(0), sprites[:50], aspect=5),
        CameraFeed(kind="truck"),
    )
    height, width = scene.picture.shape[:2]
    for left in (0, width * 3 // 8):
        show(feed, scene.window(left, 0, width * 5 // 8, height), 60, load_id="T")
    assert places(feed) == [("T", 1), ("T", 1)]
    first, second = (Signature.from_bytes(face.signature) for face in feed.faces)
    assert len(first) + len(compare(first, second).beyond_one) == 50
    centres = [(log.ellipse.x, log.ellipse.y) for log in feed.logs[: len(first)]]
    assert first.spots[:, :2] == pytest.approx(np.array(centres), abs=0.01)


def test_a_view_and_a_load_that_the_first_release_left_open():
    """It reported a stack of 8, and then saw the left of one of 16. All of it is simulated."""
    with zipfile.ZipFile(Path(__file__).with_name("first-release.zip")) as files:
        state = json.loads(files.read("state.json"))
        feed = CameraFeed(kind="truck", mm_per_px=5)
        feed.state = State({key: value.encode() for key, value in state.items()})
        feed.now += timedelta(seconds=61)
        for name, (ellipses, cut) in json.loads(files.read("ends.json")).items():
            feed.show(files.read(name), ends_at(ellipses, cut), load_id="T", frame_id=name)
    assert [(face.stack, face.log_count) for face in feed.close().faces] == [(2, 16), (1, 8)]
    assert all(log.crops and log.diameter_mm for log in feed.logs)
    assert list(feed.state.keys()) == [
        "background/camera",
        "picture-size/scale/camera",
        "view-check/camera",
    ]
