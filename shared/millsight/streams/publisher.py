"""What a source of messages needs of a transport."""

from typing import Protocol

from millsight.streams.messages import Message


class Publisher(Protocol):
    async def publish(self, message: Message) -> object:
        """Return once the message is stored, waiting while the transport is full or away.

        Raises InputError if the message is larger than the transport allows.
        """
