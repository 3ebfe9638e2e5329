"""The threads that compute, and the order in which they take work."""

import asyncio
import heapq
import itertools
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeAlias, TypeVar

Result = TypeVar("Result")
_Job: TypeAlias = tuple[int, int, float, Callable[[], Any], Future[Any]]

CONVEYOR_MEMORY_S = 60
"""A core is kept from other work for this long after the last urgent job."""
LONGEST_WAIT_S = 1.0
"""Then other work gets one worker, since a conveyor's recording could keep them all for hours."""


class Workers:
    """Urgent jobs go first, and never wait for others to end: one worker is theirs alone."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._changed = threading.Condition()
        self._waiting: dict[bool, list[_Job]] = {True: [], False: []}
        self._running = {True: 0, False: 0}
        self._arrivals = itertools.count()
        self._last_urgent = -math.inf
        self._closed = False
        for _ in range(count + 1):
            threading.Thread(target=self._work, name="worker", daemon=True).start()

    def submit(self, job: Callable[[], Result], *, urgent: bool, rank: int) -> Future[Result]:
        """Among jobs of one urgency the highest rank goes first, then the oldest."""
        future: Future[Result] = Future()
        with self._changed:
            now = time.monotonic()
            heapq.heappush(self._waiting[urgent], (-rank, next(self._arrivals), now, job, future))
            if urgent:
                self._last_urgent = now
            self._changed.notify()
        return future

    async def run(self, job: Callable[[], Result], *, urgent: bool, rank: int) -> Result:
        future = self.submit(job, urgent=urgent, rank=rank)
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            # A thread cannot be stopped, and whoever uses the stage next must have it alone.
            if not future.cancel():
                await asyncio.to_thread(future.exception)
            raise

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _next_urgency(self) -> bool | None:
        others = self._waiting[False]
        if others and not self._running[False] and time.monotonic() - others[0][2] > LONGEST_WAIT_S:
            return False
        is_full = sum(self._running.values()) >= self.count
        if self._waiting[True] and not (is_full and self._running[True]):
            return True
        conveyor_runs = time.monotonic() - self._last_urgent < CONVEYOR_MEMORY_S
        allowed = max(1, self.count - conveyor_runs)
        if others and not is_full and self._running[False] < allowed:
            return False
        return None

    def _work(self) -> None:
        with self._changed:
            while not self._closed:
                urgent = self._next_urgency()
                if urgent is None:
                    self._changed.wait()
                else:
                    self._do_next(urgent)

    def _do_next(self, urgent: bool) -> None:
        *_, job, future = heapq.heappop(self._waiting[urgent])
        if not future.set_running_or_notify_cancel():
            return
        self._running[urgent] += 1
        if self._next_urgency() is not None:
            self._changed.notify()
        self._changed.release()
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)
        finally:
            self._changed.acquire()
            self._running[urgent] -= 1
