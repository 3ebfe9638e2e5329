"""Which replica gets which partitions."""

import time
from collections.abc import Iterable, Mapping

from aiokafka.cluster import ClusterMetadata
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.coordinator.protocol import (
    ConsumerProtocolMemberAssignment,
    ConsumerProtocolMemberMetadata,
)
from aiokafka.errors import UnknownTopicOrPartitionError


class InTurn(RoundRobinPartitionAssignor):  # type: ignore[misc]
    """In turn, so that each replica has both urgent and bulk partitions."""

    @classmethod
    def assign(
        cls, cluster: ClusterMetadata, members: Mapping[str, ConsumerProtocolMemberMetadata]
    ) -> dict[str, ConsumerProtocolMemberAssignment]:
        for topic in {topic for member in members.values() for topic in member.subscription}:
            # A broker that has just started may not list a topic. Nobody would then read it.
            if not cluster.partitions_for_topic(topic):
                raise UnknownTopicOrPartitionError(topic)
        return dict(super().assign(cluster, members))


def choose_assignor(*, partitioned: bool) -> type[InTurn]:
    if partitioned:
        return InTurn
    joined_at = time.time_ns().to_bytes(8, "big")

    class AllToTheOldest(InTurn):
        """A new replica stands by: it does not take the PLC's connection from a working one."""

        name = "millsight-oldest"

        @classmethod
        def metadata(cls, topics: Iterable[str]) -> ConsumerProtocolMemberMetadata:
            return ConsumerProtocolMemberMetadata(cls.version, list(topics), joined_at)

        @classmethod
        def assign(
            cls, cluster: ClusterMetadata, members: Mapping[str, ConsumerProtocolMemberMetadata]
        ) -> dict[str, ConsumerProtocolMemberAssignment]:
            oldest = min(members, key=lambda member: (members[member].user_data, member))
            nothing = ConsumerProtocolMemberAssignment(cls.version, [], b"")
            everything = super().assign(cluster, {oldest: members[oldest]})
            return {member: everything.get(member, nothing) for member in members}

    return AllToTheOldest
