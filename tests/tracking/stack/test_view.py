"""Each log of a stack is counted once. The tracker is told the true ends."""

import cv2
import numpy as np
import pytest
from tests.support.camera_feed import CameraFeed, Errors, ends_at

from millsight.simulator.ends import smooth_noise
from millsight.simulator.scenes import Scene
from millsight.simulator.stacks import stack_up
from millsight.simulator.trucks import pan_across
from millsight.vision.pictures import decode_picture


@pytest.fixture(scope="module")
def long_stack(sprites):
    return stack_up(np.random.default_rng(0), sprites[:90], aspect=5)


@pytest.fixture(scope="module")
def small_stacks(sprites):
    return [stack_up(np.random.default_rng(n), sprites[n : n + 20]) for n in (90, 110, 130)]


def count(scenes, errors=None, **camera):
    feed = CameraFeed(kind="truck", **camera)
    for scene in scenes:
        feed.show(scene.picture, errors.spoil(scene) if errors else scene.log_ends())
    return feed.close()


def counts(feed):
    return [face.log_count for face in feed.faces]


def drive_past(sprites, stacks, gap_px, step_px, size=(260, 260)):
    """Stacks move in a row before a background that stands still."""
    noise = smooth_noise(np.random.default_rng(1), size[1], size[0], 3)
    yard = cv2.cvtColor(cv2.convertScaleAbs(110 + 25 * noise), cv2.COLOR_GRAY2BGR)
    places, length_px = [], 0
    for first, scene in stacks:
        centres = np.array([end.centre for end in scene.ends])
        centres -= centres.min(axis=0) - (length_px, 40)
        places += [(sprites[first + n], x, y) for n, (x, y) in enumerate(centres)]
        length_px = centres[:, 0].max() + 45 + gap_px
    for travel_px in np.arange(-size[0] - 60, length_px - gap_px + 40, step_px):
        picture = yard.copy()
        ends = [end.paste(picture, x - travel_px, y, n) for n, (end, x, y) in enumerate(places)]
        yield Scene.showing(picture, ends)


def test_a_still(small_stacks):
    scene = small_stacks[0]
    feed = count([scene], mm_per_px=6, log_length_m=3)
    (face,) = feed.faces
    assert (face.log_count, face.ends_load, face.closed_by) == (20, True, "source_end")
    true_mm = sorted(6 * end.diameter_px() for end in scene.ends)
    assert sorted(log.diameter_mm for log in feed.logs) == pytest.approx(true_mm, rel=0.002)
    assert all(len(log.crops) == 1 and log.volume_m3 for log in feed.logs)
    types = [sent.headers["type"] for sent in feed.messages if sent.topic == "ends"]
    assert types == ["end"] * 20 + ["face_end"]


def test_the_gross_area_of_a_square_stack(long_stack):
    feed = CameraFeed(kind="truck", mm_per_px=5)
    grid = [(60 + 40 * x, 60 + 40 * y, 40, 40, 0) for x in range(10) for y in range(4)]
    feed.show(long_stack.picture, ends_at(grid))
    assert feed.close().faces[0].gross_area_m2 == pytest.approx(2.0 * 0.8, rel=0.01)
    assert count([long_stack]).faces[0].gross_area_m2 is None


def test_a_burst_with_missed_and_false_ends(long_stack):
    feed = count([long_stack] * 12, Errors(0.08, 0.5, 0.02))
    assert counts(feed) == [90]


def test_an_end_seen_once_counts_unless_other_frames_show_none(small_stacks):
    scene = small_stacks[0]
    ellipses = scene.log_ends().ellipses
    for frames, place, expected in [(1, 0, 20), (4, 0, 19), (4, 2, 19), (4, 3, 19)]:
        feed = CameraFeed(kind="truck")
        for frame in range(frames):
            feed.show(scene.picture, ends_at(ellipses if frame == place else ellipses[1:]))
        assert counts(feed.close()) == [expected]


@pytest.mark.parametrize("step_px", [8, 90, 220])
def test_a_pan_and_its_picture(long_stack, step_px):
    feed = count(pan_across(long_stack, 340, step_px), Errors(jitter=0.01))
    (face,) = feed.faces
    assert face.log_count == 90
    assert not any(log.cut_by_edge for log in feed.logs)
    found = np.array([(log.ellipse.x, log.ellipse.y) for log in feed.logs])
    true = np.array([end.centre for end in long_stack.ends])
    assert np.linalg.norm(found[:, None] - true, axis=2).min(axis=0).max() < 12
    sent = feed.pictures[face.picture_id]
    picture = decode_picture(sent.value)
    assert (sent.headers["role"], picture.shape[1::-1]) == ("face", (face.width, face.height))
    assert np.median([picture[int(y), int(x)].max() for x, y in found]) > 100


def test_there_and_back_and_in_any_order(long_stack):
    scenes = list(pan_across(long_stack, 340, 170))
    assert counts(count([*scenes, *scenes[::-1]])) == [90]
    assert counts(count([*scenes[::2], *scenes[1::2]])) == [90]


def test_a_pan_before_a_slanting_camera(long_stack):
    height = long_stack.picture.shape[0]
    yard = Scene(np.pad(long_stack.picture, ((0, 0), (0, 150), (0, 0))), long_stack.ends)
    slanted = (scene.tilted(25) for scene in pan_across(yard, 340, 20))
    feed = count(scene.window(0, 0, 270, height) for scene in slanted)
    assert counts(feed) == [90]


def test_a_walk_past_a_ragged_face(sprites, long_stack):
    """Each log moves at the speed of its own depth."""
    depths = np.random.default_rng(2).uniform(0.92, 1.08, 90)
    scenes = []
    for camera_x in range(0, long_stack.picture.shape[1] + 100, 110):
        picture = np.full((long_stack.picture.shape[0], 360, 3), 25, np.uint8)
        ends = [
            sprites[n].paste(picture, 180 + (end.centre[0] - camera_x) / depth, end.centre[1], n)
            for n, (end, depth) in enumerate(zip(long_stack.ends, depths, strict=True))
        ]
        scenes.append(Scene.showing(picture, ends))
    assert counts(count(scenes)) == [90]


def test_an_end_is_measured_where_it_was_whole(small_stacks):
    scene, feed = small_stacks[0], CameraFeed(kind="truck")
    whole = scene.log_ends().ellipses
    shrunk = whole * np.where(np.arange(20) == 0, 0.8, 1)[:, None] ** np.array([0, 0, 1, 1, 0])
    for ends in [*[ends_at(shrunk, np.arange(20) == 0)] * 4, ends_at(whole)]:
        feed.show(scene.picture, ends)
    true_px = sorted(end.diameter_px() for end in scene.ends)
    assert sorted(log.diameter_px for log in feed.close().logs) == pytest.approx(true_px, abs=0.1)


def test_one_calibrated_frame_measures_a_log_however_many_others_show_it_better(small_stacks):
    scene, feed = small_stacks[0], CameraFeed(kind="truck")
    height, width = scene.picture.shape[:2]
    aside = Scene(np.pad(scene.picture, ((0, height), (0, width), (0, 0))), scene.ends)
    feed.show(aside.picture, aside.log_ends(), mm_per_px=5)
    for _ in range(6):
        feed.show(scene.picture, scene.log_ends())
    true_mm = sorted(5 * end.diameter_px() for end in scene.ends)
    assert sorted(log.diameter_mm for log in feed.close().logs) == pytest.approx(true_mm, rel=0.002)


@pytest.mark.parametrize(
    ("pale_bark", "wood_m", "basis"),
    [(None, 0.2, "under"), (False, 0.2, "under"), (True, 0.19, "deducted")],
)
def test_an_end_with_no_ring_loses_only_pale_bark(long_stack, pale_bark, wood_m, basis):
    camera = {"mm_per_px": 5, "log_length_m": 4, "pale_bark": pale_bark}
    feed = CameraFeed(kind="truck", scaling={"bark": 10, "taper_cm_per_m": 0}, **camera)
    feed.show(long_stack.picture, ends_at([(60, 60, 40, 40, 0)], under_bark=False))
    (log,) = feed.close().logs
    assert log.volume_m3 == pytest.approx(np.pi / 4 * wood_m**2 * 4, rel=1e-4)
    assert log.volume_basis.bark == basis
    assert log.bark_assumed == (pale_bark is None)


def test_unrelated_pictures_are_separate_loads(small_stacks):
    feed = count(small_stacks)
    assert counts(feed) == [20] * 3
    assert len({face.load_id for face in feed.faces}) == 3
    assert all(face.ends_load and not face.unjoined for face in feed.faces)


@pytest.mark.parametrize("load_id", ["T", None])
def test_pictures_that_share_too_little_to_be_joined_say_so(long_stack, load_id):
    height, width = long_stack.picture.shape[:2]
    feed = CameraFeed(kind="truck")
    for left, right in ((0, width // 2 + 9), (width // 2 - 9, width)):
        scene = long_stack.window(left, 0, right - left, height)
        feed.show(scene.picture, scene.log_ends(), load_id=load_id)
    first, second = feed.close().faces
    assert (first.unjoined, second.unjoined) == (False, True)
    assert [[doubt.code for doubt in face.doubts] for face in feed.faces] == [[], ["unjoined"]]
    assert 0 < first.log_count + second.log_count - 90 <= second.overlap_log_count < 20


def test_a_later_picture_that_joins_two_views_clears_the_doubt(long_stack):
    scenes = list(pan_across(long_stack, 340, 170))
    feed = CameraFeed(kind="truck")
    for scene in [*scenes[::3], *scenes]:
        feed.show(scene.picture, scene.log_ends(), load_id="T")
    assert [(face.log_count, face.unjoined) for face in feed.close().faces] == [(90, False)]


def test_even_stacks_of_even_logs_are_told_apart_by_their_grain(sprites):
    feed = CameraFeed(kind="truck")
    places = [(30 + 40 * x + 20 * (y % 2), 30 + 35 * y) for x in range(6) for y in range(4)]
    for first in (*range(0, 144, 24), 0):
        picture = np.full((170, 290, 3), 20, np.uint8)
        for sprite, (x, y) in zip(sprites[first:], places, strict=False):
            patch, opacity = (cv2.resize(a, (42, 42)) for a in (sprite.picture, sprite.opacity))
            picture[y - 21 : y + 21, x - 21 : x + 21][opacity > 0.5] = patch[opacity > 0.5]
        feed.show(picture, ends_at([(x, y, 34, 34, 0) for x, y in places]))
    assert counts(feed.close()) == [24] * 6


@pytest.mark.parametrize("gap_px", [90, 200])
def test_a_truck_with_several_stacks_drives_past(sprites, small_stacks, gap_px):
    stacks = list(zip((90, 110, 130), small_stacks, strict=True))
    feed = count(drive_past(sprites, stacks, gap_px, 22, (170, 260)), Errors(0.02, 0.1, 0.01))
    faces = [(face.stack, face.log_count, face.ends_load) for face in feed.faces]
    assert faces == [(1, 20, False), (2, 20, False), (3, 20, True)]
    assert not any(face.unjoined for face in feed.faces)
    assert len({face.load_id for face in feed.faces}) == 1


def test_trucks_one_behind_the_other(sprites, small_stacks):
    stacks = list(zip((90, 110), small_stacks, strict=False))
    feed = count(drive_past(sprites, stacks, 520, 25))
    assert counts(feed) == [20, 20]
    assert len({face.load_id for face in feed.faces}) == 2


def test_a_video_that_starts_with_a_truck_in_mid_picture_is_another_load(sprites, small_stacks):
    first, second = (
        list(drive_past(sprites, [stack], 0, 25, (420, 260)))
        for stack in zip((90, 110), small_stacks, strict=False)
    )
    last_seen = max(n for n, scene in enumerate(first) if scene.ends)
    feed = count(first[: last_seen + 2] + second[len(second) * 3 // 5 :])
    assert len({face.load_id for face in feed.faces}) == 2


def test_a_stray_hit_at_an_empty_gate_is_no_load(long_stack):
    feed = CameraFeed(kind="truck")
    for frame in range(9):
        stray = [(50 + 60 * frame, 20, 30, 30, 0)] * (frame in (0, 4, 8))
        feed.show(long_stack.picture, ends_at(stray))
    assert feed.close().faces == []
