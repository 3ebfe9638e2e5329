"""A conveyor's count is right, or its load says that it may not be."""

from datetime import timedelta
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from tests.support.camera_feed import START, CameraFeed, Errors, doubts

from millsight.simulator.conveyor import Conveyor
from millsight.simulator.scenes import Scene

SIZE = (280, 100)
FRAME_S = 0.04


def play(feed, scenes, times_s=None, **headers):
    """A scene that is a bare picture shows no ends."""
    errors = Errors(jitter=0.015)
    times_s = np.arange(len(scenes)) * FRAME_S if times_s is None else times_s
    for scene, time_s in zip(scenes, times_s, strict=True):
        scene = scene if isinstance(scene, Scene) else Scene(scene, [])
        captured_at = START + timedelta(seconds=float(time_s))
        feed.show(scene.picture, errors.spoil(scene), captured_at=captured_at, **headers)
    return feed.close()


def film(conveyor, speed_px=14):
    return [conveyor.scene(travel_px) for travel_px in conveyor.travel(speed_px)]


def with_noise(scenes):
    random = np.random.default_rng(0)
    noises = random.normal(0, 2.5, (len(scenes), *SIZE[::-1], 1))
    pictures = (scene.picture + noise for scene, noise in zip(scenes, noises, strict=True))
    return [
        Scene(picture.clip(0, 255).astype(np.uint8), scene.ends)
        for picture, scene in zip(pictures, scenes, strict=True)
    ]


def plain(colour):
    return np.full((*SIZE[::-1], 3), colour, np.uint8)


def on_plain_belt(conveyor, travel_px, colour=(52, 55, 52)):
    picture = plain(colour)
    places = conveyor.places(travel_px)
    return Scene.showing(
        picture, [conveyor.sprites[n].paste(picture, x, y, n) for n, x, y in places]
    )


@pytest.fixture(scope="module")
def conveyor(sprites):
    return Conveyor(sprites[:20], SIZE, gap_range_px=(5, 60))


@pytest.fixture(scope="module")
def scenes(conveyor):
    return film(conveyor)


@pytest.mark.parametrize("speed_px", [100, 140, 200, 330])
def test_too_few_frames_of_each_log(conveyor, speed_px):
    assert doubts(play(CameraFeed(), film(conveyor, speed_px))) == {"belt_not_followed"}


@pytest.mark.parametrize("gaps_px", [(0, 0), (5, 60), (150, 250)])
@pytest.mark.parametrize("skipped", [6, 14, 25, 40])
def test_a_jerk_is_followed_or_doubted(sprites, gaps_px, skipped):
    scenes = film(Conveyor(sprites[:18], SIZE, gap_range_px=gaps_px, seed=skipped))[:150]
    whole = len(play(CameraFeed(), scenes).logs)
    feed = play(CameraFeed(), scenes[:28] + scenes[28 + skipped :])
    assert len(feed.logs) == whole or doubts(feed) == {"belt_not_followed"}


def test_a_heap_is_reported_although_none_of_it_is_counted(sprites):
    scenes = []
    for left in range(-260, 300, 12):
        picture = np.full((150, 280, 3), 50, np.uint8)
        places = [(left + 44 * (n // 3) + 22 * (n % 3 == 1), 35 + 39 * (n % 3)) for n in range(15)]
        ends = [sprites[n].paste(picture, *place, n) for n, place in enumerate(places)]
        scenes.append(Scene.showing(picture, ends))
    feed = play(CameraFeed(), scenes)
    assert doubts(feed) == {"belt_not_followed"}
    assert "heap" in feed.faces[0].doubts[0].message


@pytest.mark.parametrize("gaps_px", [(5, 60), (300, 500)])
@pytest.mark.parametrize("speed_px", [4, 14])
def test_lanes_that_run_opposite_ways(sprites, gaps_px, speed_px):
    there = Conveyor(sprites[:4], SIZE, gap_range_px=gaps_px)
    back = Conveyor(sprites[10:14], SIZE, gap_range_px=gaps_px, direction_deg=180, seed=1)
    lanes = film(there, speed_px), film(back, speed_px)
    scenes = []
    for frame in range(max(map(len, lanes))):
        upper, lower = (lane[min(frame, len(lane) - 1)] for lane in lanes)
        ends = [*upper.ends, *(end.moved(0, SIZE[1]) for end in lower.ends)]
        scenes.append(Scene(np.vstack([upper.picture, lower.picture]), ends))
    feed = play(CameraFeed(), scenes)
    assert len(feed.logs) == 8 or doubts(feed) == {"belt_not_followed"}


@pytest.mark.parametrize("line", [((900, 0), (900, 100)), ((0, 4), (280, 4))])
def test_a_decision_line_that_the_logs_never_cross(scenes, line):
    feed = play(CameraFeed(decision_line=line), scenes[:60])
    assert (feed.logs, doubts(feed)) == ([], {"belt_not_followed"})
    assert "decision_line" in feed.faces[0].doubts[0].message


@pytest.mark.parametrize("lost", [20, 75, 2000])
@pytest.mark.parametrize("load_id", [None, "L"])
def test_an_outage(scenes, lost, load_id):
    times_s = FRAME_S * np.r_[0:30, 30 + lost : 60 + lost]
    feed = play(CameraFeed(), scenes[:30] + scenes[50:80], times_s, load_id=load_id)
    assert all("frames_missing" in [doubt.code for doubt in face.doubts] for face in feed.faces)
    assert feed.faces


def test_an_outage_while_the_belt_is_empty(conveyor, scenes):
    empty = [conveyor.scene(0)] * 12
    shown = [*scenes, *empty, *empty]
    times_s = FRAME_S * np.arange(len(shown)) + 5 * (np.arange(len(shown)) > len(scenes) + 12)
    assert doubts(play(CameraFeed(), shown, times_s)) == {"frames_missing"}


@pytest.mark.parametrize(("lost", "pause_s"), [(4, 4 * FRAME_S), (0, 8)])
def test_a_gap_through_which_the_logs_were_followed_is_no_doubt(scenes, lost, pause_s):
    shown = scenes[:30] + scenes[30 + lost :]
    times_s = FRAME_S * np.arange(len(shown)) + pause_s * (np.arange(len(shown)) >= 30)
    feed = play(CameraFeed(), shown, times_s)
    assert (len(feed.logs), doubts(feed)) == (20, set())


@pytest.mark.parametrize("colour", [(40, 55, 90), (110, 110, 110), (35, 35, 35), (0, 0, 0)])
def test_a_lens_that_is_covered_over_a_plain_belt(conveyor, colour):
    scenes = [on_plain_belt(conveyor, travel_px) for travel_px in conveyor.travel(14)]
    scenes[30:70] = [plain(colour)] * 40
    feed = play(CameraFeed(), scenes)
    assert [bool(frame.fault) for frame in feed.frames] == [
        30 <= n < 70 for n in range(len(scenes))
    ]
    assert "frames_missing" in doubts(feed)


def test_a_lamp_that_is_switched_on_over_a_plain_belt_leaves_no_doubt(conveyor):
    travels_px = list(conveyor.travel(14))
    dim = [on_plain_belt(conveyor, travel_px) for travel_px in travels_px]
    bright = [on_plain_belt(conveyor, travel_px, (80, 84, 80)) for travel_px in travels_px]
    feed = play(CameraFeed(), [*dim, *[bright[0]] * 30, *bright])
    assert (len(feed.logs), doubts(feed), feed.frames[-1].fault) == (40, set(), None)


def test_a_camera_that_sees_nothing_at_all_still_gives_a_load():
    feed = play(CameraFeed(), [plain(0)] * 30)
    assert ([face.log_count for face in feed.faces], doubts(feed)) == ([0], {"frames_missing"})


def test_a_frozen_picture(scenes):
    shown = with_noise(scenes[:30])
    feed = play(CameraFeed(), shown + [shown[-1]] * 40, np.arange(70) / 5)
    assert (feed.frames[35].fault, feed.frames[-1].fault) == (None, "frozen")
    assert doubts(feed) == {"frames_missing"}


def test_a_belt_that_stands_is_not_frozen(scenes):
    shown = with_noise([*scenes[:30], *[scenes[30]] * 60, *scenes[30:]])
    feed = play(CameraFeed(), shown, np.arange(len(shown)) / 2)
    assert ({frame.fault for frame in feed.frames}, doubts(feed)) == ({None}, set())


def through_h264(pictures, quality, key_frames):
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.width, encoder.height = SIZE
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuv420p", Fraction(1, 4), 1
    encoder.options = {"preset": "veryfast", "tune": "zerolatency"}
    encoder.options |= {"crf": str(quality), "g": str(key_frames)}
    for number, picture in enumerate(pictures):
        frame = av.VideoFrame.from_ndarray(picture, format="bgr24").reformat(format="yuv420p")
        frame.pts = number
        for packet in encoder.encode(frame):
            yield from (each.to_ndarray(format="bgr24").copy() for each in decoder.decode(packet))


@pytest.mark.parametrize(
    ("h264", "is_frozen"),
    [(None, False), (None, True), ((20, 4), False), ((20, 4), True), ((30, 8), False)],
)
def test_a_picture_with_a_clock_is_frozen_only_if_its_noise_has_stopped(scenes, h264, is_frozen):
    shown = with_noise([*scenes[:30], *[scenes[30]] * 130])
    if is_frozen:
        shown[40:] = [shown[40]] * 120
    pictures = [
        cv2.putText(scene.picture.copy(), f"08:00:{n // 4:02}", (4, 11), 0, 0.35, (255, 255, 255))
        for n, scene in enumerate(shown)
    ]
    pictures = through_h264(pictures, *h264) if h264 else pictures
    shown = [Scene(picture, scene.ends) for picture, scene in zip(pictures, shown, strict=True)]
    feed = play(CameraFeed(), shown, np.arange(len(shown)) / 4)
    faults = {frame.fault for frame in feed.frames} - {None}
    assert (faults, doubts(feed)) == (
        ({"frozen"}, {"frames_missing"}) if is_frozen else (set(),) * 2
    )


@pytest.mark.parametrize("past_line_px", [-40, -5, 5, 40])
@pytest.mark.parametrize("seen_standing", [0, 10])
def test_a_stopped_log_that_is_hidden_for_a_while_counts_once(sprites, past_line_px, seen_standing):
    conveyor = Conveyor(sprites[:3], SIZE, gap_range_px=(60, 200))
    stop_px = conveyor.crossings_px[1] + past_line_px
    before = [conveyor.scene(at) for at in np.arange(stop_px, 0, -14)[::-1]]
    after = [conveyor.scene(at) for at in np.arange(stop_px, conveyor.length_px, 14)]
    hidden = cv2.rectangle(conveyor.scene(0).picture, (0, 0), (200, 100), (150, 90, 30), -1)
    standing = [after[0]] * seen_standing
    shown = [*before, *standing, *[hidden] * 150, *standing, *after]
    assert len(play(CameraFeed(), shown, np.arange(len(shown)) / 10).logs) == 3


@pytest.mark.parametrize("wrong", [[0], [30], [30, 31, 32]])
@pytest.mark.parametrize("ahead_s", [20, 3e8])
def test_capture_times_far_in_the_future_do_not_stop_the_count(scenes, wrong, ahead_s):
    times_s = FRAME_S * np.arange(len(scenes))
    times_s[wrong] += ahead_s
    feed = play(CameraFeed(), scenes, times_s, read_at=START)
    assert len(feed.logs) == 20
    if len(wrong) == 1:
        assert ([face.log_count for face in feed.faces], doubts(feed)) == ([20], set())
        assert (feed.faces[0].ended_at - START).total_seconds() < 10
