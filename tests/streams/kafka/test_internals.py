"""aiokafka's private parts are still where we reach for them. No broker is needed."""

import inspect
from types import SimpleNamespace

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.client import AIOKafkaClient
from aiokafka.consumer.fetcher import Fetcher, PartitionRecords
from aiokafka.consumer.group_coordinator import GroupCoordinator

from millsight.streams.kafka import internals


async def test_an_admin_client_says_whether_it_knows_the_controller():
    admin = AIOKafkaAdminClient()
    assert not internals.knows_controller(admin)
    await admin.close()


async def test_a_client_can_be_made_to_give_up():
    for client in (AIOKafkaConsumer(), AIOKafkaProducer()):
        assert isinstance(await internals.give_up(client), AIOKafkaClient)
        await client.stop()


def test_a_consumers_tasks_keep_their_names():
    for name in internals.COORDINATOR_TASKS:
        assert f"self.{name} = create_task(" in inspect.getsource(GroupCoordinator)
    assert "self._fetch_task = create_task(" in inspect.getsource(Fetcher)


def test_a_transaction_marker_that_compaction_emptied_is_passed_over():
    class EmptyMarker(SimpleNamespace):
        def __next__(self):
            raise StopIteration

    batches = [
        EmptyMarker(
            producer_id=1,
            base_offset=4,
            next_offset=5,
            is_control_batch=True,
            is_transactional=True,
        )
    ]
    fetched = SimpleNamespace(has_next=lambda: bool(batches), next_batch=batches.pop)
    records = PartitionRecords(TopicPartition("t", 0), fetched, [], 4, None, None, False, 1)
    assert (list(records), records.next_fetch_offset) == ([], 5)
