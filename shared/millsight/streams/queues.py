"""Messages between being fetched and being applied."""

import asyncio
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from millsight.streams.messages import Received
from millsight.streams.processor import Processor
from millsight.streams.scheduler import StageScheduler
from millsight.streams.transport import Partition


@dataclass(slots=True)
class Entry:
    message: Received
    urgent: bool
    is_sequential: bool
    prepared: Future[Any] | None = None


@dataclass(slots=True)
class InputQueue:
    """The messages of one partition and urgency, in order.

    Each queue has an offset of its own, so urgent messages overtake the rest even when a
    producer has put both on one partition.
    """

    partition: Partition
    urgent: bool
    start: int
    """Earlier messages are in the restored state already."""
    recall_from: int
    """At or before `start`: the first message that the stage wants to see again."""
    entries: deque[Entry] = field(default_factory=deque)
    size_bytes: int = 0

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        self.size_bytes += entry.message.size

    def remove_first(self) -> None:
        self.size_bytes -= self.entries.popleft().message.size

    def next_offset(self, fetched_up_to: int) -> int:
        """The queue's first message that is not finished."""
        return max(self.start, self.entries[0].message.offset if self.entries else fetched_up_to)


def urgency_name(urgent: bool) -> str:
    """As checkpoints and metrics spell it."""
    return "urgent" if urgent else "bulk"


class LookAhead:
    """Prepares a stage's messages on the pool, only a few at a time: each may hold a picture."""

    def __init__(self, processor: Processor, scheduler: StageScheduler) -> None:
        self._processor = processor
        self._scheduler = scheduler
        self._loop = asyncio.get_running_loop()
        self._waiting: dict[bool, dict[asyncio.Event, deque[Entry]]] = {True: {}, False: {}}
        # A bulk message may be twenty times the size of an urgent one.
        self._room = {True: 2 * scheduler.threads + 2, False: scheduler.threads + 2}

    def add(self, entry: Entry, wake: asyncio.Event) -> None:
        """`wake` belongs to the entry's task, and is set once the entry is prepared."""
        self._waiting[entry.urgent].setdefault(wake, deque()).append(entry)
        self._start_next(entry.urgent)

    def release(self, entry: Entry) -> None:
        self._room[entry.urgent] += 1
        self._start_next(entry.urgent)

    def _start_next(self, urgent: bool) -> None:
        waiting = self._waiting[urgent]
        if not (self._room[urgent] and waiting):
            return
        self._room[urgent] -= 1
        # Tasks take turns, so that one partition's backlog does not delay another.
        wake = next(iter(waiting))
        entries = waiting.pop(wake)
        entry = entries.popleft()
        if entries:
            waiting[wake] = entries
        job = partial(self._processor.prepare, entry.message)
        entry.prepared = self._scheduler.prepare(job, urgent=urgent)
        # Not a closure over `entry`: a cycle would keep its picture until the next collection.
        entry.prepared.add_done_callback(partial(self._announce, wake))

    def _announce(self, wake: asyncio.Event, _: Future[Any]) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(wake.set)
