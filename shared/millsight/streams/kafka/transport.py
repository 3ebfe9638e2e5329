"""The transport of `serve`, and of `run --kafka`."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import aclosing
from itertools import chain

import structlog
from aiokafka import AIOKafkaConsumer

from millsight.config.streams import StreamSettings
from millsight.events.base import Topic
from millsight.streams.kafka.assignment import (
    BATCH_BYTES,
    JOINING_S,
    GroupAssignment,
    RebalanceListener,
)
from millsight.streams.kafka.assignors import choose_assignor
from millsight.streams.kafka.broker import Broker
from millsight.streams.kafka.clients import ASKING_S, Clients, close
from millsight.streams.kafka.producer import Producer
from millsight.streams.kafka.records import from_record, read_up_to
from millsight.streams.kafka.topics import plan_topics, review_topics
from millsight.streams.messages import Message, Received
from millsight.streams.topics import BATCH_WAIT_S
from millsight.streams.transport import (
    MEGABYTE,
    Assignment,
    Interrupted,
    Partition,
    Reader,
    Receipt,
    Transport,
    check_size,
)
from millsight.telemetry import health

_log = structlog.get_logger()

REBALANCE_MS = 60_000
"""Time for a replica to end the call that it is in, and save."""


class KafkaTransport(Transport):
    def __init__(self, settings: StreamSettings, *, only_looking: bool = False) -> None:
        """One that is `only_looking` creates no topics."""
        self._settings = settings
        self._only_looking = only_looking
        self._clients = Clients(settings)
        self._producer = Producer(self._clients)
        self.broker = Broker(self._clients)

    async def open(self, readers: Iterable[Reader] = ()) -> None:
        await self.broker.close()
        await self.broker.open(plan_topics(self._settings, readers), create=not self._only_looking)

    async def close(self) -> None:
        await asyncio.gather(self._producer.close(), self.broker.close())

    def topic_name(self, topic: Topic) -> str:
        return self.broker.name(topic)

    def partitions(self, topic: Topic) -> list[Partition]:
        facts = self.broker.facts.get(self.broker.name(topic))
        return [Partition(topic, number) for number in range(facts.partitions if facts else 0)]

    def max_message_bytes(self, topic: Topic) -> int:
        ours = int(self._settings.max_message_mb * MEGABYTE)
        config = self.broker.facts[self.broker.name(topic)].config
        return min(ours, int(config.get("max.message.bytes", ours)))

    async def publish(self, message: Message, partition: int | None = None) -> Receipt:
        check_size(message, self.max_message_bytes(message.topic))
        target = self.route(message, partition)
        slow = f"Kafka at {self._settings.kafka} does not take our messages"
        alarm = asyncio.get_running_loop().call_later(ASKING_S, health.report, "publishing", slow)
        try:
            return Receipt(target, await self._store(message, target))
        finally:
            alarm.cancel()
            health.clear("publishing")

    async def _store(self, message: Message, target: Partition) -> int:
        while True:
            producer = self._producer
            try:
                sent = await producer.send(message, *self.broker.theirs(target))
                await producer.acknowledged(sent)
                return int(sent.result().offset)
            except Interrupted as outage:
                _log.warning("publishing again", cause=str(outage))
                if producer is self._producer:
                    self._producer = Producer(self._clients)
                await producer.close()
                await asyncio.sleep(1)

    async def first_offsets(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        offsets = await self.broker.first_offsets([self.broker.theirs(p) for p in partitions])
        return {self.broker.ours(partition): offset for partition, offset in offsets.items()}

    async def end_offsets(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        offsets = await self.broker.end_offsets([self.broker.theirs(p) for p in partitions])
        return {self.broker.ours(partition): offset for partition, offset in offsets.items()}

    async def finished_offsets(self, reader: Reader) -> dict[Partition, int]:
        offsets = await self.broker.group_offsets(self._group(reader))
        return {each: offsets.get(self.broker.theirs(each), 0) for each in self.inputs(reader)}

    async def read(self, topic: Topic) -> AsyncIterator[Received]:
        if partitions := [self.broker.theirs(partition) for partition in self.partitions(topic)]:
            ends = await self.broker.end_offsets(partitions)
            async with aclosing(read_up_to(self._clients, ends)) as records:
                async for record in records:
                    yield from_record(record, topic)

    async def follow(self, topic: Topic) -> AsyncGenerator[Received, None]:
        """What is written to a topic from now on. Raises Interrupted if the broker is away."""
        partitions = [self.broker.theirs(partition) for partition in self.partitions(topic)]
        ends = await self.broker.end_offsets(partitions)
        consumer = await self._clients.consumer()
        try:
            consumer.assign(partitions)
            for partition, end in ends.items():
                consumer.seek(partition, end)
            while True:
                async with self._clients.deadline(JOINING_S):
                    batches = await consumer.getmany(timeout_ms=500)
                for record in chain.from_iterable(batches.values()):
                    yield from_record(record, topic)
        finally:
            await close(consumer)

    async def assignments(self, reader: Reader) -> AsyncGenerator[Assignment, None]:
        consumer = await self._join(reader)
        try:
            listener = RebalanceListener()
            consumer.subscribe([self.topic_name(each) for each in reader.topics], listener=listener)
            while True:
                async with self._clients.deadline(JOINING_S):
                    while listener.assigned is None:
                        # This waits for the assignment, and is the only way to hear of a refusal.
                        await consumer.getmany(timeout_ms=10)
                assignment = GroupAssignment(self, self.broker, consumer, reader, listener.assigned)
                listener.hold(assignment)
                try:
                    yield assignment
                finally:
                    try:
                        await assignment.close()
                    finally:
                        listener.release()
        finally:
            await close(consumer)

    async def _join(self, reader: Reader) -> AIOKafkaConsumer:
        session_ms = int(self._settings.session_timeout_s * 1000)
        return await self._clients.consumer(
            group_id=self._group(reader),
            isolation_level="read_committed",
            partition_assignment_strategy=[choose_assignor(partitioned=reader.partitioned)],
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(1000, session_ms // 3),
            rebalance_timeout_ms=REBALANCE_MS,
            fetch_min_bytes=1 if reader.holds_up_sorting else BATCH_BYTES,
            # A resumed partition may wait this long for a fetch that went out without it.
            fetch_max_wait_ms=round(1000 * BATCH_WAIT_S),
        )

    def _group(self, reader: Reader) -> str:
        return self._settings.topic_prefix + reader.name


async def review_broker(settings: StreamSettings) -> list[str]:
    """Where its topics fall short of the settings. Raises Interrupted if it cannot be reached."""
    transport = KafkaTransport(settings, only_looking=True)
    try:
        await transport.open()
    finally:
        await transport.close()
    return list(review_topics(plan_topics(settings, readers=()), transport.broker.facts))
