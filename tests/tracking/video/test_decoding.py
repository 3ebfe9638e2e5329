from dataclasses import replace

import numpy as np
import pytest
from tests.support.camera_feed import CameraFeed, doubts

from millsight.errors import InputError
from millsight.events.base import Topic
from millsight.events.doubts import DoubtCode
from millsight.vision.clips import START, Clip, Packet

REORDERED = {"bf": "3", "x264-params": "open-gop=1:b-adapt=0"}


@pytest.fixture(scope="module")
def clips(belt_of, clips_of):
    belt = belt_of([80, 100, 70, 90], gap_range_px=(0, 40))
    return clips_of([belt.scene(at).picture for at in belt.travel(16)], **REORDERED)


@pytest.fixture(scope="module")
def unbroken(detector, clips):
    return played(detector, clips)


def played(detector, clips):
    feed = CameraFeed(detector)
    for value, headers in clips:
        feed.send(value, headers)
    return feed.close()


def test_reordered_frames_come_in_the_order_of_showing(unbroken):
    names = [frame.frame_id.split("@")[0] for frame in unbroken.frames]
    assert names == [f"a#{number}" for number in range(1, len(names) + 1)]
    assert (len(unbroken.logs), unbroken.state.is_empty) == (4, True)


def test_a_restart_after_every_clip_changes_no_result(detector, clips, unbroken):
    feed, received = CameraFeed(detector), []
    for value, headers in clips:
        feed.state = feed.state.restarted()
        needed_from = feed.stage.needed_from(feed.state)
        recalled = received[needed_from:] if received else []
        assert len(recalled) <= 6
        for message in recalled:
            prepared = feed.stage.prepare(replace(message, is_recalled=True))
            assert feed.stage.apply(prepared, feed.state) == []
        received.append(feed.receive(value, headers))
        feed.messages += feed.stage.apply(feed.stage.prepare(received[-1]), feed.state)
    assert feed.close().messages == unbroken.messages


def test_clips_that_are_sent_again_count_once(detector, clips, unbroken):
    again = played(detector, clips[:6] + clips[3:])
    assert [frame.id for frame in again.frames] == [frame.id for frame in unbroken.frames]
    assert [log.id for log in again.logs] == [log.id for log in unbroken.logs]


def test_after_a_lost_clip_no_frame_is_guessed_and_the_loss_is_named(detector, clips, unbroken):
    feed = played(detector, clips[:4] + clips[5:])
    assert 6 < len(unbroken.frames) - len(feed.frames) < 24
    assert DoubtCode.FRAMES_MISSING in doubts(feed)
    [letter] = [sent for sent in feed.messages if sent.topic == Topic.DEAD_LETTERS]
    assert "the video is damaged" in letter.headers["reason"]


def test_shed_packets_are_decoded_but_give_no_frame(detector, clips, unbroken):
    clip, headers = Clip.decode(clips[5][0]), clips[5][1]
    shed = [Packet(p.label.model_copy(update={"frame_id": None}), p.data) for p in clip.packets]
    feed = played(
        detector, [*clips[:5], (replace(clip, packets=shed).encode(), headers), *clips[6:]]
    )
    assert (len(feed.frames), len(feed.logs)) == (len(unbroken.frames) - 6, 4)


@pytest.mark.parametrize("seed", range(4))
def test_garbled_packets_do_not_stop_the_stage(detector, clips, seed):
    random, feed = np.random.default_rng(seed), CameraFeed(detector)
    for value, headers in clips[:4]:
        garbled = np.frombuffer(value, np.uint8).copy()
        garbled[random.integers(value.index(b"\n", len(START)) + 1, len(value), 30)] = 255
        feed.send(garbled.tobytes(), headers)
    assert DoubtCode.FRAMES_MISSING in doubts(feed.close())


def test_a_clip_that_is_cut_short_is_refused(detector, clips):
    value, headers = clips[0]
    for length in (len(START), len(START) + 40, len(value) - 1):
        with pytest.raises(InputError, match="clip"):
            CameraFeed(detector).send(value[:length], headers)
