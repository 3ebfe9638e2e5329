"""Each log on a conveyor is counted once. The tracker is told the true ends."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.support.camera_feed import (
    FRAME_INTERVAL,
    START,
    CameraFeed,
    Errors,
    doubts,
    ends_at,
    run_belt,
)

from millsight.simulator.conveyor import Conveyor
from millsight.simulator.stacks import draw_stack
from millsight.simulator.trucks import pan_across
from millsight.tracking.cameras import Cameras
from millsight.vision.pictures import decode_picture

SIZE = (280, 100)


def legs(*stops_px, step_px=14):
    """The belt's travel at each frame, as it runs to each place in turn."""
    travels_px = [0.0]
    for stop_px in stops_px:
        frames = max(round(abs(stop_px - travels_px[-1]) / step_px), 1)
        travels_px += np.linspace(travels_px[-1], stop_px, frames + 1)[1:].tolist()
    return travels_px


def assert_each_once(conveyor, travels_px, errors=None, **camera):
    feed = CameraFeed(**camera)
    score = run_belt(feed, conveyor, travels_px, errors or Errors(jitter=0.015))
    assert (score.once, score.extra, score.in_order) == (score.logs, 0, True)
    assert doubts(feed) == set()
    assert [log.number for log in feed.logs] == list(range(1, score.logs + 1))
    return feed, score


def show_with(feed, scene, *extra_ellipses):
    ends = scene.log_ends()
    cut = [*ends.cut_by_edge, *[False] * len(extra_ellipses)]
    feed.show(scene.picture, ends_at([*ends.ellipses, *extra_ellipses], cut))


@pytest.mark.parametrize("direction_deg", [0, 45, 90, 180, 200, 270])
def test_any_direction(sprites, direction_deg):
    conveyor = Conveyor(sprites[:5], (220, 220), gap_range_px=(0, 40), direction_deg=direction_deg)
    _, score = assert_each_once(conveyor, list(conveyor.travel(16)))
    assert score.on_time == 5


def test_a_log_is_reported_in_the_frame_where_it_crosses(sprites):
    conveyor, feed = Conveyor(sprites[:1], SIZE), CameraFeed(mm_per_px=5, log_length_m=4)
    for frame, past_line_px in enumerate(range(-65, 30, 10)):
        scene = conveyor.scene(conveyor.crossings_px[0] + past_line_px)
        output = feed.show(scene.picture, scene.log_ends(), frame_id=f"f{frame}")
        assert len(feed.logs) == (past_line_px > 0)
        assert all(sent.urgent for sent in output if sent.topic != "pictures")
    (log,) = feed.logs
    assert (log.frame_id, log.seen_at) == ("f7", feed.frames[7].captured_at)
    assert log.diameter_mm == pytest.approx(5 * sprites[0].truth.diameter_px(), rel=0.005)
    assert log.volume_m3 == pytest.approx(np.pi / 4 * (log.diameter_mm / 1000) ** 2 * 4, rel=0.01)
    assert [decode_picture(crop).shape[0] for crop in log.crops] == pytest.approx(
        [log.diameter_px] * 2, rel=0.2
    )


def test_one_bad_outline_does_not_change_the_diameter(sprites):
    conveyor, feed = Conveyor(sprites[:1], SIZE), CameraFeed()
    for past_line_px in range(-65, 10, 10):
        scene = conveyor.scene(conveyor.crossings_px[0] + past_line_px)
        ends = scene.log_ends()
        ends.ellipses[:, 2:4] *= 1.15 if past_line_px == 5 else 1
        feed.show(scene.picture, ends)
    assert feed.logs[0].diameter_px == pytest.approx(sprites[0].truth.diameter_px(), rel=0.005)


def test_the_decision_line_can_be_moved(sprites):
    conveyor = Conveyor(sprites[:3], SIZE)
    line = ((200, 0), (200, 100))
    feed, _ = assert_each_once(conveyor, list(conveyor.travel(10)), decision_line=line)
    assert all(200 <= log.ellipse.x < 213 for log in feed.logs)


def test_a_long_stop_with_a_log_on_the_line(sprites):
    conveyor = Conveyor(sprites[:4], SIZE, gap_range_px=(5, 30))
    line_px, end_px = conveyor.crossings_px[1], conveyor.length_px
    travels_px = legs(line_px, *[line_px] * 150, end_px)
    feed, _ = assert_each_once(conveyor, travels_px, Errors(0.1, 0, 0.03), quiet_s=5)
    assert [face.log_count for face in feed.faces] == [4]


@pytest.mark.parametrize("gaps_px", [(0, 0), (10, 60), (300, 400)])
@pytest.mark.parametrize("identical", [False, True])
def test_running_far_back_out_of_the_picture_and_in_again(sprites, gaps_px, identical):
    conveyor = Conveyor([sprites[0]] * 7 if identical else sprites[:7], SIZE, gap_range_px=gaps_px)
    step_px = 30 if gaps_px[0] > 100 else 12
    travels_px = legs(conveyor.crossings_px[4] + 20, 0, conveyor.length_px, step_px=step_px)
    assert_each_once(conveyor, travels_px)


@settings(max_examples=12)
@given(stops=st.lists(st.floats(0, 1), max_size=4), seed=st.integers(0, 99))
def test_any_running_to_and_fro(sprites, stops, seed):
    conveyor = Conveyor(sprites[seed : seed + 6], SIZE, seed=seed, gap_range_px=(0, 60))
    travels_px = legs(*(np.array([*stops, 1]) * conveyor.length_px), step_px=20)
    assert_each_once(conveyor, travels_px)


@pytest.mark.parametrize("speed_px", [2, 50])
def test_slow_belts_and_low_frame_rates(sprites, speed_px):
    conveyor = Conveyor(sprites[: 2 if speed_px < 5 else 30], SIZE, gap_range_px=(0, 40))
    assert_each_once(conveyor, list(conveyor.travel(speed_px)))


def test_missed_and_false_ends(sprites):
    conveyor = Conveyor(sprites[:30], SIZE, gap_range_px=(0, 60))
    assert_each_once(conveyor, list(conveyor.travel(14, 0.02)), Errors(0.15, 0.15, 0.02))


def test_a_log_that_is_missed_for_a_whole_stop(sprites):
    conveyor, feed = Conveyor(sprites[:1], SIZE), CameraFeed()
    stop_px = conveyor.crossings_px[0] - 15
    for travel_px in legs(stop_px, *[stop_px] * 60, conveyor.length_px):
        scene = conveyor.scene(travel_px)
        feed.show(scene.picture, ends_at([]) if travel_px == stop_px else scene.log_ends())
    assert len(feed.close().logs) == 1


def test_frames_shed_in_a_bunch(sprites):
    conveyor, feed = Conveyor(sprites[:12], SIZE, gap_range_px=(0, 20)), CameraFeed()
    errors = Errors(jitter=0.015)
    for frame, travel_px in enumerate(conveyor.travel(10)):
        if frame % 20 < 13:
            scene = conveyor.scene(travel_px)
            feed.show(
                scene.picture, errors.spoil(scene), captured_at=START + frame * FRAME_INTERVAL
            )
    true_px = [sprite.truth.diameter_px() for sprite in sprites[:12]]
    assert [log.diameter_px for log in feed.logs] == pytest.approx(true_px, rel=0.03)


@pytest.mark.parametrize("scores", [(0.05, 0.3), (0.02,)])
def test_faint_ends_count_once_they_have_ridden_the_belt(sprites, scores):
    conveyor, feed = Conveyor(sprites[:1], SIZE), CameraFeed()
    for frame, travel_px in enumerate(conveyor.travel(14)):
        scene = conveyor.scene(travel_px)
        ends = ends_at(scene.log_ends().ellipses, score=scores[frame % len(scores)])
        feed.show(scene.picture, ends)
    assert len(feed.logs) == 1
    assert not any(frame.logs for frame in feed.frames)


@pytest.mark.parametrize("frames", [1, 2])
def test_a_hit_in_one_or_two_frames_is_no_log(sprites, frames):
    conveyor, feed = Conveyor(sprites[:1], SIZE), CameraFeed()
    for frame in range(12):
        scene = conveyor.scene(conveyor.crossings_px[0] + 20 * frame - 90)
        feed.show(scene.picture, scene.log_ends() if 4 <= frame < 4 + frames else ends_at([]))
    assert feed.close().logs == []
    # Two frames on either side of the line may have been a log after all.
    assert doubts(feed) == ({"belt_not_followed"} if frames == 2 else set())


def test_what_stands_in_the_background_is_not_counted_and_misleads_nothing(sprites):
    conveyor, feed = Conveyor(sprites[:6], (280, 220), gap_range_px=(10, 60)), CameraFeed()
    random = np.random.default_rng(0)
    for travel_px in conveyor.travel(14):
        scene = conveyor.scene(travel_px)
        pile = []
        for n, x in enumerate(range(40, 280, 50)):
            for y in (28, 192):
                end = sprites[20 + n].paste(scene.picture, x, y, n)
                size = end.diameter_px()
                pile.append((*(end.centre + random.normal(0, 0.7, 2)), size, size, 0))
        show_with(feed, scene, *(end for end in pile if random.random() > 0.1))
    assert [round(log.ellipse.y / 110) for log in feed.close().logs] == [1] * 6


def test_heartwood_found_as_an_end_of_its_own(sprites):
    conveyor, feed = Conveyor(sprites[:3], SIZE), CameraFeed()
    for travel_px in conveyor.travel(14):
        scene = conveyor.scene(travel_px)
        show_with(feed, scene, *((*end.centre + 2, 14, 14, 0) for end in scene.ends))
    assert [log.diameter_px > 25 for log in feed.close().logs] == [True] * 3


def test_a_huge_stack_before_a_conveyor_camera_is_not_followed():
    feed = CameraFeed()
    grid = ends_at([(8 * x, 8 * y, 8, 8, 0) for x in range(40) for y in range(26)])
    feed.show(np.zeros((210, 320, 3), np.uint8), grid)
    assert len(feed.frames[0].logs) == 1040
    assert Cameras(feed.state).get("camera").tracker.belt.tracks == []


def test_stills_of_stacks_give_frame_results_and_no_logs():
    feed = CameraFeed()
    scenes = [draw_stack(seed, 45, (22, 32)) for seed in range(6)]
    for scene in [*scenes, *[scenes[0]] * 4, *pan_across(scenes[1], 240, 20)]:
        feed.show(scene.picture, scene.log_ends())
    assert [len(frame.logs) for frame in feed.close().frames[:10]] == [45] * 10
    assert (feed.logs, doubts(feed)) == ([], {"belt_not_followed"})


@pytest.mark.parametrize("spacings_a_frame", [0.8, 0.9, 1.1])
def test_look_alikes_that_move_about_a_spacing_a_frame_are_counted_or_doubted(
    sprites, spacings_a_frame
):
    conveyor, feed = Conveyor([sprites[0]] * 30, SIZE, gap_range_px=(0, 0)), CameraFeed()
    speed_px = spacings_a_frame * np.diff(conveyor.crossings_px)[0]
    run_belt(feed, conveyor, list(conveyor.travel(speed_px)), Errors(miss_chance=0.05, jitter=0.02))
    assert len(feed.logs) == 30 or doubts(feed)


def test_the_rollers_of_two_chains_are_not_taken_for_a_stack():
    feed = CameraFeed()
    rollers = [(x, y, 14, 14, 0) for x in range(10, 460, 18) for y in (20, 80)]
    feed.show(np.full((100, 470, 3), 60, np.uint8), ends_at(rollers))
    assert not Cameras(feed.state).all()[0].warned_of_stack
