"""A stage at work on one assignment: fetches for its tasks, no faster than they finish."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

from millsight.errors import InputError
from millsight.streams import metrics
from millsight.streams.checkpoints import Checkpointer
from millsight.streams.lag import LOOK_INTERVAL_S, LagMonitor
from millsight.streams.messages import Received
from millsight.streams.queues import Entry, InputQueue, urgency_name
from millsight.streams.task import KEEPS_URGENCY, StageContext, Task
from millsight.streams.transport import MEGABYTE, Assignment, Partition

FETCHED_BYTES = 32 * MEGABYTE
"""What a stage holds of its backlog, shared by the partitions that have one."""
FETCHED_MESSAGES = range(4, 1000)
"""A queue may always hold the least of these, and never much more than the most."""


class Consumer:
    def __init__(
        self,
        context: StageContext,
        assignment: Assignment,
        checkpointers: list[Checkpointer],
        on_progress: Callable[[], None],
    ) -> None:
        self._context = context
        self._name = context.stage.name
        self.assignment = assignment
        self._checkpointers = checkpointers
        self._on_progress = on_progress
        self._tasks = [task for each in checkpointers for task in each.tasks.values()]
        self._routes = {
            (queue.partition, queue.urgent): (task, queue)
            for task in self._tasks
            for queue in task.queues
        }
        self._paused: set[Partition] = set()
        self._busy: set[Partition] = set()
        self._lag = LagMonitor(
            context.settings.stall_timeout_s,
            after_outage=any(not task.state.is_empty for task in self._tasks),
        )

    async def run(self, on_health: Callable[[str | None], None]) -> None:
        """Work until the assignment is revoked, then save what is done."""
        try:
            async with asyncio.TaskGroup() as group:
                chores = [
                    group.create_task(self._keep_fetching()),
                    group.create_task(self._keep_measuring_lag(on_health)),
                ]
                for checkpointer in self._checkpointers:
                    group.create_task(checkpointer.keep_saving(self._on_progress))
                for task in self._tasks:
                    group.create_task(task.run(self._on_finished, self._is_silent))
                await self.assignment.revoked.wait()
                for task in self._tasks:
                    task.wake()
                for chore in chores:
                    chore.cancel()
                for checkpointer in self._checkpointers:
                    checkpointer.save_now.set()
        finally:
            for task in self._tasks:
                task.abandon()

    def has_finished(self, partition: Partition, end: int) -> bool:
        """Whether nothing before `end` is left for this replica to do."""
        return partition not in self.assignment.positions or self._finished(partition) >= end

    def ask_to_finish(self) -> None:
        """Have each state give up waiting, and be saved at once."""
        for checkpointer in self._checkpointers:
            checkpointer.is_finishing = True
            checkpointer.save_now.set()

    @property
    def is_finishing(self) -> bool:
        return any(checkpointer.is_finishing for checkpointer in self._checkpointers)

    async def _keep_fetching(self) -> None:
        while True:
            for message in await self.assignment.fetch():
                partition = Partition(message.topic, message.partition)
                task, queue = self._routes[partition, self._is_urgent(message)]
                if message.offset >= queue.recall_from:
                    is_new = message.offset >= queue.start
                    task.add(queue, message if is_new else replace(message, is_recalled=True))
                    self._apply_backpressure(partition)
            self._on_progress()

    def _is_urgent(self, message: Received) -> bool:
        if KEEPS_URGENCY in message.headers:
            return message.urgent
        try:
            return self._context.stage.is_urgent(message)
        except InputError:
            return False

    def _apply_backpressure(self, partition: Partition) -> None:
        # Resuming only at half full spares Kafka a fetch that the next pause would throw away.
        scale = 2 if partition in self._paused else 1
        queues = self._queues(partition)
        is_busy = any(queue.entries for queue in queues)
        (self._busy.add if is_busy else self._busy.discard)(partition)
        allowed_bytes = FETCHED_BYTES / max(1, len(self._busy))
        is_full = any(
            len(queue.entries) * scale >= FETCHED_MESSAGES.stop
            or (
                len(queue.entries) >= FETCHED_MESSAGES.start
                and queue.size_bytes * scale > allowed_bytes
            )
            for queue in queues
        )
        if is_full != (partition in self._paused):
            self._paused ^= {partition}
            self.assignment.pause(partition, is_full)

    def _on_finished(self, entry: Entry) -> None:
        message = entry.message
        self._apply_backpressure(Partition(message.topic, message.partition))
        metrics.MESSAGES.labels(self._name, message.topic).inc()
        waited_s = (datetime.now(UTC) - message.written_at).total_seconds()
        metrics.LATENCY.labels(self._name, urgency_name(entry.urgent)).observe(max(0, waited_s))
        self._on_progress()

    async def _keep_measuring_lag(self, on_health: Callable[[str | None], None]) -> None:
        while True:
            # An outage ends the assignment here, even an idle one. A broker that lost power may
            # come back without its last messages and checkpoints, which only a restore finds out.
            ends = await self._context.transport.end_offsets(self.assignment.partitions)
            self._lag.note(ends, {partition: self._finished(partition) for partition in ends})
            metrics.LAG.labels(self._name).set(self._lag.lag)
            on_health(self._lag.stall)
            await asyncio.sleep(LOOK_INTERVAL_S)

    def _is_silent(self, task: Task) -> bool:
        partitions = (queue.partition for queue in task.queues)
        return self._lag.is_silent(partitions, self.assignment.positions)

    def _queues(self, partition: Partition) -> list[InputQueue]:
        return [self._routes[partition, urgent][1] for urgent in (True, False)]

    def _finished(self, partition: Partition) -> int:
        fetched = self.assignment.positions[partition]
        return min(queue.next_offset(fetched) for queue in self._queues(partition))
