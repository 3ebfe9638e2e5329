"""Which frames of a truck camera get the second look, and that its word stands."""

from dataclasses import replace

import numpy as np
import pytest
from tests.support.camera_feed import CameraFeed

from millsight.detector.finder import Detector
from millsight.events.doubts import Doubt
from millsight.simulator.stacks import draw_stack

STACK = draw_stack(5, 60, (36, 56))
HEIGHT, WIDTH = STACK.picture.shape[:2]


class TwoLooks:
    """The real fast detector serves for both looks, each altered as a test says."""

    name, second_look = "two looks", True

    def __init__(self, first=lambda ends: ends, second=lambda ends: ends):
        self._detector, self._first, self._second, self.looks = Detector.load(), first, second, 0

    def detect(self, *arguments, fast=False):
        self.looks += not fast
        return (self._first if fast else self._second)(self._detector.detect(*arguments, fast=True))


def without_largest(ends):
    return ends.select(ends.diameters_px < np.sort(STACK.log_ends().diameters_px)[-3] - 0.3)


def driving_past(step_px=12):
    road = np.pad(STACK.picture, ((0, 0), (400, 400), (0, 0)), "edge")
    return [road[:, left : left + 400] for left in range(0, WIDTH + 400, step_px)]


def film(detector, pictures, **headers):
    feed = CameraFeed(detector, kind="truck")
    for picture in pictures:
        feed.show(picture, **headers)
    return feed.close()


def test_every_photograph_gets_one():
    detector = TwoLooks()
    film(detector, [STACK.picture[:, left : left + 300] for left in (0, 150, 300)], load_id="L1")
    assert detector.looks == 3


def test_a_video_gets_few_and_a_replay_gives_the_same():
    first, again = (film(TwoLooks(), driving_past()) for _ in range(2))
    assert 2 <= first.detector.looks <= 10 < len(driving_past()) / 5
    assert [(face.log_count, face.doubts) for face in first.faces] == [(60, [])]
    assert again.logs == first.logs


def test_an_idle_gate_gets_one():
    assert film(TwoLooks(), [driving_past()[0]] * 80).detector.looks == 1


def test_ends_that_only_it_finds_outlast_the_frames_that_miss_them():
    assert len(without_largest(Detector.load().detect(STACK.picture, fast=True))) < 60
    [face] = film(TwoLooks(first=without_largest), [STACK.picture] * 20).faces
    assert face.log_count == 60


def test_ends_that_it_rejects_stay_out_though_every_other_frame_has_them():
    detector = TwoLooks(second=without_largest)
    feed = film(detector, [STACK.picture] * 20)
    assert detector.looks == 1
    assert feed.faces[0].log_count == len(feed.frames[0].logs) < len(feed.frames[1].logs)


def test_a_thing_that_it_rejects_at_an_empty_gate_is_no_load():
    detector = TwoLooks(lambda ends: ends.select(slice(2)), lambda ends: ends.select(slice(0)))
    assert film(detector, [STACK.picture] * 10).faces == []


def test_its_doubts_and_tolerance_reach_the_frame_and_the_face():
    doubt = Doubt(code="aslant", message="steep", box=(10, 20, 200, 100))
    detector = TwoLooks(second=lambda ends: replace(ends, doubts=(doubt,), count_tolerance=0.04))
    feed = film(detector, [STACK.picture], load_id="L1")
    assert feed.frames[0].doubts == feed.faces[0].doubts == [doubt]
    assert (feed.faces[0].count_tolerance, feed.faces[0].detector_model) == (0.04, "two looks")


@pytest.mark.parametrize(("lefts", "codes"), [((0,), ["cut_off"]), ((0, WIDTH // 3), [])])
def test_a_stack_is_cut_off_unless_another_photo_shows_the_rest(lefts, codes):
    photos = [STACK.picture[:, left : left + 2 * WIDTH // 3 + 2] for left in lefts]
    [face] = film(TwoLooks(), photos, load_id="L1").faces
    assert [doubt.code for doubt in face.doubts] == codes


def test_a_named_photo_with_no_ends_is_kept_for_a_count_by_hand():
    detector = TwoLooks(second=lambda ends: ends.select(slice(0)))
    [face] = film(detector, [STACK.picture], load_id="L1").faces
    assert (face.log_count, face.doubts[0].code) == (0, "ends_unexplained")
    assert face.picture_id


def test_a_glimpse_of_an_arriving_stack_does_not_speak_for_the_whole():
    def unsure_of_few(ends):
        doubts = (Doubt(code="ends_unexplained", message="few"),) * (len(ends) < 10)
        return replace(ends, doubts=doubts, count_tolerance=0.8 if doubts else 0.04)

    feed = film(TwoLooks(second=unsure_of_few), driving_past())
    assert any(frame.doubts and frame.logs for frame in feed.frames)
    assert [(face.doubts, face.count_tolerance) for face in feed.faces] == [([], 0.04)]
