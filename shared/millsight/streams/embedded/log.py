"""The transport of `run` on one machine."""

import asyncio
import sqlite3
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import AsyncExitStack
from pathlib import Path

from millsight.config.streams import StreamSettings
from millsight.events.base import Topic
from millsight.streams.embedded.store import LogStore, lock_folder
from millsight.streams.embedded.write_buffer import WriteBuffer
from millsight.streams.messages import Message, Received
from millsight.streams.topics import TOPICS
from millsight.streams.transport import (
    MEGABYTE,
    Assignment,
    Checkpoint,
    Partition,
    Reader,
    Receipt,
    StreamStopped,
    Transport,
    check_size,
)

FILE_NAME = "log.sqlite"
HEAVY_PARTITIONS = 8
"""Fixed, since saved states belong to partitions."""


class EmbeddedLog(Transport):
    buffer: WriteBuffer

    def __init__(self, folder: Path, settings: StreamSettings, *, only_looking: bool = False):
        """One process at a time may write; others may be `only_looking`."""
        self._folder = folder
        self._settings = settings
        self._only_looking = only_looking
        self._opened = AsyncExitStack()

    async def open(self, readers: Iterable[Reader] = ()) -> None:
        path = self._folder / FILE_NAME
        try:
            if not self._only_looking:
                self._opened.callback(lock_folder(self._folder).close)
            store = LogStore(path)
            for reader in readers:
                store.register(reader.name, self.inputs(reader))
            self.buffer = WriteBuffer(path, store, int(self._settings.embedded_log_mb * MEGABYTE))
            self._opened.push_async_callback(self.buffer.close, shrink=not self._only_looking)
        except sqlite3.Error as error:
            raise StreamStopped(f"{path}: {error}") from None

    async def close(self) -> None:
        await self._opened.aclose()

    def topic_name(self, topic: Topic) -> str:
        return self._settings.topic_prefix + topic

    def partitions(self, topic: Topic) -> list[Partition]:
        return [Partition(topic, n) for n in range(TOPICS[topic].partitions or HEAVY_PARTITIONS)]

    def max_message_bytes(self, topic: Topic) -> int:
        return int(self._settings.max_message_mb * MEGABYTE)

    async def append(self, message: Message, partition: int | None) -> Receipt:
        check_size(message, self.max_message_bytes(message.topic))
        return await self.buffer.append(message, self.route(message, partition))

    async def hand_over(self, message: Message, partition: int | None = None) -> Receipt:
        await self.buffer.wait_for_room(message.size)
        return await self.append(message, partition)

    async def publish(self, message: Message, partition: int | None = None) -> Receipt:
        receipt = await self.hand_over(message, partition)
        await self.buffer.written()
        return receipt

    async def first_offsets(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        extents = await self.buffer.ask(LogStore.extents)
        return {partition: extents.get(partition, range(0)).start for partition in partitions}

    async def end_offsets(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        return {partition: self.buffer.end(partition) for partition in partitions}

    async def finished_offsets(self, reader: Reader) -> dict[Partition, int]:
        return await self.buffer.ask(lambda store: store.finished_offsets(reader.name))

    async def read(self, topic: Topic) -> AsyncIterator[Received]:
        ends = await self.end_offsets(self.partitions(topic))
        for partition, offset in (await self.first_offsets(ends)).items():
            while offset < ends[partition] and (some := await self.buffer.read(partition, offset)):
                for message in some:
                    if message.offset < ends[partition]:
                        yield message
                offset = some[-1].offset + 1

    async def assignments(self, reader: Reader) -> AsyncGenerator[Assignment, None]:
        """There is only one replica, so it has everything."""
        while True:
            whole = _WholeAssignment(self, reader)
            listeners = [self.buffer.on_append.setdefault(p, set()) for p in whole.partitions]
            for events in listeners:
                events.add(whole.may_fetch)
            try:
                yield whole
            finally:
                for events in listeners:
                    events.discard(whole.may_fetch)


class _WholeAssignment(Assignment):
    def __init__(self, log: EmbeddedLog, reader: Reader) -> None:
        super().__init__(log.inputs(reader))
        self._log = log
        self._name = reader.name
        self._paused: set[Partition] = set()
        self.may_fetch = asyncio.Event()

    async def restore(self) -> dict[int, dict[str, bytes]]:
        await self._log.buffer.written()
        return await self._log.buffer.ask(lambda store: store.states(self._name))

    def seek(self, partition: Partition, offset: int) -> None:
        self.positions[partition] = offset

    def pause(self, partition: Partition, paused: bool) -> None:
        if paused:
            self._paused.add(partition)
        else:
            self._paused.discard(partition)
            self.may_fetch.set()

    async def fetch(self) -> list[Received]:
        buffer = self._log.buffer
        while True:
            self.may_fetch.clear()
            messages = [
                message
                for partition, offset in self.positions.items()
                if offset < buffer.end(partition) and partition not in self._paused
                for message in await buffer.read(partition, offset)
            ]
            for message in messages:
                self.positions[Partition(message.topic, message.partition)] = message.offset + 1
            if messages:
                return messages
            await self.may_fetch.wait()

    async def send(self, message: Message, partition: int | None = None) -> None:
        await self._log.append(message, partition)

    async def save(self, checkpoint: Checkpoint) -> None:
        await self._log.buffer.save(self._name, checkpoint)
