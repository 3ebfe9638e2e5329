"""The topics on the broker: what they should be like, and what they are like."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass

import structlog
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import TopicAlreadyExistsError, for_code

from millsight.config.streams import StreamSettings
from millsight.events.base import Topic
from millsight.streams.transport import MEGABYTE, Reader, StreamStopped, partition_count

_log = structlog.get_logger()

_MINUTE_MS = 60_000
_DAY_MS = 24 * 60 * _MINUTE_MS
_SET_ON_THE_TOPIC = 1
_COMPACTED = {
    "cleanup.policy": "compact",
    # Only closed segments are compacted, and a stage reads all of its state at each start.
    "segment.ms": 10 * _MINUTE_MS,
    "min.cleanable.dirty.ratio": 0.1,
}


@dataclass(frozen=True)
class TopicPlan:
    partitions: int
    config: dict[str, str]


@dataclass(frozen=True)
class TopicFacts:
    partitions: int
    config: dict[str, str]
    is_configured: bool
    """False for a topic that the broker made by itself, for a producer that came first."""


def state_topic(settings: StreamSettings, reader: Reader) -> str:
    return f"{settings.topic_prefix}state.{reader.name}"


def plan_topics(settings: StreamSettings, readers: Iterable[Reader]) -> dict[str, TopicPlan]:
    def plan(partitions: int, config: dict[str, object]) -> TopicPlan:
        return TopicPlan(partitions, {name: str(value) for name, value in config.items()})

    size = {"max.message.bytes": int(settings.max_message_mb * MEGABYTE)}
    plans = {
        settings.topic_prefix + topic: plan(
            partition_count(topic, settings.partitions), {**size, **_retention(topic, settings)}
        )
        for topic in Topic
    }
    for reader in readers:
        plans[state_topic(settings, reader)] = plan(
            settings.partitions if reader.partitioned else 1,
            {**_COMPACTED, "segment.bytes": 32 * MEGABYTE, "max.message.bytes": MEGABYTE},
        )
    return plans


def _retention(topic: Topic, settings: StreamSettings) -> dict[str, object]:
    if topic in (Topic.MANIFESTS, Topic.CAMERAS):
        return dict(_COMPACTED)
    kept_ms = settings.result_retention_days * _DAY_MS
    if topic == Topic.FRAMES:
        kept_ms = settings.frame_retention_minutes * _MINUTE_MS
    elif topic in (Topic.DETECTIONS, Topic.ENDS, Topic.PICTURES):
        kept_ms = _DAY_MS
    # Only closed segments are deleted.
    return {"cleanup.policy": "delete", "retention.ms": kept_ms, "segment.ms": kept_ms // 6}


async def ensure_topics(
    admin: AIOKafkaAdminClient, settings: StreamSettings, plans: dict[str, TopicPlan]
) -> dict[str, TopicFacts]:
    """Make the missing topics. Partitions are never added: that would move cameras in mid-load."""
    facts = await describe_topics(admin, plans)
    # Again and again, because a topic that is being deleted cannot be made yet.
    while missing := {name: plan for name, plan in plans.items() if name not in facts}:
        await _create(admin, settings, missing)
        await asyncio.sleep(0.05)
        facts = await describe_topics(admin, plans)
    if unconfigured := {name: plans[name] for name in facts if not facts[name].is_configured}:
        await _configure(admin, unconfigured)
        facts = await describe_topics(admin, plans)
    return facts


async def describe_topics(
    admin: AIOKafkaAdminClient, names: Iterable[str]
) -> dict[str, TopicFacts]:
    """Those of the topics that exist. Asking for all of them makes the broker create none."""
    partitions = {
        topic["topic"]: len(topic["partitions"])
        for topic in await admin.describe_topics()
        if topic["topic"] in names and topic["partitions"]
    }
    resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in partitions]
    return {
        name: TopicFacts(
            partitions[name],
            {entry[0]: entry[1] for entry in entries},
            # With no right to read its settings, a topic is someone else's to look after.
            is_configured=bool(code) or any(entry[3] == _SET_ON_THE_TOPIC for entry in entries),
        )
        for response in await admin.describe_configs(resources)
        for code, _, _, name, entries in response.resources
    }


async def _create(
    admin: AIOKafkaAdminClient, settings: StreamSettings, plans: dict[str, TopicPlan]
) -> None:
    brokers = len((await admin.describe_cluster())["brokers"])
    copies = settings.replication_factor or min(3, brokers)
    safety = {"min.insync.replicas": "2"} if copies >= 3 else {}
    response = await admin.create_topics(
        [
            NewTopic(name, plan.partitions, copies, topic_configs=plan.config | safety)
            for name, plan in plans.items()
        ]
    )
    for name, code, *detail in response.topic_errors:
        if code not in (0, TopicAlreadyExistsError.errno):
            cause = next(filter(None, detail), for_code(code).message)
            raise StreamStopped(f"Kafka would not create the topic {name}: {cause}")


async def _configure(admin: AIOKafkaAdminClient, plans: dict[str, TopicPlan]) -> None:
    resources = [
        ConfigResource(ConfigResourceType.TOPIC, name, plan.config) for name, plan in plans.items()
    ]
    for response in await admin.alter_configs(resources):
        for code, cause, _, name in response.resources:
            if code:
                _log.warning("topic keeps the broker's defaults", topic=name, cause=cause)
