"""A video is searched less than its pictures would be, with the same outcome."""

from datetime import timedelta
from functools import partial

import numpy as np
import pytest
from tests.support.camera_feed import START, CameraFeed, doubts
from tests.support.videos import with_noise

from millsight.errors import InputError
from millsight.events.doubts import DoubtCode
from millsight.ingest.clips import ClipCutter
from millsight.ingest.videos import FilePacket
from millsight.simulator.stacks import draw_stack
from millsight.vision.clips import Clip, VideoFormat
from millsight.vision.pictures import encode_jpeg


def played(detector, clips, **camera):
    feed = CameraFeed(detector, **camera)
    for value, headers in clips:
        feed.send(value, headers)
    return feed.close()


def shown(detector, pictures, *, video, **camera):
    feed = CameraFeed(detector, **camera)
    for number, picture in enumerate(pictures):
        feed.show(picture, video=video, captured_at=START + timedelta(seconds=number / 25))
    return feed.close()


def searched_share(frames):
    return np.mean([frame.searched for frame in frames])


def run_of(belt, speed_px, halt_chance=0):
    return [belt.scene(travel_px).picture for travel_px in belt.travel(speed_px, halt_chance)]


def true_px(belt):
    return [sprite.truth.diameter_px(under_bark=True) for sprite in belt.sprites]


@pytest.mark.parametrize(
    ("speed_px", "halt_chance", "direction_deg", "most_searched"),
    [(12, 0, 0, 0.55), (18, 0.015, 180, 0.7), (12, 0, 90, 0.7), (100, 0, 0, 1)],
)
def test_each_log_is_counted_once_and_measured(
    detector, belt_of, clips_of, speed_px, halt_chance, direction_deg, most_searched
):
    belt = belt_of([70, 95, 60, 110, 80, 75], gap_range_px=(0, 60), direction_deg=direction_deg)
    pictures = run_of(belt, speed_px, halt_chance)
    feed = played(detector, clips_of(pictures))
    assert [log.diameter_px for log in feed.logs] == pytest.approx(true_px(belt), rel=0.02)
    assert (len(feed.frames), doubts(feed)) == (len(pictures), set())
    assert searched_share(feed.frames) <= most_searched


def test_a_log_is_reported_for_the_frame_in_which_it_crosses(detector, belt_of):
    belt = belt_of([80, 90, 70, 100], gap_range_px=(20, 60))
    pictures = run_of(belt, 11)
    video, whole = (shown(detector, pictures, video=video) for video in (True, False))
    assert [log.seen_at for log in video.logs] == [log.seen_at for log in whole.logs]
    assert searched_share(video.frames) < 0.6 < searched_share(whole.frames)
    for carried, found in zip(video.frames[30:60], whole.frames[30:60], strict=True):
        for end in (end for end in carried.logs if not end.cut_by_edge):
            assert min(abs(end.ellipse.x - other.ellipse.x) for other in found.logs) < 8


def test_logs_of_a_new_size_are_not_lost(detector, belt_of, clips_of):
    belt = belt_of([*[90] * 6, 32, 90, 230, 90], gap_range_px=(10, 40))
    feed = played(detector, clips_of(run_of(belt, 18)))
    assert [log.diameter_px for log in feed.logs] == pytest.approx(true_px(belt), rel=0.04)


def test_chains_and_scraps_are_not_counted(detector, belt_of, clips_of):
    belt = belt_of([70, 90, 80, 75], gap_range_px=(60, 200), clutter=["chains", "bark", "sawdust"])
    assert len(played(detector, clips_of(run_of(belt, 14))).logs) == 4


def test_a_belt_that_stood_empty_counts_its_first_fast_log(detector, belt_of, clips_of):
    belt = belt_of([90])
    feed = played(detector, clips_of([belt.scene(0).picture] * 100 + run_of(belt, 100)))
    assert len(feed.logs) == 1
    assert searched_share(feed.frames[:100]) <= 0.05


def test_a_truck_that_comes_to_an_idle_gate_is_counted(detector, belt_of, clips_of):
    yard, stack = belt_of([60]).scene(0).picture, draw_stack(1, 20, (40, 55)).picture[:360]
    wide = np.hstack([yard, np.pad(stack, ((0, 360 - len(stack)), (0, 0), (0, 0)), "edge"), yard])
    passing = [wide[:, x : x + 640] for x in range(0, wide.shape[1] - 640, 24)]
    pictures = [yard] * 75 + passing[:22] + passing[22:23] * 75 + passing[22:]
    feed = played(detector, clips_of(pictures), kind="truck")
    assert [face.log_count for face in feed.faces] == [20]
    assert searched_share(feed.frames[:75]) < 0.05
    parked = feed.frames[115:170]
    assert searched_share(parked) < 0.1
    assert {len(frame.logs) for frame in parked} == {20}


@pytest.mark.parametrize("kind", ["conveyor", "truck"])
def test_a_still_scene_that_freezes_is_noticed(detector, belt_of, kind):
    live = list(with_noise([belt_of([60]).scene(0).picture] * 20, 2))
    feed = shown(detector, live + live[-1:] * 200, video=True, kind=kind)
    assert [frame.fault for frame in feed.frames[:140]] == [None] * 140
    assert {frame.fault for frame in feed.frames[200:]} == {"frozen"}


def test_a_lens_that_is_covered_between_two_looks_leaves_a_doubt(detector, belt_of, clips_of):
    pictures = run_of(belt_of([80] * 14, gap_range_px=(10, 40)), 32)
    pictures[30:52] = [np.full_like(pictures[0], 5)] * 22
    feed = played(detector, clips_of(pictures))
    assert {frame.fault for frame in feed.frames[33:52]} == {"black"}
    assert DoubtCode.FRAMES_MISSING in doubts(feed)


def test_a_damaged_jpeg_of_a_video_is_refused_and_its_load_told(detector, belt_of):
    feed = CameraFeed(detector)
    with pytest.raises(InputError, match="damaged"):
        feed.show(b"\xff\xd8\xff\xe0 no more", video=True, load_id="L1")
    assert doubts(feed.close()) == {DoubtCode.FRAMES_MISSING}


def test_a_motion_jpeg_file_is_counted_and_its_damaged_frame_told(detector, belt_of):
    belt = belt_of([110, 130, 120])
    jpegs = [b"\xff\xd8\xff\xe0 no more"]
    jpegs += [encode_jpeg(belt.scene(travel_px).picture) for travel_px in belt.travel(20)]
    packets = (
        FilePacket(n, timedelta(seconds=n / 25), True, it, n + 1) for n, it in enumerate(jpegs)
    )
    clip = partial(Clip, "a", VideoFormat(codec="mjpeg"))
    headers = {"video": "true", "read_at": START.isoformat(), "load_id": "L1"}
    batches = ClipCutter("a", "", START, None, 10**7).cut(packets)
    feed = played(detector, [(clip(it.packets, it.is_last).encode(), headers) for it in batches])
    assert (len(feed.logs), len(feed.frames)) == (3, len(jpegs) - 1)
    assert doubts(feed) == {DoubtCode.FRAMES_MISSING}
