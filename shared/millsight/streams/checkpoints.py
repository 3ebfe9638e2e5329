"""Restoring a shard's tasks from its checkpoint, and saving the next ones.

A checkpoint holds `progress`, and each task's state under `urgent/`, `bulk/` or `all/`.
"""

import asyncio
import time
from collections.abc import Callable, Mapping
from typing import Literal

from pydantic import BaseModel, ValidationError

from millsight.streams import metrics
from millsight.streams.queues import InputQueue, LookAhead, urgency_name
from millsight.streams.state import State
from millsight.streams.task import PooledTask, StageContext, Task
from millsight.streams.transport import Assignment, Checkpoint, Partition, StreamStopped
from millsight.streams.waiting import wait_for

_PROGRESS_KEY = "progress"
LONGEST_UNSAVED_S = 600.0
"""Even an idle shard saves: Kafka forgets a transactional id that is unused for seven days."""


class Progress(BaseModel):
    version: Literal[1] = 1
    offsets: dict[str, int] = {}
    """Of each queue."""
    needed_from: dict[str, int] = {}
    """Of the queues whose finished messages the stage would need again."""
    dead_letters_in_a_row: int = 0
    """Saved so that restarting a stage does not drain a flood bit by bit."""


class Checkpointer:
    """Saves the tasks of one shard, together."""

    def __init__(
        self, context: StageContext, assignment: Assignment, shard: int, tasks: Mapping[str, Task]
    ) -> None:
        """`tasks` are by the prefix of their saved keys."""
        self._context = context
        self._assignment = assignment
        self._shard = shard
        self.tasks = tasks
        self.save_now = asyncio.Event()
        self.is_finishing = False
        self._saved_offsets: dict[str, int] = {}
        self._saved_at = time.monotonic()

    async def keep_saving(self, on_saved: Callable[[], None]) -> None:
        """Checkpoint at intervals, and a last time when the assignment is revoked."""
        is_last = False
        while not is_last:
            await wait_for(self.save_now, self._context.settings.checkpoint_interval_s)
            self.save_now.clear()
            is_last, finishing = self._assignment.revoked.is_set(), self.is_finishing
            if finishing:
                for task in self.tasks.values():
                    await task.finish()
            is_overdue = time.monotonic() - self._saved_at > LONGEST_UNSAVED_S
            await self._save(even_if_unchanged=finishing or is_overdue)
            if finishing:
                self.is_finishing = False
            on_saved()

    async def _save(self, *, even_if_unchanged: bool) -> None:
        changes: dict[str, bytes | None] = {}
        queue_offsets: dict[str, int] = {}
        finished: dict[Partition, int] = {}
        queue_needs: dict[str, int] = {}
        needed: dict[Partition, int] = {}
        for prefix, task in self.tasks.items():
            offsets, changed, needed_from = await task.snapshot()
            changes |= {prefix + key: value for key, value in changed.items()}
            for queue, offset in offsets:
                queue_offsets[_queue_key(queue.partition, queue.urgent)] = offset
                finished[queue.partition] = min(offset, finished.get(queue.partition, offset))
                if needed_from is not None:
                    queue_needs[_queue_key(queue.partition, queue.urgent)] = needed_from
                    needed[queue.partition] = min(needed_from, needed.get(queue.partition, offset))
        if not (changes or queue_offsets != self._saved_offsets or even_if_unchanged):
            return
        in_a_row = self._context.processor.dead_letters_in_a_row
        progress = Progress(
            offsets=queue_offsets, needed_from=queue_needs, dead_letters_in_a_row=in_a_row
        )
        changes[_PROGRESS_KEY] = progress.model_dump_json().encode()
        with metrics.WORK.labels(self._context.stage.name, "checkpoint").time():
            await self._assignment.save(Checkpoint(self._shard, changes, finished, needed))
        self._saved_offsets, self._saved_at = queue_offsets, time.monotonic()


async def restore(context: StageContext, assignment: Assignment) -> list[Checkpointer]:
    """Make the tasks of every assigned shard, and seek to where they left off."""
    stage, processor = context.stage, context.processor
    saved_shards = await assignment.restore()
    firsts = await context.transport.first_offsets(assignment.partitions)
    look_ahead = LookAhead(processor, context.scheduler)
    checkpointers = []
    for shard, partitions in stage.reader.shards(assignment.partitions).items():
        saved = saved_shards.get(shard, {})
        progress = _read_progress(saved, stage.name)
        processor.dead_letters_in_a_row = max(
            processor.dead_letters_in_a_row, progress.dead_letters_in_a_row
        )
        queues = [
            queue
            for partition in partitions
            for queue in await _open_queues(assignment, partition, progress, firsts[partition])
        ]
        tasks = _make_tasks(context, assignment, queues, saved, look_ahead)
        checkpointers.append(Checkpointer(context, assignment, shard, tasks))
    return checkpointers


async def _open_queues(
    assignment: Assignment, partition: Partition, progress: Progress, first_offset: int
) -> list[InputQueue]:
    saved = {
        urgent: progress.offsets.get(_queue_key(partition, urgent), first_offset)
        for urgent in (True, False)
    }
    intact = await assignment.intact_until(partition, max(saved.values()))
    queues = []
    for urgent, offset in saved.items():
        start = min(offset, intact)
        needed_from = max(
            progress.needed_from.get(_queue_key(partition, urgent), start), first_offset
        )
        queues.append(InputQueue(partition, urgent, start, min(needed_from, start)))
    assignment.seek(partition, min(queue.recall_from for queue in queues))
    return queues


def _make_tasks(
    context: StageContext,
    assignment: Assignment,
    queues: list[InputQueue],
    saved: Mapping[str, bytes],
    look_ahead: LookAhead,
) -> Mapping[str, Task]:
    """The one place where pooled or inline preparation is chosen."""

    def state(prefix: str) -> State:
        values = {key.removeprefix(prefix): saved[key] for key in saved if key.startswith(prefix)}
        return State(values, f"the {context.stage.name} stage")

    if not context.stage.partitioned:
        return {"all/": Task(context, assignment, queues, state("all/"))}
    by_prefix = {f"{urgency_name(queue.urgent)}/": queue for queue in queues}
    return {
        prefix: PooledTask(context, assignment, queue, state(prefix), look_ahead)
        for prefix, queue in by_prefix.items()
    }


def _queue_key(partition: Partition, urgent: bool) -> str:
    return f"{partition.topic}/{partition.number}/{urgency_name(urgent)}"


def _read_progress(saved: Mapping[str, bytes], stage: str) -> Progress:
    try:
        return Progress.model_validate_json(saved.get(_PROGRESS_KEY, b"{}"))
    except ValidationError:
        raise StreamStopped(
            f"the checkpoint of the {stage} stage is from another version of millsight"
        ) from None
