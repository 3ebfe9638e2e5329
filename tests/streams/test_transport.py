"""What both transports promise."""

import os

import pytest
from tests.streams.stages import READER, assigned, everything, fetch, frame

from millsight.errors import InputError
from millsight.events.base import Topic
from millsight.streams.messages import Message
from millsight.streams.transport import MEGABYTE, Checkpoint, Reader


async def test_messages_arrive_whole_and_in_order(either, opened):
    transport = await opened(either(), READER)
    sent = [
        frame("камера 1", os.urandom(size), urgent=True, load_id="Å-1", load_end="")
        for size in (0, 10, 3 * MEGABYTE, 1)
    ]
    receipts = [await transport.publish(message) for message in sent]
    async with assigned(transport) as assignment:
        received = await fetch(assignment, len(sent))

    assert [Message(m.topic, m.key, m.value, m.headers, m.urgent) for m in received] == sent
    assert [m.offset for m in received] == [receipt.offset for receipt in receipts] == [0, 1, 2, 3]
    again = await everything(transport, Topic.FRAMES)
    assert [m.written_at for m in again] == [m.written_at for m in received]
    assert await transport.end_offsets([receipts[0].partition]) == {receipts[0].partition: 4}


async def test_conveyors_and_trucks_never_share_a_partition(either, opened):
    transport = await opened(either(partitions=8), READER)
    used = {
        urgent: {transport.route(frame(f"camera-{n}", urgent=urgent), None) for n in range(50)}
        for urgent in (True, False)
    }
    assert len(used[True]) == len(used[False]) == 4
    assert not used[True] & used[False]


async def test_an_oversized_message_is_refused_and_the_next_goes_through(either, opened):
    transport = await opened(either(max_message_mb=0.5), READER)
    with pytest.raises(InputError, match=r"0\.50 MB at most"):
        await transport.publish(frame("a", bytes(MEGABYTE // 2)))
    await transport.publish(frame("a", bytes(MEGABYTE // 2 - frame("a").size)))
    assert len(await everything(transport, Topic.FRAMES)) == 1


async def test_a_paused_partition_waits_while_the_others_flow(either, opened):
    transport = await opened(either(), READER)
    truck = await transport.publish(frame("truck"))
    async with assigned(transport) as assignment:
        assignment.pause(truck.partition, True)
        await transport.publish(frame("belt", urgent=True))
        assert [m.key for m in await fetch(assignment, 1)] == ["belt"]
        assignment.pause(truck.partition, False)
        assert [m.key for m in await fetch(assignment, 1)] == ["truck"]


async def test_a_checkpoint_outlives_the_process_with_all_that_was_sent_before_it(either, opened):
    first = await opened(either(), READER)
    partition, _ = await first.publish(frame("a"))
    shard, large = partition.number, os.urandom(3 * MEGABYTE)
    async with assigned(first) as assignment:
        changes = {"large": large, "shrinks": large, "goes": large}
        await assignment.save(Checkpoint(shard, changes, {partition: 0}))
        await assignment.send(Message(Topic.LOGS, "load", b"result"))
        await assignment.save(Checkpoint(shard, {"shrinks": b"1", "goes": None}, {partition: 1}))
    await first.close()

    second = await opened(either(), READER)
    async with assigned(second) as assignment:
        assert assignment.saved == {shard: {"large": large, "shrinks": b"1"}}
    assert (await second.finished_offsets(READER))[partition] == 1
    assert [m.value for m in await everything(second, Topic.LOGS)] == [b"result"]
    assert (await second.publish(frame("a"))).offset == 1


async def test_each_reader_gets_every_message(either, opened):
    other = Reader("other", (Topic.FRAMES, Topic.MANIFESTS), partitioned=False)
    transport = await opened(either(), READER, other)
    partition, _ = await transport.publish(frame("a"))
    await transport.publish(Message(Topic.MANIFESTS, "b", b"{}"))
    async with assigned(transport) as assignment:
        await assignment.save(Checkpoint(partition.number, {"k": b"1"}, {partition: 1}))
    async with assigned(transport, other) as assignment:
        assert assignment.saved == {}
        assert {m.key for m in await fetch(assignment, 2)} == {"a", "b"}
