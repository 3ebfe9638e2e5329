"""Sending messages to Kafka, and knowing when they are stored."""

import asyncio
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.errors import MessageSizeTooLargeError

from millsight.errors import InputError
from millsight.streams.kafka.clients import WRITING_S, Clients, close
from millsight.streams.kafka.records import to_record
from millsight.streams.messages import Message
from millsight.streams.topics import BATCH_WAIT_S, is_batched
from millsight.streams.transport import Interrupted


class Producer:
    """After any failure it is done for, since what it sent later would follow a gap."""

    def __init__(self, clients: Clients, *, batch_bytes: int | None = None) -> None:
        """With `batch_bytes`, batched messages wait for more, up to that size."""
        self._batch_bytes = batch_bytes
        self._clients = clients
        # A producer has one request in flight, so a large batch would hold up an urgent message.
        self._producers: dict[bool, AIOKafkaProducer] = {}
        self._starting = asyncio.Lock()
        self._unacknowledged: set[asyncio.Future[Any]] = set()
        self._failure: str | None = None

    async def send(self, message: Message, topic: str, partition: int) -> asyncio.Future[Any]:
        self.check()
        batched = is_batched(message)
        producer = self._producers.get(batched) or await self._start(batched)
        async with self._clients.deadline(WRITING_S):
            sent: asyncio.Future[Any] = await producer.send(
                topic, partition=partition, **to_record(message)
            )
        self._unacknowledged.add(sent)
        sent.add_done_callback(self._note_answer)
        return sent

    async def acknowledged(self, only: asyncio.Future[Any] | None = None) -> None:
        """Wait for one message, or for all that were sent before this call."""
        if awaited := {only} if only else set(self._unacknowledged):
            async with self._clients.deadline(WRITING_S):
                await asyncio.wait(awaited)
        if only and not only.cancelled() and isinstance(only.exception(), MessageSizeTooLargeError):
            raise InputError("the message is larger than the broker's max.message.bytes")
        self.check()

    def check(self) -> None:
        if self._failure:
            raise Interrupted(self._failure)

    async def close(self) -> None:
        self._failure = self._failure or "the producer is closed"
        producers, self._producers = self._producers, {}
        await asyncio.gather(*map(close, producers.values()))

    async def _start(self, batched: bool) -> AIOKafkaProducer:
        async with self._starting:
            if batched not in self._producers:
                gathering = {"linger_ms": 1000 * BATCH_WAIT_S, "max_batch_size": self._batch_bytes}
                options = gathering if self._batch_bytes and batched else {}
                self._producers[batched] = await self._clients.producer(**options)
            return self._producers[batched]

    def _note_answer(self, sent: asyncio.Future[Any]) -> None:
        self._unacknowledged.discard(sent)
        if error := ("cancelled" if sent.cancelled() else sent.exception()):
            self._failure = self._failure or f"Kafka did not store a message: {error}"
