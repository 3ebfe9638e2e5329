"""Where the topics on a broker fall short of what the settings ask for."""

from collections.abc import Iterator

from millsight.config.streams import StreamSettings
from millsight.streams.kafka.topics import TopicFacts, TopicPlan, plan_topics
from millsight.streams.kafka.transport import KafkaTransport


async def review_broker(settings: StreamSettings) -> list[str]:
    """Raises Interrupted if the broker cannot be reached."""
    transport = KafkaTransport(settings, only_looking=True)
    try:
        await transport.open()
    finally:
        await transport.close()
    facts = transport.broker.facts
    plans = plan_topics(settings, readers=())
    findings = [
        f"{name} {shortfall}"
        for name in plans
        if name in facts
        for shortfall in _compare(plans[name], facts[name])
    ]
    if missing := len(plans) - len(facts):
        findings.append(f"{missing} topics are missing: the first stage to start creates them")
    return findings


def _compare(plan: TopicPlan, facts: TopicFacts) -> Iterator[str]:
    if facts.partitions < plan.partitions:
        yield (
            f"has {facts.partitions} of the {plan.partitions} partitions wanted, which limits "
            "replicas: add them while no load is open"
        )
    for name in ("max.message.bytes", "cleanup.policy", "retention.ms"):
        wanted, actual = plan.config.get(name), facts.config.get(name)
        if wanted and actual and wanted != actual:
            yield f"has {name}={actual}; the settings ask for {wanted}: set it with kafka-configs"
