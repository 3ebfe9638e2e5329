"""The log's messages: readable at once from memory, and written behind in the same order.

A result or a checkpoint is always queued after its cause. So whenever the process dies, the
file holds a beginning of what happened, and no stage ever waits for the disk to hand on a log.
"""

import asyncio
import sqlite3
from collections import Counter, OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from millsight.streams import metrics
from millsight.streams.embedded.store import LogStore
from millsight.streams.messages import Message, Received
from millsight.streams.topics import BATCH_WAIT_S, is_batched
from millsight.streams.transport import (
    MEGABYTE,
    Checkpoint,
    Partition,
    Receipt,
    StreamStopped,
)
from millsight.streams.waiting import wait_for

Result = TypeVar("Result")

RECENT_BYTES = 32 * MEGABYTE
READ_BYTES = MEGABYTE


class WriteBuffer:
    def __init__(self, path: Path, store: LogStore, limit_bytes: int) -> None:
        self._path = path
        self._store = store
        self._thread = ThreadPoolExecutor(1, "log")
        self._limit_bytes = limit_bytes
        self._read_topics = store.read_topics()
        self._sizes = store.sizes()
        self._ends = Counter({each: extent.stop for each, extent in store.extents().items()})
        self._recent: OrderedDict[Receipt, Received] = OrderedDict()
        self._recent_bytes = 0
        self._queued: list[Received | tuple[str, Checkpoint]] = []
        self._unwritten_bytes = 0
        self._write: asyncio.Task[None] | None = None
        self.on_append: dict[Partition, set[asyncio.Event]] = {}
        self._freed = asyncio.Event()
        self._awaited = asyncio.Event()

    def end(self, partition: Partition) -> int:
        return self._ends[partition]

    async def ask(self, question: Callable[[LogStore], Result]) -> Result:
        try:
            return await asyncio.wrap_future(self._thread.submit(question, self._store))
        except sqlite3.Error as error:
            raise StreamStopped(f"{self._path}: {error}") from None

    async def close(self, *, shrink: bool) -> None:
        try:
            await self.written()
        finally:
            await self.ask(lambda store: store.close(shrink=shrink))
            self._thread.shutdown()

    async def wait_for_room(self, size: int) -> None:
        """Only sources wait here. If stages did, a full log could never empty."""
        while (held := self._held_bytes()) and held + size > self._limit_bytes:
            self._freed.clear()
            await self._freed.wait()

    async def append(self, message: Message, partition: Partition) -> Receipt:
        receipt = Receipt(partition, self._ends[partition])
        received = Received(
            *(message.topic, message.key, message.value, message.headers, message.urgent),
            partition=partition.number,
            offset=receipt.offset,
            written_at=datetime.now(UTC),
        )
        self._ends[partition] += 1
        self._sizes[partition] += received.size
        self._unwritten_bytes += received.size
        self._remember(receipt, received)
        self._queue(received)
        if not is_batched(message):
            self._announce(partition)
        if self._unwritten_bytes > RECENT_BYTES:
            await self.written()
        return receipt

    async def save(self, reader: str, checkpoint: Checkpoint) -> None:
        self._queue((reader, checkpoint))
        await self.written()

    async def written(self) -> None:
        """Wait until all that is queued so far is in the file."""
        self._awaited.set()
        if self._write:
            await asyncio.shield(self._write)

    async def read(self, partition: Partition, start: int) -> list[Received]:
        messages: list[Received] = []
        room = READ_BYTES
        while room > 0 and (message := self._recent.get(Receipt(partition, start + len(messages)))):
            messages.append(message)
            room -= message.size
        if messages:
            return messages
        await self.written()
        return await self.ask(lambda store: store.read(partition, start, READ_BYTES))

    def _held_bytes(self) -> int:
        return sum(size for each, size in self._sizes.items() if each.topic in self._read_topics)

    def _remember(self, receipt: Receipt, message: Received) -> None:
        self._recent[receipt] = message
        self._recent_bytes += message.size
        while self._recent_bytes > RECENT_BYTES:
            self._recent_bytes -= self._recent.popitem(last=False)[1].size

    def _announce(self, partition: Partition) -> None:
        for appended in self.on_append.get(partition, ()):
            appended.set()

    def _queue(self, entry: Received | tuple[str, Checkpoint]) -> None:
        if not self._queued:
            self._awaited.clear()
            self._write = asyncio.create_task(self._write_queued(after=self._write))
        self._queued.append(entry)

    async def _write_queued(self, after: asyncio.Task[None] | None) -> None:
        await wait_for(self._awaited, BATCH_WAIT_S)
        if after:
            # If that failed, so does this: nothing may be written behind a gap.
            await after
        entries, self._queued = self._queued, []
        for entry in entries:
            if isinstance(entry, Received) and is_batched(entry):
                self._announce(Partition(entry.topic, entry.partition))
        # A topic with no reader, such as the dead letters, keeps its newest messages.
        kept = self._limit_bytes // 8
        drop = {
            partition: size - kept
            for partition, size in self._sizes.items()
            if partition.topic not in self._read_topics and size > kept
        }
        try:
            self._sizes -= await self.ask(lambda store: store.write(entries, drop))
        finally:
            self._freed.set()
        self._unwritten_bytes -= sum(each.size for each in entries if isinstance(each, Received))
        metrics.EMBEDDED_LOG_BYTES.set(self._held_bytes())
