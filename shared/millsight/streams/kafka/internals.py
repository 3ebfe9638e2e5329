"""Every use of aiokafka's private parts. Its tests fail if they move."""

import asyncio
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.client import AIOKafkaClient
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.errors import ProducerClosed
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord

COORDINATOR_TASKS = ("_coordination_task", "_heartbeat_task", "_commit_refresh_task")


def knows_controller(admin: AIOKafkaAdminClient) -> bool:
    return bool(admin._client.cluster.controller)


async def give_up(client: AIOKafkaConsumer | AIOKafkaProducer) -> AIOKafkaClient:
    """End a client's retries, which `stop` waits for. Returns its connections, to be closed."""
    # A second cancel ends a task's wait for its requests.
    for _ in range(2):
        for task in _background_tasks(client):
            task.cancel()
        await asyncio.sleep(0.01)
    if isinstance(client, AIOKafkaProducer):
        client._message_accumulator.fail_all(ProducerClosed())
        return client.client
    return client._client


def _background_tasks(client: AIOKafkaConsumer | AIOKafkaProducer) -> list[asyncio.Task[Any]]:
    if isinstance(client, AIOKafkaProducer):
        tasks = [client._sender.sender_task]
    else:
        # A client that has not started has neither part, and one outside a group has fewer tasks.
        tasks = [getattr(client._coordinator, name, None) for name in COORDINATOR_TASKS]
        tasks.append(getattr(client._fetcher, "_fetch_task", None))
    return [task for task in tasks if task]


def _contains_abort_marker(records: PartitionRecords, batch: Any) -> bool:
    """Compaction can leave a transaction's marker empty, on which aiokafka 0.15 fails for ever."""
    marker = next(batch, None)
    return marker is not None and bool(ControlRecord.parse(marker.key) == ABORT_MARKER)


PartitionRecords._contains_abort_marker = _contains_abort_marker
