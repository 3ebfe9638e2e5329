import asyncio
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest
from tests.streams.stages import (
    PATIENCE_S,
    READER,
    Counting,
    Summing,
    assigned,
    eventually,
    everything,
    frame,
    pipeline_of,
    run_through,
    values,
)

from millsight.errors import UsageError
from millsight.events.base import Topic
from millsight.streams.embedded.store import LogStore
from millsight.streams.messages import Message
from millsight.streams.transport import MEGABYTE, Checkpoint, StreamStopped


async def test_a_full_log_holds_the_source_back_until_frames_are_finished(embedded, opened):
    transport = await opened(embedded(embedded_log_mb=1), READER)
    large = frame("a", bytes(400_000))
    await transport.publish(large)
    partition, _ = await transport.publish(large)
    third = asyncio.create_task(transport.publish(large))
    assert not (await asyncio.wait([third], timeout=0.2))[0]

    async with assigned(transport) as assignment:
        await assignment.save(Checkpoint(partition.number, {}, {partition: 1}))
    await third
    assert [message.offset for message in await everything(transport, Topic.FRAMES)] == [1, 2]


async def test_a_topic_that_no_stage_reads_keeps_its_newest_and_blocks_nothing(embedded, opened):
    transport = await opened(embedded(embedded_log_mb=1), READER)
    async with asyncio.timeout(30):
        for _ in range(100):
            await transport.publish(Message(Topic.DEAD_LETTERS, "a", bytes(30_000)))
    kept = await everything(transport, Topic.DEAD_LETTERS)
    assert kept[-1].offset == 99
    assert 2 < len(kept) < 8


async def test_finished_frames_leave_the_disk(embedded):
    settings = embedded()
    async with pipeline_of(settings, Counting()).running() as pipeline:
        for _ in range(20):
            await pipeline.publish(frame("a", bytes(MEGABYTE)))
        await pipeline.drain()
    assert sum(file.stat().st_size for file in settings.data_dir.iterdir()) < MEGABYTE


async def test_a_stuck_stage_does_not_hold_up_the_others(embedded):
    class Stuck(Summing):
        def prepare(self, message):
            self.gates["stuck"].wait()
            return message

    stuck = Stuck()
    async with pipeline_of(embedded(), Counting(), stuck, threads=1).running() as pipeline:
        for _ in range(50):
            await pipeline.publish(frame("belt", urgent=True))
        await eventually(lambda: len(values(pipeline)) == 50)
        stuck.gates["stuck"].set()


async def test_a_slow_disk_holds_up_a_recording_but_not_a_live_conveyor(embedded, monkeypatch):
    write, may_write = LogStore.write, threading.Event()

    def write_slowly(*arguments):
        may_write.wait(PATIENCE_S)
        return write(*arguments)

    async with pipeline_of(embedded(), Counting(), Summing()).running() as pipeline:
        monkeypatch.setattr(LogStore, "write", write_slowly)
        try:
            async with asyncio.timeout(PATIENCE_S / 2):
                for _ in range(20):
                    await pipeline.hand_over(frame("belt", urgent=True))
            await eventually(lambda: len(values(pipeline, Topic.LOADS)) == 20)
            recorded = asyncio.create_task(pipeline.publish(frame("a", urgent=True, read_at="now")))
            assert not (await asyncio.wait([recorded], timeout=0.1))[0]
        finally:
            may_write.set()
        await recorded


async def test_a_second_process_is_turned_away(embedded, opened):
    await opened(embedded())
    with pytest.raises(UsageError, match="another millsight is using"):
        await opened(embedded())


async def test_nothing_is_written_behind_a_failed_write(embedded, opened, monkeypatch):
    def fail(*_):
        raise sqlite3.OperationalError("database or disk is full")

    transport = await opened(embedded(), READER)
    with monkeypatch.context() as patch:
        patch.setattr(LogStore, "write", fail)
        with pytest.raises(StreamStopped, match="disk is full"):
            await transport.publish(frame("a"))
    with pytest.raises(StreamStopped):
        await transport.publish(frame("a"))
    with pytest.raises(StreamStopped):
        await transport.close()
    assert await everything(await opened(embedded()), Topic.FRAMES) == []


async def test_a_foreign_or_newer_file_is_named(embedded, opened):
    file = embedded().data_dir / "log.sqlite"
    await (await opened(embedded())).close()
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(StreamStopped, match="another version"):
        await opened(embedded())


async def test_a_log_of_the_first_release_goes_on_with_its_states_and_its_backlog(embedded):
    settings = embedded()
    settings.data_dir.mkdir()
    with closing(sqlite3.connect(settings.data_dir / "log.sqlite")) as database:
        database.executescript(Path(__file__).with_name("log-version-1.sql").read_text())
    pipeline = await run_through(settings, [], Counting(), Summing())
    assert sorted(values(pipeline, Topic.LOADS)) == ["2:2:c", "3:3:c"]
    assert [letter.value for letter in pipeline.letters] == [b"bad"]
