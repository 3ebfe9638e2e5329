"""The connection for questions to the brokers: topics, offsets and groups."""

import asyncio
from collections.abc import Collection

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaConnectionError

from millsight.events.base import Topic
from millsight.streams.kafka import internals
from millsight.streams.kafka.clients import ASKING_S, WRITING_S, Clients, close
from millsight.streams.kafka.topics import TopicFacts, TopicPlan, describe_topics, ensure_topics
from millsight.streams.transport import Interrupted, Partition


class Broker:
    def __init__(self, clients: Clients) -> None:
        self.clients = clients
        self.facts: dict[str, TopicFacts] = {}
        self._prefix = clients.settings.topic_prefix
        self._admin: AIOKafkaAdminClient = None
        self._consumer: AIOKafkaConsumer = None

    async def open(self, plans: dict[str, TopicPlan], *, create: bool) -> None:
        async with self.clients.deadline(WRITING_S):
            while not await self._connect():
                await self.close()
                await asyncio.sleep(0.2)
            self.facts = await (
                ensure_topics(self._admin, self.clients.settings, plans)
                if create
                else describe_topics(self._admin, plans)
            )
        self._consumer = await self.clients.consumer()

    async def _connect(self) -> bool:
        """False while the broker is starting: it then answers, but knows of no controller."""
        self._admin = AIOKafkaAdminClient(**self.clients.options)
        try:
            await asyncio.wait_for(self._admin.start(), 2 * ASKING_S)
        except KafkaConnectionError:
            # aiokafka gives this one error whichever of the three was wrong.
            raise Interrupted(
                f"cannot connect to Kafka at {self.clients.settings.kafka}: check that it runs "
                "there, and that [streams.tls] and [streams.sasl] match its listener"
            ) from None
        return internals.knows_controller(self._admin)

    async def close(self) -> None:
        admin, consumer = self._admin, self._consumer
        self._admin = self._consumer = None
        if admin:
            await admin.close()
        if consumer:
            await close(consumer)

    def name(self, topic: Topic) -> str:
        return self._prefix + topic

    def theirs(self, partition: Partition) -> TopicPartition:
        return TopicPartition(self.name(partition.topic), partition.number)

    def ours(self, partition: TopicPartition) -> Partition:
        return Partition(Topic(partition.topic.removeprefix(self._prefix)), partition.partition)

    async def first_offsets(
        self, partitions: Collection[TopicPartition]
    ) -> dict[TopicPartition, int]:
        async with self.clients.deadline(ASKING_S):
            return dict(await self._consumer.beginning_offsets(list(partitions)))

    async def end_offsets(
        self, partitions: Collection[TopicPartition]
    ) -> dict[TopicPartition, int]:
        async with self.clients.deadline(ASKING_S):
            # A replica that stands by has no partitions, but should still notice an outage.
            asked = list(partitions) or [TopicPartition(self.name(Topic.DEAD_LETTERS), 0)]
            ends = await self._consumer.end_offsets(asked)
        return {partition: ends[partition] for partition in partitions}

    async def first_offset_after(self, partition: TopicPartition, time_ms: int) -> int | None:
        """Of the first message that is stamped later than this, if there is one."""
        async with self.clients.deadline(ASKING_S):
            found = (await self._consumer.offsets_for_times({partition: time_ms + 1}))[partition]
        return found.offset if found else None

    async def group_offsets(self, group: str) -> dict[TopicPartition, int]:
        async with self.clients.deadline(ASKING_S):
            offsets = await self._admin.list_consumer_group_offsets(group)
        return {partition: committed.offset for partition, committed in offsets.items()}
