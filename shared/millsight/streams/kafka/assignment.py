"""A replica in a consumer group, and its partitions between two rebalances."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress

import structlog
from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import CommitFailedError
from pydantic import TypeAdapter

from millsight.events.base import Topic
from millsight.streams import metrics
from millsight.streams.dead_letters import expiry_letter
from millsight.streams.kafka.broker import Broker
from millsight.streams.kafka.clients import WRITING_S
from millsight.streams.kafka.producer import Producer
from millsight.streams.kafka.records import from_record
from millsight.streams.kafka.state_topic import StateTopic
from millsight.streams.kafka.topics import state_topic_name
from millsight.streams.messages import Message, Received
from millsight.streams.topics import TOPICS
from millsight.streams.transport import (
    Assignment,
    Checkpoint,
    Interrupted,
    Partition,
    Reader,
    Transport,
    check_size,
)

_log = structlog.get_logger()

JOINING_S = 90.0
"""Longer than a rebalance may take."""
BATCH_BYTES = 256 * 1024
_NEWEST_KEY = "newest_ms"
"""In a checkpoint: for each partition, the latest timestamp that was ever fetched."""
_NEWEST = TypeAdapter(list[tuple[Partition, int]])


class RebalanceListener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Holds a rebalance up until the assignment has been saved and released."""

    def __init__(self) -> None:
        self.assigned: list[TopicPartition] | None = None
        self._current: Assignment | None = None
        self._released = asyncio.Event()

    def hold(self, assignment: Assignment) -> None:
        self._current = assignment
        self._released.clear()

    def release(self) -> None:
        self._current = None
        self._released.set()

    async def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self.assigned = None
        if self._current:
            self._current.revoked.set()
            await self._released.wait()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self.assigned = list(assigned)


class GroupAssignment(Assignment):
    def __init__(
        self,
        transport: Transport,
        broker: Broker,
        consumer: AIOKafkaConsumer,
        reader: Reader,
        assigned: list[TopicPartition],
    ) -> None:
        super().__init__(map(broker.ours, assigned))
        self._transport = transport
        self._broker = broker
        self._clients = broker.clients
        self._consumer = consumer
        self._reader = reader
        smallest_limit = min(map(transport.max_message_bytes, Topic))
        self._producer = Producer(broker.clients, batch_bytes=min(BATCH_BYTES, smallest_limit // 2))
        topic = state_topic_name(broker.clients.settings, reader)
        self._state_topic = StateTopic(broker.clients, topic, broker.facts[topic].partitions)
        self._newest_ms: dict[Partition, int] = {}

    async def restore(self) -> dict[int, dict[str, bytes]]:
        shards = self._reader.shards(self.partitions)
        await self._state_topic.take_over(shards)
        ends = await self._broker.end_offsets({self._state_topic.place(n) for n in shards})
        states = await self._state_topic.read(ends)
        for state in states.values():
            self._newest_ms.update(_NEWEST.validate_json(state.pop(_NEWEST_KEY, b"[]")))
        return states

    async def intact_until(self, partition: Partition, offset: int) -> int:
        """A lone broker loses its tail in a power cut, and a topic may be deleted and made again.

        The offsets are then given out again, so a message that is stamped later than all that we
        ever fetched is new to us, whatever its offset.
        """
        theirs = self._broker.theirs(partition)
        end = (await self._broker.end_offsets([theirs]))[theirs]
        newest_ms = self._newest_ms.get(partition)
        # After a stamp from the future, no message would look new.
        if newest_ms is not None and newest_ms <= 1000 * time.time():
            unseen = await self._broker.first_offset_after(theirs, newest_ms)
            intact = min(offset, end if unseen is None else unseen)
        elif offset > end:
            intact = (await self._broker.first_offsets([theirs]))[theirs]
        else:
            intact = offset
        if intact < offset:
            _log.warning(
                "reading again from an earlier offset: the broker may have lost messages",
                stage=self._reader.name,
                topic=theirs.topic,
                partition=partition.number,
                saved=offset,
                resumed=intact,
            )
        return intact

    def seek(self, partition: Partition, offset: int) -> None:
        self.positions[partition] = offset
        self._consumer.seek(self._broker.theirs(partition), offset)

    def pause(self, partition: Partition, paused: bool) -> None:
        (self._consumer.pause if paused else self._consumer.resume)(self._broker.theirs(partition))

    async def fetch(self) -> list[Received]:
        self._producer.check()
        async with self._clients.deadline(JOINING_S):
            batches = await self._consumer.getmany(timeout_ms=500)
            messages: list[Received] = []
            reached: dict[Partition, int] = {}
            for source, records in batches.items():
                partition = self._broker.ours(source)
                await self._account_for_gap(partition, records[0].offset)
                messages += [from_record(record, partition.topic) for record in records]
                reached[partition] = records[-1].offset + 1
                self._note_timestamp(partition, max(record.timestamp or 0 for record in records))
            if not batches:
                # Past the markers of a sender's transactions, or messages deleted unread.
                for partition in self.partitions:
                    reached[partition] = await self._consumer.position(
                        self._broker.theirs(partition)
                    )
                    await self._account_for_gap(partition, reached[partition])
        self.positions |= reached
        return messages

    async def send(self, message: Message, partition: int | None = None) -> None:
        check_size(message, self._transport.max_message_bytes(message.topic))
        await self._producer.send(
            message, *self._broker.theirs(self._transport.route(message, partition))
        )

    async def save(self, checkpoint: Checkpoint) -> None:
        await self._producer.acknowledged()
        newest = [item for item in self._newest_ms.items() if item[0] in checkpoint.offsets]
        changes = {**checkpoint.changes, _NEWEST_KEY: _NEWEST.dump_json(newest)}
        await self._state_topic.write(checkpoint.shard, changes)
        # Only a copy, for tools that show lag. After a rebalance the next holder sends it.
        offsets = {self._broker.theirs(each): at for each, at in checkpoint.offsets.items()}
        async with self._clients.deadline(WRITING_S):
            with suppress(CommitFailedError):
                await self._consumer.commit(offsets)

    async def close(self) -> None:
        await asyncio.gather(self._producer.close(), self._state_topic.close())

    def _note_timestamp(self, partition: Partition, time_ms: int) -> None:
        self._newest_ms[partition] = max(time_ms, self._newest_ms.get(partition, 0))

    async def _account_for_gap(self, partition: Partition, reached: int) -> None:
        expected = self.positions[partition]
        if reached < expected:
            # aiokafka goes back to the start when its offset is past the end.
            raise Interrupted(f"Kafka has lost the end of {self._broker.name(partition.topic)}")
        is_compacted = TOPICS[partition.topic].retention is None
        if reached == expected or is_compacted:
            return
        first = (await self._transport.first_offsets([partition]))[partition]
        if lost := range(expected, min(first, reached)):
            metrics.EXPIRED.labels(self._reader.name).inc(len(lost))
            name = self._broker.name(partition.topic)
            await self.send(expiry_letter(self._reader.name, name, partition.number, lost))
