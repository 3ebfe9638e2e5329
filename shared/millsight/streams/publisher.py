"""What a source of messages needs of a transport, and how it sends many."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import Protocol, TypeVar

from millsight.streams.messages import Message

Result = TypeVar("Result")

MOST_AT_ONCE = 100


class Publisher(Protocol):
    async def publish(self, message: Message) -> object:
        """Return once the message is stored, waiting while the transport is full or away.

        Raises InputError if the message is larger than the transport allows.
        """


async def publish_all(
    publish: Callable[[Message], Awaitable[Result]], messages: Iterable[Message]
) -> list[Result]:
    """Many share one write. Those of one key are not sent at once, which could reorder them."""
    results: list[Result] = []
    batch: dict[str, Message] = {}
    for message in messages:
        if message.key in batch or len(batch) == MOST_AT_ONCE:
            results += await asyncio.gather(*map(publish, batch.values()))
            batch = {}
        batch[message.key] = message
    return results + await asyncio.gather(*map(publish, batch.values()))
