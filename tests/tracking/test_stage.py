"""Loads, silences, repeats and restarts."""

from datetime import timedelta

import numpy as np
import pytest
from pydantic import ValidationError
from tests.support.camera_feed import START, CameraFeed, Errors, ends_at

from millsight.config.cameras import CameraSettings
from millsight.detector.finder import Detector
from millsight.errors import InputError
from millsight.simulator.conveyor import Conveyor
from millsight.simulator.stacks import draw_stack, stack_up
from millsight.simulator.trucks import pan_across
from millsight.telemetry import health
from millsight.tracking.stack import gate
from millsight.vision.pictures import decode_picture


@pytest.fixture(scope="module")
def belt(sprites):
    conveyor = Conveyor(sprites[:6], (280, 100), gap_range_px=(5, 40))
    return [conveyor.scene(travel_px) for travel_px in conveyor.travel(16)]


@pytest.fixture(scope="module")
def stacks(sprites):
    return [stack_up(np.random.default_rng(n), sprites[n : n + 12 + n // 20]) for n in (0, 20, 40)]


@pytest.fixture(scope="module")
def pan(sprites):
    return list(pan_across(stack_up(np.random.default_rng(0), sprites[:50], aspect=5), 280, 45))


def show(feed, scenes, **headers):
    for scene in scenes:
        feed.show(scene.picture, scene.log_ends(), **headers)
    return feed


def fall_silent(feed, seconds):
    feed.now += timedelta(seconds=seconds)
    markers = list(feed.stage.tick(feed.now, feed.state))
    for marker in markers:
        assert (marker.topic, marker.key) == ("frames", "camera")
        feed.send(marker.value, marker.headers)
    return markers


def faces(feed):
    return [(f.load_id, f.stack, f.log_count, f.ends_load, f.closed_by) for f in feed.faces]


def test_a_plain_producer_and_the_shipped_detector():
    scene, feed = draw_stack(3, 12), CameraFeed(Detector.load(), kind="truck")
    feed.show(scene.picture)
    (frame,) = feed.close().frames
    assert (frame.frame_id, frame.captured_at) == ("0-0", START + timedelta(seconds=0.1))
    assert len(frame.logs) == len(feed.logs) == 12
    assert frame.logs[0].diameter_mm is feed.logs[0].volume_m3 is None


@pytest.mark.parametrize(
    ("value", "headers", "cause"),
    [(b"", {}, "empty"), (b"words", {}, "not a readable"), (b"", {"stack": "x"}, "stack")],
)
def test_a_bad_message_is_refused(value, headers, cause):
    with pytest.raises(InputError, match=cause):
        CameraFeed().send(value, headers)


def test_the_kind_header_overrides_the_camera(stacks):
    feed = CameraFeed()
    assert feed.stage.is_urgent(feed.receive(b"", {}))
    assert not feed.stage.is_urgent(feed.receive(b"", {"kind": "truck"}))
    show(feed, stacks[:1], kind="truck", mm_per_px=4, log_length_m=5, load_end=True)
    assert {(log.kind, log.volume_basis.length_m) for log in feed.logs} == {("truck", 5)}


def test_pictures_of_another_size_than_the_calibration_are_counted_but_not_measured(stacks):
    calibration = {"picture_size": stacks[1].picture.shape[1::-1]}
    feed = show(CameraFeed(kind="truck", mm_per_px=5, calibration=calibration), stacks[:1])
    assert [log.diameter_mm for log in feed.close().logs] == [None] * 12
    assert "calibrate again" in health.problems()["calibration of camera camera"]
    show(feed, stacks[1:2])
    assert "calibration of camera camera" not in health.problems()


@pytest.mark.parametrize("kind", ["conveyor", "truck"])
def test_a_restart_at_any_frame_changes_nothing(kind, belt, pan):
    scenes = [*belt[:30], *belt[30:8:-1], *belt[8:]] if kind == "conveyor" else pan
    outputs = []
    for restarts in (False, True):
        feed, errors = CameraFeed(kind=kind, mm_per_px=5), Errors(0.05, 0.2, 0.02)
        for scene in scenes:
            feed.show(scene.picture, errors.spoil(scene), load_id="L")
            feed.state = feed.state.restarted() if restarts else feed.state
        outputs.append(feed.close().messages)
        assert feed.logs
        # The belt's own pattern moves off, so another background is being learnt.
        learning = ["other-background/camera"] if kind == "conveyor" else []
        assert list(feed.state.keys()) == [
            "background/camera",
            *learning,
            "picture-size/scale/camera",
            "view-check/camera",
        ]
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize("kind", ["conveyor", "truck"])
def test_a_source_that_is_run_again_gives_the_same_ids(kind, belt, pan):
    feed = CameraFeed(kind=kind)
    for _ in range(2):
        for frame, scene in enumerate(belt if kind == "conveyor" else pan):
            show(feed, [scene], frame_id=str(frame))
        feed.close()
    ids = [log.id for log in feed.logs]
    assert ids == 2 * list(dict.fromkeys(ids)) != []


def test_repeated_and_late_frames_give_results_but_move_nothing(belt):
    order = [n for frame in range(len(belt)) for n in (frame, max(frame - 4, 0))]
    order.remove(12), order.remove(12), order.insert(40, 12)
    feed = CameraFeed()
    for frame in order:
        captured_at = START + timedelta(seconds=frame)
        show(feed, [belt[frame]], frame_id=str(frame), captured_at=captured_at)
    assert (len(feed.close().frames), len(feed.logs)) == (len(order), 6)
    assert [log.frame_count for log in feed.logs] == pytest.approx([9] * 6, abs=2)


def test_a_camera_whose_clock_is_set_back_is_followed_again(belt):
    feed = CameraFeed()
    for hour in (1, 0):
        for frame, scene in enumerate([*[belt[0]] * 12, *belt]):
            show(feed, [scene], captured_at=START + timedelta(hours=hour, seconds=frame / 10))
    assert len(feed.close().logs) == 12


def test_conveyor_loads_follow_their_ids(belt):
    feed = show(CameraFeed(), belt[:18], load_id="A")
    show(feed, belt[18:-1], load_id="B")
    show(feed, belt[-1:], load_id="B", load_end=True)
    first = sum(log.load_id == "A" for log in feed.logs)
    assert 0 < first < 6
    assert faces(feed) == [
        ("A", 1, first, True, "next_load"),
        ("B", 1, 6 - first, True, "load_end"),
    ]


def test_an_empty_belt_closes_a_load_that_has_no_id(belt):
    feed = show(CameraFeed(quiet_s=1), [*belt, *[belt[-1]] * 12, *belt]).close()
    assert [face[2:] for face in faces(feed)] == [(6, True, "quiet"), (6, True, "source_end")]
    assert feed.faces[0].load_id != feed.faces[1].load_id


def test_silence_closes_a_load_and_a_waiting_log_is_not_counted_again(belt):
    feed = show(CameraFeed(), belt[:20])
    assert fall_silent(feed, 29) == []
    assert [marker.urgent for marker in fall_silent(feed, 2)] == [True]
    assert fall_silent(feed, 100) == []
    show(feed, [*belt[20:8:-1], *belt[8:]]).close()
    assert [face.closed_by for face in feed.faces] == ["quiet", "source_end"]
    assert len(feed.logs) == sum(face.log_count for face in feed.faces) == 6


def test_a_silence_is_void_if_a_frame_came_first_and_is_told_again_if_lost(stacks):
    feed = show(CameraFeed(kind="truck"), stacks[:1])
    later = feed.now + timedelta(seconds=11)
    (marker,) = feed.stage.tick(later, feed.state)
    assert list(feed.stage.tick(later, feed.state)) == []
    assert list(feed.stage.tick(later + timedelta(minutes=1), feed.state)) == [marker]
    show(feed, stacks[:1]).send(marker.value, marker.headers)
    assert feed.faces == []
    fall_silent(feed, 11)
    assert [face.log_count for face in feed.faces] == [12]
    assert list(feed.close().state.keys()) == []


def test_unrelated_views_of_one_load_are_its_stacks(stacks):
    feed = show(CameraFeed(kind="truck"), [*stacks, stacks[0]], load_id="T")
    show(feed, stacks[:1], load_id="U", load_end=True)
    assert faces(feed) == [
        ("T", 1, 12, False, "next_stack"),
        ("T", 2, 13, False, "next_stack"),
        ("T", 3, 14, True, "next_load"),
        ("U", 1, 12, True, "load_end"),
    ]
    assert [face.unjoined for face in feed.faces] == [False, True, True, False]


def test_a_load_ends_although_its_last_views_hold_nothing_new(stacks, monkeypatch):
    monkeypatch.setattr(gate, "MOST_OPEN_VIEWS", 1)
    feed = show(CameraFeed(kind="truck"), stacks[:1], load_id="T")
    feed.show(stacks[1].picture, ends_at([]), load_id="T")
    feed.show(stacks[1].picture, ends_at([(60, 60, 30, 30, 0)]), load_id="T", load_end=True)
    assert faces(feed) == [("T", 1, 12, False, "next_stack"), ("T", 1, 0, True, "load_end")]


def test_the_stack_header_says_which_views_are_faces_of_one_stack(stacks):
    feed = CameraFeed(kind="truck")
    for scene, stack in zip(stacks, (2, 2, 1), strict=True):
        show(feed, [scene], load_id="T", stack=stack)
    assert [(face.stack, face.log_count) for face in feed.close().faces] == [
        (2, 12),
        (2, 13),
        (1, 14),
    ]


def test_stack_numbers_go_on_after_a_silence(stacks):
    feed = CameraFeed(kind="truck")
    for scene in (stacks[0], stacks[1], stacks[0]):
        fall_silent(show(feed, [scene], load_id="T"), 60)
    assert [face[1:4] for face in faces(feed.close())] == [
        (1, 12, True),
        (2, 13, True),
        (1, 12, True),
    ]


def test_an_empty_truck_is_an_empty_load_but_a_black_picture_is_a_doubt(stacks):
    feed = CameraFeed(kind="truck")
    feed.show(stacks[0].picture, ends_at([]), load_id="empty")
    feed.show(0 * stacks[0].picture, ends_at([]), load_id="unseen")
    assert faces(feed.close()) == [
        ("empty", 1, 0, True, "next_load"),
        ("unseen", 1, 0, True, "source_end"),
    ]
    assert [len(face.doubts) for face in feed.faces] == [0, 1]
    picture = decode_picture(feed.pictures[feed.faces[0].picture_id].value)
    assert picture.shape == stacks[0].picture.shape
    assert [frame.fault for frame in feed.frames] == [None, "black"]


def test_faulty_frames_deny_no_log_and_are_noted_on_the_face(stacks):
    feed = show(CameraFeed(kind="truck"), stacks[:1])
    for _ in range(5):
        feed.show(np.full_like(stacks[0].picture, 255), ends_at([]))
    assert [(face.log_count, face.faulty_frames) for face in feed.close().faces] == [(12, 5)]


def test_a_plain_picture_is_a_covered_lens_only_where_there_was_detail(belt):
    plain = np.full_like(belt[0].picture, 70)
    detailed = np.random.default_rng(0).integers(40, 160, plain.shape, np.uint8)
    feed = CameraFeed()
    for picture in (plain, detailed, plain, plain, detailed):
        feed.show(picture, ends_at([]))
    assert [frame.fault for frame in feed.frames] == [None, None, "covered", "covered", None]


def test_a_plain_picture_of_a_named_truck_is_a_covered_lens_and_no_empty_load(belt):
    feed = CameraFeed(kind="truck")
    feed.show(belt[0].picture, ends_at([]))
    feed.show(np.full_like(belt[0].picture, 70), ends_at([]), load_id="T", load_end=True)
    assert [frame.fault for frame in feed.frames] == [None, "covered"]
    assert [doubt.code for face in feed.faces for doubt in face.doubts] == ["frames_missing"]


def test_a_preview_goes_out_once_a_second(belt):
    feed = show(CameraFeed(), belt[:25])
    shown = [n for n, frame in enumerate(feed.frames) if frame.picture_id]
    assert shown == [0, 10, 20]
    preview = feed.pictures[feed.frames[10].picture_id]
    assert preview.headers == {"camera_id": "camera", "role": "preview"}
    assert decode_picture(preview.value).shape == belt[0].picture.shape


@pytest.mark.parametrize(
    "table",
    [
        {"decision_line": [[1, 2], [1, 2]]},
        {"diameter_range_px": [90, 40]},
        {"region": [0, 0, 0, 50]},
        {"distance_tolerance": 1.5},
        {"log_length_m": 4000},
        {"mm_per_px": 2, "calibration": {"marker_mm": 100}},
    ],
)
def test_camera_settings_that_cannot_hold(table):
    with pytest.raises(ValidationError):
        CameraSettings.model_validate(table)


def test_a_source_is_beside_the_settings_and_never_shown(tmp_path):
    def load(source):
        return CameraSettings.model_validate({"source": source}, context={"folder": tmp_path})

    assert load("belt.mp4").source == str(tmp_path / "belt.mp4")
    camera = load("rtsp://user:secret@camera/1")
    assert camera.source == "rtsp://user:secret@camera/1"
    assert "secret" not in repr(camera)
