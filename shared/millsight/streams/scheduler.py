"""Which work runs when: the policy that keeps a sorting decision from waiting for other work.

An urgent message has *priority* in the stages that a decision waits for.

1. Work with priority has threads of its own, and a core is kept free for it (`PriorityPool`).
2. Among work of one priority, what is furthest down the stream goes first (`StageScheduler`).
3. While a message with priority is under way, other work does not start (`RightOfWay`).

Before this, urgent messages have their own partitions (`Transport.route`) and queues
(`InputQueue`), and are not batched (`is_batched`). docs/results.md shows what each is worth.
"""

import asyncio
import heapq
import itertools
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from millsight.events.base import Topic
from millsight.streams.stage import Stage

Result = TypeVar("Result")

KEPT_FREE_S = 60
"""A core is kept from other work for this long after the last job with priority."""
LONGEST_HOLD_S = 0.5
HELD_PER_FREE_S = 2.0
"""However many urgent messages come, other work has a third of the time."""
RESERVE_S = 0.05
"""The head of the stream leaves this much credit, for a message that is close to its decision."""
HANDING_ON_S = 0.003
"""About how long a result takes through Kafka to the next stage. Other work would use the gap."""
_LOOK_AGAIN_S = 0.004


class Scheduler:
    """The computing threads of a process."""

    def __init__(self, threads: int) -> None:
        self._right_of_way = RightOfWay()
        self._pools = [PriorityPool(threads, self._right_of_way)]

    def for_stage(self, stage: Stage[Any]) -> "StageScheduler":
        if stage.partitioned:
            return StageScheduler(stage, self._pools[0], self._right_of_way)
        # A light stage has a thread of its own, so it never waits behind heavy work.
        self._pools.append(PriorityPool(1, self._right_of_way))
        return StageScheduler(stage, self._pools[-1], self._right_of_way)

    def close(self) -> None:
        for pool in self._pools:
            pool.close()


class StageScheduler:
    """One stage's use of the threads. It says whether a message is urgent; the rest is here."""

    def __init__(self, stage: Stage[Any], pool: "PriorityPool", right_of_way: "RightOfWay") -> None:
        self._holds_up_sorting = stage.holds_up_sorting
        self._pool = pool
        self._right_of_way = right_of_way
        # Topics are listed in the order that data flows. Applying ranks one above preparing.
        self._rank = 2 * list(Topic).index(stage.inputs[0])
        self.threads = pool.threads

    def has_priority(self, *, urgent: bool) -> bool:
        return urgent and self._holds_up_sorting

    def note_arrival(self, *, urgent: bool) -> None:
        if self.has_priority(urgent=urgent):
            self._right_of_way.take(at_head=self._rank == 0)

    def note_finish(self, *, urgent: bool) -> None:
        if self.has_priority(urgent=urgent):
            asyncio.get_running_loop().call_later(HANDING_ON_S, self._right_of_way.release)

    def prepare(self, job: Callable[[], Result], *, urgent: bool) -> Future[Result]:
        return self._pool.submit(job, priority=self.has_priority(urgent=urgent), rank=self._rank)

    async def apply(self, job: Callable[[], Result], *, urgent: bool) -> Result:
        priority = self.has_priority(urgent=urgent)
        return await self._pool.run(job, priority=priority, rank=self._rank + 1)

    def give_way(self, *, urgent: bool) -> None:
        """Between the steps of a long job, on its thread."""
        if not self.has_priority(urgent=urgent):
            self._right_of_way.give_way()

    async def give_way_on_loop(self, *, urgent: bool) -> None:
        if not self.has_priority(urgent=urgent):
            await asyncio.sleep(0)
            while self._right_of_way.held_for_s():  # noqa: ASYNC110
                await asyncio.sleep(_LOOK_AGAIN_S)


class RightOfWay:
    """Holds other work back, paying from a token bucket that free time fills.

    A free core is not enough: threads share the interpreter's lock, and the urgent message would
    wait for it again after each of its kernels.
    """

    def __init__(self) -> None:
        self._under_way = 0
        self._credit_s = LONGEST_HOLD_S
        self._held_until = time.monotonic()
        self._released = threading.Event()

    def take(self, *, at_head: bool) -> None:
        """On the event loop, as is `release`, which gives back the credit that was not used.

        Messages at the head of the stream may overlap without end, so they do not renew a hold.
        """
        now = time.monotonic()
        if now > self._held_until:
            earned_s = HELD_PER_FREE_S * (now - self._held_until)
            self._credit_s, self._held_until = min(self._credit_s + earned_s, LONGEST_HOLD_S), now
        if at_head:
            bought_s = 0 if self._under_way else self._credit_s - RESERVE_S
        else:
            bought_s = min(self._credit_s, now + RESERVE_S - self._held_until)
        if bought_s > 0:
            self._released.clear()
            self._credit_s -= bought_s
            self._held_until += bought_s
        self._under_way += 1

    def release(self) -> None:
        self._under_way -= 1
        if not self._under_way:
            self._credit_s += self.held_for_s()
            self._held_until = min(self._held_until, time.monotonic())
            self._released.set()

    def held_for_s(self) -> float:
        return max(0.0, self._held_until - time.monotonic())

    def give_way(self) -> None:
        """Block a thread for as long as the right of way is held."""
        while held_for_s := self.held_for_s():
            self._released.wait(held_for_s)


class _Job(NamedTuple):
    order: tuple[int, int]
    call: Callable[[], Any]
    future: Future[Any]


@dataclass
class _Group:
    """The threads of one priority."""

    called: threading.Condition
    waiting: list[_Job] = field(default_factory=list)
    running: int = 0


class PriorityPool:
    """`threads` jobs run at once, but each priority may always have one: neither starves."""

    def __init__(self, threads: int, right_of_way: RightOfWay) -> None:
        self.threads = threads
        self._right_of_way = right_of_way
        self._lock = threading.Lock()
        self._urgent = _Group(threading.Condition(self._lock))
        self._bulk = _Group(threading.Condition(self._lock))
        self._arrivals = itertools.count()
        self._last_urgent = -math.inf
        self._closed = False
        for group in (self._urgent, self._bulk) * threads:
            threading.Thread(target=self._work, args=[group], name="worker", daemon=True).start()

    def submit(self, job: Callable[[], Result], *, priority: bool, rank: int) -> Future[Result]:
        """Among jobs of one priority the highest rank goes first, then the oldest."""
        future: Future[Result] = Future()
        group = self._urgent if priority else self._bulk
        with self._lock:
            heapq.heappush(group.waiting, _Job((-rank, next(self._arrivals)), job, future))
            if priority:
                self._last_urgent = time.monotonic()
            self._call_next()
        return future

    async def run(self, job: Callable[[], Result], *, priority: bool, rank: int) -> Result:
        future = self.submit(job, priority=priority, rank=rank)
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            # A thread cannot be stopped, and whoever uses the stage next must have it alone.
            if not future.cancel():
                await asyncio.to_thread(future.exception)
            raise

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for group in (self._urgent, self._bulk):
                group.called.notify_all()

    def _may_start(self, group: _Group) -> bool:
        if not group.waiting:
            return False
        if not group.running:
            return True
        urgent, bulk = self._urgent, self._bulk
        if urgent.running + bulk.running >= self.threads:
            return False
        if group is urgent:
            return True
        kept_free = 1 if time.monotonic() - self._last_urgent < KEPT_FREE_S else 0
        return not urgent.waiting and bulk.running < self.threads - kept_free

    def _call_next(self) -> None:
        for group in (self._urgent, self._bulk):
            if self._may_start(group):
                group.called.notify()

    def _work(self, group: _Group) -> None:
        while job := self._take(group):
            try:
                if job.future.set_running_or_notify_cancel():
                    job.future.set_result(job.call())
            except BaseException as error:
                job.future.set_exception(error)
            # Or an idle thread would keep its last picture.
            del job
            with self._lock:
                group.running -= 1

    def _take(self, group: _Group) -> _Job | None:
        """Wait for a job that may start. None means that the pool is closed."""
        while True:
            with self._lock:
                while not (self._closed or self._may_start(group)):
                    self._call_next()
                    group.called.wait()
                if self._closed:
                    return None
                if group is self._urgent or not self._right_of_way.held_for_s():
                    group.running += 1
                    job = heapq.heappop(group.waiting)
                    self._call_next()
                    return job
                self._call_next()
            self._right_of_way.give_way()
