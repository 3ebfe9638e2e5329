"""One state of a stage, with the queues that feed it: applies messages and sends the results."""

import asyncio
import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice, repeat, takewhile
from typing import Any, NamedTuple

import structlog

from millsight.config.streams import StreamSettings
from millsight.errors import InputError
from millsight.streams import metrics
from millsight.streams.dead_letters import send_dead_letter
from millsight.streams.messages import Message, Received
from millsight.streams.processor import Processor, Refusal
from millsight.streams.queues import Entry, InputQueue, LookAhead
from millsight.streams.scheduler import StageScheduler
from millsight.streams.stage import Stage, State
from millsight.streams.transport import Assignment, Transport

_log = structlog.get_logger()

TICK_INTERVAL_S = 0.2
_TIMER_SLACK_S = 0.002
"""A timer may fire a little early, and must not find the tick not yet due."""
LARGEST_BATCH = 50
SENT_AT_A_STRETCH = 10
KEEPS_URGENCY = "keeps_lane"
"""A header on what a stage writes to its own input: `urgent` is then not to be judged again."""


@dataclass(frozen=True)
class StageContext:
    """A stage and what it works with, for the life of the process."""

    stage: Stage[Any]
    processor: Processor
    scheduler: StageScheduler
    transport: Transport
    settings: StreamSettings
    on_output: Callable[[Message], None]


class TaskSnapshot(NamedTuple):
    offsets: list[tuple[InputQueue, int]]
    changes: dict[str, bytes | None]
    """Of the state, up to exactly those offsets."""
    needed_from: int | None


class Task:
    """As it stands, the only task of a light stage.

    It prepares each message as it applies it, which spares a change of threads.
    """

    def __init__(
        self, context: StageContext, assignment: Assignment, queues: list[InputQueue], state: State
    ) -> None:
        self._context = context
        self._stage = context.stage
        self._scheduler = context.scheduler
        self._assignment = assignment
        self.queues = queues
        self.state = state
        # Even for its bulk messages: if those gave way, an urgent one would wait behind them.
        self._urgent = any(queue.urgent for queue in queues)
        self._wake = asyncio.Event()
        self._has_applied = False
        self._turn = asyncio.Lock()
        """Held from a call to the stage until its results are sent and its queues moved on."""

    def add(self, queue: InputQueue, message: Received) -> None:
        entry = Entry(message, queue.urgent, self._stage.is_sequential(message))
        queue.add(entry)
        self._scheduler.note_arrival(urgent=entry.urgent)
        self._on_added(entry)

    async def run(
        self, on_finished: Callable[[Entry], None], is_silent: Callable[["Task"], bool]
    ) -> None:
        """Apply and tick until the assignment is revoked."""
        loop, next_tick = asyncio.get_running_loop(), 0.0
        while True:
            self._wake.clear()
            async with self._turn:
                if self._assignment.revoked.is_set():
                    return
                await self._apply_batch(on_finished)
                # Most partitions have no camera, and need no ticks.
                if loop.time() >= next_tick and not self._is_unused():
                    next_tick = loop.time() + TICK_INTERVAL_S
                    loop.call_later(TICK_INTERVAL_S + _TIMER_SLACK_S, self.wake)
                    if not self._has_input and is_silent(self):
                        await self._emit(lambda: self._stage.tick(datetime.now(UTC), self.state))
            await self._wake.wait()

    @property
    def _has_input(self) -> bool:
        return any(queue.entries for queue in self.queues)

    def wake(self) -> None:
        self._wake.set()

    async def finish(self) -> None:
        async with self._turn:
            await self._emit(lambda: self._stage.finish(self.state))

    async def snapshot(self) -> TaskSnapshot:
        def flush_and_serialise() -> TaskSnapshot:
            self._stage.flush()
            needed_from = self._stage.needed_from(self.state)
            return TaskSnapshot(offsets, self.state.take_changes(), needed_from)

        async with self._turn:
            positions = self._assignment.positions
            offsets = [(each, each.next_offset(positions[each.partition])) for each in self.queues]
            if self._is_unused() and not (self._has_applied or self.state.has_changes):
                return TaskSnapshot(offsets, {}, None)
            self._has_applied = False
            return await self._scheduler.apply(flush_and_serialise, urgent=self._urgent)

    def abandon(self) -> None:
        """Drop what is still queued. Whoever holds the partitions next reads it again."""
        for queue in self.queues:
            for entry in queue.entries:
                self._scheduler.note_finish(urgent=entry.urgent)
                if entry.prepared:
                    entry.prepared.cancel()

    def _next_batch(self) -> list[tuple[InputQueue, Entry]]:
        """Messages with priority if any is ready, else the rest; the oldest first."""
        for has_priority in (True, False):
            runs = (
                zip(repeat(queue), takewhile(self._is_ready, queue.entries))
                for queue in self.queues
                if queue.entries
                and self._scheduler.has_priority(urgent=queue.urgent) == has_priority
            )
            in_order = heapq.merge(*runs, key=lambda item: item[1].message.written_at)
            if batch := list(islice(in_order, LARGEST_BATCH)):
                return batch
        return []

    async def _apply_batch(self, on_finished: Callable[[Entry], None]) -> None:
        if not (batch := self._next_batch()):
            return
        self._has_applied = True
        runs = self._independent_runs([entry for _, entry in batch])
        if len(runs) == 1:
            await self._apply_run(runs[0])
        else:
            async with asyncio.TaskGroup() as group:
                for run in runs:
                    group.create_task(self._apply_run(run))
        for queue, entry in batch:
            queue.remove_first()
            self._scheduler.note_finish(urgent=entry.urgent)
            self._on_removed(entry)
            on_finished(entry)
        if self._has_input:
            self._wake.set()

    def _independent_runs(self, entries: list[Entry]) -> list[list[Entry]]:
        """Cameras that chance has put on one partition must not be held to one core."""
        if not (self._urgent and all(entry.is_sequential for entry in entries)):
            return [entries]
        by_key: dict[str, list[Entry]] = {}
        for entry in entries:
            by_key.setdefault(entry.message.key, []).append(entry)
        return list(by_key.values())

    async def _apply_run(self, entries: list[Entry]) -> None:
        apply = self._context.processor.apply
        outcomes = await self._scheduler.apply(
            lambda: [apply(each.message, self._prepared(each), self.state) for each in entries],
            urgent=self._urgent,
        )
        for entry, outcome in zip(entries, outcomes, strict=True):
            refusal = outcome if isinstance(outcome, Refusal) else await self._send_all(outcome)
            self._context.processor.count_outcome(refusal)
            if refusal:
                await self._send_dead_letter(entry.message, refusal)

    async def _emit(self, produce: Callable[[], Iterable[Message]]) -> None:
        messages = await self._scheduler.apply(lambda: list(produce()), urgent=self._urgent)
        if refusal := await self._send_all(messages):
            _log.error("result lost", stage=self._stage.name, problem=refusal.reason)

    async def _send_all(self, messages: list[Message]) -> Refusal | None:
        """Send all that fit, and return what was wrong with one that did not."""
        refusal = None
        for number, message in enumerate(messages, 1):
            if number % SENT_AT_A_STRETCH == 0:
                await self._scheduler.give_way_on_loop(urgent=self._urgent)
            try:
                await self._send(message)
            except InputError as error:
                refusal = Refusal(f"one of its results could not be sent: {error}")
            else:
                self._context.on_output(message)
        return refusal

    async def _send_dead_letter(self, source: Received, refusal: Refusal) -> None:
        letter = await send_dead_letter(
            self._assignment,
            source,
            topic_name=self._context.transport.topic_name(source.topic),
            stage=self._stage.name,
            reason=refusal.reason,
        )
        metrics.DEAD_LETTERS.labels(self._stage.name).inc()
        self._context.on_output(letter)

    # PooledTask replaces all that follow.

    async def _send(self, message: Message) -> None:
        await self._assignment.send(message)

    def _is_unused(self) -> bool:
        """Whether ticks and flushes may be left out."""
        return False

    def _is_ready(self, entry: Entry) -> bool:
        return True

    def _on_added(self, entry: Entry) -> None:
        self._wake.set()

    def _on_removed(self, entry: Entry) -> None:
        pass

    def _prepared(self, entry: Entry) -> Any:
        self._scheduler.give_way(urgent=self._urgent)
        return self._context.processor.prepare(entry.message)


class PooledTask(Task):
    """One queue of a partitioned stage, whose messages the pool prepares side by side."""

    def __init__(
        self,
        context: StageContext,
        assignment: Assignment,
        queue: InputQueue,
        state: State,
        look_ahead: LookAhead,
    ) -> None:
        super().__init__(context, assignment, [queue], state)
        self._look_ahead = look_ahead

    def _on_added(self, entry: Entry) -> None:
        if entry.is_sequential:
            self._wake.set()
        else:
            self._look_ahead.add(entry, self._wake)

    def _on_removed(self, entry: Entry) -> None:
        if entry.prepared:
            self._look_ahead.release(entry)

    def _is_ready(self, entry: Entry) -> bool:
        return entry.prepared.done() if entry.prepared else entry.is_sequential

    def _prepared(self, entry: Entry) -> Any:
        return entry.prepared.result() if entry.prepared else super()._prepared(entry)

    def _is_unused(self) -> bool:
        return self.state.is_empty

    async def _send(self, message: Message) -> None:
        if message.topic not in self._stage.inputs:
            await self._assignment.send(message)
            return
        # Back to this very queue, where a replay meets it in the same place.
        headers = {**message.headers, KEEPS_URGENCY: "1"}
        own = replace(message, headers=headers, urgent=self._urgent)
        await self._assignment.send(own, self.queues[0].partition.number)
