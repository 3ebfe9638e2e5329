"""What the runner gives every stage, on either transport."""

import asyncio
from contextlib import suppress
from functools import partial

import pytest
from prometheus_client import REGISTRY
from tests.streams.stages import (
    PATIENCE_S,
    Count,
    Counting,
    Summing,
    eventually,
    frame,
    pipeline_of,
    run_through,
    values,
)

from millsight.events.base import Topic
from millsight.streams import checkpoints, consumer, lag, runner
from millsight.streams.messages import Message
from millsight.streams.transport import MEGABYTE, StreamStopped
from millsight.telemetry import health


class Crash(Exception):
    pass


async def test_every_message_passes_every_stage_and_state_outlives_a_stop(either):
    frames = [frame("a", b"%d" % n) for n in range(50)]
    first = await run_through(either(), frames, Counting(), Summing())
    assert values(first, Topic.LOADS) == [f"{n + 1}:{n + 1}:{n}" for n in range(50)]

    second = await run_through(either(), [frame("a", b"x")], Counting(), Summing())
    assert values(second, Topic.LOADS) == ["51:51:x"]


async def test_results_keep_their_order_when_a_later_message_is_prepared_first(either):
    stage = Counting()
    async with pipeline_of(either(), stage).running() as pipeline:
        await pipeline.publish(frame("a", b"slow", gate="slow"))
        await pipeline.publish(frame("a", b"quick"))
        await pipeline.publish(frame("a", b"last"))
        await eventually(lambda: len(stage.prepared) == 3)
        stage.gates["slow"].set()
        await pipeline.drain()
    assert values(pipeline) == ["1:slow", "2:quick", "3:last"]


class Decoding(Counting):
    def __init__(self):
        super().__init__()
        self.queued = []

    def is_sequential(self, message):
        self.queued.append(message)
        return True


async def test_videos_that_share_a_partition_are_applied_side_by_side_each_in_order(either):
    stage = Decoding()
    async with pipeline_of(either(), stage).running() as pipeline:
        publish = partial(pipeline.transport.publish, partition=0)
        await publish(frame("belt-a", b"a", gate="first"))
        await eventually(lambda: stage.prepared)
        for message in [frame("belt-a", b"a", gate="slow"), *[frame("belt-b", b"b")] * 2]:
            await publish(message)
        await publish(frame("belt-a", b"a"))
        await eventually(lambda: len(stage.queued) == 5)
        stage.gates["first"].set()
        await eventually(lambda: values(pipeline) == ["1:a", "1:b", "2:b"])
        stage.gates["slow"].set()
        await pipeline.drain()
    assert values(pipeline)[3:] == ["2:a", "3:a"]


async def test_a_conveyor_overtakes_trucks_on_its_partition_and_a_restart_loses_neither(either):
    async with pipeline_of(either(), Counting()).running() as first:
        for _ in range(3):
            await first.transport.publish(frame("truck", gate="never"), 0)
        await first.transport.publish(frame("belt", b"a"), 0)
        await eventually(lambda: values(first) == ["1:a"])

    stage = Counting()
    stage.gates["never"].set()
    async with pipeline_of(either(), stage).running() as second:
        await second.transport.publish(frame("belt", b"b"), 0)
        await second.drain()
    assert sorted(values(second)) == ["1:", "2:", "2:b", "3:"]


async def test_a_crash_replays_from_the_checkpoint_with_the_same_results(either):
    class Crashing(Counting):
        def flush(self):
            raise Crash

    settings = either(checkpoint_interval_s=3600)
    await run_through(settings, [frame("a", b"saved")])
    with suppress(Crash):
        async with pipeline_of(settings, Crashing()).running() as crashed:
            await crashed.publish(frame("a", b"unsaved"))
            await eventually(lambda: values(crashed))
    assert values(crashed) == values(await run_through(settings, [])) == ["2:unsaved"]


async def test_a_backlog_stays_on_the_transport_and_a_stall_shows_in_health(either, monkeypatch):
    monkeypatch.setattr(consumer, "FETCHED_BYTES", MEGABYTE)
    monkeypatch.setattr(consumer, "LOOK_INTERVAL_S", 0.05)

    class Noting(Counting):
        fetched = 0

        def is_urgent(self, message):
            self.fetched += 1
            return False

    stage = Noting()
    async with pipeline_of(either(stall_timeout_s=0.3), stage).running() as pipeline:
        await pipeline.publish(frame("a", gate="stuck"))
        for _ in range(60):
            await pipeline.transport.publish(frame("a", bytes(300_000)))
        await eventually(lambda: "61 messages wait" in health.problems().get("counting stage", ""))
        assert stage.fetched < 15
        assert len(stage.prepared) <= 4
        stage.gates["stuck"].set()
        await pipeline.drain()
        await eventually(lambda: not health.problems())
    assert len(values(pipeline)) == 61


class Closing(Counting):
    """Closes a camera on silence, through its own input."""

    def tick(self, now, state):
        return [frame(key, b"quiet") for key in state.keys()]  # noqa: SIM118

    def apply(self, message, state):
        yield from super().apply(message, state)
        if message.value == b"quiet":
            state.delete(message.key)


async def test_a_message_to_the_stage_itself_comes_back_to_the_same_state(either):
    class ByHeader(Closing):
        def is_urgent(self, message):
            return "conveyor" in message.headers

    async with pipeline_of(either(), ByHeader()).running() as pipeline:
        await pipeline.transport.publish(frame("a", conveyor="yes"), 1)
        await eventually(lambda: len(values(pipeline)) >= 2)
    assert values(pipeline)[:2] == ["1:", "2:quiet"]


@pytest.mark.parametrize(("settling_s", "is_silent"), [(3600, False), (0, True)])
async def test_silence_does_not_count_just_after_a_restart(
    settling_s, is_silent, embedded, monkeypatch
):
    judge, judged = lag.LagMonitor.is_silent, []

    def noting(monitor, *arguments):
        judged.append(judge(monitor, *arguments))
        return judged[-1]

    await run_through(embedded(), [frame("a")])
    monkeypatch.setattr(lag, "SETTLING_S", settling_s)
    monkeypatch.setattr(lag.LagMonitor, "is_silent", noting)
    async with pipeline_of(embedded(), Closing()).running() as pipeline:
        await eventually(lambda: len(judged) >= 3 or pipeline.sent)
    assert any(judged) == bool(pipeline.sent) == is_silent


async def test_an_idle_stage_still_saves_now_and_then(either, monkeypatch):
    def saves():
        labels = {"stage": "counting", "step": "checkpoint"}
        return REGISTRY.get_sample_value("millsight_stage_work_seconds_count", labels)

    monkeypatch.setattr(checkpoints, "LONGEST_UNSAVED_S", 0.02)
    async with pipeline_of(either(checkpoint_interval_s=0.01), Counting()).running() as pipeline:
        await pipeline.drain()
        before = saves()
        await eventually(lambda: saves() > before + 20)


async def test_what_a_stage_gives_up_waiting_for_still_reaches_the_next(either):
    class Waiting(Counting):
        def finish(self, state):
            return [Message(Topic.ENDS, key, b"closed") for key in state.keys()]  # noqa: SIM118

    pipeline = await run_through(either(), [frame("a")], Waiting(), Summing())
    assert values(pipeline, Topic.LOADS) == ["1:1:", "2:closed"]


async def test_a_run_that_should_end_gives_up_on_a_stage_that_cannot_work(embedded, monkeypatch):
    monkeypatch.setattr(runner, "LONGEST_RETRY_WAIT_S", 0.05)

    class Unwritable(Summing):
        def flush(self):
            raise OSError("Read-only file system")

    settings = embedded(stall_timeout_s=0.8, checkpoint_interval_s=0.05)
    with pytest.raises(StreamStopped, match="gave up: Read-only"):
        async with pipeline_of(settings, Unwritable(), gives_up=True).running():
            await asyncio.sleep(PATIENCE_S)


async def test_one_cameras_backlog_does_not_delay_another(embedded):
    stage = Counting()
    async with pipeline_of(embedded(), stage, threads=1).running() as pipeline:
        for _ in range(30):
            await pipeline.transport.publish(frame("behind", gate="slow"), 0)
        await pipeline.transport.publish(frame("live", b"live"), 1)
        stage.gates["slow"].set()
        await pipeline.drain()
    assert values(pipeline).index("1:live") < 10


class Recalling(Counting):
    """Would need its messages again from the latest one that says "key"."""

    def apply(self, message, state):
        if message.is_recalled:
            return [Message(self.output, message.key, b"again:" + message.value)]
        if message.value == b"key":
            state.put("key", Count(total=message.offset))
        return super().apply(message, state)

    def needed_from(self, state):
        return (key := state.get("key", Count)) and key.total


async def test_a_stage_is_shown_again_the_messages_that_it_still_needs(either):
    frames = [frame("a", value) for value in (b"key", b"1", b"key", b"2")]
    await run_through(either(), frames, Recalling())
    second = await run_through(either(), [frame("a", b"3")], Recalling())
    assert values(second) == ["again:key", "again:2", "5:3"]


async def test_messages_that_a_stage_keeps_do_not_fill_the_log(embedded):
    frames = [frame("a", b"key"), *[frame("a", bytes(100_000))] * 8]
    settings = embedded(embedded_log_mb=0.25, checkpoint_interval_s=0.02)
    async with asyncio.timeout(PATIENCE_S):
        await run_through(settings, frames, Recalling())
        second = await run_through(settings, frames[1:], Recalling())
    assert len(values(second)) == 9 + 8
