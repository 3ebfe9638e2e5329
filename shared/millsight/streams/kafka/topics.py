"""The topics on the broker: what they should be like, and what they are like."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import structlog
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import (
    InvalidConfigurationError,
    PolicyViolationError,
    TopicAlreadyExistsError,
    for_code,
)

from millsight.config.streams import StreamSettings
from millsight.streams.topics import TOPICS, TopicSpec
from millsight.streams.transport import MEGABYTE, Reader, StreamStopped

_log = structlog.get_logger()

_SET_ON_THE_TOPIC = 1
_ESSENTIAL = ("max.message.bytes", "cleanup.policy", "retention.ms")
"""The other settings only tune a topic, and a hosted Kafka may forbid them."""
_SETTING_REFUSED = (InvalidConfigurationError.errno, PolicyViolationError.errno)
_STATE_SEGMENT_BYTES = 64 * MEGABYTE
"""Confluent Cloud allows no less than 50 MB."""
_COMPRESSED = {"compression.type": "gzip"}
_COMPACTED = {
    "cleanup.policy": "compact",
    # Only closed segments are compacted, and a stage reads all of its state at each start.
    "segment.ms": 600_000,
    "min.cleanable.dirty.ratio": 0.1,
}


@dataclass(frozen=True)
class TopicPlan:
    partitions: int
    config: dict[str, str]

    def untuned(self) -> "TopicPlan":
        return replace(self, config={k: v for k, v in self.config.items() if k in _ESSENTIAL})


@dataclass(frozen=True)
class TopicFacts:
    partitions: int
    config: dict[str, str]
    is_configured: bool
    """False for a topic that the broker made by itself, for a producer that came first."""


def state_topic_name(settings: StreamSettings, reader: Reader) -> str:
    return f"{settings.topic_prefix}state.{reader.name}"


def plan_topics(settings: StreamSettings, readers: Iterable[Reader]) -> dict[str, TopicPlan]:
    def plan(partitions: int, config: dict[str, object]) -> TopicPlan:
        return TopicPlan(partitions, {name: str(value) for name, value in config.items()})

    size = {"max.message.bytes": int(settings.max_message_mb * MEGABYTE)}
    plans = {
        settings.topic_prefix + topic: plan(
            spec.partitions or settings.partitions,
            {**size, **_retention(spec, settings), **(_COMPRESSED if spec.is_compressed else {})},
        )
        for topic, spec in TOPICS.items()
    }
    for reader in readers:
        plans[state_topic_name(settings, reader)] = plan(
            settings.partitions if reader.partitioned else 1,
            {**_COMPACTED, "segment.bytes": _STATE_SEGMENT_BYTES, "max.message.bytes": MEGABYTE},
        )
    return plans


def _retention(spec: TopicSpec, settings: StreamSettings) -> dict[str, object]:
    if spec.retention is None:
        return dict(_COMPACTED)
    kept_ms = round(1000 * spec.retention(settings).total_seconds())
    # Only closed segments are deleted.
    return {"cleanup.policy": "delete", "retention.ms": kept_ms, "segment.ms": kept_ms // 6}


async def ensure_topics(
    admin: AIOKafkaAdminClient, settings: StreamSettings, plans: dict[str, TopicPlan]
) -> dict[str, TopicFacts]:
    """Make the missing topics. Partitions are never added: that would move keys in mid-load."""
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


def review_topics(plans: dict[str, TopicPlan], facts: dict[str, TopicFacts]) -> Iterator[str]:
    for name in filter(facts.__contains__, plans):
        plan, found = plans[name], facts[name]
        if found.partitions < plan.partitions:
            yield (
                f"{name} has {found.partitions} of the {plan.partitions} partitions wanted, which "
                "limits replicas: add them while no load is open"
            )
        for setting, wanted in plan.untuned().config.items():
            if (actual := found.config.get(setting)) and actual != wanted:
                yield (
                    f"{name} has {setting}={actual}; the settings ask for {wanted}: "
                    "set it with kafka-configs"
                )
    if missing := len(plans) - len(facts):
        yield f"{missing} topics are missing: the first stage to start creates them"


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
        if code in (0, TopicAlreadyExistsError.errno):
            continue
        cause = next(filter(None, detail), for_code(code).message)
        if code not in _SETTING_REFUSED or plans[name] == plans[name].untuned():
            raise StreamStopped(f"Kafka would not create the topic {name}: {cause}")
        _log.info("topic keeps the broker's segment settings", topic=name, cause=cause)
        await _create(admin, settings, {name: plans[name].untuned()})


async def _configure(admin: AIOKafkaAdminClient, plans: dict[str, TopicPlan]) -> None:
    resources = [
        ConfigResource(ConfigResourceType.TOPIC, name, plan.config) for name, plan in plans.items()
    ]
    for response in await admin.alter_configs(resources):
        for code, cause, _, name in response.resources:
            if code:
                _log.warning("topic keeps the broker's defaults", topic=name, cause=cause)
