"""StateTopic on a compacted topic, each in one transaction.

Every shard has a transactional id of its own. Taking it up shuts out the shard's last holder,
so a replica that was frozen through a rebalance cannot overwrite its successor's state.
"""

import asyncio
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import aclosing

from aiokafka import AIOKafkaProducer, TopicPartition

from millsight.streams.kafka.clients import WRITING_S, Clients, close
from millsight.streams.kafka.records import read_up_to
from millsight.streams.transport import MEGABYTE, Interrupted

PIECE_BYTES = MEGABYTE // 2
"""A value is saved in pieces, so that no state is too large for the broker."""


class StateTopic:
    def __init__(self, clients: Clients, topic: str, partition_count: int) -> None:
        self._clients = clients
        self._topic = topic
        self._partition_count = partition_count
        self._producers: dict[int, AIOKafkaProducer] = {}
        self._pieces: Counter[tuple[int, str]] = Counter()

    def place(self, shard: int) -> TopicPartition:
        return TopicPartition(self._topic, shard % self._partition_count)

    async def take_over(self, shards: Iterable[int]) -> None:
        async def take(shard: int) -> None:
            try:
                self._producers[shard] = await self._clients.producer(
                    transactional_id=f"{self._topic}.{shard}"
                )
            except Interrupted as refusal:
                raise Interrupted(f"checkpoints need Kafka's transactions: {refusal}") from None

        async with asyncio.TaskGroup() as group:
            for shard in shards:
                group.create_task(take(shard))

    async def read(self, ends: Mapping[TopicPartition, int]) -> dict[int, dict[str, bytes]]:
        pieces: dict[tuple[int, str, int], bytes] = {}
        async with aclosing(read_up_to(self._clients, ends)) as records:
            async for record in records:
                shard, key, index = json.loads(record.key)
                if record.value is None or shard not in self._producers:
                    pieces.pop((shard, key, index), None)
                else:
                    pieces[shard, key, index] = record.value
        states: dict[int, dict[str, bytes]] = {}
        self._pieces = Counter((shard, key) for shard, key, _ in pieces)
        for (shard, key), count in self._pieces.items():
            value = b"".join(pieces.pop((shard, key, index)) for index in range(count))
            states.setdefault(shard, {})[key] = value
        return states

    async def write(self, shard: int, changes: Mapping[str, bytes | None]) -> None:
        producer = self._producers[shard]
        topic, partition = self.place(shard)
        async with self._clients.deadline(WRITING_S):
            await producer.begin_transaction()
            sent = [
                await producer.send(
                    topic, piece, json.dumps([shard, key, index]).encode(), partition
                )
                for key, value in changes.items()
                for index, piece in enumerate(self._cut(shard, key, value))
            ]
            # aiokafka would commit a transaction of which the broker refused a part.
            await asyncio.gather(*sent)
            await producer.commit_transaction()

    async def close(self) -> None:
        await asyncio.gather(*map(close, self._producers.values()))

    def _cut(self, shard: int, key: str, value: bytes | None) -> list[bytes | None]:
        """The pieces of a value, then a None to delete each further piece of the last value."""
        starts = range(0, len(value or b""), PIECE_BYTES)
        pieces: list[bytes | None] = [value[at : at + PIECE_BYTES] for at in starts if value]
        surplus = self._pieces.pop((shard, key), 0) - len(pieces)
        if pieces:
            self._pieces[shard, key] = len(pieces)
        return pieces + [None] * surplus
