"""Whether a stage keeps up, judged against the ends of its partitions."""

import math
import time
from collections.abc import Iterable, Mapping

from millsight.streams.transport import Partition

LOOK_INTERVAL_S = 1.0
BLIND_AFTER_S = 4.0
SETTLING_S = 5.0
"""After an outage, senders get this long to be heard before their silence counts."""


class LagMonitor:
    def __init__(self, stall_timeout_s: float, *, after_outage: bool) -> None:
        self._stall_timeout_s = stall_timeout_s
        self._ends: Mapping[Partition, int] = {}
        self._seen_at = time.monotonic()
        self._settled_at = self._seen_at + SETTLING_S if after_outage else -math.inf
        self._moved: dict[Partition, tuple[int, float]] = {}
        self.lag = 0
        self.stall: str | None = None

    def note(self, ends: Mapping[Partition, int], finished: Mapping[Partition, int]) -> None:
        now = time.monotonic()
        was_blind = now - self._seen_at > BLIND_AFTER_S
        if was_blind:
            self._settled_at = now + SETTLING_S
        self._ends, self._seen_at = ends, now
        self.lag = sum(max(0, ends[partition] - finished[partition]) for partition in ends)
        self.stall = None
        for partition, offset in finished.items():
            last_offset, since = self._moved.get(partition, (None, now))
            if was_blind or offset != last_offset or offset >= ends[partition]:
                self._moved[partition] = (offset, now)
            elif now - since > self._stall_timeout_s:
                self.stall = (
                    f"no progress for {now - since:.0f} s, while {ends[partition] - offset} "
                    f"messages wait on {partition.topic} partition {partition.number}"
                )

    def is_silent(self, partitions: Iterable[Partition], fetched: Mapping[Partition, int]) -> bool:
        """Whether the senders are known to be silent, and it is not we who cannot hear them."""
        now = time.monotonic()
        return (
            now >= self._settled_at
            and now - self._seen_at <= BLIND_AFTER_S
            and all(fetched[each] >= self._ends.get(each, math.inf) for each in partitions)
        )
