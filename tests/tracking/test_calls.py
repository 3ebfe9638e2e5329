"""The weighbridge opens and closes loads while the frames go on. The tracker is told the ends."""

from datetime import timedelta

import numpy as np
import pytest
from tests.support.camera_feed import CameraFeed, doubts

from millsight.errors import InputError
from millsight.events.frame_headers import FrameHeaders
from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import smooth_noise
from millsight.simulator.scenes import Scene
from millsight.simulator.stacks import stack_up
from millsight.streams.state import State

YARD = Scene.showing(
    np.dstack([110 + 25 * smooth_noise(np.random.default_rng(1), 260, 260, 3)] * 3).astype("u1"), []
)


class Weighbridge(CameraFeed):
    def __init__(self, restarts=False, **camera):
        super().__init__(**{"kind": "truck"} | camera)
        self.restarts = restarts
        self.saved = {}

    def send(self, value, headers):
        output = super().send(value, headers)
        if self.restarts:
            self.saved |= self.state.take_changes()
            self.state = State({key: value for key, value in self.saved.items() if value})
        return output

    def open(self, load_id):
        self.send(b"", FrameHeaders(opens=True, load_id=load_id).write())

    def end(self, load_id=None):
        self.send(b"", FrameHeaders(closes="load_end", load_id=load_id).write())

    def see(self, scene, frames=3, **headers):
        for _ in range(frames):
            self.show(scene.picture, scene.log_ends(), **headers)

    def wait(self, seconds):
        self.see(YARD, 1)
        self.now += timedelta(seconds=seconds)
        self.see(YARD, 1)

    @property
    def loads(self):
        return [
            (face.load_id if face.load_id_given else None, face.log_count) for face in self.faces
        ]


@pytest.fixture(scope="module")
def trucks(sprites):
    """Of 20, 24 and 28 logs."""
    firsts = {0: 20, 30: 24, 60: 28}
    return [
        stack_up(np.random.default_rng(n), sprites[n : n + count]) for n, count in firsts.items()
    ]


@pytest.fixture(params=[False, True], ids=["running", "restarting"])
def gate(request):
    return Weighbridge(restarts=request.param)


def test_a_truck_in_view_takes_the_number_and_is_reported_once_while_it_stands(gate, trucks):
    gate.see(trucks[0])
    gate.open("T-1")
    gate.see(trucks[0])
    gate.open("T-1")
    gate.see(trucks[0])
    gate.end()
    assert gate.loads == [("T-1", 20)]
    (face,) = gate.faces
    assert (face.frame_count, face.ends_load, face.closed_by) == (9, True, "load_end")
    gate.see(trucks[0])
    gate.end()
    gate.wait(15)
    gate.see(trucks[1])
    assert gate.close().loads == [("T-1", 20), (None, 24)]
    assert not doubts(gate)


def test_the_truck_before_is_not_given_the_number(gate, trucks):
    gate.see(trucks[0])
    gate.open("T-2")
    gate.see(trucks[1])
    gate.end("T-1")
    assert gate.loads == [(None, 20)]
    gate.end("T-2")
    assert gate.loads == [(None, 20), ("T-2", 24)]


def test_a_truck_that_still_stands_is_no_part_of_the_next_load(gate, trucks):
    gate.open("T-1")
    gate.see(trucks[0])
    gate.end()
    gate.see(trucks[0])
    gate.open("T-2")
    gate.see(trucks[0])
    gate.wait(5)
    gate.see(trucks[1])
    gate.end()
    assert gate.loads == [("T-1", 20), ("T-2", 24)]
    assert (gate.faces[1].stack, gate.faces[1].unjoined) == (1, False)


@pytest.mark.parametrize("second", ["T-1", "T-2"])
def test_the_same_wood_opened_again_is_reported_again(gate, trucks, second):
    for load_id in ("T-1", second):
        gate.open(load_id)
        gate.see(trucks[0])
        gate.end()
    assert gate.loads == [("T-1", 20), (second, 20)]
    assert [face.stack for face in gate.faces] == [1, 1]


def test_a_load_that_was_left_open_does_not_keep_the_next_truck(gate, trucks):
    gate.open("T-1")
    gate.see(trucks[0])
    gate.wait(40)
    gate.see(trucks[1])
    gate.open("T-2")
    gate.see(trucks[1])
    gate.end()
    assert gate.loads == [("T-1", 20), ("T-2", 24)]
    assert not doubts(gate)


@pytest.mark.parametrize(
    ("pause_s", "ending", "expected"),
    [(5, "end", set()), (600, "end", {"left_open"}), (5, "next", {"left_open"})],
)
def test_a_stack_that_may_be_of_another_truck_is_doubted(gate, trucks, pause_s, ending, expected):
    gate.open("T-1")
    gate.see(trucks[0])
    gate.wait(pause_s)
    gate.see(trucks[1])
    if ending == "next":
        gate.open("T-2")
        gate.see(trucks[1])
    else:
        gate.end()
    assert gate.loads == [("T-1", 20), ("T-1", 24)]
    assert doubts(gate) == expected


def test_a_call_may_precede_and_outlive_the_frames_but_yields_to_their_own_number(gate, trucks):
    gate.end()
    gate.open("T-1")
    gate.close()
    gate.see(trucks[0], load_id="own")
    gate.see(trucks[1])
    gate.send(b"", FrameHeaders(refused="cut short").write())
    gate.end()
    assert gate.loads == [("own", 20), ("T-1", 24)]
    assert doubts(gate) == {"frames_missing"}
    assert not list(gate.state.keys("call/"))


def test_a_load_cannot_be_opened_without_a_number(gate):
    with pytest.raises(InputError, match="load_id"):
        gate.send(b"", {"opens": "true"})


def test_a_running_belt_is_divided_with_no_log_lost_or_doubled(sprites):
    belt = Weighbridge(kind="conveyor")
    conveyor = Conveyor(sprites[:12], (280, 100))
    travels_px = list(conveyor.travel(14))
    calls = {len(travels_px) // 3: lambda: belt.open("B-1"), 2 * len(travels_px) // 3: belt.end}
    counted = []
    for number, travel_px in enumerate(travels_px):
        if number in calls:
            calls[number]()
            counted.append(len(belt.logs))
        belt.see(conveyor.scene(travel_px), 1)
    before, during, after = np.diff([0, *counted, len(conveyor.sprites)])
    assert min(before, during, after) > 0
    assert belt.close().loads == [(None, before), ("B-1", during), (None, after)]
    assert not doubts(belt)


def test_a_belt_camera_that_was_away_when_its_load_was_opened_leaves_a_doubt():
    belt = Weighbridge(kind="conveyor", source="rtsp://127.0.0.1/belt")
    belt.open("B-1")
    belt.now += timedelta(seconds=20)
    belt.see(YARD)
    belt.end()
    assert doubts(belt) == {"frames_missing"}
