"""The table of topics: how many partitions each has, how long it is kept, and its batching."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from millsight.config.streams import StreamSettings
from millsight.events.base import Topic
from millsight.streams.messages import Message

BATCH_WAIT_S = 0.1
"""How long a batched message waits for more: a batch costs little more than one message."""


@dataclass(frozen=True)
class TopicSpec:
    partitions: int | None = 2
    """None for as many as the settings ask: these topics have enough work to share."""
    retention: Callable[[StreamSettings], timedelta] | None = lambda settings: timedelta(
        days=settings.result_retention_days
    )
    """On Kafka. None compacts the topic, which keeps the latest message of each key."""
    always_batched: bool = False
    """No decision waits for this topic, so even its urgent messages travel in batches."""
    is_compressed: bool = False
    """By a Kafka broker, with gzip, which every client can read."""


def _frame_retention(settings: StreamSettings) -> timedelta:
    return timedelta(minutes=settings.frame_retention_minutes)


def _one_day(_: StreamSettings) -> timedelta:
    return timedelta(days=1)


TOPICS = dict.fromkeys(Topic, TopicSpec()) | {
    Topic.FRAMES: TopicSpec(partitions=None, retention=_frame_retention),
    Topic.ENDS: TopicSpec(partitions=None, retention=_one_day),
    Topic.DETECTIONS: TopicSpec(retention=_one_day, always_batched=True, is_compressed=True),
    Topic.PICTURES: TopicSpec(retention=_one_day),
    Topic.MANIFESTS: TopicSpec(partitions=1, retention=None),
    Topic.CAMERAS: TopicSpec(partitions=1, retention=None),
    Topic.HEALTH: TopicSpec(partitions=1, retention=_one_day),
    Topic.DEAD_LETTERS: TopicSpec(partitions=1),
}


def is_batched(message: Message) -> bool:
    return not message.urgent or TOPICS[message.topic].always_batched
