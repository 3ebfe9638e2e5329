"""Brings the problems of stages that run apart to the dashboard, so that one page has them all."""

import asyncio
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Literal

from millsight.events.base import Event, Topic
from millsight.streams.messages import Message, Received
from millsight.streams.publisher import Publisher
from millsight.streams.stage import Stage, State
from millsight.streams.transport import Interrupted
from millsight.telemetry import health

LOOK_EVERY_S = 1.0
TELL_EVERY_S = 10.0
GONE_AFTER = timedelta(seconds=45)
FORGOTTEN_AFTER = timedelta(hours=12)


class ProcessHealth(Event):
    """Its `id` is the process's."""

    topic = Topic.HEALTH

    type: Literal["health"] = "health"
    stage: str
    problems: list[health.Problem]

    @property
    def key(self) -> str:
        return self.stage


async def tell_problems(publisher: Publisher, stage: str) -> None:
    """At each change, and now and then to show that the process lives."""
    process_id, told, told_s = uuid.uuid4().hex, None, 0.0
    while True:
        problems = health.current()
        if problems != told or time.monotonic() - told_s > TELL_EVERY_S:
            with suppress(Interrupted):
                event = ProcessHealth(id=process_id, stage=stage, problems=problems)
                await publisher.publish(Message.of(event))
                told, told_s = problems, time.monotonic()
        await asyncio.sleep(LOOK_EVERY_S)


class StatusStage(Stage[tuple[ProcessHealth, datetime]]):
    """It saves nothing: within seconds of a start, every process has spoken again."""

    name = "status"
    inputs = (Topic.HEALTH,)

    def __init__(self) -> None:
        self._heard: dict[str, tuple[ProcessHealth, datetime]] = {}

    def prepare(self, message: Received) -> tuple[ProcessHealth, datetime]:
        return message.parse(ProcessHealth), message.written_at

    def apply(self, prepared: tuple[ProcessHealth, datetime], state: State) -> Iterable[Message]:
        self._heard[prepared[0].id] = prepared
        return ()

    def tick(self, now: datetime, state: State) -> Iterable[Message]:
        self._heard = {
            key: heard for key, heard in self._heard.items() if now - heard[1] < FORGOTTEN_AFTER
        }
        health.note_elsewhere(list(self._problems(now)))
        return ()

    def _problems(self, now: datetime) -> Iterator[health.Problem]:
        last_heard: dict[str, datetime] = {}
        for process, at in self._heard.values():
            last_heard[process.stage] = max(at, last_heard.get(process.stage, at))
            if now - at < GONE_AFTER:
                yield from process.problems
        for stage, at in last_heard.items():
            if now - at >= GONE_AFTER:
                yield health.Problem(
                    part=f"{stage} stage",
                    cause="it is not running, or cannot reach the broker",
                    remedy=f"Start `millsight serve {stage}` again. If it ends, its log says why.",
                    is_fault=True,
                    since=at,
                )
