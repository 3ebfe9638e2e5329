from datetime import timedelta

import pytest
from tests.dashboard.mill import NOON, frame

from millsight.config.cameras import CameraSettings
from millsight.dashboard.cameras import MAX_CAMERAS, LiveCameras
from millsight.events.frames import CameraStatus


def after(seconds):
    return NOON + timedelta(seconds=seconds)


def test_a_camera_through_its_states():
    cameras = LiveCameras({"belt": CameraSettings()})

    def state(seconds):
        return cameras.views(after(seconds))[0].state

    assert state(0) == "waiting"
    for index in range(31):
        cameras.note_frame(frame("belt"), after(index / 30))
    assert state(1) == "live"
    assert cameras.views(after(1))[0].frames_per_second == pytest.approx(30)
    assert state(20) == "silent"
    lost = CameraStatus(
        id="1", camera_id="belt", kind="conveyor", at=after(20), state="reconnecting"
    )
    cameras.note_status(lost)
    assert state(21) == "reconnecting"
    cameras.note_frame(frame("belt", fault="covered"), after(40))
    assert state(40) == "fault"


def test_a_gate_with_no_truck_is_idle_and_not_in_trouble():
    cameras = LiveCameras({})
    cameras.note_frame(frame("gate", kind="truck"), NOON)
    assert cameras.views(after(600))[0].state == "idle"


def test_outlines_wait_for_their_own_picture_whichever_comes_first():
    cameras = LiveCameras({})
    cameras.note_frame(frame("belt", "first"), NOON)
    assert cameras.views(NOON)[0].preview is None
    cameras.note_preview("belt", "first", b"1")
    for number in range(20):
        cameras.note_preview("belt", f"ahead {number}", b"2")
    assert cameras.views(NOON)[0].preview.picture_id == "first"
    assert cameras.picture("first") == b"1"
    cameras.note_frame(frame("belt", "ahead 19"), NOON)
    assert cameras.views(NOON)[0].preview.picture_id == "ahead 19"


def test_the_longest_silent_camera_is_forgotten_first():
    cameras = LiveCameras({})
    for number in range(MAX_CAMERAS + 50):
        cameras.note_preview(f"stray {number}", "p", b"")
        cameras.note_preview("belt", "p", b"")
    names = [view.camera_id for view in cameras.views(NOON)]
    assert (len(names), names[0]) == (MAX_CAMERAS, "belt")
