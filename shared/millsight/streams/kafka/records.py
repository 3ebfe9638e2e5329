"""Messages as Kafka records, and reading partitions outside any group."""

from collections.abc import AsyncGenerator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from aiokafka import ConsumerRecord, TopicPartition

from millsight.events.base import Topic
from millsight.streams.kafka.clients import WRITING_S, Clients, close
from millsight.streams.messages import Message, Received

_URGENT = "urgent"
_EPOCH = datetime.fromtimestamp(0, UTC)
_LAST_MS = 250_000_000_000_000
"""Near the end of the calendar, which a producer that stamps in microseconds would pass."""


def to_record(message: Message) -> dict[str, Any]:
    headers = {**message.headers, **({_URGENT: "1"} if message.urgent else {})}
    return {
        "key": message.key.encode(errors="replace"),
        "value": message.value,
        "headers": [(name, text.encode(errors="replace")) for name, text in headers.items()],
    }


def from_record(record: ConsumerRecord[bytes, bytes], topic: Topic) -> Received:
    """Any client may have written it, so any part may be null."""
    headers = {name: (text or b"").decode(errors="replace") for name, text in record.headers}
    urgent = headers.pop(_URGENT, None) is not None
    return Received(
        topic,
        (record.key or b"").decode(errors="replace"),
        record.value or b"",
        headers,
        urgent,
        partition=record.partition,
        offset=record.offset,
        written_at=_EPOCH + timedelta(milliseconds=min(max(record.timestamp or 0, 0), _LAST_MS)),
    )


async def read_up_to(
    clients: Clients, ends: Mapping[TopicPartition, int]
) -> AsyncGenerator[ConsumerRecord[bytes, bytes], None]:
    """Every committed record from the start of each partition until its end."""
    unread = {partition for partition, end in ends.items() if end}
    if not unread:
        return
    consumer = await clients.consumer(isolation_level="read_committed", fetch_max_wait_ms=20)
    try:
        consumer.assign(list(unread))
        while unread:
            async with clients.deadline(WRITING_S):
                batches = await consumer.getmany(timeout_ms=20)
                unread = {each for each in unread if await consumer.position(each) < ends[each]}
            for partition, records in batches.items():
                for record in records:
                    if record.offset < ends[partition]:
                        yield record
    finally:
        await close(consumer)
