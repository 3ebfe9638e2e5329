"""What the runner needs of the embedded log and of Kafka."""

import asyncio
import zlib
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from millsight.errors import InputError
from millsight.events.base import Topic
from millsight.streams.messages import Message, Received

MEGABYTE = 1 << 20


class Interrupted(Exception):
    """The broker is away, or another replica took over. Join again and replay."""


class StreamStopped(Exception):
    """The stream cannot go on until a person acts. The message says why."""


class Partition(NamedTuple):
    topic: Topic
    number: int


class Receipt(NamedTuple):
    partition: Partition
    offset: int


@dataclass(frozen=True)
class Reader:
    """A stage as a transport sees it. Replicas of a stage are one reader."""

    name: str
    topics: tuple[Topic, ...]
    partitioned: bool
    holds_up_sorting: bool = False

    def shards(self, partitions: Iterable[Partition]) -> dict[int, list[Partition]]:
        """A shard is the least that a replica can hold, and what one checkpoint covers."""
        shards: dict[int, list[Partition]] = {}
        for partition in partitions:
            shards.setdefault(partition.number if self.partitioned else 0, []).append(partition)
        return shards


@dataclass(frozen=True)
class Checkpoint:
    shard: int
    changes: Mapping[str, bytes | None]
    """None deletes a key."""
    offsets: Mapping[Partition, int]
    """Every message before these is finished."""
    needed_from: Mapping[Partition, int] = field(default_factory=dict)
    """A transport that deletes finished messages keeps them from here on."""


class Assignment(ABC):
    """The partitions that are this replica's, until `revoked` is set."""

    def __init__(self, partitions: Iterable[Partition]) -> None:
        self.partitions = sorted(partitions)
        self.revoked = asyncio.Event()
        self.positions: dict[Partition, int] = {}
        """The offset that `fetch` reads next."""

    @abstractmethod
    async def restore(self) -> dict[int, dict[str, bytes]]:
        """Shut out the last holder of each shard, then return what it had saved."""

    async def intact_until(self, partition: Partition, offset: int) -> int:
        """A restored offset, or an earlier one if the messages just before it were lost.

        Other messages may have taken their offsets since.
        """
        return offset

    @abstractmethod
    def seek(self, partition: Partition, offset: int) -> None: ...

    @abstractmethod
    def pause(self, partition: Partition, paused: bool) -> None:
        """Stop or resume fetching from a partition."""

    @abstractmethod
    async def fetch(self) -> list[Received]:
        """Return as soon as there are messages; a few megabytes at most, and perhaps none."""

    @abstractmethod
    async def send(self, message: Message, partition: int | None = None) -> None:
        """Start publishing a message, in order. Raises InputError if it is too large."""

    @abstractmethod
    async def save(self, checkpoint: Checkpoint) -> None:
        """Store all of a checkpoint or none, and only after everything sent so far."""


class Transport(ABC):
    @abstractmethod
    async def open(self, readers: Iterable[Reader] = ()) -> None:
        """Connect, and make what is missing. Messages are kept for these readers from now on."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    def topic_name(self, topic: Topic) -> str: ...

    @abstractmethod
    def partitions(self, topic: Topic) -> list[Partition]: ...

    @abstractmethod
    def max_message_bytes(self, topic: Topic) -> int: ...

    @abstractmethod
    async def publish(self, message: Message, partition: int | None = None) -> Receipt:
        """Return once the message is stored. Raises InputError if it is too large."""

    async def hand_over(self, message: Message) -> Receipt:
        """Publish, but return once readers have the message if storing it may take longer."""
        return await self.publish(message)

    @abstractmethod
    async def first_offsets(self, partitions: Iterable[Partition]) -> dict[Partition, int]: ...

    @abstractmethod
    async def end_offsets(self, partitions: Iterable[Partition]) -> dict[Partition, int]: ...

    @abstractmethod
    async def finished_offsets(self, reader: Reader) -> dict[Partition, int]:
        """The offsets of the reader's last checkpoints, whichever replica made them."""

    @abstractmethod
    def read(self, topic: Topic) -> AsyncIterator[Received]:
        """Everything that a topic holds now."""

    @abstractmethod
    def assignments(self, reader: Reader) -> AsyncGenerator[Assignment, None]:
        """Join the reader's replicas until closed, and yield this one's part at each rebalance.

        No other replica is given those partitions until the next assignment is asked for.
        """

    def inputs(self, reader: Reader) -> list[Partition]:
        return [partition for topic in reader.topics for partition in self.partitions(topic)]

    def route(self, message: Message, partition: int | None) -> Partition:
        """By key, with urgent messages in the lower half of the partitions and the rest above."""
        partitions = self.partitions(message.topic)
        if partition is not None:
            return Partition(message.topic, partition)
        half = len(partitions) // 2
        choices = (partitions[:half] if message.urgent else partitions[half:]) or partitions
        return choices[zlib.crc32(message.key.encode(errors="replace")) % len(choices)]


def check_size(message: Message, limit_bytes: int) -> None:
    if message.size > limit_bytes:
        raise InputError(
            f"the message is {message.size / MEGABYTE:.2f} MB, and the {message.topic} topic takes "
            f"{limit_bytes / MEGABYTE:.2f} MB at most (streams.max_message_mb, or the broker's "
            "max.message.bytes)"
        )
