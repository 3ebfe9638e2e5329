"""Which replica gets which partitions."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

from aiokafka.cluster import ClusterMetadata
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.coordinator.protocol import (
    ConsumerProtocolMemberAssignment,
    ConsumerProtocolMemberMetadata,
)


def choose_assignor(*, partitioned: bool) -> Any:
    if partitioned:
        # In turn, so that each replica has both conveyor and truck partitions.
        return RoundRobinPartitionAssignor
    joined_at = time.time_ns().to_bytes(8, "big")

    class AllToTheOldest(RoundRobinPartitionAssignor):  # type: ignore[misc]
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
