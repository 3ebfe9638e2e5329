"""Stages running together in one process, and the way in for their sources.

A message goes through these, one file each:

- `Runner` keeps a stage at work through rebalances and faults.
- `Consumer` fetches from the assigned partitions into `InputQueue`s, with backpressure.
- `Task` applies its queues to its state, and sends the results.
- `Processor` makes each call to the stage, on a thread that the `Scheduler` chooses.
- `Checkpointer` saves states together with their offsets.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial
from typing import Any, Self

from millsight.config.streams import StreamSettings
from millsight.events.base import Topic
from millsight.streams.messages import Message
from millsight.streams.processor import Processor
from millsight.streams.runner import Runner, first_cause
from millsight.streams.scheduler import Scheduler
from millsight.streams.stage import Stage
from millsight.streams.task import StageContext
from millsight.streams.transport import Receipt, StreamStopped, Transport

STOPPING_S = 20.0
"""How long the last checkpoints may take. Without them, a restart replays a little more."""


class Pipeline:
    def __init__(
        self,
        transport: Transport,
        stages: Sequence[Stage[Any]],
        settings: StreamSettings,
        *,
        threads: int,
        on_output: Callable[[Message], None] = lambda _: None,
        gives_up: bool = False,
    ) -> None:
        """`stages` come in the order that data flows; `on_output` sees all that they send.

        A run that should end `gives_up` when a stage stays in trouble. A service keeps trying.
        """
        self.transport = transport
        self._settings = settings
        self.threads = threads
        self._stages = stages
        self._on_output = on_output
        self._has_sent_upstream = False
        self._gives_up = gives_up
        self._runners: list[Runner] = []
        self.is_ready = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        """The stages are ready inside the block, and have saved their work after it."""
        try:
            async with AsyncExitStack() as stack:
                await self._start(stack)
                group = await stack.enter_async_context(asyncio.TaskGroup())
                tasks = [group.create_task(_run_to_the_end(runner)) for runner in self._runners]
                stack.push_async_callback(self._stop, tasks)
                if self._gives_up:
                    stack.callback(group.create_task(self._give_up_when_stuck()).cancel)
                for runner in self._runners:
                    await runner.until(runner.is_working)
                self.is_ready = True
                yield self
        except BaseExceptionGroup as errors:
            raise first_cause(errors) from None

    async def publish(self, message: Message) -> Receipt:
        """Return once the message is stored."""
        return await self.transport.publish(message)

    async def broadcast(self, message: Message) -> list[Receipt]:
        """Store it on every partition: another producer may have put its key on any of them."""
        numbers = [partition.number for partition in self.transport.partitions(message.topic)]
        return await asyncio.gather(*(self.transport.publish(message, n) for n in numbers))

    async def hand_over(self, message: Message) -> Receipt:
        """Return once the stages can read the message, which may be before it is stored."""
        return await self.transport.hand_over(message)

    async def applied(self, receipt: Receipt) -> None:
        """Wait until the stages of this process have applied a message."""
        partition, offset = receipt
        for runner in self._runners:
            if partition.topic in runner.context.stage.inputs:
                await runner.until(partial(runner.has_finished, {partition: offset + 1}))

    async def drain(self) -> None:
        """Return when everything published so far has gone through every stage."""
        self._has_sent_upstream = True
        while self._has_sent_upstream:
            self._has_sent_upstream = False
            for runner in self._runners:
                await runner.drain()

    def _note_output(self, upstream: set[Topic], message: Message) -> None:
        """The history answers the volume stage, which comes before it."""
        self._has_sent_upstream |= message.topic in upstream
        self._on_output(message)

    async def _give_up_when_stuck(self) -> None:
        while True:
            await asyncio.sleep(1)
            for runner in self._runners:
                problem, since = runner.trouble or ("", time.monotonic())
                if time.monotonic() - since > self._settings.stall_timeout_s:
                    raise StreamStopped(f"the {runner.context.stage.name} stage gave up: {problem}")

    async def _start(self, stack: AsyncExitStack) -> None:
        scheduler = stack.enter_context(closing(Scheduler(self.threads)))
        for place, stage in enumerate(self._stages):
            upstream = {topic for earlier in self._stages[:place] for topic in earlier.inputs}
            context = StageContext(
                stage,
                Processor(stage, self._settings.max_dead_letters_in_a_row),
                scheduler.for_stage(stage),
                self.transport,
                self._settings,
                partial(self._note_output, upstream),
            )
            self._runners.append(Runner(context))
        stack.push_async_callback(self.transport.close)
        await self.transport.open([stage.reader for stage in self._stages])
        for stage in self._stages:
            await stage.start()
            stack.push_async_callback(stage.stop)

    async def _stop(self, tasks: list[asyncio.Task[None]]) -> None:
        self.is_ready = False
        for runner, task in zip(self._runners, tasks, strict=True):
            runner.stop()
            if not runner.is_working():
                task.cancel()
        if tasks:
            await asyncio.wait(tasks, timeout=STOPPING_S)
        for task in tasks:
            task.cancel()


async def _run_to_the_end(runner: Runner) -> None:
    """A task group would take a stray cancellation for a clean end, and go on."""
    try:
        await runner.run()
    except asyncio.CancelledError as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise StreamStopped(f"the {runner.context.stage.name} stage broke off") from error
