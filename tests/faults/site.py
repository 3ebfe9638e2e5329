"""Every stage as a process on one broker, with cameras that keep sending."""

import asyncio
from collections import deque
from itertools import count
from pathlib import Path

from tests.support.broker import OwnBroker
from tests.support.replica import Replica, wait_until

from millsight.streams.messages import Message
from millsight.streams.transport import Receipt, Transport
from millsight.streams.waiting import wait_for

TRICKLE_S = 0.3


class Site:
    def __init__(self, config: Path, broker: OwnBroker, transport: Transport) -> None:
        self._config = config
        self._numbers = count()
        self.broker = broker
        self.transport = transport
        self.replicas: dict[str, list[Replica]] = {}
        self.recent: deque[Message] = deque(maxlen=200)
        self.poison: list[Receipt] = []
        self._sent = 0
        self._allowed = 0
        self._trickle_until = 0
        self._hurry = asyncio.Event()

    def launch(self, stage: str) -> Replica:
        log = self._config.with_name(f"{stage}-{next(self._numbers)}.log")
        replica = Replica(log, "serve", stage, "--config", self._config)
        self.replicas.setdefault(stage, []).append(replica)
        return replica

    async def start(self, stage: str) -> Replica:
        replica = self.launch(stage)
        await until(replica.is_healthy, f"{replica.log.name} to be healthy")
        return replica

    async def all_healthy(self) -> None:
        for replicas in self.replicas.values():
            for replica in replicas:
                await until(replica.is_healthy, f"{replica.log.name} to be healthy")

    async def send(self, frames: list[Message]) -> None:
        """Quickly up to what is allowed, then a trickle that leaves frames for the next fault."""
        for frame in frames:
            if self._sent >= self._allowed:
                self._hurry.clear()
                if self._sent < self._trickle_until:
                    await wait_for(self._hurry, TRICKLE_S)
                else:
                    await self._hurry.wait()
            await self.transport.publish(frame)
            self.recent.append(frame)
            self._sent += 1
            await asyncio.sleep(0.005)

    async def allow(self, frame_count: int) -> None:
        """Return once half of these are sent, so that what comes next finds work in progress."""
        halfway = (self._sent + frame_count) // 2
        self._trickle_until = frame_count + (frame_count - self._allowed) // 2
        self._allowed = frame_count
        self._hurry.set()
        await until(lambda: self._sent >= halfway, "frames to be sent")

    def close(self) -> None:
        for replicas in self.replicas.values():
            for replica in replicas:
                replica.end()


async def until(condition, what: str) -> None:
    await asyncio.to_thread(wait_until, condition, what)
