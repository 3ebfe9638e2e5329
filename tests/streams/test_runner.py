"""What the runner gives every stage, on either transport."""

import asyncio
from contextlib import suppress

import pytest
from tests.streams.stages import (
    PATIENCE_S,
    Counting,
    Summing,
    eventually,
    everything,
    frame,
    pipeline_of,
    values,
)

from millsight.events.base import Topic
from millsight.streams import assignment, runner, watch
from millsight.streams.dead_letters import send_again
from millsight.streams.messages import Message
from millsight.streams.transport import MEGABYTE, StreamStopped
from millsight.telemetry import health


class Crash(Exception):
    pass


async def run_through(settings, messages, *stages):
    async with pipeline_of(settings, *(stages or [Counting()])).running() as pipeline:
        for message in messages:
            await pipeline.publish(message)
        await pipeline.drain()
        pipeline.letters = await everything(pipeline.transport, Topic.DEAD_LETTERS)
    return pipeline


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


async def test_bad_messages_become_dead_letters_and_leave_the_state_whole(either):
    settings = either(max_message_mb=0.1)
    nearly_too_large = b"bad".ljust(int(0.1 * MEGABYTE) - frame("a").size)
    sent = [b"1", b"bad", b"bug in prepare", b"bug in apply", nearly_too_large, b"swell", b"2"]
    pipeline = await run_through(settings, [frame("a", value) for value in sent])

    assert set(values(pipeline)) == {"1:1", "3:2"}
    letters = {int(letter.headers["source_offset"]): letter for letter in pipeline.letters}
    assert {offset: letter.value for offset, letter in letters.items()} == {
        1: b"bad",
        2: b"bug in prepare",
        3: b"bug in apply",
        4: b"",
        5: b"swell",
    }
    assert letters[1].headers["reason"] == letters[4].headers["reason"] == "not a picture"
    assert letters[1].headers["source_topic"] == settings.streams.topic_prefix + "frames"
    assert "results could not be sent" in letters[5].headers["reason"]


async def test_a_dead_letter_can_be_sent_again(either):
    class Mended(Counting):
        def prepare(self, message):
            assert message.headers == {"frame_id": "7"}
            return message

    [letter] = (await run_through(either(), [frame("a", b"bad", frame_id="7")])).letters
    async with pipeline_of(either(), Mended()).running() as pipeline:
        await send_again(pipeline.transport, letter)
        await pipeline.drain()
    assert values(pipeline) == ["1:bad"]


async def test_a_flood_stops_the_stage_and_restarts_do_not_drain_it(either):
    settings = either(max_dead_letters_in_a_row=3)
    await run_through(settings, [frame("a", value) for value in [b"bad", b"ok"] * 4 + [b"bad"] * 2])
    with pytest.raises(StreamStopped, match="3 dead letters in a row"):
        await run_through(settings, [frame("a", b"bad")] * 2)
    with pytest.raises(StreamStopped):
        await run_through(settings, [])

    after = await run_through(either(), [frame("a", b"ok")])
    assert values(after) == ["5:ok"]
    assert len({letter.headers["source_offset"] for letter in after.letters}) == 8


async def test_a_full_disk_is_retried_and_costs_no_message(embedded):
    class Full(Counting):
        failures = 2

        def apply(self, message, state):
            yield from super().apply(message, state)
            self.failures -= 1
            if self.failures >= 0:
                raise OSError("No space left on device")

    pipeline = await run_through(embedded(), [frame("a")], Full())
    assert (values(pipeline), pipeline.letters) == (["1:"], [])


async def test_a_backlog_stays_on_the_transport_and_a_stall_shows_in_health(either, monkeypatch):
    monkeypatch.setattr(assignment, "FETCHED_BYTES", MEGABYTE)
    monkeypatch.setattr(assignment, "WATCH_INTERVAL_S", 0.05)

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


async def test_silence_does_not_count_just_after_a_restart(embedded, monkeypatch):
    monkeypatch.setattr(watch, "SETTLING_S", 3600)
    await run_through(embedded(), [frame("a")])
    async with pipeline_of(embedded(), Closing()).running() as pipeline:
        await asyncio.sleep(0.5)
    assert pipeline.sent == []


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
