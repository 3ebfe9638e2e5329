"""What only a broker can bring about: replicas, outside producers, retention and outages."""

import asyncio
import os
import time
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic, RecordsToDelete
from aiokafka.cluster import ClusterMetadata
from aiokafka.errors import KafkaError, PolicyViolationError
from tests.streams.stages import (
    READER,
    Counting,
    Summing,
    assigned,
    eventually,
    everything,
    frame,
    pipeline_of,
    run_through,
    values,
)

from millsight.config.settings import Settings
from millsight.errors import InputError
from millsight.events.base import Topic
from millsight.streams.kafka.assignors import choose_assignor
from millsight.streams.kafka.clients import Clients, close
from millsight.streams.kafka.transport import review_broker
from millsight.streams.messages import Message
from millsight.streams.transport import MEGABYTE, Checkpoint, Interrupted, Partition, StreamStopped
from millsight.telemetry import health


@asynccontextmanager
async def admin_of(settings):
    admin = AIOKafkaAdminClient(bootstrap_servers=settings.streams.kafka)
    await admin.start()
    try:
        yield admin
    finally:
        await admin.close()


async def test_topics_get_their_sizes_retention_and_compaction(kafka, opened):
    settings = kafka(partitions=6, frame_retention_minutes=10)
    facts = (await opened(settings, READER)).broker.facts
    frames, manifests, state = (
        facts[settings.streams.topic_prefix + name]
        for name in ("frames", "manifests", "state.reader")
    )
    assert (frames.partitions, frames.config["retention.ms"]) == (6, "600000")
    assert frames.config["max.message.bytes"] == str(32 * MEGABYTE)
    assert manifests.config["cleanup.policy"] == state.config["cleanup.policy"] == "compact"
    assert int(state.config["segment.bytes"]) >= 50 * MEGABYTE
    assert await review_broker(settings.streams) == []


@pytest.fixture
def forbid(monkeypatch):
    """Refuse topics that have a certain setting, as the policy of a hosted Kafka does."""
    create = AIOKafkaAdminClient.create_topics

    def forbid_setting(setting):
        async def create_allowed(admin, topics):
            refused = [topic for topic in topics if setting in topic.topic_configs]
            allowed = [topic for topic in topics if topic not in refused]
            errors = [
                (topic.name, PolicyViolationError.errno, f"no {setting}") for topic in refused
            ]
            errors += (await create(admin, allowed)).topic_errors if allowed else []
            return SimpleNamespace(topic_errors=errors)

        monkeypatch.setattr(AIOKafkaAdminClient, "create_topics", create_allowed)

    return forbid_setting


async def test_a_hosted_broker_may_forbid_tuning_but_not_what_is_needed(kafka, opened, forbid):
    forbid("max.message.bytes")
    with pytest.raises(StreamStopped, match=r"would not create .* no max\.message\.bytes"):
        await opened(kafka(), READER)
    forbid("segment.ms")
    facts = (await opened(kafka(), READER)).broker.facts
    assert (
        facts[f"{kafka().streams.topic_prefix}state.reader"].config["cleanup.policy"] == "compact"
    )
    assert await review_broker(kafka().streams) == []


async def test_a_plain_producer_may_come_first_and_send_nulls(kafka):
    settings = kafka()
    topic = settings.streams.topic_prefix + "frames"
    async with AIOKafkaProducer(bootstrap_servers=settings.streams.kafka) as producer:
        await producer.send_and_wait(topic, b"no key", headers=[("load_end", None)])
        await producer.send_and_wait(topic, None, b"\xff", timestamp_ms=2**60)

    async with pipeline_of(settings, Counting()).running() as pipeline:
        await pipeline.publish(frame("belt", b"ours", urgent=True))
        await pipeline.drain()
    assert sorted(values(pipeline)) == ["1:", "1:no key", "1:ours"]
    [finding] = await review_broker(settings.streams)
    assert "has 1 of the 2 partitions" in finding


async def test_a_producer_may_compress(kafka):
    settings, codecs = kafka(), ["gzip", "lz4", "snappy", "zstd"]
    async with pipeline_of(settings, Counting()).running() as pipeline:
        for codec in codecs:
            async with AIOKafkaProducer(
                bootstrap_servers=settings.streams.kafka, compression_type=codec
            ) as camera:
                await camera.send_and_wait(
                    settings.streams.topic_prefix + "frames", b"x" * 999, b"a"
                )
        await eventually(lambda: len(pipeline.sent) == len(codecs))


async def test_a_topic_that_an_operator_made_is_left_alone_and_its_limit_is_kept(kafka, opened):
    settings = kafka()
    config = {"max.message.bytes": "100000"}
    async with admin_of(settings) as admin:
        await admin.create_topics(
            [NewTopic(settings.streams.topic_prefix + "frames", 2, 1, None, config)]
        )
    transport = await opened(settings)
    with pytest.raises(InputError, match=r"0\.10 MB at most"):
        await transport.publish(frame("a", bytes(100_000)))
    await transport.publish(frame("a", bytes(100_000 - frame("a").size)))


async def test_a_senders_transactions_neither_hang_a_run_nor_show_what_was_aborted(kafka):
    settings = kafka()
    prefix = settings.streams.topic_prefix
    async with (
        pipeline_of(settings, Counting()).running() as pipeline,
        AIOKafkaProducer(
            bootstrap_servers=settings.streams.kafka, transactional_id=prefix
        ) as sender,
    ):
        for value, end in ((b"no", sender.abort_transaction), (b"yes", sender.commit_transaction)):
            await sender.begin_transaction()
            await sender.send_and_wait(prefix + "frames", value, b"a")
            await end()
        await eventually(lambda: pipeline.sent)
        await pipeline.drain()
    assert values(pipeline) == ["1:yes"]


async def test_a_replica_that_was_replaced_cannot_save(kafka, opened):
    stale, successor = await opened(kafka(), READER), await opened(kafka(), READER)
    partition = Partition(Topic.FRAMES, 0)
    async with assigned(stale) as old:
        await old.save(Checkpoint(0, {"count": b"1"}, {partition: 0}))
        # As if it had been frozen until the group went on without it.
        successor._group = lambda reader: f"{kafka().streams.topic_prefix}without-it"
        async with assigned(successor) as new:
            await new.save(Checkpoint(0, {"count": b"2"}, {partition: 0}))
        with pytest.raises(Interrupted):
            await old.save(Checkpoint(0, {"count": b"stale"}, {partition: 0}))
    async with assigned(successor) as assignment:
        assert assignment.saved == {0: {"count": b"2"}}


async def test_nothing_is_saved_when_a_result_was_not_stored(kafka, opened):
    settings = kafka(max_message_mb=0.1)
    transport = await opened(settings, READER)
    # The limit was lowered on the broker after we had read it.
    transport.max_message_bytes = lambda topic: MEGABYTE
    async with assigned(transport) as assignment:
        await assignment.send(Message(Topic.LOGS, "a", bytes(200_000)))
        with pytest.raises(Interrupted, match="did not store"):
            await assignment.save(Checkpoint(0, {"count": b"1"}, {Partition(Topic.FRAMES, 0): 1}))
    async with assigned(transport) as assignment:
        assert assignment.saved == {}
    with pytest.raises(InputError, match="larger than the broker"):
        await transport.publish(frame("a", bytes(200_000)))
    assert (await transport.publish(frame("a"))).offset == 0


async def test_replicas_share_cameras_and_hand_their_state_over(kafka):
    settings = kafka(checkpoint_interval_s=3600)

    async def send_to_both_partitions(pipeline, value):
        for key in ("belt", "truck"):
            await pipeline.transport.publish(frame(key, value, urgent=key == "belt"))

    class SlowToSave(Counting):
        def flush(self):
            time.sleep(2)

    async with pipeline_of(settings, SlowToSave()).running() as first:
        await send_to_both_partitions(first, b"alone")
        await eventually(lambda: len(first.sent) == 2)
        async with pipeline_of(settings, Counting()).running() as second:
            await send_to_both_partitions(first, b"shared")
            await eventually(lambda: len(first.sent) == 3 and second.sent)
        await send_to_both_partitions(first, b"again")
        await first.drain()
    assert values(second) == ["2:shared"]
    assert values(first) == ["1:alone", "1:alone", "2:shared", "3:again", "3:again"]


async def test_a_second_replica_of_a_stage_with_one_state_stands_by(kafka):
    messages = [Message(topic, "a", b"") for topic in (Topic.ENDS, Topic.MANIFESTS)]
    first, second = pipeline_of(kafka(), Summing()), pipeline_of(kafka(), Summing())
    async with asyncio.TaskGroup() as group:
        leave = asyncio.Event()

        async def work_until_told():
            async with first.running():
                await leave.wait()

        group.create_task(work_until_told())
        await eventually(lambda: first.is_ready)
        async with second.running():
            for message in messages:
                await second.publish(message)
            await second.drain()
            leave.set()
            await eventually(lambda: not first.is_ready)
            await second.publish(messages[0])
            await eventually(lambda: second.sent)
    assert (values(first, Topic.LOADS), values(second, Topic.LOADS)) == (["1:", "2:"], ["3:"])


async def test_frames_that_the_broker_deleted_unread_are_accounted_for(kafka, opened):
    settings = kafka()
    async with pipeline_of(settings, Counting()).running() as pipeline:
        await pipeline.drain()
    transport = await opened(settings)
    for number in range(5):
        partition, _ = await transport.publish(frame("a", b"%d" % number))
    async with admin_of(settings) as admin:
        await admin.delete_records({transport.broker.theirs(partition): RecordsToDelete(3)})

    async with pipeline_of(settings, Counting()).running() as pipeline:
        await pipeline.drain()
    assert values(pipeline) == ["1:3", "2:4"]
    [letter] = await everything(transport, Topic.DEAD_LETTERS)
    assert letter.headers["source_offset"] == "0"
    assert letter.headers["reason"].startswith("3 messages")


async def test_a_topic_that_was_deleted_and_made_again_is_read_from_its_start(kafka, opened):
    transport = await opened(kafka(), READER)
    async with assigned(transport) as assignment:
        progress = b'{"offsets": {"frames/0/urgent": 900, "frames/0/bulk": 900}}'
        await assignment.save(
            Checkpoint(0, {"progress": progress}, {Partition(Topic.FRAMES, 0): 900})
        )

    class Reading(Counting):
        name = READER.name

    async with pipeline_of(kafka(), Reading()).running() as pipeline:
        await pipeline.publish(frame("belt", urgent=True))
        await pipeline.drain()
    assert values(pipeline) == ["1:"]


async def test_senders_with_wrong_clocks_cause_no_message_to_be_read_twice(kafka):
    settings, now_ms = kafka(), int(1000 * time.time())
    await run_through(settings, [])
    async with AIOKafkaProducer(bootstrap_servers=settings.streams.kafka) as sender:
        for partition, stamps in enumerate([(now_ms - 10, now_ms - 9000), (2**60, now_ms)]):
            for stamp in stamps:
                topic = settings.streams.topic_prefix + "frames"
                await sender.send_and_wait(topic, b"", b"a", partition, stamp)
    assert len(values(await run_through(settings, []))) == 4
    assert values(await run_through(settings, [])) == []


async def test_deleting_the_state_topic_makes_a_stage_read_everything_again(kafka):
    settings = kafka()
    async with pipeline_of(settings, Counting()).running() as first:
        await first.publish(frame("a"))
        await first.drain()
    state = settings.streams.topic_prefix + "state.counting"
    async with admin_of(settings) as admin:
        await admin.delete_topics([state])
    async with pipeline_of(settings, Counting()).running() as second:
        await second.drain()
    assert values(first) == values(second) == ["1:"]


@pytest.mark.parametrize("partitioned", [True, False])
def test_no_assignment_is_made_while_the_broker_does_not_list_a_topic(partitioned):
    assignor = choose_assignor(partitioned=partitioned)
    with pytest.raises(KafkaError):
        assignor.assign(ClusterMetadata(), {"member": assignor.metadata(["frames"])})


async def test_a_stray_cancellation_from_a_client_is_a_fault_like_any_other():
    async def cancelled():
        raise asyncio.CancelledError

    with pytest.raises(Interrupted):
        async with Clients(Settings().streams).deadline(1):
            await cancelled()
    connections = SimpleNamespace(close=cancelled)
    await close(
        SimpleNamespace(stop=cancelled, _coordinator=None, _fetcher=None, _client=connections)
    )


async def test_a_power_cut_shows_in_health_and_no_later_message_is_skipped(own_broker):
    """The broker comes back without its last frames, and gives their offsets to new ones."""

    class Stopped(Counting):
        name = "stopped"

    async def send(*contents):
        for content in contents:
            await running.transport.publish(frame("a", content), 0)
        await running.drain()

    settings = Settings(streams={"kafka": own_broker.address, "partitions": 2})
    segment = own_broker.folder / "kafka/millsight.frames-0" / f"{0:020}.log"
    async with pipeline_of(settings, Counting()).running() as running:
        await send(b"kept")
        kept_bytes = segment.stat().st_size
        await send(b"lost", b"lost")
        await run_through(settings, [], Stopped())
        await asyncio.to_thread(own_broker.kill)
        os.truncate(segment, kept_bytes)
        # More than were lost, so that the saved offsets look sound again.
        sending = asyncio.create_task(send(b"during", b"y", b"z"))
        await eventually(lambda: "Kafka at" in health.problems().get("counting stage", ""))
        await asyncio.to_thread(own_broker.start)
        await sending
        await eventually(lambda: not health.problems())
        # A publish that timed out is repeated, so the topic may hold it twice.
        _, *new = [each.value for each in await everything(running.transport, Topic.FRAMES)]
        stored = {each.value for each in await everything(running.transport, Topic.ENDS)}
    assert set(new) == {b"during", b"y", b"z"}
    expected = [b"%d:%s" % numbered for numbered in enumerate(new, 4)]
    assert stored == {b"1:kept", b"2:lost", b"3:lost", *expected}
    restarted = await run_through(settings, [], Stopped())
    assert [message.value for message in restarted.sent] == expected
