"""Keeps one stage at work, through rebalances and faults."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import aclosing

import structlog

from millsight.streams import metrics
from millsight.streams.checkpoints import restore
from millsight.streams.consumer import Consumer
from millsight.streams.lag import LOOK_INTERVAL_S
from millsight.streams.processor import MACHINE_FAULTS, ApplyFailed
from millsight.streams.task import StageContext
from millsight.streams.transport import Interrupted, Partition
from millsight.streams.waiting import wait_for
from millsight.telemetry import health

_log = structlog.get_logger()

_REMEDY = (
    "It keeps trying, and its input waits. Check the disk, any Kafka broker, and whether the "
    "computer is overloaded. If it lasts, restart millsight."
)

LONGEST_RETRY_WAIT_S = 5.0
PROVING_S = 3.0
"""A fault is over when the replay has run this long, past its first checkpoint."""


class Runner:
    def __init__(self, context: StageContext) -> None:
        self.context = context
        self._name = context.stage.name
        self._transport = context.transport
        self._consumer: Consumer | None = None
        self._assigned_at = 0.0
        self._stopping = asyncio.Event()
        self._progressed = asyncio.Event()
        self.trouble: tuple[str, float] | None = None
        """What keeps the stage from working, and since when by the monotonic clock."""
        for counter in (metrics.DEAD_LETTERS, metrics.EXPIRED, metrics.REPLAYS):
            # A series that first appears at 1 shows no increase, and would raise no alert.
            counter.labels(self._name)

    def is_working(self) -> bool:
        return self._consumer is not None

    async def run(self) -> None:
        """Work until `stop`. Only a fault that a replay cannot mend is raised."""
        async with asyncio.TaskGroup() as group:
            watching = group.create_task(self._watch_while_unassigned())
            await self._work_through_faults()
            watching.cancel()

    async def _work_through_faults(self) -> None:
        retry_wait_s = 0.0
        while not self._stopping.is_set():
            started_at = time.monotonic()
            try:
                await self._work_as_member()
            except* (Interrupted, *MACHINE_FAULTS) as faults:
                cause = first_cause(faults)
                self._note_health(str(cause))
                metrics.REPLAYS.labels(self._name).inc()
                # A message's attempts are few, so it needs no pause between them.
                is_recent = time.monotonic() - started_at < LONGEST_RETRY_WAIT_S
                fails_again = is_recent and not isinstance(cause, ApplyFailed)
                retry_wait_s = min(2 * retry_wait_s + 0.05, LONGEST_RETRY_WAIT_S) * fails_again
                await wait_for(self._stopping, retry_wait_s)

    def stop(self) -> None:
        """Let `run` return after a last checkpoint. Cancel it if `is_working` is false."""
        self._stopping.set()
        if self._consumer:
            self._consumer.assignment.revoked.set()

    async def until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._progressed.clear()
            await self._progressed.wait()

    def has_finished(self, ends: Mapping[Partition, int]) -> bool:
        """Whether nothing before these offsets is left for this replica to do."""
        consumer = self._consumer
        return consumer is not None and all(
            consumer.has_finished(partition, end) for partition, end in ends.items()
        )

    async def drain(self) -> None:
        """Return when all input so far has given its results, and these are stored."""
        reader = self.context.stage.reader
        while True:
            try:
                ends = await self._transport.end_offsets(self._transport.inputs(reader))
                if await self._finish_at(ends):
                    # Partitions that other replicas hold are known only by their checkpoints.
                    finished = await self._transport.finished_offsets(reader)
                    if all(finished.get(partition, 0) >= end for partition, end in ends.items()):
                        return
            except Interrupted:
                pass
            await asyncio.sleep(0.1)

    async def _finish_at(self, ends: Mapping[Partition, int]) -> bool:
        await self.until(lambda: self.has_finished(ends))
        consumer = self._consumer
        assert consumer is not None
        consumer.ask_to_finish()
        await self.until(lambda: self._consumer is not consumer or not consumer.is_finishing)
        return self._consumer is consumer

    async def _work_as_member(self) -> None:
        async with aclosing(self._transport.assignments(self.context.stage.reader)) as assignments:
            async for assignment in assignments:
                checkpointers = await restore(self.context, assignment)
                consumer = Consumer(self.context, assignment, checkpointers, self._progressed.set)
                self._set_consumer(consumer)
                try:
                    if not self._stopping.is_set():
                        await consumer.run(self._note_health)
                finally:
                    self._set_consumer(None)
                if self._stopping.is_set():
                    return

    async def _watch_while_unassigned(self) -> None:
        worked_at = time.monotonic()
        while True:
            await asyncio.sleep(LOOK_INTERVAL_S)
            waited_s = time.monotonic() - worked_at
            if self.is_working():
                worked_at = time.monotonic()
                continue
            try:
                await self._transport.end_offsets(())
            except Interrupted as outage:
                self._note_health(str(outage))
            if waited_s > self.context.settings.stall_timeout_s and not self.trouble:
                self._note_health(f"has waited {waited_s:.0f} s for its partitions")

    def _set_consumer(self, consumer: Consumer | None) -> None:
        self._consumer, self._assigned_at = consumer, time.monotonic()
        partitions = consumer.assignment.partitions if consumer else []
        metrics.PARTITIONS.labels(self._name).set(len(partitions))
        if consumer and not partitions:
            _log.info("standing by: other replicas hold every partition", stage=self._name)
        self._progressed.set()

    def _note_health(self, problem: str | None) -> None:
        if problem is None and self.trouble and time.monotonic() - self._assigned_at < PROVING_S:
            return
        metrics.HEALTHY.labels(self._name).set(problem is None)
        if problem is None:
            self.trouble = None
            health.clear(f"{self._name} stage")
        else:
            self.trouble = (problem, self.trouble[1] if self.trouble else time.monotonic())
            health.report(f"{self._name} stage", problem, _REMEDY)


def first_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
