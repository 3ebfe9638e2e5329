import asyncio
import time
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from tests.streams.stages import PATIENCE_S, pipeline_of

from millsight.app.pacing import DISTANT_FRAMES_AHEAD, DistantLag, DistantPublisher
from millsight.config.settings import Settings
from millsight.events.base import Topic
from millsight.events.frame_headers import FrameHeaders
from millsight.events.frames import FrameResult
from millsight.streams.messages import Message

START = datetime(2026, 3, 2, 8, tzinfo=UTC)
STEP_S = 1 / 30


def play(cost_s, away=range(0)):
    """A minute of a camera whose detector is away in those seconds: frames shed, and last lag."""
    lag, queue, shed, free_s, lag_s = DistantLag(), [], 0, 0.0, 0.0
    for number in range(1800):
        now_s = number * STEP_S
        if int(now_s) in away:
            free_s = now_s
        while queue and max(free_s, queue[0]) + cost_s <= now_s:
            free_s, lag_s = max(free_s, queue[0]) + cost_s, now_s - queue[0]
            lag.note_result(START + timedelta(seconds=queue.pop(0)), now_s)
        if lag.is_behind(DISTANT_FRAMES_AHEAD, now_s):
            shed += 1
        else:
            lag.note_sent(START + timedelta(seconds=now_s), now_s)
            queue.append(now_s)
    return shed, lag_s


def test_a_detector_that_keeps_up_loses_nothing():
    assert play(0.03)[0] == 0


def test_a_slow_detector_is_sent_what_it_can_take_and_stays_close_behind():
    shed, lag_s = play(2 * STEP_S)
    assert shed == pytest.approx(900, abs=30)
    assert lag_s < 0.8


def test_frames_wait_for_a_detector_that_restarts():
    shed, lag_s = play(0.01, away=range(10, 22))
    assert shed < 25
    assert lag_s < 0.1


def test_a_detector_that_stays_away_is_not_left_an_endless_backlog():
    assert play(0.01, away=range(10, 60))[0] > 800


def test_a_clock_that_is_set_back_holds_no_camera_up():
    lag = DistantLag()
    lag.note_sent(START + timedelta(hours=1), 0)
    for number in range(1, 60):
        lag.note_sent(START + timedelta(seconds=number * STEP_S), number * STEP_S)
        lag.note_result(START + timedelta(seconds=number * STEP_S), number * STEP_S)
    assert not lag.is_behind(DISTANT_FRAMES_AHEAD, 60 * STEP_S)


async def test_ingest_hears_of_results_through_kafka(tmp_path, kafka_address):
    streams = {"kafka": kafka_address, "topic_prefix": f"test-{uuid.uuid4().hex[:8]}."}
    result = FrameResult(
        id="1",
        camera_id="belt",
        kind="conveyor",
        frame_id="1",
        captured_at=START,
        width=1,
        height=1,
        logs=[],
    )
    async with pipeline_of(Settings(data_dir=tmp_path, streams=streams)).running() as pipeline:
        publisher = DistantPublisher(pipeline)
        following = asyncio.create_task(publisher.follow(pipeline.transport))
        headers = FrameHeaders(captured_at=START).write()
        await publisher.publish(Message(Topic.FRAMES, "belt", b"picture", headers, urgent=True))
        lag, much_later_s = publisher._lags["belt"], time.monotonic() + 1000
        assert lag.is_behind(0, much_later_s)
        async with asyncio.timeout(PATIENCE_S):
            while lag.is_behind(0, much_later_s):
                await pipeline.publish(Message.of(result))
        following.cancel()
        await asyncio.wait([following])
