"""Whose fault an exception is, and what follows from it."""

import sqlite3
from contextlib import closing

import pytest
from pydantic import BaseModel, model_validator
from tests.streams.stages import Count, Counting, Summing, frame, pipeline_of, run_through, values

from millsight.events.base import Topic
from millsight.streams.dead_letters import send_again
from millsight.streams.transport import MEGABYTE, StreamStopped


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


@pytest.mark.parametrize("step", ["prepare", "apply"])
@pytest.mark.parametrize("kind", [Counting, Summing])
async def test_an_exception_that_passes_costs_no_message(kind, step, embedded):
    stage, accidents = kind(), [SystemError("AST constructor recursion"), ValueError("by chance")]
    sound = getattr(stage, step)

    def unlucky(message, *state):
        result = list(sound(message, *state)) if state else sound(message)
        if message.value.endswith(b"b") and accidents:
            raise accidents.pop()
        return result

    setattr(stage, step, unlucky)
    stages = [stage, Summing()] if kind is Counting else [Counting(), stage]
    pipeline = await run_through(embedded(), [frame("a", v) for v in (b"a", b"b", b"c")], *stages)
    assert (accidents, pipeline.letters) == ([], [])
    assert {value.partition(":")[2] for value in values(pipeline, Topic.LOADS)} == {
        "1:a",
        "2:b",
        "3:c",
    }


async def test_unreadable_state_stops_the_stage_and_keeps_the_message(either):
    class Other(BaseModel):
        missing: str

    class Misreading(Counting):
        def apply(self, message, state):
            state.get(message.key, Other)

    await run_through(either(), [frame("a", b"first")])
    with pytest.raises(StreamStopped, match="state 'a' of the counting stage cannot be read"):
        await run_through(either(), [frame("a", b"sound")], Misreading())
    mended = await run_through(either(), [])
    assert (values(mended), mended.letters) == (["2:sound"], [])


async def test_state_that_fails_to_load_by_chance_is_read_again(embedded):
    accidents = [SystemError("AST constructor recursion")]

    class UnluckyCount(Count):
        @model_validator(mode="after")
        def _fail_once(self):
            if accidents:
                raise accidents.pop()
            return self

    class Unlucky(Counting):
        def apply(self, message, state):
            state.get(message.key, UnluckyCount)
            return super().apply(message, state)

    await run_through(embedded(), [frame("a")])
    pipeline = await run_through(embedded(), [frame("a")], Unlucky())
    assert (accidents, values(pipeline)) == ([], ["2:"])


async def test_a_damaged_database_stops_the_stage_and_keeps_the_message(embedded, tmp_path):
    (tmp_path / "damaged.db").write_text("not a database" * 100)

    class Storing(Counting):
        def apply(self, message, state):
            with closing(sqlite3.connect(tmp_path / "damaged.db")) as database:
                return database.execute("SELECT * FROM logs").fetchall()

    with pytest.raises(StreamStopped, match="damaged database"):
        await run_through(embedded(), [frame("a")], Storing())
    assert values(await run_through(embedded(), [])) == ["1:"]
